"""The header says what a sheet's columns are called, and where their data start."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal

import polars as pl

from flotdose.settings.units import usual_spelling
from flotdose_adapters.history.cells import sample
from flotdose_adapters.history.names import (
    TIME_NAME,
    VALUE_NAME,
    is_unit,
    plain,
    signal_of,
    split_unit,
    tidy,
)
from flotdose_adapters.history.numbers import SWITCH, is_number
from flotdose_adapters.history.times import is_clock, is_stamp

Kind = Literal["number", "stamp", "clock", "text"]
Row = Sequence[str | None]
HEADER_LINES = 200
LONGEST_VALUE = 60
_DATE_SHAPE = re.compile(r"\d+[-/.]\d+[-/.]\d+")  # A clock that was never set writes 1970.


@dataclass(frozen=True)
class Header:
    """It holds each column's name, unit and kind, and the rows above the data."""

    names: list[str]  # "" where a column has none
    units: list[str | None]
    kinds: list[Kind]
    rows: Sequence[Row]
    name_row: int | None

    def fits(self, rows: Sequence[Row]) -> bool:
        """Whether these rows start with the same header. Its titles may have other numbers."""
        if self.name_row is None or len(rows) <= len(self.rows) or len(rows[0]) != len(self.kinds):
            return False
        return (
            rows[self.name_row] == self.rows[self.name_row]
            and _is_data(rows[len(self.rows)], self.kinds)
            and all(
                re.sub(r"\d+", "", str(ours)) == re.sub(r"\d+", "", str(theirs))
                for ours, theirs in zip(self.rows, rows, strict=False)
            )
        )

    def is_like(self, other: "Header") -> bool:
        """Whether the rows of both can be read as one table. A dead tag's kind may differ."""
        if (self.names, self.units) != (other.names, other.units):
            return False
        kinds = [{ours, theirs} for ours, theirs in zip(self.kinds, other.kinds, strict=True)]
        return all(len(both) == 1 or (any(self.names) and "text" in both) for both in kinds)

    def holds_readings(self, row: Row) -> bool:
        """Good or bad. The row may be that of a wider table."""
        row = [*row, *[None] * len(self.kinds)][: len(self.kinds)]
        timed = any(_fits(cell, kind) for cell, kind in zip(row, self.kinds, strict=True) if cell)
        return timed and _count(row) > 1 and not (row[0] or "").startswith("#")


@lru_cache(maxsize=2**12)
def kind_of(cell: str) -> Kind:
    if len(cell) > LONGEST_VALUE:
        return "text"
    if is_number(cell):
        return "number"
    return "clock" if is_clock(cell) else "stamp" if is_stamp(cell) else "text"


def column_kind(some: list[str], parts: Iterable[pl.Series]) -> Kind:
    """Error strings may outnumber a column's numbers, but do not make it text."""
    if 2 * sum(cell.lower() in SWITCH for cell in some) >= len(some) > 1:
        return "number"
    rarer = (_commonest_kind(sample(part.unique().sort())) for part in parts)
    return _commonest_kind(some) or next((kind for kind in rarer if kind), "text")


def _commonest_kind(cells: list[str]) -> Kind | None:
    kinds = Counter(kind_of(cell) for cell in cells if cell.lower() not in SWITCH)
    del kinds["text"]
    return kinds.most_common(1)[0][0] if kinds else None


def find_header(cells: pl.DataFrame, lines: pl.Series) -> Header | None:
    """None if these filled rows hold no data."""
    rows = cells.head(HEADER_LINES).rows()
    kinds = _kinds(cells, rows)
    filled = range(len(rows))
    data = list(islice((index for index in filled if _is_data(rows[index], kinds)), 20))
    if not data and "number" in kinds:  # it starts with a long outage
        data = [index for index in filled[-1:] if _is_dated(rows[index], kinds)]
    if not data:
        return None
    # A title may be a date or a number, so the data have surely begun only at a full row.
    fullest = max(_count(rows[index]) for index in data)
    begun = next(index for index in data if 2 * _count(rows[index]) > fullest)
    above = [index for index in filled if index < begun and index not in data]
    unit_row = next((index for index in above if _is_units(rows[index], kinds)), None)
    named = [index for index in above if index != unit_row and _may_name(rows[index], kinds)]
    if not named:
        return Header([""] * cells.width, [None] * cells.width, kinds, rows[: data[0]], None)

    blank = [None] * cells.width
    grouped = [i for i in named if i - 1 in named and lines[i] - lines[i - 1] == 1]
    choices = {i: _names(rows[i], rows[i - 1] if i in grouped else blank) for i in named}

    # A block of details above the table may be wider than the table.
    read: list[Kind] = [
        k if c[begun:].count() else "text" for k, c in zip(kinds, cells, strict=True)
    ]

    def merit(index: int) -> tuple[bool, int, int, bool, bool, int]:
        names = _under(choices[index], read, "number")
        signals = set(map(signal_of, names)) - {None}
        names_time = bool(_under(rows[index], kinds, "stamp"))
        worded = not _is_numbers(rows[index], kinds) or _names_time(rows[index])
        return worded, len(names), len(signals), index + 1 == unit_row, names_time, index

    name_row = max(named, key=merit)
    names = choices[name_row]
    below = rows[unit_row] if unit_row is not None else blank
    units = [
        split_unit(name)[1] or (cell and is_unit(cell) and usual_spelling(cell)) or None
        for name, cell in zip(names, below, strict=True)
    ]
    # Numbers below the names are readings, even if their time is missing or unreadable.
    worded = [index for index in named if not _is_numbers(rows[index], kinds)]
    last = max(name_row, unit_row or 0, *worded)
    return Header(names, units, kinds, rows[: last + 1], name_row)


