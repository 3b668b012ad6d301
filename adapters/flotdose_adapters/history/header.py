"""Where a sheet's data start, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from flotdose_adapters.history.names import signal_of
from flotdose_adapters.history.numbers import is_number
from flotdose_adapters.history.stamps import is_clock, is_stamp
from flotdose_adapters.history.units import is_unit, split_unit, usual_spelling

Kind = Literal["number", "stamp", "clock", "text"]
Row = Sequence[str | None]
HEADER_LINES = 200
LONGEST_VALUE = 60


@dataclass(frozen=True)
class Header:
    names: list[str]  # "" where a column has none
    units: list[str | None]
    name_row: int | None
    first_data_row: int


def kind_of(cell: str) -> Kind:
    if len(cell) > LONGEST_VALUE:
        return "text"
    if is_number(cell):
        return "number"
    return "clock" if is_clock(cell) else "stamp" if is_stamp(cell) else "text"


def sample(cells: pl.Series, size: int = 100) -> list[str]:
    filled = cells.drop_nulls()
    return filled.sample(min(size, len(filled)), seed=0).to_list()


def column_kind(cells: pl.Series) -> Kind:
    """Error strings may outnumber a column's numbers, but do not make it text."""
    kinds = Counter(map(kind_of, sample(cells)))
    del kinds["text"]
    return kinds.most_common(1)[0][0] if kinds else "text"


def find_header(cells: pl.DataFrame) -> Header | None:
    """None if the sheet holds no data."""
    kinds = [column_kind(column) for column in cells]
    rows = cells.head(HEADER_LINES).rows()
    filled = [index for index, row in enumerate(rows) if any(row)]
    data = [index for index in filled if _is_data(rows[index], kinds)]
    if not data:
        return None
    # A title may be a date or a number, so the data have surely begun only at a full row.
    fullest = max(_count(rows[index]) for index in data)
    begun = next(index for index in data if 2 * _count(rows[index]) > fullest)
    above = [index for index in filled if index < begun and index not in data]
    unit_row = next((index for index in reversed(above) if _is_units(rows[index], kinds)), None)
    named = [index for index in above if index != unit_row and _may_name(rows[index], kinds)]
    if not named:
        return Header([""] * cells.width, [None] * cells.width, None, data[0])

    def merit(index: int) -> tuple[int, int, bool, int]:
        names = [cell for cell, kind in zip(rows[index], kinds, strict=True) if kind == "number"]
        signals = {signal_of(name) for name in names if name} - {None}
        return _count(names), len(signals), index + 1 == unit_row, index

    name_row = max(named, key=merit)
    group_row = rows[name_row - 1] if name_row - 1 in named else [None] * cells.width
    names = _complete(rows[name_row], group_row)
    below = rows[unit_row] if unit_row is not None else [None] * cells.width
    units = [
        split_unit(name)[1] or (usual_spelling(cell) if cell and is_unit(cell) else None)
        for name, cell in zip(names, below, strict=True)
    ]
    last = max(index for index in (*named, unit_row or 0) if index < begun)
    return Header(names, units, name_row, last + 1)


def _count(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _is_data(row: Row, kinds: list[Kind]) -> bool:
    fits = [
        (kind, kind_of(cell) == kind)
        for cell, kind in zip(row, kinds, strict=True)
        if cell and kind != "text"
    ]
    times_fit = [fit for kind, fit in fits if kind != "number"]
    numbers_fit = [fit for kind, fit in fits if kind == "number"]
    if times_fit:
        return all(times_fit) and any(numbers_fit)
    return 2 * sum(numbers_fit) > len(numbers_fit)


def _may_name(row: Row, kinds: list[Kind]) -> bool:
    """Not a row of error strings with a time, and not a lone title."""
    dated = any(cell and is_stamp(cell) for cell, k in zip(row, kinds, strict=True) if k == "stamp")
    return not dated and (_count(row) > 1 or kinds.count("number") == 1)


def _is_units(row: Row, kinds: list[Kind]) -> bool:
    cells = [cell for cell, kind in zip(row, kinds, strict=True) if cell and kind == "number"]
    units = [cell for cell in cells if is_unit(cell) and not cell.isalpha()]
    return bool(units) and 2 * sum(map(is_unit, cells)) >= len(cells)


def _complete(row: Row, groups: Row) -> list[str]:
    """A merged cell above stands in for a missing name, and tells equal names apart."""
    counts = Counter(row)
    names, group = [], ""
    for cell, above in zip(row, groups, strict=True):
        group = above or group
        name = f"{group} {cell}" if cell and counts[cell] > 1 else cell or above or ""
        names.append(" ".join(name.split()))
    return names
