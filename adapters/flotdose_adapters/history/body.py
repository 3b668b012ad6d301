"""The rows below a header, checked to be one table that fits it."""

import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.header import Header
from flotdose_adapters.history.sheets import Sheet

FOOTER_ROWS = 10
_TOTAL = (
    r"(?i)^((grand |sub)?totals?|sum|mean|average|avg|min(imum)?|max(imum)?|[合总小]计|平均值?)"
)


def body_of(sheet: Sheet, header: Header, notes: list[str]) -> pl.DataFrame:
    body = sheet.cells.slice(header.first_data_row)
    if header.name_row is not None:
        names = sheet.cells.row(header.name_row)
        _check_one_header(body, names, sheet.place, header.first_data_row + 1)
        if sheet.widths:
            width = sheet.widths[header.name_row]
            _check_width(body, width, sheet.place, header.first_data_row + 1)
    body = body.filter(pl.any_horizontal(pl.all().is_not_null()))
    is_total = pl.any_horizontal(pl.all().str.contains(_TOTAL + "[:：]?$")).fill_null(False)
    totals = body.tail(FOOTER_ROWS).select(is_total).to_series()
    if not totals.any() or totals[0]:  # on every row it is a label, such as a historian's `Average`
        return body
    notes.append(f"{sheet.place}: left out the totals below the data.")
    return body.head(body.height - len(totals) + totals.arg_true()[0])


def _check_one_header(
    body: pl.DataFrame, names: tuple[str | None, ...], place: str, first_line: int
) -> None:
    """Exports pasted together repeat their header. With other names, the columns would mix."""
    first = next(index for index, name in enumerate(names) if name)
    for row in body.to_series(first).is_in([name for name in names if name]).arg_true():
        cells = body.row(row)
        if cells != names and sum(map(bool, cells)) > 1:
            raise InputError(
                f"{place}, line {first_line + row}: a second table with other columns starts. "
                "Give each table a file or a sheet of its own."
            )


def _check_width(body: pl.DataFrame, width: int, place: str, first_line: int) -> None:
    """A number beyond the header means that a separator has cut some cell in two."""
    for cells in body[:, width:]:
        if len(beyond := cells.cast(pl.Float64, strict=False).is_not_null().arg_true()):
            raise InputError(
                f"{place}, line {first_line + beyond[0]}: more cells than the {width} of the "
                "header. Name every column, and put quotes round numbers that hold a comma."
            )
