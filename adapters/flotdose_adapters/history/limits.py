"""Input past these limits of size is refused before it takes time or memory."""

from pathlib import Path

from flotdose.errors import InputError

MAX_BYTES = 500_000_000  # of a text file, or of a workbook when unpacked
MAX_CELLS = 50_000_000
MAX_COLUMNS = 2_000
FIX = "Export fewer tags or a shorter period, and delete stray cells far from the table."


def check_bytes(size: int, place: Path | str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{place}: holds more than the limit of {MAX_BYTES // 10**6} MB. {FIX}")


def check_grid(rows: int, columns: int, place: Path | str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{place}: more than the limit of {MAX_COLUMNS:,} columns or tags. {FIX}")
    if rows * columns > MAX_CELLS:
        raise InputError(f"{place}: more than the limit of {MAX_CELLS:,} cells. {FIX}")
