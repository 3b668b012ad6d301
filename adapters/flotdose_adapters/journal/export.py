"""A period as the lines of a history file."""

from collections import deque
from collections.abc import Iterator

from flotdose.control.readings import Result
from flotdose.control.tags import SAMPLED
from flotdose_adapters.journal.period import Period
from flotdose_adapters.times import iso

Line = dict[str, str]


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