def _kinds(cells: pl.DataFrame, rows: Sequence[Row]) -> list[Kind]:
    """In a short table, times in the header could outvote the numbers below them."""
    voters = [row for row in rows if len(rows) < 20 and any(c and is_number(c) for c in row)]
    return [
        column_kind([c for row in voters if (c := row[index])] or sample(column), [column])
        if column.count()
        else "text"
        for index, column in enumerate(cells)
    ]


def _count(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _is_data(row: Row, kinds: list[Kind]) -> bool:
    fits = [
        (kind, _fits(cell, kind))
        for cell, kind in zip(row, kinds, strict=True)
        if cell and kind != "text"
    ]
    times_fit = [fit for kind, fit in fits if kind != "number"]
    numbers_fit = [fit for kind, fit in fits if kind == "number"]
    if times_fit:
        return all(times_fit) and any(numbers_fit)
    return 2 * sum(numbers_fit) > len(numbers_fit)


def _fits(cell: str, kind: Kind) -> bool:
    if kind == "stamp" and _DATE_SHAPE.match(cell):
        return True
    return kind != "text" and kind_of(cell) == kind


def _is_numbers(row: Row, kinds: list[Kind]) -> bool:
    cells = _under(row, kinds, "number")
    return 2 * sum(is_number(c) and c.lower() not in SWITCH for c in cells) > len(cells)


def _names_time(row: Row) -> bool:
    return any(cell and TIME_NAME.search(plain(cell)) for cell in row)


def _is_dated(row: Row, kinds: list[Kind]) -> bool:
    return any(map(is_stamp, _under(row, kinds, "stamp")))


def _may_name(row: Row, kinds: list[Kind]) -> bool:
    """Not a row of error strings with a time, and not a lone title."""
    lone_name = kinds.count("number") == 1 and bool(_under(row, kinds, "number"))
    is_range = has_times_between(kinds) and any(map(is_stamp, _under(row, kinds, "number")))
    return not (_is_dated(row, kinds) or is_range) and (_count(row) > 1 or lone_name)


def has_times_between(kinds: list[Kind]) -> bool:
    """Where the values have stamps of their own, a date above them is only the export's range."""
    return bool(re.search("number.*stamp.*number", "".join(kinds)))


def _is_units(row: Row, kinds: list[Kind]) -> bool:
    """`time, pH, T` are names, but `gpm, MGD` beside no name for the time are units."""
    cells = _under(row, kinds, "number")
    units = [cell for cell in cells if is_unit(cell)]
    timeless = "stamp" in kinds and all(map(is_stamp, _under(row, kinds, "stamp")))
    return 2 * len(units) >= len(cells) > 0 and (timeless or not "".join(units).isalpha())


def _under(row: Row, kinds: list[Kind], kind: Kind) -> list[str]:
    return [cell for cell, its_kind in zip(row, kinds, strict=True) if cell and its_kind == kind]


def _names(row: Row, groups: Row) -> list[str]:
    """A merged cell above stands in for a missing name, or completes one such as `Ash`."""
    counts = Counter(row)
    names, group = [], ""
    for cell, above in zip(row, groups, strict=True):
        group = above or group
        joined = f"{group} {cell}"
        if not cell:
            name = above or ""
        elif counts[cell] > 1:
            name = group if group and VALUE_NAME.fullmatch(plain(cell)) else joined
        else:
            name = joined if signal_of(joined) and not signal_of(cell) else cell
        names.append(tidy(name))
    return [
        f"{name} #{twins + 1}" if name and (twins := names[:index].count(name)) else name
        for index, name in enumerate(names)
    ]
