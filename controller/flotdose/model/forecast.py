"""A regression, corrected by the latest known outputs for as long as those are fresh.

For the row after the last known one there are five forecasts: the regression, the last outputs
repeated, the tracker's, and the two of `Levels`. They are weighed by their recent errors. After
that row the regression leads alone: only its last miss is carried on, and fades.
"""

from typing import Self

import numpy as np

from flotdose.model.arrays import Array
from flotdose.model.fitted import PlsModel
from flotdose.model.levels import Levels
from flotdose.model.plain import PlainData, StoredArray
from flotdose.model.search import Found
from flotdose.model.tracker import Tracker

_FORECASTS = 5
_PRIMING_ROWS = 2000  # the tracker has all but forgotten anything older
_PRIMING_WORTH_ROWS = 4
_SCORED_ROWS = 300  # how far back a forecast's errors count
_SHARPNESS = 20  # a forecast with 3.5% more squared error than the best gets half its weight
_DRIFT_RATIO = 4  # of squared errors
_FADE_S = 4 * 3600  # the half-life of the last miss, unless _FADE_ROWS take longer
_FADE_ROWS = 4
_TINY = 1e-100  # a dose that is held still is forecast exactly, and weights divide by the error


class Forecast(PlainData):
    """`x` is the regression's inputs: this row's, and then any of earlier rows."""

    regression: PlsModel
    tracker: Tracker
    levels: Levels
    row_s: float
    time: float  # of the last known row
    miss: StoredArray  # that row's outputs, less the regression's
    squared_errors: StoredArray  # recent means: a row for each forecast, the regression first
    weights: StoredArray
    scored: int
    drift_limit: StoredArray

    @classmethod
    def start(
        cls, found: Found, times: Array, x: Array, y: Array, row_s: float, lags: int = 0
    ) -> Self:
        """From the rows that `found` was fitted on, of which `x` holds `lags` earlier ones."""
        first = max(0, len(times) - _PRIMING_ROWS)
        own_inputs = (x.shape[1] - lags * y.shape[1]) // (lags + 1)
        blank = cls(
            regression=found.model,
            tracker=Tracker.start(x[first, :own_inputs], y[first], max(lags, 1)),
            levels=Levels.start(x[first, :own_inputs], y[first]),
            row_s=row_s,
            time=times[first],
            miss=np.zeros(y.shape[1]),
            squared_errors=np.zeros((_FORECASTS, y.shape[1])),
            weights=np.full((_FORECASTS, y.shape[1]), 1 / _FORECASTS),
            scored=0,
            drift_limit=np.zeros(y.shape[1]),
        )
        # Those that learn as they go begin by knowing nothing, so only the newer half is scored.
        older = slice(first, (first + len(times)) // 2)
        taught = blank.adopt(found, times[older], x[older], y[older])
        primed = taught.model_copy(update={"scored": 0}).adopt(found, times, x, y)
        # The regression was fitted on those rows, so their scores flatter it: they count for few.
        weights = _weights(primed.squared_errors, _PRIMING_WORTH_ROWS)
        return primed.model_copy(update={"scored": _PRIMING_WORTH_ROWS, "weights": weights})

    def adopt(self, found: Found, times: Array, x: Array, y: Array) -> Self:
        """Take a new regression, and those of its rows that are news."""
        forecast = self.model_copy(update={"regression": found.model})
        for i in np.flatnonzero(times > self.time)[-_PRIMING_ROWS:]:
            forecast = forecast.learn(times[i], x[i], y[i])
        tested = np.square(found.fitness[-1] * np.array(found.model.y_scale))
        return forecast.model_copy(
            update={
                "miss": y[-1] - found.model.predict_bounded(x[-1]),
                "drift_limit": _DRIFT_RATIO * np.maximum(tested, forecast.squared_errors[0]),
            }
        )

    @property
    def drifted(self) -> bool:
        """Whether the regression's error has doubled since it was adopted."""
        return bool(np.count_nonzero(self.squared_errors[0] > self.drift_limit))

    def predict(self, time: float, x: Array) -> Array:
        """For a time within a row, or at its start."""
        late_s = time - self.time - 2 * self.row_s
        if late_s < 0:
            return np.asarray((self.weights * self._forecasts(x)).sum(axis=0))
        fade = 0.5 ** (late_s / max(_FADE_S, _FADE_ROWS * self.row_s))
        carried = fade * (1 - self.weights[0]) * self.miss
        return np.asarray(self.regression.predict_bounded(x) + carried)

    def learn(self, time: float, x: Array, y: Array) -> Self:
        """Take a row with known outputs, at a cost that does not depend on how many came before."""
        if time <= self.time:
            return self
        misses = y - self._forecasts(x)
        scored = min(self.scored + 1, _SCORED_ROWS)
        errors = (1 - 1 / scored) * self.squared_errors + (misses * misses + _TINY) / scored
        follows = time - self.time < 1.5 * self.row_s
        take = self.tracker.learn if follows else self.tracker.skip_to
        own = x[: len(self.tracker.x)]
        update = {
            "tracker": take(own, y),
            "levels": self.levels.learn(own, y),
            "time": float(time),
            "miss": misses[0],
            "squared_errors": errors,
            "weights": _weights(errors, scored),
            "scored": scored,
        }
        return self.model_copy(update=update)

    def _forecasts(self, x: Array) -> Array:
        tracker, own = self.tracker, x[: len(self.tracker.x)]
        fitted = self.regression.predict_bounded(x)
        return np.array([fitted, tracker.y, tracker.predict(own), *self.levels.predict(own)])


def _weights(squared_errors: Array, rows: int) -> Array:
    """Each forecast's likelihood over `rows` rows, kept from growing so sharp that it jumps."""
    likelihood = (squared_errors.min(axis=0) / squared_errors) ** min(rows / 2, _SHARPNESS)
    return np.asarray(likelihood / likelihood.sum(axis=0))
