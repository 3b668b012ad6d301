"""A body becomes named columns, each with the role that its cells and its name give it."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flotdose.errors import InputError
from flotdose_adapters.history.blocks import Block, Body
from flotdose_adapters.history.cells import Cells, changes
from flotdose_adapters.history.config import DecimalMark
from flotdose_adapters.history.dates import is_date, lacks_year
from flotdose_adapters.history.header import column_kind, kind_of
from flotdose_adapters.history.names import (
    SAMPLING_NAME,
    TIME_NAME,
    listed,
    matching,
    plain,
    without_twin_number,
)
from flotdose_adapters.history.numbers import (
    decimal_mark,
    is_number,
    marked,
    read_numbers,
    read_part,
)
from flotdose_adapters.history.quality import is_named_quality, is_quality
from flotdose_adapters.history.times import (
    Stamps,
    respelt,
    seconds_from_numbers,
    stamps_from_numbers,
)

Role = Literal["number", "time", "quality", "text"]
FIRST_UNNAMED = "column 1"
_CLOCK_NAME = re.compile(
    r"(sampl(e|ing)|[采取]样|化验)?(time|hour|时间?|时刻|小时|点)(h|hh?mm(ss)?|ofday)?"
    r"|(uhr)?zeit|hora|heure|godzina|czas|время"
)
_DATE_NAME = re.compile("date|datum|日期?")
_PART_NAMES = {  # by the mark that follows each in a stamp that we read
    "年": "year|年份?",
    "月": "month|月份?",
    "日": "day|日期?",
    "时": "hour|时",
    "分": "minute|分",
    "秒": "second|秒",
}


@dataclass(frozen=True, eq=False)
class Column:
    """A column holds numbers, times, qualities or text."""

    name: str
    unit: str | None
    role: Role
    cells: Cells
    stamps: Stamps | None = None  # in a column of times
    named: bool = True
    side: int = 0  # Tables stand side by side, with a blank column between them.


@dataclass(frozen=True)
class Table:
    """A table is the columns of all blocks that have one header."""

    blocks: list[Block]
    rows: int
    columns: list[Column]

    @property
    def place(self) -> str:
        first, last = self.blocks[0].sheet, self.blocks[-1].sheet
        return first.place if first is last else f"{first.place} and its like"

    @cached_property
    def block_of(self) -> NDArray[np.uint32]:
        """The index of each row's block."""
        lengths = np.diff([block.start for block in self.blocks], append=self.rows)
        indices = np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths)))
        return np.repeat(indices, lengths)

    def having(self, role: Role) -> list[Column]:
        return [column for column in self.columns if column.role == role]

    def chosen(self, option: str | None) -> list[Column]:
        """The columns that an option such as `a,b` names."""
        columns = {column.name: column for column in self.columns}
        return [columns[name] for each in listed(option) for name in matching(each, columns)[:1]]


def read_table(body: Body, time_column: str | None, notes: list[str]) -> Table:
    table = Table(body.blocks, body.rows, [])
    names = body.header.names + [""] * len(body.columns)
    units = body.header.units + [None] * len(body.columns)
    found = list(zip(names, units, body.columns, strict=False))
    # Of two columns called `Status`, only one may hold a code that shows what they are.
    qualities = {
        without_twin_number(name)
        for name, _, cells in found
        if name and (is_quality(name, cells, names) if cells.filled else is_named_quality(name))
    }
    side = 0
    for index, (name, unit, cells) in enumerate(found):
        side += not (name or cells.filled)
        if not cells.filled and without_twin_number(name) not in qualities:
            notes += [f"{table.place}: left out {name!r}, which is empty."] if name else []
            continue
        column = Column(
            name or f"column {index + 1}", unit, "quality", cells, None, bool(name), side
        )
        if without_twin_number(name) not in qualities:
            kind = column_kind(cells.sample, cells)
            column = replace(column, role="time" if kind in ("stamp", "clock") else kind)
        table.columns.append(column)
    return replace(table, columns=_with_stamps(table, table.chosen(time_column)))


