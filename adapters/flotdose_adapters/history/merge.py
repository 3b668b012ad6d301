"""The pieces of a signal from several files or sheets, as one series in time order."""

from collections import Counter
from dataclasses import replace

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.series import Series
from flotdose_adapters.history.values import ROW_S


def merged(name: str, pieces: list[Series]) -> Series:
    """Different values at one stamp all stay: a spreadsheet drops the seconds when it saves."""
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
    return Series(times, values, unit, bad_times, left_out, pieces[0].stamped_by)


def following(piece: Series, rows_before: int) -> Series:
    """A piece of a table without times, placed after the rows of the tables before it."""
    shift_s = rows_before * ROW_S
    return replace(piece, times=piece.times + shift_s, bad_times=piece.bad_times + shift_s)
