"""A workbook's sheets become cells of text, as the spreadsheet shows them."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.limits import check_bytes, check_grid

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
BOOK, LINKS, STYLES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml"
SHARED_TEXTS = "xl/sharedstrings.xml"
SHORT_TEXT = 100  # a shared text up to this long takes about the room of the cell that names it
DAMAGE = (
    *(fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError),
    *(EOFError, KeyError, RuntimeError),
)
_FILLED_CELL = r"""\sr=["']{}["'][^>/]*>"""
_LAST_CELL = re.compile("(?s).*" + _FILLED_CELL.format("([A-Za-z]+[0-9]+)"))
_FAR_CELL = _FILLED_CELL.format("([A-Za-z]{2,}[0-9]+|[A-Za-z][0-9]{7,})")
_SHARED_TEXT = r"""\st=["']s["'][^>]*>\s*<(\w+:)?v>[0-9]{1,9}"""
_REFERENCE = r"""(?:^|\sr=["'])(?P<letters>[A-Za-z]{1,4})[A-Za-z]*(?P<row>[0-9]{1,12})"""


def read_workbook(data: bytes, path: Path, only: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(ZIP) else None
        if archive:
            _check_size(archive, path)
        percents = _percent_cells(archive) if archive else {}
        book = fastexcel.read_excel(data)
        if only is not None and only not in book.sheet_names:
            raise InputError(f"{path}: no sheet {only!r}. It has: {', '.join(book.sheet_names)}.")
        for name in [only] if only else book.sheet_names:
            cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            cells.columns = [str(index) for index in range(cells.width)]
            yield name, _in_percent(cells, *percents[name]) if name in percents else cells
    except DAMAGE as error:
        raise _unreadable(path, str(error).partition("\n")[0]) from None


def _check_size(archive: zipfile.ZipFile, path: Path) -> None:
    """A tiny file can unpack to gigabytes, or have them taken for one cell at XFD1048576, or for
    one long text that every cell shares. The library would abort, so we measure first."""
    if BOOK not in archive.namelist():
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
            last = _LAST_CELL.match(xml[0])
            far = _places(_found(xml, _FAR_CELL).append(pl.Series([last[1] if last else "A1"])))
            rows, columns = np.maximum((rows, columns), far.max().row(0)).tolist()
            check_grid(rows, columns, path)
            if lengths.max() > SHORT_TEXT:
                shared = _found(xml, _SHARED_TEXT).str.extract(r"\d+$", 0).cast(pl.Int64)
                size += int(lengths.take(shared.to_numpy(), mode="clip").sum())
                check_bytes(size, path)


def _percent_cells(archive: zipfile.ZipFile) -> dict[str, tuple[pl.DataFrame, int]]:
    """For each sheet, the cells that show 0.105 as 10.5%, and its last column with a value."""
    if STYLES not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read(STYLES))
    formats = {"9": "0%", "10": "0.00%"}
    for custom in styles.iterfind("{*}numFmts/*"):  # A sign in quotes is only text.
        formats[custom.attrib["numFmtId"]] = re.sub(r'".*?"|\\.', "", custom.attrib["formatCode"])
    used = [formats.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*")]
    if not (wanted := "|".join(str(index) for index, code in enumerate(used) if "%" in code)):
        return {}
    parts = {link.get("Id"): link.get("Target") for link in ElementTree.XML(archive.read(LINKS))}
    found = {}
    for sheet in ElementTree.XML(archive.read(BOOK)).iterfind("{*}sheets/*"):
        part = next(parts[link] for key, link in sheet.items() if key.endswith("}id")) or ""
        percents, last = [], 0
        for xml in _chunks(archive, "xl/" + part.removeprefix("/xl/")):
            cells = _found(xml, r"<(\w+:)?c\s[^>/]*>\s*(<(\w+:)?f[^>]*>([^<]*<[^>]*f>)?\s*)?<[^/]")
            last = max(last, _places(cells)["column"].to_numpy().max(initial=0))
            percents.append(
                _places(cells.filter(cells.str.contains(f"""\\ss=["']({wanted})\\b""")))
            )
        found[sheet.attrib["name"]] = pl.concat(percents), last
    return found


def _in_percent(cells: pl.DataFrame, places: pl.DataFrame, last_column: int) -> pl.DataFrame:
    """The library leaves out the empty columns on the left, so we count from the right."""
    for (column,), group in places.group_by("column"):
        name = str(column - 1 - last_column + cells.width)
        if name in cells:
            shown = (pl.col(name).cast(pl.Float64, strict=False) * 100).round(9).cast(pl.String)
            marked = pl.row_index().is_in((group["row"] - 1).to_list()) & shown.is_not_null()
            cells = cells.with_columns(pl.when(marked).then(shown + "%").otherwise(name))
    return cells


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[pl.Series]:
    """They overlap, so that no tag is lost at a cut."""
    with archive.open(name) as part:
        tail = b""
        while chunk := part.read(2**22):
            yield pl.Series([(tail + chunk).decode(errors="replace")])
            tail = chunk[-1000:]


def _found(xml: pl.Series, pattern: str) -> pl.Series:
    return xml.str.extract_all(pattern).explode().drop_nulls()


def _places(cells: pl.Series) -> pl.DataFrame:
    """The row and column, from 1, of references such as `AB12`."""
    parts = cells.str.extract_groups(_REFERENCE).struct.unnest().drop_nulls()
    numbers = {
        name: sum(26**n * (ord(letter) - 64) for n, letter in enumerate(reversed(name.upper())))
        for name in parts["letters"].unique()
    }
    column = pl.col("letters").replace_strict(numbers, default=None, return_dtype=pl.Int64)
    return parts.select(pl.col("row").cast(pl.Int64), column=column)


def _unreadable(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path}: not a readable workbook ({cause}). Save it as xlsx or CSV, without a password."
    )
