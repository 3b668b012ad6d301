"""The response model is fitted here, in a form that feedback does not bias.

People and controllers dose in answer to ash, so on levels the doses share the coal's drift, and
their gain comes out too low, or negative. The level d of equation (1) in model.py is a random walk
seen through noise, whose best forecast is an exponential mean M of the past. So every variable z is
replaced by its innovation, and the fit is least squares on those:

    z̃(t) = z(t) − M[z](t − 1)                                                               (2)
    ỹ(t) = Σ k_i G[ln u_i − ln w]~(t) + Σ b_j G[x_j]~(t) + e(t)                              (3)

The error e came after the doses were chosen, so the two are independent. This is the direct
prediction-error method (Forssell and Ljung, "Issues in closed-loop identification", report
LiTH-ISY-R-1940). Whatever the timing, nothing from after a result's report counts as its cause.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from flotdose.learning.response.causes import STEP_S, Causes
from flotdose.learning.response.model import Timing
from flotdose.learning.series import AssaySeries, Smoother, measure_noise, without_outliers
from flotdose.model.data import Array, usable_scale

SHARE_SD = 0.7
"""Before any evidence, one reagent's gain may differ from its prior share by about this much."""
MEMORIES = (1.0, 0.2, 5.0)
"""Times that of M. The fit allows for coal that drifts so much faster or slower."""
TAILS = 6.0
"""e is Student's t with these degrees of freedom, so that a change of blend decides little."""
_TINY = 1e-6


class Fit(NamedTuple):
    """The coefficients of equation (3) at one timing."""

    gains: Array
    """Points of ash for a unit of each log dose."""
    covariance: Array
    """That of the gains."""
    slopes: Array
    """Points of ash for a unit of each feed input, at constant g/t."""

    def error(self, weights: Array | float = 1.0) -> float:
        """The standard error of the gain for doses that move by these weights."""
        weights = weights * np.ones(len(self.gains))
        return float(abs(weights @ self.covariance @ weights) ** 0.5)


