"""Each row of indicators becomes their changes, with those that lie left out.

One that is lost, or that T² and SPE blame, is reconstructed from the others. Its trend absorbs
whatever offset it comes back with, so no fault and no return from one shows as a change.
"""

import math
from typing import Self

import numpy as np

from flotdose.intake.window import Row
from flotdose.learning.soft.model import GAP_MARGIN, TREND_S, SoftModel
from flotdose.model.data import Array

T2_MARGIN, SPE_MARGIN = 4.0, 3.0
"""Times their limits. Plant data have heavy tails, and a real swing of ash shows in T²."""
MOST_BLAMED, MOST_LEFT_OUT = 1 / 4, 1 / 2
"""With more of the indicators at fault, the rest cannot stand in for them."""
LEFT_OUT_S = 1800.0
"""An indicator, or all of them, stay out for this long after the last fault."""


class Indicators:
    """The indicators that one model uses. What is not known of one is NaN."""

    def __init__(self, model: SoftModel) -> None:
        self._model, count = model, len(model.indicators)
        self._smoothed, self._trend = np.full((2, count), np.nan)
        self._offset = np.zeros(count)
        """From the trend, as screened."""
        self._out_until = np.full(count, -np.inf)
        self.time = self._all_out_until = -math.inf
        self._rows = np.zeros(2)
        """How many the smoothed values and the trend remember. After a stop they start again."""
        self._resumed = -math.inf
        self._raw = np.full(count, np.nan)

    def under(self, model: SoftModel) -> Self:
        """Those that both models use go on as they were."""
        new, old = type(self)(model), self._model.indicators
        to = [i for i, name in enumerate(model.indicators) if name in old]
        at = [old.index(model.indicators[i]) for i in to]
        new._smoothed[to], new._trend[to] = self._smoothed[at], self._trend[at]
        new._offset[to], new._out_until[to] = self._offset[at], self._out_until[at]
        new._raw[to], new._rows, new._resumed = self._raw[at], self._rows, self._resumed
        new.time, new._all_out_until = self.time, self._all_out_until
        return new

    @property
    def left_out(self) -> list[str]:
        return [self._model.indicators[i] for i in np.flatnonzero(self._out_until > self.time)]

    def curve(self) -> float:
        """h at the present levels. It is NaN without a curve, or while any level is in doubt."""
        curve = self._model.curve
        return float(curve(self._smoothed[:, None])[0]) if curve and not self.left_out else math.nan

    def changes(self, row: Row, gap_s: float) -> Array | None:
        """Since the row before. None while too many are at fault."""
        dt, self.time = row.time - self.time, row.time
        raw = np.array([row.values.get(name, math.nan) for name in self._model.indicators])
        smoothing_s = 60 * self._model.dynamics.live().smoothing
        self._rows = 1 + self._rows * np.exp(-dt / np.array([max(smoothing_s, 1e-3), TREND_S]))
        kept, trend_kept = 1 - 1 / self._rows
        if dt > gap_s:
            self._resumed = row.time
        self._smoothed = raw + kept * np.nan_to_num(self._smoothed - raw)
        self._out_until[np.isnan(raw)] = row.time + LEFT_OUT_S
        if np.isnan(self._trend).all():
            self._trend = self._smoothed

        offset = None
        if row.time >= self._all_out_until:
            is_young = row.time - self._resumed <= smoothing_s  # They are hardly smoothed yet.
            offset = self._screened(GAP_MARGIN if is_young else 1.0)
            if dt <= gap_s and self._leaps(raw):
                offset = None
            if offset is None:
                self._all_out_until = row.time + LEFT_OUT_S
        before, self._raw = self._offset, raw
        self._offset = 0 * before if offset is None else offset * trend_kept
        self._trend = self._smoothed - self._offset
        return None if offset is None else offset - before

    def _leaps(self, raw: Array) -> bool:
        """Ash moves smoothly, so a leap is false however well the indicators agree."""
        assert self._model.clean
        steps = np.where(self._out_until > self.time, 0, np.nan_to_num(raw - self._raw))
        return abs(float(self._model.clean.coefficients @ steps)) > (self._model.leap or math.inf)

    def _screened(self, margin: float) -> Array | None:
        assert self._model.envelope
        monitor, offset = self._model.envelope.monitor, self._smoothed - self._trend
        out = np.flatnonzero(np.isnan(offset) | (self._out_until > self.time)).tolist()
        offset, most = np.nan_to_num(offset), len(out) + MOST_BLAMED * len(offset)
        while len(out) <= min(most, MOST_LEFT_OUT * len(offset)):
            t2, spe, culprit = monitor.check(offset, tuple(out))
            if culprit is None or max(t2 / T2_MARGIN, spe / SPE_MARGIN) <= margin:
                return monitor.completed(offset, tuple(out))
            out.append(culprit)
            self._out_until[culprit] = self.time + LEFT_OUT_S
        return None
