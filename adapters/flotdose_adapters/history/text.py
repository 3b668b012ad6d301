"""A text file is split into cells, a few megabytes at a time."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

import charset_normalizer
import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.cells import PADDING, stripped
from flotdose_adapters.history.limits import check_grid

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
SEPARATORS = "\t;|,"  # a comma comes last because it is also a decimal mark
CHUNK = 2**22
HEAD_LINES = 300  # what is looked at to find the separator
_FILLED_LINE = re.compile(r'^[ \t;|,"]*+.+', re.MULTILINE)
_VALUE = re.compile(r"[ \t]*[-+]?\d[^\t;|]*\t*")
# Single spaces part columns too, unless they stand in names, or before a time or a unit.
_GAPS = (r"(?<=\S) +(?=[^\s(\[])(?!\d+:\d\d)", r"(?<=\S)  +(?=\S)")


class Dialect(NamedTuple):
    """It says how a file's lines are split."""

    separator: str
    gap: str | None  # the spaces that stand for the separator
    widths: list[int]  # how many cells each of the first filled lines has, empty ones included


def read_text(
    file: BinaryIO, path: Path, encoding: str | None
) -> tuple[Dialect, Iterator[pl.DataFrame]]:
    """The parts have a row for each line."""
    chunks = _decoded(file, path, [encoding] if encoding else ENCODINGS)
    first = next(chunks, "").lstrip("\ufeff")
    if not first or first.isspace():
        raise InputError(f"{path}: the file is empty. Export it again.")
    if re.match(r'[\s\[]*\{\s*"', first):
        raise InputError(
            f"{path}: this is JSON. Export CSV or xlsx, or send JSON lines to "
            "`flotdose replay CONFIG -` on its standard input."
        )
    dialect = _dialect(first, path)
    return dialect, _split(chain([first], chunks), dialect, path)


def _decoded(file: BinaryIO, path: Path, encodings: list[str]) -> Iterator[str]:
    refusal = InputError(
        f"{path}: not a workbook, and not text in {', '.join(encodings)}. "
        "Save it as CSV or xlsx, or give --encoding."
    )
    matches = charset_normalizer.from_bytes(_telling(file), cp_isolation=encodings, threshold=1.0)
    if (match := matches.best()) is None:
        raise refusal
    try:
        with io.TextIOWrapper(file, match.encoding) as text:
            yield from iter(partial(_whole_rows, text), "")
    except UnicodeError:
        raise refusal from None


def _telling(file: BinaryIO) -> bytes:
    """The first chunk that is not plain ASCII, cut between two characters of any encoding."""
    chunks = iter(lambda: file.read(CHUNK) + file.readline(CHUNK), b"")
    first = next(chunks, b"")
    chunk = next((chunk for chunk in chain([first], chunks) if not chunk.isascii()), first[:200])
    cut = len(chunk) // 2 * 2 if file.read(1) else None
    file.seek(0)
    return chunk[:cut]


def _whole_rows(file: TextIO) -> str:
    """A chunk does not end inside a quoted cell. A stray quote never closes, so the wait ends."""
    lines = [file.read(CHUNK), file.readline()]
    quotes = sum(line.count('"') for line in lines)
    while quotes % 2 and len(lines) < HEAD_LINES:
        lines.append(file.readline())
        quotes += lines[-1].count('"')
    text = "".join(lines)
    return text.replace("\0", "") or text[:1].replace("\0", "\n")


def _dialect(text: str, path: Path) -> Dialect:
    """Of the separators that split most lines, the one that sets the most values free."""
    lines = [line[0] + "\n" for line in islice(_FILLED_LINE.finditer(text), HEAD_LINES)]
    head = "".join(lines)
    rows = {mark: _rows(lines, mark, path) for mark in SEPARATORS if mark in head}
    split = {mark: sum(len(row) > 1 for row in rows[mark]) for mark in rows}
    enough = max(0.6 * max(split.values(), default=0), 0.1 * len(lines))  # a title is not split
    if marks := [mark for mark in rows if split[mark] > enough]:
        mark = max(marks, key=lambda mark: len(marks) > 1 and _count_values(rows[mark]))
        return Dialect(mark, None, list(map(len, rows[mark])))
    if not lines or len(lines[-1].split()) == 1:
        return Dialect("\t", None, [1])
    for gap in _GAPS:
        widths = [len(re.findall(gap, line)) + 1 for line in lines]
        if 1 < max(widths) == min(widths[len(widths) // 2 :]):
            return Dialect("\t", gap, widths)
    raise InputError(f"{path}: its lines do not split into equal columns. Save it as CSV or xlsx.")


def _count_values(rows: list[list[str]]) -> int:
    return sum(bool(_VALUE.fullmatch(cell)) for row in rows[-30:] if row[1:] for cell in row)


def _rows(lines: list[str], separator: str, path: Path, strict: bool = False) -> list[list[str]]:
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))
    except csv.Error as error:
        raise InputError(
            f"{path}: cannot be split into cells ({error}). Look for a quote that is not closed."
        ) from None


def _split(chunks: Iterator[str], dialect: Dialect, path: Path) -> Iterator[pl.DataFrame]:
    rows, width = 0, max(dialect.widths)
    for text in chunks:
        check_grid(rows + text.count("\n"), width, path)
        spaced = re.sub(dialect.gap, "\t", text) if dialect.gap else text
        cells = _parse(spaced, dialect.separator, width, path)
        rows, width = rows + cells.height, cells.width
        yield stripped(cells) if dialect.gap or _is_padded(text, dialect.separator) else cells


def _is_padded(text: str, separator: str) -> bool:
    """Most exports are not, and a look at the text is far quicker than one at each cell."""
    if any(mark in text for mark in PADDING[1:].replace(separator, "")):
        return True
    data = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    spaces = np.flatnonzero(data == ord(" "))
    beside = data[np.concatenate([spaces - 1, spaces + 1])]
    return bool(np.any((beside == ord(separator)) | (beside == ord("\n"))))


def _parse(text: str, separator: str, width: int, path: Path) -> pl.DataFrame:
    """Polars is fast but strict: it refuses a longer row, or a typed note such as `5" pipe`."""
    read = partial(pl.read_csv, has_header=False, separator=separator, missing_columns="insert")
    try:
        return read(text.encode(), schema=dict.fromkeys(map(str, range(width)), pl.String))
    except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
        rows = _rows(list(io.StringIO(text)), separator, path, strict=True)
    check_grid(len(rows), width := max(width, *map(len, rows)), path)
    requoted = io.StringIO()
    csv.writer(requoted, delimiter=separator, lineterminator="\n").writerows(rows)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    return read(requoted.getvalue().encode(), schema=schema)
