"""Where a plant has both, the lab keeps the analyser honest."""

from collections.abc import Reversible
from itertools import takewhile

import numpy as np

from flotdose.control.readings import Result
from flotdose.control.signals import CLEAN_ASH, CLEAN_ASH_LAB
from flotdose.control.target.evidence import Series

MEMORY_S = 12 * 3600.0
NEARBY_S = 1200.0
"""A lab result is held against the analyser's results this close to it."""
STRAY = 1.0
"""One comparison counts only this many points from the median of them all."""
DOUBT = 2.0
"""An analyser is taken to be right, with the weight of this many comparisons."""
MAX_BIAS = 1.5


def analyser_bias(results: Reversible[Result], now: float) -> float:
    """How much higher the analyser has lately read than the lab."""
    recent = [*takewhile(lambda r: r.reported > now - 3 * MEMORY_S, reversed(results))][::-1]
    analyser, lab = Series.of(CLEAN_ASH, recent), Series.of(CLEAN_ASH_LAB, recent)
    first, last = np.searchsorted(analyser.time, [lab.time - NEARBY_S, lab.time + NEARBY_S])
    paired = (last > first) & (lab.time <= now)
    if not paired.any():
        return 0.0
    sums = np.r_[0, analyser.value.cumsum()]
    gaps = (sums[last] - sums[first])[paired] / (last - first)[paired] - lab.value[paired]
    usual = np.median(np.r_[gaps, 0])
    weights = np.exp((lab.time[paired] - lab.time[paired][-1]) / MEMORY_S)
    # The doubt fades as comparisons gather, so that a true bias is mended in full.
    bias = weights @ gaps.clip(usual - STRAY, usual + STRAY) / (weights.sum() + DOUBT / len(gaps))
    return float(np.clip(bias, -MAX_BIAS, MAX_BIAS))
