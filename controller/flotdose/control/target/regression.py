"""One ash against delayed doses and feed, in a form that feedback does not bias.

People and controllers dose in answer to ash, so on levels the doses share the coal's drift and
their gain comes out too low, or negative. Here every variable is replaced by its surprise: its
difference from its own recent mean. The surprise in the coal came after the dose was chosen, so
the two are independent. This is the prediction-error method, for a drifting level.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from flotdose.control.target.evidence import Evidence, Series, Smoother
from flotdose.model.arrays import Array, usable_scale

CONTRAST_SD = 0.7
"""Before any evidence, one reagent's gain may differ from an equal share by about this much."""
OUTLIER_SD = 4.0
FEEDBACK_SCALES = (0.3, 4.0)


class Timing(NamedTuple):
    dead_s: float
    """From a dose to the first sign of it in a result, as results are stamped."""
    lag_s: float
    feed_dead_s: float
    """The same from the feed meters, which may stand up- or downstream of the pumps."""


class Fit(NamedTuple):
    gains: Array
    """Points of ash for a unit of each log dose."""
    gain_error: float
    """The standard error of their sum."""
    slopes: Array
    """Points of ash for a unit of each feed input, at constant g/t."""


class Regression:
    def __init__(self, evidence: Evidence, series: Series, memory_s: float) -> None:
        """`memory_s` is the span of the recent mean: about that of the filter on the drift."""
        self.evidence, self.series, self.memory_s = evidence, series, memory_s
        self._whiten = Smoother(series.time, memory_s).surprises
        self.surprises = self._whiten(series.value)
        self._feed_mean = evidence.feed.mean(axis=1)
        self._feed_scale = usable_scale(self._feed_mean, evidence.feed.std(axis=1))
        self._lagged = cache(self._lag)
        self._whitened = cache(lambda dead_s, lag_s: self._whiten(self._delayed(dead_s, lag_s)))

    def design(self, timing: Timing) -> tuple[Array, Array]:
        """The surprises in each log g/t, and in each feed input."""
        doses = self._whitened(timing.dead_s, timing.lag_s)
        return self._per_tonne(doses, self._whitened(timing.feed_dead_s, timing.lag_s))

    def deviance(self, timing: Timing) -> float:
        """Twice the negative log likelihood of a timing, at its best coefficients."""
        x = np.vstack(self.design(timing))
        moment = x @ self.surprises
        explained = moment @ np.linalg.solve(x @ x.T + 1e-6 * np.eye(len(x)), moment)
        return float(x.shape[1] * np.log(self.surprises @ self.surprises - explained + 1e-6))

    def solve(self, timing: Timing, prior: Array | None = None, *, hold: bool = False) -> Fit:
        """Least squares, from `prior` gains where reagents moved only together.

        With `hold` the gains keep the prior's sum.
        """
        doses, feed = self.design(timing)
        count = len(doses)
        prior = np.zeros(count) if prior is None else prior
        x = np.vstack([doses, feed / self._feed_scale[:, None]])
        y = self.surprises - prior @ doses
        together = np.full((count, count), 1 / count)
        belief = (np.eye(count) - together) / CONTRAST_SD**2 + together * (1e9 if hold else 0)
        misses = y
        for final in (False, True):
            if final and FEEDBACK_SCALES:
                x = np.vstack([x, self._feedback(timing, fit)])
            variance = misses.var() + 1e-6
            information = x @ x.T / variance + 1e-4 * np.eye(len(x))
            information[:count, :count] += belief
            covariance = np.linalg.inv(information)
            found = covariance @ x @ y / variance
            misses = y - found @ x
            slopes = found[count : count + len(feed)] / self._feed_scale
            fit = Fit(prior + found[:count], covariance[:count, :count].sum() ** 0.5, slopes)
        return fit

    def unexplained(self, timing: Timing, gains: Array, slopes: Array) -> Series:
        """What is left of each result: the coal's own drift, and noise."""
        doses = self._delayed(timing.dead_s, timing.lag_s)
        doses, feed = self._per_tonne(doses, self._delayed(timing.feed_dead_s, timing.lag_s))
        return Series(self.series.time, self.series.value - gains @ doses - slopes @ feed)

    def _feedback(self, timing: Timing, fit: Fit) -> Array:
        """What earlier results foretold of each. Dose movement that only mirrors it is no evidence."""
        left = self.unexplained(timing, fit.gains, fit.slopes)
        others = [Smoother(left.time, scale * self.memory_s) for scale in FEEDBACK_SCALES]
        return self._whiten(left.value) - np.array([s.surprises(left.value) for s in others])

    def _per_tonne(self, doses: Array, feed: Array) -> tuple[Array, Array]:
        count = len(self.evidence.reagents)
        return doses[:count] - feed[count:][self.evidence.is_load].sum(axis=0), feed[count:]

    def _lag(self, lag_s: float) -> Array:
        evidence = self.evidence
        feed = (evidence.feed - self._feed_mean[:, None]).round(9)  # a constant is exactly zero
        return Smoother(evidence.time, lag_s)(np.vstack([evidence.doses, feed]))

    def _delayed(self, dead_s: float, lag_s: float) -> Array:
        return self._lagged(lag_s).take(self.evidence.row_at(self.series.time - dead_s), axis=1)


def without_outliers(left: Series) -> NDArray[np.bool_]:
    """Which results are near the median of their neighbours, once the inputs are allowed for."""
    neighbours = np.sort(sliding_window_view(np.pad(left.value, 2, mode="reflect"), 5))
    noise_sd = np.median(np.abs(np.diff(left.value))) * 1.05  # as it is for a normal noise
    near: NDArray[np.bool_] = np.abs(left.value - neighbours[:, 2]) <= OUTLIER_SD * noise_sd + 0.05
    return near
