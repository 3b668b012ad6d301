"""A sheet as named columns, each with a role."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.header import Header, column_kind, find_header, sample
from flotdose_adapters.history.names import plain
from flotdose_adapters.history.numbers import decimal_mark, read_numbers
from flotdose_adapters.history.quality import is_quality
from flotdose_adapters.history.sheets import Sheet
from flotdose_adapters.history.stamps import CLOCK, EXCEL_DAY_ZERO, Stamps, stamps_from_numbers

Role = Literal["number", "stamp", "clock", "quality", "text"]
_TIME_NAME = re.compile(
    r"^(time|date|epoch|unix|utc|ts?$|column1$)|(time|date|stamp|sampled|时间戳?|日期)$"
)
_TOTAL = (
    r"(?i)^((grand |sub)?totals?|sum|mean|average|avg|min(imum)?|max(imum)?|[合总小]计|平均值?)\b"
)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    unit: str | None
    role: Role
    cells: pl.Series

    @cached_property
    def stamps(self) -> Stamps:
        return Stamps(self.cells)


@dataclass(frozen=True)
class Table:
    name: str
    place: str
    columns: list[Column]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def stamps(self) -> list[Stamps]:
        return [column.stamps for column in self.having("stamp")]

    @cached_property
    def dates(self) -> list[str]:
        return [date for stamps in self.stamps for date in stamps.dates]

    def having(self, role: Role) -> list[Column]:
        return [column for column in self.columns if column.role == role]


def read_table(sheet: Sheet, notes: list[str]) -> Table | None:
    """None if the sheet holds no data."""
    header = find_header(sheet.cells)
    if header is None:
        return None
    _check_widths(sheet, header)
    body = _without_totals(sheet.cells.slice(header.first_data_row), sheet.place, notes)
    columns: list[Column] = []
    for index, (name, unit, cells) in enumerate(zip(header.names, header.units, body, strict=True)):
        if cells.null_count() < len(cells):
            role: Role = "quality" if is_quality(name, cells) else column_kind(cells)
            columns.append(_dated(Column(name or f"column {index + 1}", unit, role, cells)))
        elif name:
            notes.append(f"{sheet.place}: left out {name!r}, which is empty.")
    return Table(sheet.name, sheet.place, _joined(columns))


def _check_widths(sheet: Sheet, header: Header) -> None:
    """A number beyond the header means that a separator has cut some cell in two."""
    if header.name_row is None or not sheet.widths:
        return
    width = sheet.widths[header.name_row]
    for cells in sheet.cells[header.first_data_row :, width:]:
        beyond = cells.cast(pl.Float64, strict=False).is_not_null().arg_true()
        if len(beyond):
            raise InputError(
                f"{sheet.place}, line {header.first_data_row + beyond[0] + 1}: more cells than "
                f"the {width} of the header. Name every column, and quote numbers with a comma."
            )


def _without_totals(body: pl.DataFrame, place: str, notes: list[str]) -> pl.DataFrame:
    is_total = pl.any_horizontal(pl.all().str.contains(_TOTAL + "[:：]?$")).fill_null(False)
    totals = body.tail(10).select(is_total).to_series()
    if not totals.any() or totals[0]:  # on every row it is a label, such as a historian's `Average`
        return body
    notes.append(f"{place}: left out the totals below the data.")
    return body.head(body.height - len(totals) + totals.arg_true()[0])


def _joined(columns: list[Column]) -> list[Column]:
    """Each time of day takes the date of the nearest column of bare dates, which then goes."""
    if not any(column.role == "clock" for column in columns):
        return columns
    dates = [
        index
        for index, column in enumerate(columns)
        if column.role == "stamp" and column.cells.str.extract(CLOCK, 0).drop_nulls().n_unique() < 2
    ]
    joined, used = list(columns), set()
    for index, column in enumerate(columns):
        if column.role == "clock" and dates:
            used.add(date := min(dates, key=lambda other: abs(other - index)))
            days = columns[date].cells.str.replace(CLOCK, "").forward_fill()  # as in a merged cell
            cells = days + " " + column.cells.str.replace(EXCEL_DAY_ZERO, "")
            joined[index] = replace(column, role="stamp", cells=cells)
    return [column for index, column in enumerate(joined) if index not in used]


def _dated(column: Column) -> Column:
    """Numbers are times only under a name that says so."""
    if column.role != "number" or not _TIME_NAME.search(plain(column.name)):
        return column
    values, _ = read_numbers(column.cells, decimal_mark(sample(column.cells)) or "point")
    cells = stamps_from_numbers(values)
    return column if cells is None else replace(column, role="stamp", cells=cells)