def _with_stamps(table: Table, chosen: list[Column]) -> list[Column]:
    columns = _from_parts(table.columns)
    timed = any(column.role == "time" for column in columns)
    clocked = any(c.role == "time" and kind_of(c.cells.sample[0]) == "clock" for c in columns)
    columns = [_as_stamps(c, c in chosen, timed and not clocked, table.place) for c in columns]
    stamps = [column.stamps for column in columns if column.stamps]
    if not any(each.has_dates and each.has_clocks for each in stamps):
        names, dated = {column.name for column in chosen}, any(s.has_dates for s in stamps)
        columns = [_as_clocks(c, c.name in names, dated, table.place) for c in columns]
    for column in columns:
        told = any(column.name == each.name for each in chosen)
        if column.role in ("number", "text") and (told or _looks_timed(column, columns)):
            raise InputError(
                f"{table.place}: cannot read {column.cells.sample[0][:60]!r} in {column.name!r} "
                "as a time. Write times like 2027-01-31 08:00:00."
            )
    return columns


def _looks_timed(column: Column, columns: list[Column]) -> bool:
    """Times that we cannot read must not pass for a table without times."""
    if any(c.stamps and c.stamps.has_dates and c.stamps.has_clocks for c in columns):
        return False
    named = column.role == "text" and TIME_NAME.search(plain(column.name))
    return bool(named and re.search(r"\d\D+\d|\d{6}", column.cells.sample[0]))


def _from_parts(columns: list[Column]) -> list[Column]:
    """Month and day in a column each, and perhaps year, hour, minute and second."""
    numbers = {plain(column.name): column for column in columns if column.role == "number"}
    parts = {
        mark: column
        for mark, names in _PART_NAMES.items()
        for name, column in numbers.items()
        if re.fullmatch(names, name)
    }
    dated = any(c.role == "time" and kind_of(c.cells.sample[0]) == "stamp" for c in columns)
    if not {"月", "日"} <= parts.keys() or (dated and "年" not in parts):
        return columns
    if not {"时", "分"} <= parts.keys():  # An hour alone is a time of day like any other.
        parts = {mark: column for mark, column in parts.items() if mark in "年月日"}
    spelt = [pl.lit(pl.concat(part.cells).forward_fill() + mark) for mark, part in parts.items()]
    cells = Cells()
    cells.append(pl.select(pl.concat_str(spelt)).to_series())
    return [Column("time", None, "time", cells), *(c for c in columns if c not in parts.values())]


def _as_stamps(column: Column, chosen: bool, others_are: bool, place: str) -> Column:
    """Numbers are times under a name that says so. Beside real stamps, `Runtime` is a counter."""
    name, cells = plain(column.name), column.cells
    if column.role == "quality":
        return column
    if column.role == "time":
        return replace(column, stamps=Stamps.of(cells))
    named = chosen or (TIME_NAME.search(name) and (not others_are or SAMPLING_NAME.search(name)))
    stamps, hours = None, _CLOCK_NAME.fullmatch(name)
    worded = column.role == "text" or (hours and cells.sample[0].endswith("h"))
    if worded and (named or hours or not others_are):
        some = respelt(pl.Series(cells.sample))
        timed = [kind_of(c) in ("stamp", "clock") or (named and lacks_year(c)) for c in some]
        stamps = Stamps.of(cells) if 2 * sum(map(bool, timed)) > len(timed) else None
    elif column.role == "number" and (named or column.name == FIRST_UNNAMED):
        stamps = _from_numbers(cells, must_rise=not named)
        if not stamps and _DATE_NAME.fullmatch(name):
            stamps = _days(column, place)
    return replace(column, role="time", stamps=stamps) if stamps else column


