"""Two PSO-PLS regressions forecast the doses that people would set.

One has the inputs alone. The other serves in the row after one that people dosed. It predicts the
change of dose, from the change of the inputs, the inputs, the last doses, and how far those were
from their trend. Each adds the part of its last miss that such misses have shown to last.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flotdose.learning.series import Smoother
from flotdose.model.data import Array, PlainData, StoredArray
from flotdose.model.pls import PlsModel
from flotdose.model.search import MAX_COLUMNS, MIN_ROWS, Search, SearchResult
from flotdose.model.swarm import Swarm

TREND_ROWS = 16
"""The trend of the doses is their mean over about this many rows."""
SCORED_ROWS = 300
"""Recent misses are averaged over this many rows."""
DRIFT_RATIO = 4
"""Of squared errors, so drift is a doubled RMSE."""
FADE_S, FADE_ROWS = 4 * 3600, 4
"""The last miss halves in the longer of these."""
REFIT_SHARE = 0.005
"""New rows are worth a refit once they are this part of those remembered."""
FOLLOWS_ROWS = 1.5
"""A row that comes later than this after the last has a gap before it."""


class DosedRows(NamedTuple):
    """`x` holds the inputs of each row and then, in a study, any of earlier rows."""

    times: Array
    x: Array
    y: Array
    row_s: float
    inputs: int

    def trend(self) -> Array:
        return Smoother(self.times, TREND_ROWS * self.row_s)(self.y.T).T

    def changes(self, before: NDArray[np.intp], trend: Array) -> tuple[Array, Array]:
        """The terms and the change of dose, for the row after each of those `before`."""
        x, y = self.x, self.y
        terms = _terms(x[before + 1], x[before, : self.inputs], y[before], trend[before])
        return terms, y[before + 1] - y[before]


class Last(PlainData):
    """The newest row that people dosed."""

    time: float
    x: StoredArray
    y: StoredArray
    trend: StoredArray


class Misses(PlainData):
    """A regression's last residual, and recent means for a first-order model of them."""

    last: StoredArray
    squared: StoredArray
    lagged: StoredArray
    """The mean product of a miss with the one before it."""

    @classmethod
    def of(cls, misses: Array) -> Self:
        misses = misses[-SCORED_ROWS:]
        lagged = np.mean(misses[1:] * misses[:-1], axis=0)
        return cls(last=misses[-1], squared=np.mean(misses**2, axis=0), lagged=lagged)

    @property
    def lasting(self) -> Array:
        return self.last * np.minimum(np.maximum(self.lagged, 0) / (self.squared + 1e-100), 1)

    def after(self, miss: Array) -> Self:
        squared = self.squared + (miss * miss - self.squared) / SCORED_ROWS
        lagged = self.lagged + (miss * self.last - self.lagged) / SCORED_ROWS
        return self.model_copy(update={"last": miss, "squared": squared, "lagged": lagged})


class Change(PlainData):
    """A regression that is refitted between searches, as rows come."""

    model: PlsModel
    misses: Misses
    new_rows: tuple[StoredArray, ...] = ()

    def after(self, terms: Array, change: Array) -> Self:
        model, new_rows = self.model, (*self.new_rows, np.concatenate([terms, change]))
        misses = self.misses.after(change - model.predict_bounded(terms))
        if len(new_rows) >= REFIT_SHARE * model.rows:
            model, new_rows = model.updated(np.array(new_rows)), ()
        return self.model_copy(update={"model": model, "misses": misses, "new_rows": new_rows})


class Forecast(PlainData):
    """A dose forecast, which takes a row at a cost that does not grow with those before."""

    regression: PlsModel
    misses: Misses
    drift_limit: StoredArray
    change: Change | None
    """None while too few rows follow one another."""
    row_s: float
    last: Last

    @property
    def drifted(self) -> bool:
        return bool(np.count_nonzero(self.misses.squared > self.drift_limit))

    def predict(self, time: float, x: Array) -> Array:
        """For a time within a row, or at its start."""
        last, change = self.last, self.change
        late_s = time - last.time - 2 * self.row_s
        if late_s < 0 and change:
            terms = _terms(x, last.x, last.y, last.trend)
            return last.y + change.model.predict_bounded(terms) + change.misses.lasting
        fade: float = 0.5 ** (max(late_s, 0) / max(FADE_S, FADE_ROWS * self.row_s))
        return self.regression.predict_bounded(x) + fade * self.misses.lasting

    def learn(self, time: float, x: Array, y: Array) -> Self:
        last, change = self.last, self.change
        if time <= last.time:
            return self
        if change and time - last.time < FOLLOWS_ROWS * self.row_s:
            change = change.after(_terms(x, last.x, last.y, last.trend), y - last.y)
        trend = y + (last.trend - y) * math.exp((last.time - time) / self.row_s / TREND_ROWS)
        newest = {"time": float(time), "x": x[: len(last.x)], "y": y, "trend": trend}
        misses = self.misses.after(y - self.regression.predict_bounded(x))
        update = {"last": last.model_copy(update=newest), "misses": misses, "change": change}
        return self.model_copy(update=update)


def search(
    rows: DosedRows, swarm: Swarm, incumbent: Forecast | None
) -> tuple[Forecast, SearchResult]:
    """Also returns the search for the regression from the inputs alone."""
    times, x, y, row_s, inputs = rows
    trend = rows.trend()
    before, change = np.flatnonzero(np.diff(times) < FOLLOWS_ROWS * row_s), None
    if len(before) >= MIN_ROWS:
        terms, changes = rows.changes(before, trend)
        recipe = incumbent.change.model.recipe if incumbent and incumbent.change else None
        model = Search(terms, changes).run(swarm, recipe).model
        change = Change(model=model, misses=Misses.of(changes - model.predict_bounded(terms)))

    found = Search(x, y).run(swarm, incumbent.regression.recipe if incumbent else None)
    misses = Misses.of(y - found.model.predict_bounded(x))
    tested = np.square(found.fitness[-1] * np.array(found.model.y_scale))
    forecast = Forecast(
        regression=found.model,
        misses=misses,
        drift_limit=DRIFT_RATIO * np.maximum(tested, misses.squared),
        change=change,
        row_s=row_s,
        last=Last(time=times[-1], x=x[-1, :inputs], y=y[-1], trend=trend[-1]),
    )
    return forecast, found


def _terms(x: Array, last_x: Array, last_y: Array, trend: Array) -> Array:
    change = x[..., : last_x.shape[-1]] - last_x
    terms = np.concatenate([last_y - trend, last_y, change, x], axis=-1)
    return terms[..., : MAX_COLUMNS - last_y.shape[-1]]
