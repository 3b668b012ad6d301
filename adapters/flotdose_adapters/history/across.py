"""A lab sheet with times across the top becomes a table with a row for each cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from flotdose_adapters.history.dates import lacks_year
from flotdose_adapters.history.header import Header, Row, has_times_between
from flotdose_adapters.history.names import signal_of, split_unit
from flotdose_adapters.history.times import DAY_ZERO, is_clock, is_stamp, respelt


@dataclass(frozen=True)
class Across:
    """It holds the time of each column. The columns before those describe their row."""

    times: dict[int, str]
    groups: dict[int, str]  # what a merged cell above says that a column holds
    names: list[str]
    subject: str  # what the title says that the cells are

    @staticmethod
    def of(header: Header, above: Sequence[Row]) -> "Across | None":
        """Dates or products may stand above the hours, in merged cells."""
        if header.name_row is None or not any(re.match(r".{0,30}\d", n) for n in header.names):
            return None
        if has_times_between(header.kinds):
            return None
        dates, clocks, groups = dict[int, str](), dict[int, str](), dict[int, str]()
        for index, row in enumerate(above):
            cells = {i: cell for i, cell in enumerate(row) if cell and header.kinds[i] == "number"}
            if index == header.name_row:
                cells = _respelt(cells, dated="stamp" in header.kinds)
            hours = {i: re.sub(DAY_ZERO, "", cell) for i, cell in cells.items() if is_clock(cell)}
            days = {i: c for i, c in cells.items() if is_stamp(c) or ("/" in c and lacks_year(c))}
            if len(hours) > max(1, len(cells) / 2):
                clocks = hours
            elif len(days) > max(1, len(cells) / 2):
                dates = days
            elif index == header.name_row - 1:
                groups = cells
        if not (times := clocks or dates):
            return None
        if clocks and dates:
            times = {i: f"{_above(dates, i).removesuffix(' 00:00:00')} {clocks[i]}" for i in clocks}
        repeats = len(set(times.values())) < len(times)
        groups = {index: _above(groups, index) for index in times if groups and repeats}
        subjects = [cell for row in above for cell in row if cell and signal_of(cell)]
        subject = subjects[0] if len(subjects) == 1 and not groups else "value"
        return Across(times, groups, header.names, subject)

    @property
    def others(self) -> list[str]:
        """The names of the columns that have no time, such as a day's mean."""
        rest = enumerate(self.names[min(self.times) :], min(self.times))
        return [name for index, name in rest if name and index not in self.times]

    @property
    def header(self) -> Header:
        hours = all(map(is_clock, self.times.values()))
        names = [*self.names[: min(self.times)], "hour" if hours else "day", self.subject]
        names += ["item"] if self.groups else []
        return Header(names, [split_unit(n)[1] for n in names], ["text"] * len(names), [], 0)

    def unpivoted(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The rows come in the order in which a day's samples were taken."""
        labels = cells.columns[: min(self.times)]
        long = cells.with_row_index().unpivot(list(map(str, self.times)), index=["index", *labels])
        if all(map(is_clock, self.times.values())):
            long = long.sort("index", maintain_order=True)
        column = long["variable"].cast(pl.Int64)
        new = [column.replace_strict(self.times), long["value"]]
        new += [column.replace_strict(self.groups)] if self.groups else []
        return pl.DataFrame({str(i): each for i, each in enumerate([*long.select(labels), *new])})


def _above(merged: dict[int, str], index: int) -> str:
    return merged[max((each for each in merged if each <= index), default=min(merged))]


def _respelt(cells: dict[int, str], dated: bool) -> dict[int, str]:
    """Beside dates, whole numbers that go round the clock in even steps are hours."""
    whole = [int(cell) for cell in cells.values() if cell.isdecimal()]
    steps = {(later - earlier) % 24 for earlier, later in pairwise(whole)}
    hours = dated and len(whole) > 2 and max(whole) <= 24 and len(steps) == 1 and min(steps) > 1
    typed = [f"{cell}:00" if hours and cell.isdecimal() else cell for cell in cells.values()]
    typed = [re.sub(r"^(\d\d?)\.([03]0)$", r"\1:\2", cell) for cell in typed]
    return dict(zip(cells, respelt(pl.Series(typed, dtype=pl.String)), strict=True))