def _from_numbers(cells: Cells, must_rise: bool) -> Stamps | None:
    mark = decimal_mark(cells.sample) or "point"
    some = read_part(pl.Series(cells.sample), mark).values
    some = some[np.isfinite(some)]
    if not len(some) or stamps_from_numbers(some, some) is None:
        return None
    if must_rise and np.any(np.diff(read_numbers(cells, mark).values) < 0):
        return None
    parts = (stamps_from_numbers(read_part(part, mark).values, some) for part in cells)
    return Stamps.of(part for part in parts if part is not None)


def _days(column: Column, place: str) -> Stamps | None:
    """Dates typed as numbers: 15 for the day of the month, or 3.15."""
    dates = column.cells.coded
    if not dates or not all(is_date(d) or lacks_year(d) for d in filter(is_number, dates.words)):
        return None
    filled = dates.codes[dates.codes > 0]
    for before, date in pairwise(dates.words[code] for code in filled[changes(filled)]):
        month, _, day = date.partition(".")
        earlier = before.removeprefix(f"{month}.")  # A spreadsheet shows 3.10 as 3.1, after 3.9.
        if day in ("1", "2", "3") and earlier.isdecimal() and 5 < int(earlier) < 10 * int(day):
            raise InputError(
                f"{place}, {column.name!r}: {date!r} may be {date}0 without its zero. "
                "Write dates like 2027-01-31."
            )
    return Stamps(dates, np.full(len(dates.codes), np.nan), np.zeros(len(dates.codes), bool))


def _as_clocks(column: Column, chosen: bool, dated: bool, place: str) -> Column:
    """Times of day typed as numbers, such as 8.30, perhaps among some that have their colon."""
    named = chosen or _CLOCK_NAME.fullmatch(plain(without_twin_number(column.name)))
    has_dates = column.stamps and column.stamps.has_dates
    if has_dates or not (named or column.stamps) or not (cells := column.cells.coded):
        return column
    if not (typed := [word for word in cells.words if re.fullmatch(r"\d+([.,]\d+)?", word)]):
        return column
    seconds = seconds_from_numbers(np.array([float(word.replace(",", ".")) for word in typed]))
    if seconds is None:
        if not dated or column.stamps:
            return column
        raise InputError(
            f"{place}, {column.name!r}: {max(typed, key=len)!r} is no certain time of day. "
            "Write times like 08:30."
        )
    stamps, known = column.stamps or Stamps.of(column.cells), dict(zip(typed, seconds, strict=True))
    read = cells.each(lambda word: known.get(word, np.nan))
    dates = stamps.dates.renamed(lambda date: "" if date in known else date)
    stamps = replace(stamps, dates=dates, seconds=np.where(np.isnan(read), stamps.seconds, read))
    return replace(column, role="time", stamps=stamps)


def decimal_marks(
    columns: list[Column], given: DecimalMark | None, place: str
) -> list[DecimalMark]:
    """Each column's own mark if its cells show it, else that of the others."""
    samples = [marked(column.cells) for column in columns]
    marks = [decimal_mark(cells) for cells in samples]
    shown = Counter(mark for mark in marks if mark).most_common(1)
    usual = given or (shown[0][0] if shown else None)
    for column, cells in zip(columns, samples, strict=True):
        if usual is None and (cell := _ambiguous(column, cells)):
            raise InputError(
                f"{place}, {column.name!r}: {cell!r} is ambiguous: decimals or thousands? "
                "Give the decimal mark, --decimal comma or point (history.decimal in a config)."
            )
    return [mark or usual or "point" for mark in marks]


def _ambiguous(column: Column, some: list[str]) -> str | None:
    """1,204 always. 1.204 only beside whole numbers, which fixed decimals would never give."""
    numbers = [cell for cell in some if is_number(cell)]
    if not numbers or "," in numbers[0]:
        return next(iter(numbers), None)
    return numbers[0] if column.cells.matching(r"^[1-9]\d\d$").any() else None
