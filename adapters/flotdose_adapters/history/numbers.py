"""Cells to numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flotdose_adapters.history.config import DecimalMark
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.units import is_unit, usual_spelling

_NINES = (999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999)
SENTINELS = (*_NINES, *np.negative(_NINES), -999.25, -32768, -32767, 32767, 65535)
SWITCH = dict.fromkeys(("true", "on", "yes", "auto", "automatic", "自动", "是"), 1.0)
SWITCH |= dict.fromkeys(("false", "off", "no", "manual", "man", "手动", "否"), 0.0)


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d*"
    return re.compile(rf"[$€£¥]?([+-]?(?:{whole}))(?:[{decimal}](\d*))?([eE][+-]?\d+)? ?(\D.*)?")


_NUMBER: dict[DecimalMark, re.Pattern[str]] = {
    "point": _pattern(".", ","),
    "comma": _pattern(",", "."),
}


def number(cell: str, mark: DecimalMark) -> tuple[float, str | None] | None:
    """The value of a cell under this decimal mark, and any unit typed beside it."""
    if cell.lower() in SWITCH:
        return SWITCH[cell.lower()], None
    match = _NUMBER[mark].fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-"))
    if not match or (match[4] and (match[4] == "-" or not is_unit(match[4]))):
        return None
    whole, fraction, exponent, unit = match.groups("")
    try:
        value = float(f"{re.sub(r'[^0-9+-]', '', whole)}.{fraction}{exponent}")
    except ValueError:
        return None
    return value, usual_spelling(unit) if unit else None


def is_number(cell: str) -> bool:
    return any(number(cell, mark) for mark in _NUMBER)


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark of most cells that can be read only one way."""
    votes: Counter[DecimalMark] = Counter()
    for cell in cells:
        marks = [mark for mark in _NUMBER if number(cell, mark)]
        if len(marks) == 1:
            votes.update(marks)
    return votes.most_common(1)[0][0] if votes else None


def read_numbers(cells: pl.Series, mark: DecimalMark) -> tuple[Floats, pl.Series]:
    """Values, NaN where a cell holds none, and the units typed beside them."""
    plain = cells
    if mark == "comma":  # a point then groups thousands, which only `number` can judge
        plain = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    other: DecimalMark = "point" if mark == "comma" else "comma"
    typed = {
        cell: read
        for cell in cells.filter(values.is_null()).drop_nulls().unique()
        if (read := number(cell, mark) or number(cell, other))
    }
    if typed:
        mended = {cell: value for cell, (value, _) in typed.items()}
        values = values.fill_null(cells.replace_strict(mended, default=None))
    units = {cell: unit for cell, (_, unit) in typed.items() if unit}
    return values.to_numpy(), cells.replace_strict(units, default=None, return_dtype=pl.String)


def sentinels(values: Floats) -> NDArray[np.bool_]:
    """Stand-ins for no value. 999 is a real flow where others come within a fifth of it."""
    marked = np.isin(values, SENTINELS)
    ordinary = ~marked
    for sentinel in np.unique(values[marked]):
        if np.any(np.abs(values[ordinary] - sentinel) < abs(sentinel) / 5):
            marked &= values != sentinel
    return marked | (np.abs(values) >= 1e20)