class Regression:
    """Equation (3) for one assay, at any timing."""

    def __init__(
        self, causes: Causes, series: AssaySeries, memory_s: float, left: Array | None = None
    ) -> None:
        """`memory_s` is the span of M. `left` is what an earlier fit left of each result."""
        self.causes, self.series, self.memory_s = causes, series, memory_s
        self.left = series.value if left is None else left
        # Across a stop the doses have answered results that are not here, so M starts afresh.
        fresh = causes.is_first_of_run(series)
        time = series.time + 1e4 * memory_s * fresh.cumsum()
        self._smoothers = [Smoother(time, k * memory_s) for k in MEMORIES]
        first, *others = (each.innovations(self.left) * ~fresh[1:] for each in self._smoothers)
        foretold = first - np.array(others)
        misses, weights = first, 1.0 * ~fresh[1:]
        for _ in range(2):
            x = foretold * weights
            mix = np.linalg.solve(x @ x.T + _TINY * np.eye(len(x)), x @ (first * weights))
            misses = first - mix @ foretold
            variance = (1.48 * np.median(np.abs(misses[~fresh[1:]]))) ** 2 + _TINY
            weights = ~fresh[1:] * np.sqrt((TAILS + 1) / (TAILS + misses**2 / variance))
        self._mix, self._weights = np.r_[1 - mix.sum(), mix], weights
        self._foretold, self.count = foretold * weights, len(fresh) - fresh.sum()
        self.innovations = self.whiten(series.value)
        self._ends, self._reports = causes.place(series.time), causes.place(series.reported)
        self._steps = np.maximum(series.span_s // STEP_S, 1).astype(np.intp)
        self._whitened = lru_cache(maxsize=24)(lambda *timing: self.whiten(self._seen(*timing)))

    def whiten(self, values: Array) -> Array:
        """Equation (2), with each result's weight."""
        means = np.tensordot(self._mix, [each(values) for each in self._smoothers], 1)
        whitened: Array = (values[..., 1:] - means[..., :-1]) * self._weights
        return whitened

    def design(self, timing: Timing) -> tuple[Array, Array]:
        """The innovations in each log g/t, and in each feed input."""
        return self.per_tonne(*(self._whitened(each, timing.lag_s) for each in timing.delays_s))

    def unexplained(self, timing: Timing, gains: Array, slopes: Array) -> AssaySeries:
        """What is left of each result: the coal's own drift, and noise."""
        doses, feed = self.per_tonne(*(self._seen(each, timing.lag_s) for each in timing.delays_s))
        return self.series._replace(value=self.series.value - gains @ doses - slopes @ feed)

    def deviance(self, *tables: Array, known: Array | float = 0.0) -> float:
        """Twice the negative log likelihood of a fit on these causes, but for a constant."""
        x, y = np.concatenate([*tables, self._foretold]), self.innovations - known
        moment = x @ y
        explained = moment @ np.linalg.solve(x @ x.T + _TINY * np.eye(len(x)), moment)
        return float(self.count * np.log(max(y @ y - explained, _TINY)))

    def solve(
        self,
        timing: Timing,
        prior: Array | None = None,
        prior_sd: float = np.inf,
        rows: slice = slice(None),
    ) -> Fit:
        """Least squares. The gains keep the `prior`'s shares where reagents moved only together.

        Their sum is taken to lie within about `prior_sd` of the prior's.
        """
        doses, feed = self.design(timing)
        count, scale = len(doses), usable_scale(feed.mean(axis=1), feed.std(axis=1))
        prior = np.zeros(count) if prior is None else prior
        x = np.concatenate([doses, feed / scale[:, None], self._foretold])[:, rows]
        y = (self.innovations - prior @ doses)[rows]
        moments, moment = x @ x.T + _TINY * np.eye(len(x)), x @ y
        left = max(float(y @ y - moment @ np.linalg.solve(moments, moment)), _TINY)
        variance = left / max(int(np.count_nonzero(y)) - len(x), 1) * (TAILS + 3) / (TAILS + 1)
        information = moments / variance
        apart = np.eye(count) - 1 / count
        information[:count, :count] += apart / SHARE_SD**2 + 1 / (prior_sd**2 + _TINY)
        covariance = np.linalg.inv(information)
        gains, slopes, _ = np.split(covariance @ moment / variance, [count, count + len(feed)])
        return Fit(prior + gains, covariance[:count, :count], slopes / scale)

    def misses(self, timing: Timing, fit: Fit) -> Array:
        """e of equation (3), less what the earlier results foretell."""
        doses, feed = self.design(timing)
        misses, x = self.innovations - fit.gains @ doses - fit.slopes @ feed, self._foretold
        left: Array = misses - np.linalg.solve(x @ x.T + _TINY * np.eye(len(x)), x @ misses) @ x
        return left

    def refined(self, timing: Timing, gains: Array | None = None) -> "Regression":
        """Without the outliers of a fit at this timing, and with the memory to suit its noise."""
        fit = self.solve(timing, gains, np.inf if gains is None else 0)
        left = self.unexplained(timing, fit.gains, fit.slopes)
        keep, period_s = without_outliers(left.value), left.period_s
        left = left.where(keep)
        memory_s = max(measure_noise(left.time, left.value).memory_s(period_s), period_s / 2)
        return Regression(self.causes, self.series.where(keep), memory_s, left.value)

    def forecast_misses(self, left: AssaySeries) -> Array:
        """What a filter of the best memory would miss of each result, given what a model leaves."""
        memories_s = self.memory_s * np.array(MEMORIES)
        misses = (Smoother(left.time, each).innovations(left.value) for each in memories_s)
        return min(misses, key=lambda each: each @ each)

    def of(self, causes: Causes) -> "Regression":
        return Regression(causes, self.series, self.memory_s, self.left)

    def newest(self, count: int) -> "Regression":
        if len(self.left) <= count:
            return self
        newest = slice(-count, None)
        return Regression(self.causes, self.series.where(newest), self.memory_s, self.left[newest])

    def _seen(self, delays_s: tuple[float, ...], lag_s: float) -> Array:
        """Each variable as each sample saw it, after the delay of its dating."""
        delays = np.array([round(delay_s / STEP_S) for delay_s in delays_s])
        ends = np.minimum(self._ends - delays[self.series.dating], self._reports)
        return self.causes.means(ends, self._steps, lag_s)

    def per_tonne(self, dosed: Array, fed: Array) -> tuple[Array, Array]:
        count = len(self.causes.reagents)
        return dosed[:count] - fed[count], fed[count + 1 :]
