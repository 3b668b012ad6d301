"""Text files and workbooks both become sheets of cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import charset_normalizer
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history import limits
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.workbook import OLD_EXCEL, ZIP, read_workbook

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
SEPARATORS = "\t;|,"  # A comma comes last because it is also a decimal mark.
PADDING = " \t\r\n\"'\xa0\u3000\u200b\ufeff"
HEAD_LINES = 300  # These show the separator.
_FILLED_LINE = re.compile(r'^[ \t;|,"]*+.+', re.MULTILINE)
_VALUE = re.compile(r"[ \t]*[-+]?\d[^\t;|]*\t*")
# Single spaces part columns too, unless they stand in names, or before a time or a unit.
_GAPS = (r"(?<=\S) +(?=[^\s(\[])(?!\d+:\d\d)", r"(?<=\S)  +(?=\S)")


@dataclass(frozen=True, eq=False)
class Sheet:
    """A text file, or one sheet of a workbook."""

    path: Path
    name: str
    widths: list[int]  # How many cells a text file's first filled lines have, empty ones included.

    @property
    def place(self) -> str:
        return f"{self.path}, sheet {self.name!r}" if self.name else str(self.path)


def read_sheets(
    paths: Iterable[Path], options: ReadOptions
) -> Iterator[tuple[Sheet, pl.DataFrame]]:
    """With each come its filled rows: their `line`, and then their cells."""
    for path in paths:
        with path.open("rb") as file:
            limits.check_bytes(path.stat().st_size, path)
            data = file.read(limits.MAX_BYTES + 1)  # A pipe has no size.
            limits.check_bytes(len(data), path)
        if data.startswith((ZIP, OLD_EXCEL)):
            for name, cells in read_workbook(data, path, options.sheet):
                yield Sheet(path, name, []), _filled_rows(_stripped(cells))
        else:
            data = _in_utf8(data, path, [options.encoding] if options.encoding else ENCODINGS)
            cells, widths = _split(data, path)
            del data
            yield Sheet(path, "", widths), _filled_rows(cells)


def _stripped(cells: pl.DataFrame) -> pl.DataFrame:
    for index, name in enumerate(cells.columns):  # One at a time takes less memory.
        cells.replace_column(index, cells[name].str.strip_chars(PADDING).replace("", None))
    return cells


def _filled_rows(cells: pl.DataFrame) -> pl.DataFrame:
    rows = cells.with_row_index("line", 1)
    if cells.width and all(column.has_nulls() for column in cells):
        return rows.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
    return rows


def _in_utf8(data: bytes, path: Path, encodings: list[str]) -> bytes:
    match = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise InputError(
            f"{path}: not a workbook, and not text in {', '.join(encodings)}. "
            "Save it as CSV or xlsx, or give --encoding."
        )
    return (
        str(match)
        .lstrip("\ufeff")
        .replace("\0", "")
        .replace("\r\n", "\n")
        .replace("\r", "\n")
        .encode()
    )


def _split(data: bytes, path: Path) -> tuple[pl.DataFrame, list[int]]:
    head = data[: 2**22].decode(errors="ignore")
    if not data or data.isspace():
        raise InputError(f"{path}: the file is empty. Export it again.")
    if re.match(r'[\s\[]*\{\s*"', head):
        raise InputError(
            f"{path}: this is JSON. Export CSV or xlsx, or send JSON lines to "
            "`flotdose replay CONFIG -` on its standard input."
        )
    separator, gap, widths = _dialect(head, path)
    limits.check_grid(data.count(b"\n"), width := max(widths), path)
    if gap:
        data = re.sub(gap, "\t", data.decode()).encode()
    cells = _parsed(data, separator, width, path)
    # Most exports are not padded, and a look at the text is far quicker than one at each cell.
    marks = [*PADDING.translate(dict.fromkeys(map(ord, f" \n{separator}")))]
    marks += [" \n", "\n ", f" {separator}", f"{separator} "]
    is_padded = b" " in (data[:1], data[-1:]) or any(mark.encode() in data for mark in marks)
    return _stripped(cells) if is_padded else cells, widths


def _parsed(data: bytes, separator: str, width: int, path: Path) -> pl.DataFrame:
    read = partial(pl.read_csv, has_header=False, separator=separator, missing_columns="insert")
    try:
        return read(data, schema=dict.fromkeys(map(str, range(width)), pl.String))
    except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
        # Polars is fast but strict: it refuses a longer row, or a typed note such as `5" pipe`.
        writer = csv.writer(requoted := io.StringIO(), delimiter=separator, lineterminator="\n")
    for row in _rows(io.TextIOWrapper(io.BytesIO(data), "utf-8"), separator, path, strict=True):
        width = max(width, len(row))
        writer.writerow(row)
    limits.check_grid(data.count(b"\n"), width, path)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    return read(requoted.getvalue().encode(), schema=schema)


def _dialect(text: str, path: Path) -> tuple[str, str | None, list[int]]:
    """The separator that sets most values free, any spaces that stand for it, and the widths."""
    lines = [line[0] + "\n" for line in islice(_FILLED_LINE.finditer(text), HEAD_LINES)]
    head = "".join(lines)
    rows = {mark: [*_rows(lines, mark, path)] for mark in SEPARATORS if mark in head}
    split = {mark: sum(len(row) > 1 for row in rows[mark]) for mark in rows}
    enough = max(0.6 * max(split.values(), default=0), 0.1 * len(lines))  # a title is not split
    if marks := [mark for mark in rows if split[mark] > enough]:
        mark = max(marks, key=lambda mark: len(marks) > 1 and _count_values(rows[mark]))
        return mark, None, list(map(len, rows[mark]))
    if not lines or len(lines[-1].split()) == 1:
        return "\t", None, [1]
    for gap in _GAPS:
        widths = [len(re.findall(gap, line)) + 1 for line in lines]
        if 1 < max(widths) == min(widths[len(widths) // 2 :]):
            return "\t", gap, widths
    raise InputError(f"{path}: its lines do not split into equal columns. Save it as CSV or xlsx.")


def _count_values(rows: list[list[str]]) -> int:
    return sum(bool(_VALUE.fullmatch(cell)) for row in rows[-30:] if row[1:] for cell in row)


def _rows(
    lines: Iterable[str], separator: str, path: Path, strict: bool = False
) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    except csv.Error as error:
        raise InputError(
            f"{path}: cannot be split into cells ({error}). Look for a quote that is not closed."
        ) from None
