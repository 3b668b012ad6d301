"""Workbooks to grids of text."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.size import check_bytes, check_grid

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(data: bytes) -> bool:
    return data.startswith((ZIP, OLD_EXCEL))


def read_workbook(data: bytes, path: Path, only: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    try:
        if data.startswith(ZIP):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_bytes(sum(part.file_size for part in archive.infolist()), path)
        book = fastexcel.read_excel(data)
        if only is not None and only not in book.sheet_names:
            raise InputError(f"{path}: no sheet {only!r}. It has: {', '.join(book.sheet_names)}.")
        for name in [only] if only else book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            check_grid(sheet.height, sheet.width, path)
            yield name, sheet.to_polars()
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise InputError(
            f"{path}: not a readable workbook ({str(error).splitlines()[0]}). "
            "Save it again as xlsx or CSV, without a password."
        ) from None
