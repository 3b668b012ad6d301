"""Tells an instrument's noise from the coal's drift, which is all that a Kalman filter needs.

Two results differ by their noise however close they are, and by a drift whose variance grows
with the time between them. So the mean squared difference, against that time, is a straight
line: its intercept is twice the noise variance, and its slope is the drift.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from flotdose.control.target.evidence import Series
from flotdose.model.arrays import Array

SPAN_S = 4 * 3600.0
MIN_PAIRS = 30
LEAST_NOISE = 0.02**2
LONGEST_MEMORY_S = 2.5 * 3600
MAX_CORRELATION = 0.9
OUTLIER_SD = 4.0


class Noise(NamedTuple):
    variance: float
    """Of one result."""
    drift_per_s: float
    """The variance that the true value gains in a second."""

    def memory_s(self, period_s: float) -> float:
        """The time constant of the filter that weighs the two best."""
        return float((self.variance * period_s / self.drift_per_s) ** 0.5)


def measure_noise(left: Series, shortest_memory_s: float) -> Noise:
    """Kept to a filter that is neither blind to a change of coal, nor quicker than is safe."""
    period_s = left.period_s
    intercept, slope = _variogram(left.time, left.value, left.value, period_s)
    variance = max(intercept / 2, LEAST_NOISE)
    drift_per_s = max(slope, variance * period_s / max(LONGEST_MEMORY_S, 2 * period_s) ** 2)
    return Noise(max(variance, drift_per_s * shortest_memory_s**2 / period_s), drift_per_s)


def shared_drift(clean: Series, tailings: Series, noises: tuple[Noise, Noise]) -> float:
    """The covariance that the two ashes gain in a second, from the samples that gave both."""
    period_s = clean.period_s
    nearest = np.searchsorted(tailings.time, clean.time - period_s / 4).clip(
        max=len(tailings.time) - 1
    )
    paired = np.abs(tailings.time[nearest] - clean.time) <= period_s / 4
    if paired.sum() < max(MIN_PAIRS, len(paired) / 2):
        return 0.0
    _, slope = _variogram(
        clean.time[paired], clean.value[paired], tailings.value[nearest[paired]], period_s
    )
    most = MAX_CORRELATION * (noises[0].drift_per_s * noises[1].drift_per_s) ** 0.5
    return float(np.clip(slope, -most, most))


def without_outliers(left: Series) -> NDArray[np.bool_]:
    """Which results are near the median of their neighbours."""
    median = np.sort(sliding_window_view(np.pad(left.value, 2, mode="reflect"), 5))[:, 2]
    noise_sd = np.median(np.abs(np.diff(left.value))) * 1.05  # as it is for a normal noise
    near: NDArray[np.bool_] = np.abs(left.value - median) <= OUTLIER_SD * max(
        noise_sd, LEAST_NOISE**0.5
    )
    return near


def _variogram(time: Array, a: Array, b: Array, period_s: float) -> tuple[float, float]:
    furthest = min(max(SPAN_S / period_s, 4), len(time) / 4)
    spans_s, products = [], []
    for k in np.unique(np.geomspace(1, furthest, 10).astype(int)):
        apart_s = time[k:] - time[:-k]
        near = apart_s <= 1.5 * np.median(apart_s)  # not across a gap
        spans_s.append(apart_s[near].mean())
        products.append(((a[k:] - a[:-k]) * (b[k:] - b[:-k]))[near].mean())
    slope, intercept = np.polyfit(spans_s, products, 1)
    return float(intercept), float(slope)
