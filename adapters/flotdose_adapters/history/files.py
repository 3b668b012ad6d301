"""Text files and workbooks both become sheets, whose rows come a part at a time."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import polars as pl

from flotdose_adapters.history import limits
from flotdose_adapters.history.cells import stripped
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.text import Dialect, read_text
from flotdose_adapters.history.workbook import OLD_EXCEL, ZIP, read_workbook

PART_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Sheet:
    """A sheet is a text file, or one sheet of a workbook."""

    path: Path
    name: str = ""  # in a workbook
    dialect: Dialect | None = None  # of a text file

    @property
    def place(self) -> str:
        return f"{self.path}, sheet {self.name!r}" if self.name else str(self.path)


def read_sheets(
    paths: Iterable[Path], options: ReadOptions
) -> Iterator[tuple[Sheet, Iterator[pl.DataFrame]]]:
    """A part has the filled rows: their `line`, then their text, which is null where blank."""
    for path in paths:
        with path.open("rb") as opened:
            file = opened if opened.seekable() else io.BytesIO(opened.read(limits.MAX_BYTES + 1))
            limits.check_bytes(file.seek(0, io.SEEK_END), path)
            if _is_workbook(file):
                for name, cells in read_workbook(file.read(), path, options.sheet):
                    parts = map(stripped, cells.iter_slices(PART_CELLS // max(cells.width, 1)))
                    yield Sheet(path, name), _filled_rows(parts)
            else:
                dialect, lines = read_text(file, path, options.encoding)
                yield Sheet(path, dialect=dialect), _filled_rows(lines)


def _filled_rows(parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    line = 1
    for part in parts:
        rows = part.with_row_index("line", line)
        if all(column.has_nulls() for column in part):
            rows = rows.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
        line += part.height
        yield rows


def _is_workbook(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(len(ZIP))
    file.seek(0)
    return start in (ZIP, OLD_EXCEL)
