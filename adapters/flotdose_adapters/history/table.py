"""A sheet as named columns, each with a role."""

from dataclasses import dataclass

from flotdose_adapters.history.body import body_of
from flotdose_adapters.history.column import Column, Role
from flotdose_adapters.history.header import Header, column_kind, find_header
from flotdose_adapters.history.names import without_twin_number
from flotdose_adapters.history.quality import is_quality
from flotdose_adapters.history.sheets import Sheet
from flotdose_adapters.history.size import check_grid
from flotdose_adapters.history.stamps import Stamps, is_stamp
from flotdose_adapters.history.time_columns import with_stamps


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
    if header and _times_run_across(header):
        check_grid(sheet.cells.width, sheet.cells.height, sheet.place)
        sheet = Sheet(sheet.name, sheet.place, sheet.cells.slice(header.name_row or 0).transpose())
        header = find_header(sheet.cells)
    if header is None:
        return None
    body = body_of(sheet, header, notes)
    pairs = zip(header.names, body, strict=True)
    # Of two columns called `Status`, only one may hold a code that shows what they are.
    qualities = {without_twin_number(name) for name, cells in pairs if is_quality(name, cells)}
    columns: list[Column] = []
    for index, (name, unit, cells) in enumerate(zip(header.names, header.units, body, strict=True)):
        if cells.null_count() < len(cells):
            role: Role = "quality" if without_twin_number(name) in qualities else column_kind(cells)
            columns.append(Column(name or f"column {index + 1}", unit, role, cells))
        elif name:
            notes.append(f"{sheet.place}: left out {name!r}, which is empty.")
    return Table(sheet.name, sheet.place, with_stamps(columns, sheet.place))


def _times_run_across(header: Header) -> bool:
    """As on a lab sheet with a row for each assay and a column for each sample."""
    return sum(map(is_stamp, header.names)) > max(1, sum(map(bool, header.names)) / 2)
