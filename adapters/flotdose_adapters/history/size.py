"""How large a history file may be. Each limit is far above a year of one-minute rows."""

from pathlib import Path

from flotdose.errors import InputError

MAX_BYTES = 1_000_000_000  # of a text file, or of a workbook when unpacked
MAX_CELLS = 100_000_000
MAX_COLUMNS = 2_000
MEND = "Export fewer tags or a shorter period."


def check_bytes(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: holds more than the limit of {MAX_BYTES // 10**6} MB. {MEND}")


def check_grid(rows: int, columns: int, path: Path) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{path}: {rows:,} rows of {columns:,} columns are past the limit of "
            f"{MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. {MEND}"
        )
