"""A new gain and timing must beat the incumbent's on results that neither search nor fit saw."""

import numpy as np

from flotdose.control.target.regression import Fit, Regression, Timing
from flotdose.model.arrays import Array

LATER = 1 / 8


def earlier_part(whole: Regression) -> Regression:
    count = len(whole.series.time)
    series = whole.series.where(np.arange(count) < count * (1 - LATER))
    return Regression(whole.evidence, series, whole.memory_s)


def later_errors(
    whole: Regression, earlier: Regression, timing: Timing, rival_timing: Timing, rival_gains: Array
) -> tuple[float, float]:
    """The RMS surprise in ash that each leaves. Both get their feed slopes from `earlier`."""

    def error(timing: Timing, fit: Fit) -> float:
        doses, feed = whole.design(timing)
        misses = whole.surprises - fit.gains @ doses - fit.slopes @ feed
        return float(np.sqrt(np.mean(misses[len(earlier.surprises) :] ** 2)))

    rival = earlier.solve(rival_timing, rival_gains, hold=True)
    return error(timing, earlier.solve(timing)), error(rival_timing, rival)
