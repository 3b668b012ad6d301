"""A lab sheet with times across the top becomes a table with a row for each cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from flotdose_adapters.history.cells import Row
from flotdose_adapters.history.dates import lacks_year
from flotdose_adapters.history.times import DAY_ZERO, is_clock, is_stamp, respelt


@dataclass(frozen=True)
class Across:
    """The time of each column. The columns before those describe their row."""

    times: dict[int, str]
    groups: dict[int, str]  # What a merged cell above says that a column holds.

    @staticmethod
    def of(header: Sequence[Row], first: int, *, whole_hours: bool = True) -> "Across | None":
        """Dates or products may stand above the hours, in merged cells."""
        dates, clocks, groups, above = (dict[int, str]() for _ in range(4))
        for row in header:
            cells = _respelt({i: c for i, c in enumerate(row) if c and i >= first}, whole_hours)
            hours = {i: re.sub(DAY_ZERO, "", cell) for i, cell in cells.items() if is_clock(cell)}
            days = {i: cell for i, cell in cells.items() if is_day(cell)}
            if len(hours) > max(1, len(cells) / 2):
                clocks, groups = hours, groups or above
            elif len(days) > max(1, len(cells) / 2):
                dates, groups = days, groups or above
            else:
                above = cells
        if not (times := clocks or dates):
            return None
        if clocks and dates:
            times = {i: f"{_above(dates, i).removesuffix(' 00:00:00')} {clocks[i]}" for i in clocks}
        repeats = len(set(times.values())) < len(times)
        return Across(times, {i: _above(groups, i) for i in times if groups and repeats})

    @property
    def has_hours(self) -> bool:
        return all(map(is_clock, self.times.values()))

    def unpivoted(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The rows come in the order in which a day's samples were taken."""
        labels = cells.columns[: min(self.times)]
        long = cells.with_row_index().unpivot(list(map(str, self.times)), index=["index", *labels])
        if self.has_hours:
            long = long.sort("index", maintain_order=True)
        column = long["variable"].cast(pl.Int64)
        new = [column.replace_strict(self.times), long["value"]]
        new += [column.replace_strict(self.groups)] if self.groups else []
        return pl.DataFrame({str(i): each for i, each in enumerate([*long.select(labels), *new])})


def is_day(cell: str) -> bool:
    return is_stamp(cell) or ("/" in cell and lacks_year(cell))


def _above(merged: dict[int, str], index: int) -> str:
    return merged[max((each for each in merged if each <= index), default=min(merged))]


def _respelt(cells: dict[int, str], whole_hours: bool) -> dict[int, str]:
    """Whole numbers that go round the clock in even steps may be hours."""
    whole = [int(cell) for cell in cells.values() if cell.isdecimal() and len(cell) < 9]
    steps = {(later - earlier) % 24 for earlier, later in pairwise(whole)}
    hours = whole_hours and len(whole) > 2 and max(whole) <= 24 and len(steps) == 1 < min(steps)
    typed = [f"{cell}:00" if hours and cell.isdecimal() else cell for cell in cells.values()]
    typed = [re.sub(r"^(\d\d?)\.([03]0)$", r"\1:\2", cell[:200]) for cell in typed]
    return dict(zip(cells, respelt(pl.Series(typed, dtype=pl.String)), strict=True))
