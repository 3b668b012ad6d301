"""Cells become numbers, unless they hold an error or a sentinel."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from flotdose.settings.signals import SENTINELS
from flotdose.settings.units import usual_spelling
from flotdose_adapters.history.cells import Mask, renamed, sample, words
from flotdose_adapters.history.layout import DecimalMark
from flotdose_adapters.history.names import is_unit
from flotdose_adapters.history.series import Floats

SWITCH = dict.fromkeys(("true", "on", "yes", "auto", "automatic", "自动", "是"), 1.0)
SWITCH |= dict.fromkeys(("false", "off", "no", "manual", "man", "手动", "否"), 0.0)
# People fill a missing value with nines.
_NINES = [float(f"{'9' * whole}.{'9' * rest}") for whole in range(3, 9) for rest in range(6)]
_STAND_INS = np.unique([*SENTINELS, *_NINES, *np.negative(_NINES), -99, -99.9, -99.99])
_HUGE = 1e7  # from here up, any value that is far beyond the others is a stand-in


class Numbers(NamedTuple):
    """A column's values, and the text that stood in their place or beside them."""

    values: Floats  # NaN where a cell holds none
    errors: pl.Series | None = None
    units: pl.Series | None = None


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


def marked(cells: pl.Series) -> list[str]:
    """Some cells that have a point or a comma."""
    some = [cell for cell in sample(cells) if re.search("[.,]", cell)]
    return some if decimal_mark(some) else sample(cells.filter(cells.str.contains("[.,]")), 500)


def read_numbers(cells: pl.Series, mark: DecimalMark) -> Numbers:
    plain = cells
    if mark == "comma":  # A point then groups thousands, which only `number` can judge.
        plain = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
    odd = ~np.isfinite(values)
    if odd.sum() == cells.null_count():
        return Numbers(values)
    typed = cells.set(pl.Series(~odd), None)
    other: DecimalMark = "point" if mark == "comma" else "comma"
    read = {cell: number(cell, mark) or number(cell, other) for cell in words(typed)}
    good = {cell: each for cell, each in read.items() if each and np.isfinite(each[0])}
    by_cell = {cell: value for cell, (value, _) in good.items()}
    values[odd] = typed.filter(odd).replace_strict(by_cell, default=None, return_dtype=pl.Float64)
    errors = renamed(typed, lambda cell: None if cell in good else cell)
    return Numbers(values, errors, renamed(typed, lambda cell: good.get(cell, (0, None))[1]))


def sentinels(values: Floats) -> Mask:
    """Stand-ins for no value. 999 is a real flow where others come within a fifth of it."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    found = np.isin(values, _STAND_INS[(low <= _STAND_INS) & (high >= _STAND_INS)])
    ordinary = ~found
    for value in np.unique(values[found]):
        reach = abs(value) / 5
        if np.any(ordinary & (values > value - reach) & (values < value + reach)):
            found &= values != value
    if max(-low, high) >= _HUGE:
        sizes = np.abs(values)
        huge = sizes >= _HUGE
        # A counter climbs through its large values, and a stand-in is the same each time.
        few = np.unique(sizes[huge])
        usual = sizes[~huge & ~found & np.isfinite(sizes)].max(initial=0)
        nines = [size for size in few[:10] if re.fullmatch(r"9+0*\.9*0*|10*\.0+", f"{size:f}")]
        if len(few) <= 10 and few[0] > 100 * usual:
            found |= huge if usual else np.isin(sizes, nines)
        found |= sizes >= 1e20
    return found
