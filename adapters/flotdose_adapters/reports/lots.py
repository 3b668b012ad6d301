"""A lot is the coal of one shift under one grade and price. Penalties apply to its mean ash."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flotdose import value
from flotdose.value import Estimate
from flotdose_adapters.journal.terms import Terms
from flotdose_adapters.reports.timeline import Floats, Timeline, mean
from flotdose_adapters.shifts import shifts_between

Rows = NDArray[np.intp]


class Lot(NamedTuple):
    """The means of some rows. What is not known is NaN, and money is for a tonne of feed."""

    shift: float
    """When its shift started."""
    rows: Rows
    terms: Terms
    """With the target that was in force, which a tag may have moved."""
    weight: float
    """The tonnes of feed or, where those are not known, the hours."""
    clean: float
    tailings: float
    fraction: Estimate
    yield_on_target: float
    """What the yield would have been with clean ash on target."""
    yield_per_ash: float
    reagent_cost: float
    value: Estimate


class Lots:
    """The lots of a timeline, each appraised on the terms that were in force."""

    def __init__(self, timeline: Timeline, gain_ratio: float) -> None:
        assert timeline.settings.target
        self.timeline, self._gain_ratio = timeline, gain_ratio
        self._feed = timeline.feed_ash()
        self._typical = timeline.settings.target.typical_feed_ash
        if np.isfinite(self._feed).any():  # Other days' assays are a better guess.
            self._typical = mean(self._feed)
        self.in_tonnes = timeline.settings.solids().in_tph
        rate = np.nan_to_num(timeline.solids_tph) if self.in_tonnes else 1
        self._weights: Floats = timeline.fed * rate * timeline.row_s / 3600
        self.all = [*self._divide()] if len(timeline.time) else []

    def _divide(self) -> Iterator[Lot]:
        time, settings = self.timeline.time, self.timeline.settings
        changes = np.flatnonzero(np.diff(self.timeline.terms_at)) + 1
        for shift in shifts_between(time[0], time[-1], settings):
            first, end = np.searchsorted(time, shift)
            for edges in pairwise([first, *changes[(changes > first) & (changes < end)], end]):
                if self._weights[rows := np.arange(*edges)].any():
                    yield self.of(shift[0], rows)

    def of(self, shift: float, rows: Rows) -> Lot:
        timeline, weights = self.timeline, self._weights[rows]
        terms = timeline.terms[timeline.terms_at[rows[0]]]
        series = self._feed, timeline.clean, timeline.tailings, timeline.target
        feed, clean, tailings, target = (mean(each[rows], weights) for each in series)
        if target > 0:
            terms = terms._replace(contract=terms.contract._replace(target=target))
        fraction = value.estimate_yield(feed, clean, tailings, self._weighed(rows), self._typical)
        gpt = {name: mean(each[rows], weights) for name, each in timeline.gpt.items()}
        y, spec, reject = np.array(fraction), terms.contract, tailings
        if math.isnan(tailings) and fraction.best < 1:  # With a scale, the balance gives it.
            reject = ((feed if feed > 0 else self._typical) - y[0] * clean) / (1 - y[0])
        feeds, bottom = y * clean + (1 - y) * reject, spec.target - spec.tolerance
        on_target, at_bottom = (
            value.clean_yield(feeds, ash, value.at_target(reject, clean, ash, self._gain_ratio))
            for ash in (spec.target, bottom)
        )
        # Yield bends with ash, so a lot far over the limit needs the chord, not the tangent.
        chord = (y - at_bottom) / max(clean - bottom, spec.tolerance)
        _, cost, worth = value.appraise(spec, y, clean, gpt, chord)
        return Lot(
            shift=shift,
            rows=rows,
            terms=terms,
            weight=weights.sum(),
            clean=clean,
            tailings=tailings,
            fraction=fraction,
            yield_on_target=on_target[0],
            yield_per_ash=value.yield_per_ash(feeds[0], clean, reject, self._gain_ratio),
            reagent_cost=cost,
            value=Estimate(*(worth if clean > 0 else y * math.nan)),
        )

    def _weighed(self, rows: Rows) -> float:
        """The yield by the belt scale, which goes on weighing for a while after the feed stops."""
        timeline = self.timeline
        clean_t = timeline.clean_tph[rows] * timeline.row_s[rows] / 3600
        feed_t = self._weights[rows][known := np.isfinite(clean_t)].sum()
        covered = self.in_tonnes and feed_t > self._weights[rows].sum() / 2
        return float(clean_t[known].sum() / feed_t) if covered else math.nan
