"""The journal has one table for each kind of record. Times are UTC seconds since 1970."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from flotdose.intake.readings import Result
from flotdose.intake.window import Row
from flotdose.settings.schema import Settings

DECIDED_EVERY_S = 60.0

Value = TypeVar("Value")


class Assayed(NamedTuple):
    """Each result that comes by tag is recorded."""

    time: float
    """When it was reported."""
    signal: str
    value: float
    sampled: float


class Decided(NamedTuple):
    """The decision is recorded once a minute, and at each change of mode, grade or alarms."""

    time: float
    mode: str
    reason: str
    basis: str
    target: float | None
    model_version: int
    doses: Mapping[str, float]
    """The setpoints or, where there are none, the advice."""
    alarms: Sequence[str]


class Alarmed(NamedTuple):
    """An alarm is recorded when it is raised and when it clears."""

    time: float
    alarm: str
    subject: str
    detail: str
    raised: bool


class Modelled(NamedTuple):
    """The models are recorded each time that a search has replaced one."""

    time: float
    trigger: str
    models: Any


class Configured(NamedTuple):
    """The settings are recorded at each start, reload and change of grade."""

    time: float
    settings: Any


class Remembered(NamedTuple):
    """Only the controller's latest memory is kept."""

    time: float
    memory: Any


class Estimated(NamedTuple):
    """What the controller makes of the ash is recorded with each decision that has a figure."""

    time: float
    predicted_ash: float | None
    soft_ash: float | None
    yield_pct: float | None


class Entered(NamedTuple):
    """Releases without a ledger recorded here who had typed a result."""

    time: float
    by: str
    assay: str
    value: float
    sampled: float
    replaces: float | None


class Event(NamedTuple):
    """An event of the ledger gives one assay of a sample its value, or withdraws it."""

    time: float
    sample: str
    """The sample's identity, which stays when its time is corrected."""
    signal: str
    value: float | None
    sampled: float
    reported: float
    """When the first result for that sampling time was."""
    span_s: float | None = None
    """Without it, the config's serves."""
    by: str = ""
    """Who entered it. A tag's result has nobody."""
    file: str = ""
    """The file that it was imported from."""


class ReasonCoded(NamedTuple):
    """The reason behind the English of a decision or an alarm is recorded, to translate it by."""

    time: float
    words: str
    code: Any


Added = Estimated | Entered | ReasonCoded
"""A journal that only release 0.1 has written lacks the tables of these."""
Record = Row | Assayed | Decided | Alarmed | Modelled | Configured | Remembered | Added | Event

TABLES: dict[type, str] = {
    Row: "rows",
    Assayed: "assays",
    Decided: "decisions",
    Alarmed: "alarms",
    Modelled: "models",
    Configured: "configs",
    Remembered: "memory",
    Estimated: "estimates",
    Entered: "entries",
    ReasonCoded: "reasons",
    Event: "events",
}
JSON_FIELDS = frozenset({"values", "doses", "alarms", "models", "settings", "memory", "code"})
"""These are stored as JSON text, so that their shape can change while the tables stay."""


class Labels:
    """Values are stored by name and unit, so that none is ever read back in another unit."""

    def __init__(self, settings: Settings) -> None:
        sections: dict[str, Any] = {**settings.assays, **settings.signals, **settings.reagents}
        self.of = {name: f"{name} {_spelt(s.unit)}".strip() for name, s in sections.items()}
        self.columns = [self.of[name] for name in settings.columns]
        self.names = {label: name for name, label in self.of.items()}

    def put_on(self, values: Mapping[str, Value]) -> dict[str, Value]:
        return {self.of[name]: value for name, value in values.items()}

    def take_off(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Leaves out what these settings no longer have, or have in another unit."""
        return {self.names[label]: value for label, value in values.items() if label in self.names}

    def stored_row(self, row: Row, utc_offset_s: float = 0) -> Row:
        return row._replace(time=row.time + utc_offset_s, values=self.put_on(row.values))

    def stored_assay(self, result: Result, utc_offset_s: float = 0) -> Assayed:
        signal, value, sampled, reported, *_ = result
        return Assayed(
            reported + utc_offset_s, self.of[signal], value, round(sampled + utc_offset_s, 3)
        )

    def rows(self, stored: Iterable[Row]) -> Iterator[Row]:
        return (row._replace(values=self.take_off(row.values)) for row in stored)


def _spelt(unit: str) -> str:
    """This spelling is part of the journal's format, so it must never change."""
    return unit.lower().replace(" ", "").replace("³", "3").replace("^", "").replace("/hr", "/h")
