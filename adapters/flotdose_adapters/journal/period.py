"""A period of the journal is read in a config's names, for a report or an export."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
from flotdose_adapters.journal.records import (
    DECIDED_EVERY_S,
    Alarmed,
    Assayed,
    Decided,
    Labels,
    Remembered,
    Worded,
)
from flotdose_adapters.times import iso
from flotdose_adapters.translation import tr
from flotdose_adapters.wording import WORDING, words

IMPORTED = "history.sqlite"

Line = dict[str, str]


class Period:
    """It reads the records between two times."""

    def __init__(self, database: Database, settings: Settings, start: float, end: float) -> None:
        self.settings, self.start, self.end = settings, start, end
        self.decision_s = settings.control.at_least(DECIDED_EVERY_S, 1) + settings.control.cycle_s
        """A decision with no other after it for this long was the last of its run."""
        self._database, self._labels = database, Labels(settings)

    def rows(self) -> Iterator[Row]:
        return self._labels.rows(self._database.read(Row, self.start, self.end))

    def results(self) -> list[Result]:
        """In the order reported, corrected, and from early enough that the start has a value."""
        reach_s = max(signal.stale_s for signal in self.settings.signals.values())
        assays = self._database.read(Assayed, self.start - reach_s)
        latest = {(r.signal, r.sampled): r for r in self._labels.results(assays)}
        in_time = (result for result in latest.values() if result.sampled < self.end)
        return sorted(in_time, key=lambda result: result.reported)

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
        if self._database.has(Worded):
            reasons = TypeAdapter(Reason)
            for _, english, code in self._database.read(Worded, self.start, self.end):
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
        yield Period(database, settings, start, end)


@contextmanager
def before_installation(directory: Path, settings: Settings) -> Iterator[Period | None]:
    """The history that the service has imported, if there is one."""
    if not (directory / IMPORTED).exists():
        yield None
        return
    with opened(directory / IMPORTED) as database:
        yield Period(database, settings, -math.inf, math.inf)


def export_columns(period: Period) -> list[str]:
    assays = [name for name, signal in period.settings.signals.items() if signal.assay]
    return ["time", *period.settings.columns, "auto", *(name + SAMPLED for name in assays)]


def export_lines(period: Period) -> Iterator[Line]:
    """A line a row. A result is held from the first row after its report, while it is good.

    One that no row shows, because another follows at once or no row does, gets a line of its own.
    """
    coming = deque(result for result in period.results() if result.reported < period.end)
    held: dict[str, Result] = {}
    auto = ""
    for row in period.rows():
        auto = "0" if row.manual else "1"
        new: dict[str, Result] = {}
        while coming and coming[0].reported <= row.time:
            result = coming.popleft()
            if (overtaken := new.get(result.signal)) and overtaken.reported >= period.start:
                yield _own_line(overtaken, auto)
            new[result.signal] = result
        held |= new
        line = {"time": iso(row.time), "auto": auto}
        for name, value in row.values.items():
            if name in period.settings.reagents or not period.settings.signals[name].assay:
                line[name] = f"{value:.7g}"
        for name, result in held.items():
            if name in row.values or name in new:
                line |= _cells(result)
        yield line
    yield from (_own_line(result, auto) for result in coming)


def _own_line(result: Result, auto: str) -> Line:
    return {"time": iso(result.reported), "auto": auto, **_cells(result)}


def _cells(result: Result) -> Line:
    return {result.signal: f"{result.value:.7g}", result.signal + SAMPLED: iso(result.sampled)}
