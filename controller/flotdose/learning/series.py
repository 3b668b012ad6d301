"""An assay's results as arrays, with the filters and noise measures that work on them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from flotdose.intake.samples import Sample
from flotdose.model.data import Array

VARIOGRAM_SPAN_S = 4 * 3600.0
"""Results further apart than this may be of different blends, which is no drift."""
LEAST_NOISE = 0.02**2
"""Results are rounded, so none has less variance than this."""
LONGEST_MEMORY_S = 2.5 * 3600
"""A slower filter would be blind to a change of coal."""
OUTLIER_SD = 4.0
_MAX_EXPONENT = 500
_MAX_STRETCH = 2000
"""A running sum holds the interpreter's lock, so a long one would make the cycle late."""

Mask = NDArray[np.bool_]


class AssaySeries(NamedTuple):
    """The results of one assay, in the order sampled."""

    time: Array
    """When each sample ended."""
    value: Array
    reported: Array
    span_s: Array
    dating: NDArray[np.intp]

    @classmethod
    def of(cls, signal: str, samples: Iterable[Sample]) -> "AssaySeries":
        numbers = [
            (s.end, result.value, result.reported, result.span_s, s.dating)
            for s in samples
            if (result := s.assays.get(signal))
        ]
        time, value, reported, span_s, dating = np.array(numbers, float).reshape(-1, 5).T
        return cls(time, value, reported, span_s, dating.astype(np.intp))

    @property
    def period_s(self) -> float:
        return period_of(self.time)

    def where(self, keep: Mask | slice) -> "AssaySeries":
        time, value, reported, span_s, dating = self
        return AssaySeries(time[keep], value[keep], reported[keep], span_s[keep], dating[keep])


class Smoother:
    """A first-order lag along the last axis, at uneven times."""

    def __init__(self, time: Array, lag_s: float) -> None:
        # A running mean with weights that grow as exp(t / lag), restarted before they overflow.
        exponent = np.minimum(np.diff(time, prepend=time[0]) / lag_s, 30).cumsum()
        stretch = exponent // _MAX_EXPONENT + np.arange(len(time)) // _MAX_STRETCH
        starts = np.flatnonzero(np.diff(stretch, prepend=-1)).tolist()
        self._stretches = [
            (slice(start, stop), np.exp(exponent[start:stop] - exponent[max(start - 1, 0)]))
            for start, stop in zip(starts, [*starts[1:], len(time)], strict=True)
        ]
        self._weight = self._sums(np.ones(len(time)))

    def __call__(self, values: Array) -> Array:
        return self._sums(values) / self._weight

    def innovations(self, values: Array) -> Array:
        """How far each value is from the smoothed ones before it. The first has none."""
        return values[..., 1:] - self(values)[..., :-1]

    def _sums(self, values: Array) -> Array:
        sums, carried = np.empty(values.shape), np.zeros(1)
        for stretch, growth in self._stretches:
            sums[..., stretch] = ((values[..., stretch] * growth).cumsum(-1) + carried) / growth
            carried = sums[..., stretch.stop - 1, None]
        return sums


class Noise(NamedTuple):
    """An instrument's noise, and the drift of what it measures."""

    variance: float
    """Of one result."""
    drift_per_s: float
    """The variance that the true value gains in a second."""

    def memory_s(self, period_s: float) -> float:
        """The time constant of the filter that weighs the two best."""
        return float((self.variance * period_s / self.drift_per_s) ** 0.5)


def period_of(time: Array) -> float:
    return max(float(np.median(np.diff(time))), 1.0)


def measure_noise(
    time: Array, values: Array, lag_s: float = 1.0, longest_memory_s: float = LONGEST_MEMORY_S
) -> Noise:
    """Tell noise from drift, where the drift is seen through a lag."""
    period_s = period_of(time)
    intercept, slope = variogram(time, values, values, lag_s)
    variance = max(intercept / 2, LEAST_NOISE)
    least_drift = variance * period_s / max(longest_memory_s, 2 * period_s) ** 2
    return Noise(variance, max(slope, least_drift))


def variogram(time: Array, a: Array, b: Array, lag_s: float) -> tuple[float, float]:
    """The mean product of the changes in `a` and in `b` is a straight line in the time between.

    Returns its intercept, which is twice their noises' covariance, and its slope, the drift.
    """
    period_s = period_of(time)
    furthest = min(max(VARIOGRAM_SPAN_S / period_s, 4), len(time) / 4)
    spans_s, products = [], []
    for k in np.unique(np.geomspace(1, furthest, 10).astype(int)):
        apart_s = time[k:] - time[:-k]
        near = apart_s <= max(1.5 * k * period_s, apart_s.min())  # This leaves out the gaps.
        span_s = apart_s[near].mean()
        spans_s.append(span_s + lag_s * np.expm1(-span_s / lag_s))
        products.append(((a[k:] - a[:-k]) * (b[k:] - b[:-k]))[near].mean())
    slope, intercept = np.polyfit(spans_s, products, 1)
    return float(intercept), float(slope)


def without_outliers(values: Array) -> Mask:
    """Which values are near the median of their neighbours."""
    median = np.sort(sliding_window_view(np.pad(values, 2, mode="reflect"), 5))[:, 2]
    noise_sd = np.median(np.abs(np.diff(values))) * 1.05  # It is so for a normal noise.
    near: Mask = np.abs(values - median) <= OUTLIER_SD * max(noise_sd, LEAST_NOISE**0.5)
    return near


def lead(misses: Array, others: Array) -> float:
    """How far `misses` are the smaller, in standard errors of the paired squares."""
    gains = others**2 - misses**2
    return float(gains.mean() * len(gains) ** 0.5 / max(gains.std(), 1e-12))


def log(value: float) -> float:
    """Finite also for a pump that is off, or a feed that has stopped."""
    return math.log(value if value > 1e-9 else 1e-9)
