"""The paper's model goes from the plant's signals to the doses that people would set.

It learns only from rows that people dosed: trained on its own output it would know nothing.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flotdose.intake.window import Row, WindowCopy
from flotdose.learning.forecast import DosedRows, Forecast, search
from flotdose.learning.outcome import Outcome, swarm_of
from flotdose.model.data import Array, PlainData
from flotdose.reasons import Why
from flotdose.settings.schema import Settings
from flotdose.settings.signals import ASHES

MIN_ROWS = 30
"""With fewer, the search has nothing to test a fit on."""
MIN_COVERAGE = 0.5  # a signal that more of the rows lack would cost too many of them
SLIP_FACTOR = 5  # A slipped decimal point gives 10.


class Prediction(NamedTuple):
    """The doses, and how familiar their inputs were."""

    doses: dict[str, float]
    t2: float
    """As a fraction of its limit, like `spe`."""
    spe: float
    culprit: str | None
    """The input most to blame, when either is over its limit."""


class DoseModel(PlainData):
    """A PSO-PLS regression from inputs to doses."""

    inputs: tuple[str, ...]
    reagents: tuple[str, ...]
    forecast: Forecast
    searched_until: float
    """The time of the newest row that the last search had."""

    @property
    def drifted(self) -> bool:
        return self.forecast.drifted

    def predict(
        self, values: Mapping[str, float], now: float, fixed: Collection[str] = ()
    ) -> Prediction:
        """An input that is absent or `fixed` stands at its training mean.

        With any fixed, the answer is the regression's alone, and not led by the latest dose.
        """
        regression = self.forecast.regression
        row, unknown = list(regression.x_mean), []
        for i, name in enumerate(self.inputs):
            if name in values and name not in fixed:
                row[i] = values[name]
            else:
                unknown.append(i)
        x = np.array(row)
        doses = regression.predict_bounded(x) if fixed else self.forecast.predict(now, x)
        t2, spe, culprit = regression.monitor.check(x, tuple(unknown))
        named = dict(zip(self.reagents, doses.tolist(), strict=True))
        return Prediction(named, t2, spe, None if culprit is None else self.inputs[culprit])

    def learn(self, row: Row) -> Self:
        """Take a settled row that people dosed. One that lacks a value is passed over."""
        try:
            x = np.array([row.values[name] for name in self.inputs])
            y = np.array([row.values[name] for name in self.reagents])
        except KeyError:
            return self
        return self.model_copy(update={"forecast": self.forecast.learn(row.time, x, y)})


def optimise(
    record: WindowCopy, settings: Settings, incumbent: DoseModel | None
) -> Outcome[DoseModel]:
    """The challenger's recipe if it wins on later rows, or else the incumbent's, refitted."""
    rows, reagents, row_s = record.manual_rows, tuple(settings.reagents), settings.control.row_s
    names = [name for name in settings.signals if name in rows.columns]
    if settings.control.strategy == "target":  # It fixes the ashes, and doses by the rest.
        names = [name for name in names if name in (*ASHES, *settings.inputs("upstream"))]
    present = np.isfinite(rows.matrix(names)).sum(axis=0)
    covered = present > MIN_COVERAGE * len(rows.time)
    inputs = tuple(name for name, keep in zip(names, covered, strict=True) if keep)
    table = rows.matrix([*inputs, *reagents])
    complete = np.isfinite(table).all(axis=1) & ~np.any([*map(wild, table.T)], axis=0)
    times, (x, y) = rows.time[complete], np.hsplit(table[complete], [len(inputs)])
    if not inputs or len(times) < MIN_ROWS:
        return Outcome(None, Why.FEW_MANUAL_ROWS(rows=MIN_ROWS))

    before = None
    if incumbent and (incumbent.inputs, incumbent.reagents) == (inputs, reagents):
        if times[-1] <= incumbent.searched_until:
            return Outcome(None, Why.NO_NEW_MANUAL_ROWS())
        before = incumbent.forecast if incumbent.forecast.row_s == row_s else None
    dosed = DosedRows(times, x, y, row_s, len(inputs))
    forecast, found = search(dosed, swarm_of(settings.learning), before)
    rival = Why.INCUMBENT() if before else Why.PLAIN_PLS()
    return Outcome(
        DoseModel(inputs=inputs, reagents=reagents, forecast=forecast, searched_until=times[-1]),
        (Why.CHALLENGER_WON if found.accepted else Why.CHALLENGER_LOST)(rival=rival),
        {
            "rows": len(times),
            "challenger_error": found.challenger_error,
            "incumbent_error": found.incumbent_error,
            "components": found.model.recipe.components,
            "half_life_rows": found.model.recipe.half_life_rows or "none",
        },
    )


def wild(values: Array) -> NDArray[np.bool_]:
    """One slipped decimal point would ruin every model. Unlike a real dip or surge, it leaps from
    the value before and back to the one after. Zero is a value like any other."""
    found, positive = np.zeros(len(values), bool), values > 0
    if 2 * positive.sum() <= len(values) or np.any(values < 0):
        return found
    low, middle, high = np.quantile(values[positive], [0.05, 0.5, 0.95])
    is_new = np.diff(values[positive], prepend=0) != 0  # an assay is held for many rows
    readings = values[positive][is_new]
    leaps = np.abs(np.diff(np.log(np.r_[middle, readings, middle]))) > np.log(SLIP_FACTOR)
    far = np.abs(readings - middle) > SLIP_FACTOR * (high - low)
    found[positive] = (leaps[:-1] & leaps[1:] & far)[np.cumsum(is_new) - 1]
    return found
