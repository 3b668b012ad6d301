"""Workbooks to grids of text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.size import check_bytes, check_grid

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SHARED_TEXTS = "xl/sharedstrings.xml"
DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_FILLED_CELL = r"""\sr=["'][A-Za-z]+[0-9]+["'][^>/]*>"""
_SHARED_TEXT = r"""\st=["']s["'][^>]*>\s*<(\w+:)?v>[0-9]{1,9}"""


def is_workbook(data: bytes) -> bool:
    return data.startswith((ZIP, OLD_EXCEL))


def read_workbook(data: bytes, path: Path, only: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    try:
        if data.startswith(ZIP):
            _check_size(zipfile.ZipFile(io.BytesIO(data)), path)
        book = fastexcel.read_excel(data)
        if only is not None and only not in book.sheet_names:
            raise InputError(f"{path}: no sheet {only!r}. It has: {', '.join(book.sheet_names)}.")
        for name in [only] if only else book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            yield name, sheet.to_polars()
    except DAMAGE as error:
        raise _unreadable(path, str(error).partition("\n")[0]) from None


def _check_size(archive: zipfile.ZipFile, path: Path) -> None:
    """A tiny file can unpack to gigabytes, or have them taken for one cell at XFD1048576, or for
    one long text that every cell shares. The library would abort, so we measure first."""
    if "xl/workbook.xml" not in archive.namelist():
        raise _unreadable(path, "it is some other zip file")
    size = sum(part.file_size for part in archive.infolist())
    check_bytes(size, path)
    lengths = np.zeros(1)
    for name in sorted(archive.namelist(), key=lambda name: name.lower() != SHARED_TEXTS):
        rows = columns = 0
        if name.lower() == SHARED_TEXTS:
            texts = re.finditer(rb"</(\w+:)?si>", archive.read(name))
            lengths = np.diff([0, *(text.end() for text in texts)], append=0).clip(0)
        for xml in _chunks(archive, name):
            rows, columns = map(max, (rows, columns), _extent(_found(xml, _FILLED_CELL)))
            check_grid(rows, columns, path)
            shared = _found(xml, _SHARED_TEXT).str.extract(r"\d+$", 0).cast(pl.Int64)
            size += int(lengths.take(shared.to_numpy(), mode="clip").sum())
            check_bytes(size, path)


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[pl.Series]:
    """They overlap, so that no tag is lost at a cut."""
    with archive.open(name) as part:
        tail = b""
        while chunk := part.read(2**22):
            yield pl.Series([(tail + chunk).decode(errors="replace")])
            tail = chunk[-1000:]


def _found(xml: pl.Series, pattern: str) -> pl.Series:
    return xml.str.extract_all(pattern).explode().drop_nulls()


def _extent(cells: pl.Series) -> tuple[int, int]:
    """The last row and column among references such as `AB12`."""
    rows = cells.str.extract(r"\d+", 0).cast(pl.Float64).to_numpy().max(initial=0)
    letters = cells.str.slice(4, 8).str.extract(r"^[A-Za-z]+", 0).str.to_uppercase().unique()
    columns = (sum(26**n * (ord(x) - 64) for n, x in enumerate(reversed(a))) for a in letters)
    return int(min(rows, 1e12)), max(columns, default=0)


def _unreadable(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path}: not a readable workbook ({cause}). Save it as xlsx or CSV, without a password."
    )
