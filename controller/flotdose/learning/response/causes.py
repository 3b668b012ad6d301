"""Identification needs each result beside the doses and the feed that caused it.

They are laid out in running time, which stands still while the bank does. So a tank that is full
at a stop still holds that coal at the next start.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from flotdose.intake.window import GAP_S, Rows
from flotdose.learning.series import AssaySeries, Mask, Smoother
from flotdose.model.data import Array
from flotdose.settings.schema import Settings
from flotdose.settings.signals import FEED_METERS

MIN_COVERAGE = 0.8
"""An input that fewer of the rows have would cost too many of them."""
STEP_S, MOST_STEPS = 120.0, 30_000
"""The grid of running time. It reaches six weeks back."""

Places = NDArray[np.intp]


def covered(rows: Rows) -> list[str]:
    known = np.isfinite(rows.values[rows.settled]).sum(axis=0)
    enough = known > MIN_COVERAGE * rows.settled.sum()
    return [name for name, keep in zip(rows.columns, enough, strict=True) if keep]


class Causes:
    """The log doses, log load and inputs of the rows with steady feed and running pumps."""

    def __init__(self, rows: Rows, settings: Settings, inputs: Collection[str]) -> None:
        """Of the `inputs`, those that most rows have are used."""
        self.reagents = tuple(settings.reagents)
        self.inputs = tuple(name for name in covered(rows) if name in inputs)
        # The feed meters enter as logarithms, like the doses, and other inputs as they are.
        is_meter = np.array([name in FEED_METERS for name in self.inputs], dtype=bool)

        doses, feed = rows.matrix(self.reagents).T, rows.matrix(self.inputs).T
        least = np.array([[reagent.off_below] for reagent in settings.reagents.values()])
        upset = ~rows.settled | (doses <= least).any(axis=0) | (feed[is_meter] <= 0).any(axis=0)
        keep = ~upset & np.isfinite(feed).all(axis=0) & np.isfinite(doses).all(axis=0)
        reach_s, steps_s = rows.reach_s(), np.diff(rows.time, append=np.inf)
        usual_s = np.where(reach_s > GAP_S, reach_s / 1.5, settings.control.row_s)
        lasts_s = np.where(steps_s <= reach_s, steps_s, usual_s)
        keep &= (lasts_s * keep)[::-1].cumsum()[::-1] <= STEP_S * MOST_STEPS
        self.time, self._lasts_s, self._reach_s = rows.time[keep], lasts_s[keep], reach_s[keep]
        self.manual_share = self._lasts_s @ rows.manual[keep] / max(self._lasts_s.sum(), 1)
        self._edges_s = np.r_[0, self._lasts_s.cumsum()]
        # A run may span a few lost readings, but no gap, stop or priming.
        ends = (np.diff(self.time) > self._reach_s[:-1]) | (np.diff(upset.cumsum()[keep]) > 0)
        starts = np.r_[True, ends][: len(self.time)]
        self._run_start = np.maximum.accumulate(np.where(starts, self.time, -np.inf))

        self.feed = feed[:, keep]
        load = settings.solids().load(dict(zip(self.inputs, self.feed, strict=True)))
        self.feed[is_meter] = np.log(self.feed[is_meter])
        if keep.any():  # One wild value of an input that has no range would swamp all others.
            low, high = np.percentile(self.feed, [1, 99], axis=1, keepdims=True)
            self.feed = self.feed.clip(low - (high - low), high + (high - low))
        logs = np.log([*doses[:, keep], load * np.ones(len(self.time))])
        self._rows = np.vstack([logs, self.feed])
        self._grid = np.array([self._on_grid(row - row[:1]) for row in self._rows])
        self._sums: dict[float, Array] = {}

    def place(self, time: Array) -> Places:
        """How many whole steps of the grid lie before each time."""
        at = self._row_at(time)
        running_s = self._edges_s[at] + np.clip(time - self.time[at], 0, self._lasts_s[at])
        return np.array(running_s // STEP_S, np.intp)

    def means(self, ends: Places, steps: Places, lag_s: float) -> Array:
        """Each variable through a lag, and averaged over so many steps before each end."""
        if lag_s not in self._sums:
            lagged = Smoother(np.arange(self._grid.shape[1], dtype=float), lag_s / STEP_S)(
                self._grid
            )
            self._sums[lag_s] = np.hstack([lagged[:, :1] * 0, lagged.cumsum(axis=1)])
        sums = self._sums[lag_s]
        ends = np.minimum(np.maximum(ends, 1), sums.shape[1] - 1)
        starts = np.maximum(ends - steps, 0)
        means: Array = (sums.take(ends, axis=1) - sums.take(starts, axis=1)) / (ends - starts)
        return means

    def row_s(self, time: Array) -> Array:
        """The length of the row that holds each time."""
        lengths_s: Array = self._lasts_s[self._row_at(time)]
        return lengths_s

    def own_row(self, time: Array) -> Array:
        """Each variable in the row that holds each time."""
        return self._rows[:, self._row_at(time)]

    def explained(self, series: AssaySeries, memory_s: float) -> AssaySeries:
        """The results whose sample began `memory_s` or more into a run, and ended within it."""
        if not len(self.time):
            return series.where(slice(0))
        at = self._row_at(series.time)
        unbroken: Mask = series.time - series.span_s - self._run_start[at] >= memory_s
        return series.where(unbroken & (series.time - self.time[at] < self._reach_s[at]))

    def is_first_of_run(self, series: AssaySeries) -> Mask:
        firsts: Mask = np.diff(self._run_start[self._row_at(series.time)], prepend=-np.inf) > 0
        return firsts

    def _on_grid(self, values: Array) -> Array:
        integral = np.r_[0, (values * self._lasts_s).cumsum()]
        edges_s = np.arange(0, self._edges_s[-1] + 1, STEP_S)
        means: Array = np.diff(np.interp(edges_s, self._edges_s, integral)) / STEP_S
        return means

    def _row_at(self, time: Array) -> Places:
        return np.maximum(np.searchsorted(self.time, time, side="right") - 1, 0)
