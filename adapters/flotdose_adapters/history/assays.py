"""The separate results in an assay's series, which a historian may have held between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flotdose_adapters.history.series import Floats, Series

HELD_SHARE = 0.4  # a series that repeats itself more often than this is a held tag
TOGETHER_S = 120  # a result and its sampling time are logged at about the same time


class Results(NamedTuple):
    stamps: Floats
    values: Floats
    sampled: Floats  # NaN where no column tells


def results(series: Series, sampling: Series | None = None) -> Results:
    """A result is new when its sampling time changes or, failing that, its value."""
    sampled = np.full(len(series.times), np.nan)
    if sampling is not None:
        at = np.searchsorted(sampling.times, series.times, side="right") - 1
        told = (at >= 0) & (series.times - sampling.times[at] <= TOGETHER_S)
        sampled = np.where(told, sampling.values[at], np.nan)
    new = (np.diff(series.values, prepend=np.nan) != 0) | (np.diff(sampled, prepend=0) > 0)
    if sampling is None:
        is_held = new.mean() < 1 - HELD_SHARE
        new = _without_blends(new, series.values) if is_held else np.ones_like(new)
    return Results(series.times[new], series.values[new], sampled[new])


def _without_blends(new: NDArray[np.bool_], values: Floats) -> NDArray[np.bool_]:
    """In a file of means, the row in which a held tag changes lies between two results."""
    steps = np.diff(values)
    between = np.zeros_like(new)
    between[1:-1] = steps[:-1] * steps[1:] > 0
    return new & ~between
