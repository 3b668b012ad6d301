"""A period of the journal is read in a config's names, for a report or an export."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path

from pydantic import TypeAdapter

from flotdose.control.decision import Memory
from flotdose.errors import InputError
from flotdose.intake.readings import Result
from flotdose.intake.window import Row
from flotdose.reasons import Reason
from flotdose.settings.schema import Settings
from flotdose.settings.tags import SAMPLED
from flotdose_adapters.journal import memory
from flotdose_adapters.journal.database import JOURNAL, Database, opened
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.journal.records import (
    DECIDED_EVERY_S,
    Alarmed,
    Decided,
    Labels,
    ReasonCoded,
    Remembered,
)
from flotdose_adapters.journal.terms import Terms, terms_between
from flotdose_adapters.journal.trend import Trend
from flotdose_adapters.times import iso
from flotdose_adapters.translation import tr
from flotdose_adapters.wording import WORDING, words

IMPORTED = "history.sqlite"

Line = dict[str, str]


class Period:
    """The records between two times."""

    def __init__(self, database: Database, ledger: Ledger, start: float, end: float) -> None:
        self.ledger, self.start, self.end = ledger, start, end
        self.settings = settings = ledger.settings
        self.decision_s = settings.control.at_least(DECIDED_EVERY_S, 1) + settings.control.cycle_s
        """A decision with no other after it for this long was the last of its run."""
        self._database, self._labels = database, Labels(settings)

    def rows(self) -> Iterator[Row]:
        return self._labels.rows(self._database.read(Row, self.start, self.end))

    def results(self) -> list[Result]:
        """Those in force, from early enough that the start has a value."""
        reach_s = max(signal.stale_s for signal in self.settings.signals.values())
        return self.ledger.results(self.start - reach_s, self.end)

    def terms(self) -> list[Terms]:
        return terms_between(self._database, self.settings, self.start, self.end)

    def trend(self) -> Trend:
        return Trend(self._database, self.ledger, self.start, max(self.end, self.start + 60))

    def decisions(self) -> Iterator[Decided]:
        """From the one in force at the start."""
        for decided in self._database.read(Decided, self.start - self.decision_s, self.end):
            yield decided._replace(doses=self._labels.take_off(decided.doses))

    def memory(self) -> Memory:
        """The newest that the service has stored."""
        stored = [*self._database.read(Remembered)]
        return memory.read(stored[-1], self.settings, still_fits=True) if stored else Memory()

    def alarms(self) -> Iterator[Alarmed]:
        return self._database.read(Alarmed, self.start, self.end)

    def translations(self) -> dict[str, str]:
        """The English of the period's reasons and alarm details, in the current language."""
        found = {text: tr(text) for text in WORDING.values() if "{" not in text}
        if self._database.has(ReasonCoded):
            reasons = TypeAdapter(Reason)
            for _, english, code in self._database.read(ReasonCoded, self.start, self.end):
                with suppress(ValueError, KeyError, TypeError):  # another release gave the reason
                    found[english] = words(reasons.validate_python(code))
        return found


@contextmanager
def period_of(
    directory: Path,
    settings: Settings,
    start: float | None,
    end: float | None,
    length_s: float = math.inf,
) -> Iterator[Period]:
    """It ends with the journal unless told, and starts `length_s` before its end unless told."""
    path = directory / JOURNAL
    if not path.exists():
        raise InputError(
            tr("there is no {path}: the service has not yet run on this config", path=path)
        )
    if start is not None and end is not None and start >= end:
        raise InputError(tr("the period ends before it starts. Give both times with their dates"))
    with opened(path) as database:
        first, last = database.span()
        start = max(first, (end or last) - length_s) if start is None else start
        end = end or math.nextafter(last, math.inf)
        if start > last or end <= first:
            raise InputError(tr("{path} holds nothing of that period. Choose another", path=path))
        yield Period(database, Ledger(directory, settings), start, end)


@contextmanager
def before_installation(directory: Path, settings: Settings) -> Iterator[Period | None]:
    """The history that the service has imported, if there is one."""
    if not (directory / IMPORTED).exists():
        yield None
        return
    with opened(directory / IMPORTED) as database:
        yield Period(database, Ledger(directory, settings, IMPORTED), -math.inf, math.inf)


def export_columns(period: Period) -> list[str]:
    """An assay that the config does not declare has a column if people have entered it."""
    settings, entered = period.settings, {result.signal for result in period.results()}
    assays = [name for name in settings.assays if name in entered | settings.signals.keys()]
    columns = dict.fromkeys([*settings.columns, *assays])
    return ["time", *columns, "auto", *(name + SAMPLED for name in assays)]


def export_lines(period: Period) -> Iterator[Line]:
    """A line a row. The newest result is held from the row after its report, while it is good.

    One that no row shows gets a line of its own, at the time of its report.
    """
    coming = deque(sorted(period.results(), key=attrgetter("reported", "sampled")))
    held: dict[str, Result] = {}
    auto, assays = "", period.settings.assays
    for row in period.rows():
        auto, due = "0" if row.manual else "1", list[Result]()
        while coming and coming[0].reported <= row.time:
            due.append(result := coming.popleft())
            if result.sampled >= held.get(result.signal, result).sampled:
                held[result.signal] = result
        for result in due:
            if result is not held[result.signal] and result.sampled >= period.start:
                yield _own_line(result, auto)
        line = {"time": iso(row.time), "auto": auto}
        line |= {name: f"{value:.7g}" for name, value in row.values.items() if name not in assays}
        for name, result in held.items():
            if name in row.values or result in due:
                line |= _cells(result)
        yield line
    yield from (_own_line(result, auto) for result in coming if result.sampled >= period.start)


def _own_line(result: Result, auto: str) -> Line:
    return {"time": iso(result.reported), "auto": auto, **_cells(result)}


def _cells(result: Result) -> Line:
    return {result.signal: f"{result.value:.7g}", result.signal + SAMPLED: iso(result.sampled)}
