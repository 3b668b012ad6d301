"""Files to grids of text: a text file is one sheet, a workbook has several."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.size import MAX_BYTES, check_bytes, check_grid
from flotdose_adapters.history.workbook import is_workbook, read_workbook

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
SEPARATORS = "\t;|,"  # a comma comes last because it is also a decimal mark
HEAD_LINES, HEAD_CHARACTERS = 300, 1_000_000  # what is looked at to find the separator


@dataclass(frozen=True)
class Sheet:
    name: str
    place: str  # for messages
    cells: pl.DataFrame  # stripped text, null where blank; row 0 is line 1
    widths: tuple[int, ...] = ()  # how many fields each of a text file's first lines has


def read_sheets(path: Path, options: ReadOptions) -> list[Sheet]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    check_bytes(len(data), path)
    if is_workbook(data):
        grids = read_workbook(data, path, options.sheet)
        return [Sheet(name, f"{path}, sheet {name!r}", _stripped(cells)) for name, cells in grids]
    return [_split(_decode(data, path, options.encoding), path)]


def _decode(data: bytes, path: Path, encoding: str | None) -> str:
    encodings = [encoding] if encoding else ENCODINGS
    match = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise InputError(
            f"{path}: not a workbook, and not text in {', '.join(encodings)}. "
            "Save it as CSV or xlsx, or give --encoding."
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")


def _split(text: str, path: Path) -> Sheet:
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty. Export it again.")
    try:
        separator = _separator(text[:HEAD_CHARACTERS])
        if separator is None:
            text, separator = _spaces_to_tabs(text, path), "\t"
        widths = _widths(text[:HEAD_CHARACTERS], separator)
        check_grid(text.count("\n"), max(widths), path)
        try:
            cells = _parse(text, separator, max(widths))
        except pl.exceptions.ComputeError:
            cells = _parse(_requoted(text, separator), separator, max(widths))
    except csv.Error as error:
        raise InputError(
            f"{path}: cannot be split into cells ({error}). Look for a quote that is not closed."
        ) from None
    return Sheet(path.stem, str(path), _stripped(cells), widths)


def _separator(head: str) -> str | None:
    """The first one that splits about as many lines as any does. A title need not be split."""
    lines = len(head.strip().split("\n"))
    split = {mark: sum(width > 1 for width in _widths(head, mark)) for mark in SEPARATORS}
    enough = max(0.6 * max(split.values()), 0.1 * min(lines, HEAD_LINES))
    return next((mark for mark in SEPARATORS if split[mark] > enough), None)


def _spaces_to_tabs(text: str, path: Path) -> str:
    """Single spaces part columns too, unless they stand in names, or before a time or a unit."""
    lines = [line for line in text[:HEAD_CHARACTERS].split("\n")[:-1][:HEAD_LINES] if line.strip()]
    if not lines or len(lines[-1].split()) == 1:
        return text
    for gap in (r"(?<=\S) +(?=[^\s(\[])(?!\d+:\d\d)", r"(?<=\S)  +(?=\S)"):
        gaps = [len(re.findall(gap, line)) for line in lines]
        if 0 < max(gaps) == min(gaps[len(gaps) // 2 :]):
            return re.sub(gap, "\t", text)
    raise InputError(f"{path}: its lines do not split into equal columns. Save it as CSV or xlsx.")


def _widths(head: str, separator: str) -> tuple[int, ...]:
    rows = csv.reader(io.StringIO(head), delimiter=separator)
    return tuple(map(len, islice(rows, HEAD_LINES)))


def _parse(text: str, separator: str, width: int) -> pl.DataFrame:
    return pl.read_csv(
        text.encode(),
        has_header=False,
        separator=separator,
        schema={str(index): pl.String for index in range(width + 1)},  # one more shows long rows
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )


def _requoted(text: str, separator: str) -> str:
    """Polars is fast but strict: it refuses a typed note such as `5" pipe`."""
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    requoted = io.StringIO()
    csv.writer(requoted, delimiter=separator, lineterminator="\n").writerows(rows)
    return requoted.getvalue()


def _stripped(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().str.strip_chars(" \t\n\"'\xa0\u3000\u200b\ufeff")
    return cells.select(pl.when(text != "").then(text))
