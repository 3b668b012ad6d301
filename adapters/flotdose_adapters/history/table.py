"""A sheet as named columns, each with a role."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.body import body_of
from flotdose_adapters.history.header import column_kind, find_header, sample
from flotdose_adapters.history.names import SAMPLING_NAME, plain
from flotdose_adapters.history.numbers import decimal_mark, read_numbers
from flotdose_adapters.history.quality import is_quality
from flotdose_adapters.history.sheets import Sheet
from flotdose_adapters.history.stamps import CLOCK, EXCEL_DAY_ZERO, Stamps, stamps_from_numbers

Role = Literal["number", "stamp", "clock", "quality", "text"]
FIRST_UNNAMED = "column 1"
_TIME_NAME = re.compile(r"^(time|date|epoch|unix|utc|ts?$)|(time|date|stamp|sampled|时间戳?|日期)$")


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

    @property
    def dates(self) -> list[str]:
        return [date for stamps in self.stamps for date in stamps.dates]

    def having(self, role: Role) -> list[Column]:
        return [column for column in self.columns if column.role == role]


def read_table(sheet: Sheet, notes: list[str]) -> Table | None:
    """None if the sheet holds no data."""
    header = find_header(sheet.cells)
    if header is None:
        return None
    body = body_of(sheet, header, notes)
    columns: list[Column] = []
    for index, (name, unit, cells) in enumerate(zip(header.names, header.units, body, strict=True)):
        if cells.null_count() < len(cells):
            role: Role = "quality" if is_quality(name, cells) else column_kind(cells)
            columns.append(Column(name or f"column {index + 1}", unit, role, cells))
        elif name:
            notes.append(f"{sheet.place}: left out {name!r}, which is empty.")
    dated = any(column.role == "stamp" for column in columns)
    table = Table(sheet.name, sheet.place, _joined([_dated(each, dated) for each in columns]))
    _check_times(table)
    return table


def _dated(column: Column, others_are: bool) -> Column:
    """Numbers are times under a name that says so. Beside real stamps, `Runtime` is a counter."""
    name = plain(column.name)
    named = _TIME_NAME.search(name) and (not others_are or SAMPLING_NAME.search(name))
    if column.role != "number" or not (named or column.name == FIRST_UNNAMED):
        return column
    values, _ = read_numbers(column.cells, decimal_mark(sample(column.cells)) or "point")
    cells = stamps_from_numbers(values) if named or pl.Series(values).is_sorted() else None
    return column if cells is None else replace(column, role="stamp", cells=cells)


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


def _check_times(table: Table) -> None:
    """Times that we cannot read must not pass for a table without times."""
    for column in [] if table.stamps else table.having("text"):
        cell = column.cells.drop_nulls()[0]
        if _TIME_NAME.search(plain(column.name)) and re.search(r"\d\D+\d+\D+\d", cell):
            raise InputError(
                f"{table.place}: cannot read {cell[:60]!r} in {column.name!r} as a time. "
                "Write times like 2027-01-31 08:00:00."
            )
