"""The trace keeps the recent doses and feed, and tells what each sample has seen of them.

Its rows are minutes of running time, as in learning/response/causes.py. A sample sees them through
the dead time, the lag G and its own span, which together make one set of weights.
"""

import math
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from flotdose.intake.window import GAP_S, Row
from flotdose.learning.response.model import Timing, as_input
from flotdose.learning.series import log
from flotdose.model.data import Array
from flotdose.settings.schema import Settings
from flotdose.strategies.ash import tuning
from flotdose.strategies.ash.tuning import MINUTE

_KEPT = round(3 * tuning.RECALL_S / MINUTE)  # A late composite behind a tank reaches this far back.


class Seen(NamedTuple):
    """What had reached the sampler while a sample was taken."""

    doses: list[float]
    """The log of each dose for a unit of load."""
    inputs: dict[str, float]
    first_coal: float
    """The share of the sample that is from before the bank had started up."""


class Trace:
    """The log doses, log load and inputs, minute by minute."""

    def __init__(self, settings: Settings) -> None:
        self._inputs = [*settings.inputs("upstream"), *settings.inputs(None)]
        self._solids, self._count = settings.solids(), len(settings.reagents)
        self._table = np.zeros((2 * _KEPT, self._count + 1 + len(self._inputs)))
        self._values = dict.fromkeys(self._inputs, math.nan)
        self._ends: list[float] = []
        self._run_starts: list[int] = []
        self._broken, self._gap_s = True, GAP_S

    def add(self, row: Row, settings: Settings, *, steady: bool, extra: float = 0.0) -> None:
        """`extra` is how much more than the load the feed is known to call for."""
        values, row_s = row.values, settings.control.row_s
        self._gap_s = row_s + GAP_S
        try:
            doses = [values[name] for name in settings.reagents]
            load = self._solids.load({name: values[name] for name in self._solids.meters})
        except KeyError:  # The next row bridges a short dropout.
            self._broken |= not steady
            return
        pumps = zip(doses, settings.reagents.values(), strict=True)
        if not steady or any(dose <= reagent.off_below for dose, reagent in pumps):
            self._broken = True
            return
        end = row.time + row_s
        if self._broken or end - self._ends[-1] > self._gap_s:
            last, run_start = row.time, len(self._ends)
        else:
            last, run_start = self._ends[-1], self._run_starts[-1]
        minutes = min(round((end - last) / MINUTE), _KEPT // 2)
        if minutes or run_start == len(self._ends):
            known = self._values  # A lost input stands at its last good value.
            known.update({n: as_input(n, values[n]) for n in self._inputs if n in values})
            numbers = [*map(math.log, doses), log(load) + extra, *known.values()]
            self._append(numbers, end, max(minutes, 1), run_start)

    def _append(self, numbers: list[float], end: float, minutes: int, run_start: int) -> None:
        at, self._broken = len(self._ends), False
        self._table[at : at + minutes] = numbers
        self._ends += [end - MINUTE * before for before in range(minutes - 1, -1, -1)]
        self._run_starts += [run_start] * minutes
        if (old := len(self._ends) - _KEPT) > _KEPT // 2 - 1:
            self._table[:_KEPT] = self._table[old : old + _KEPT]
            self._ends = self._ends[old:]
            self._run_starts = [start - old for start in self._run_starts[old:]]

    def seen(self, end: float, span_s: float, timing: Timing) -> Seen | None:
        """None unless the sample that truly ended then is of a run that the trace holds."""
        at = bisect_right(self._ends, end) - 1
        if at < 0:
            return None
        after_s, starts = end - self._ends[at], self._run_starts
        run_ended = starts[at + 1] != starts[at] if at + 1 < len(starts) else self._broken
        if after_s > span_s / 2 + (MINUTE if run_ended else self._gap_s):
            return None
        weights, older = _weights(timing.lag_s, span_s)
        place = at + 1 + after_s / MINUTE
        dosed = min(round(place - timing.dead_s / MINUTE), at + 1)
        fed = min(round(place - timing.feed_dead_s / MINUTE), at + 1)
        if (arrived := min(dosed, fed) - max(starts[at], 0)) <= 0:
            return None
        doses = feed = self._mean(dosed, weights)
        if fed != dosed:
            feed = self._mean(fed, weights)
        count, clear = self._count, max(arrived - round(tuning.FIRST_COAL_S / MINUTE), 0)
        inputs = zip(self._inputs, feed[count + 1 :], strict=True)
        return Seen(
            [dose - feed[count] for dose in doses[:count]],
            {name: value for name, value in inputs if not math.isnan(value)},
            older[clear] if clear < len(older) else 0.0,
        )

    def _mean(self, stop: int, weights: Array) -> list[float]:
        if stop < len(weights):
            weights = weights[-stop:] / weights[-stop:].sum()
        means: list[float] = weights.dot(self._table[stop - len(weights) : stop]).tolist()
        return means


@lru_cache
def _weights(lag_s: float, span_s: float) -> tuple[Array, list[float]]:
    """The weight of each minute, oldest first, and the share that is older than each age."""
    lag = np.exp(-np.arange(0, 5 * lag_s, MINUTE) / lag_s)
    by_age = np.convolve(lag, np.ones(max(round(span_s / MINUTE), 1)))
    weights = by_age[::-1] / by_age.sum()
    return weights, weights.cumsum()[::-1].tolist()
