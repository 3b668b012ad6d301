"""The pieces of a signal from several files or sheets, as one series in time order."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.series import Series


class Piece(NamedTuple):
    name: str
    rows: int
    sampling: bool  # its values are sampling times
    series: Series


def merged(named: list[Piece]) -> tuple[str, Series]:
    """Different values at one stamp all stay: a spreadsheet drops the seconds when it saves."""
    name, pieces = max(named, key=lambda piece: piece.rows).name, [piece.series for piece in named]
    units = sorted({piece.unit for piece in pieces if piece.unit})
    if len(units) > 1:
        raise InputError(f"{name!r} comes in {' and in '.join(units)}. Export it in one unit.")
    times = np.concatenate([piece.times for piece in pieces])
    values = np.concatenate([piece.values for piece in pieces])
    left_out = sum((piece.left_out for piece in pieces), Counter[str]())
    if np.any(np.diff(times) <= 0):
        _, first = np.unique(times + 1j * values, return_index=True)
        kept = first[np.lexsort((first, times[first]))]
        left_out += Counter({"repeated": len(times) - len(kept)})
        times, values = times[kept], values[kept]
    bad_times = np.sort(np.concatenate([piece.bad_times for piece in pieces]))
    unit = units[0] if units else None
    return name, Series(times, values, unit, bad_times, left_out, pieces[0].stamped_by)
