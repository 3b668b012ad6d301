"""A quality column says which readings are bad."""

import re
import unicodedata

import polars as pl

from flotdose_adapters.history.cells import renamed
from flotdose_adapters.history.layout import Names

# The codes are those of OPC DA, WinCC and iFIX.
GOOD = re.compile(r"good|ok$|g$|valid|normal|良?好|正常|有效|(19[2-9]|2[01]\d|0xc0|128|100)$")


def bad_codes(cells: pl.Series, good: Names) -> pl.Series:
    """The cell where it says bad, and else a blank."""
    return renamed(
        cells, lambda cell: None if GOOD.match(code(cell)) or code(cell) in good else cell
    )


def code(cell: str) -> str:
    return re.sub(r"[.,]0+$", "", unicodedata.normalize("NFKC", cell).lower())
