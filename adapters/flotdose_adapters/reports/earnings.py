"""The case for management: yield, clean coal, reagent cost and value, estimated from the ashes.

Yield rises with clean ash, so every comparison first moves both sides to the same ash, along the
bank's own trade between its two ashes.
"""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flotdose import value
from flotdose.settings.signals import CLEAN_ASH, FEED_ASH, TAILINGS_ASH
from flotdose_adapters.reports.contrast import Contrast, contrast
from flotdose_adapters.reports.timeline import Floats, Timeline, mean
from flotdose_adapters.times import local
from flotdose_adapters.translation import tr

SHIFT_H = 8
SHIFTS_SHOWN, DAYS_SHOWN = 21, 62
EXCEEDED = 0.05
"""The target may rise until this share of the time is above the upper limit of the spec."""
LEAST_S = 8 * 3600
"""The spread of the ash is not judged on less than a shift."""

Mask = NDArray[np.bool_]
Line = list[object]


class Earnings:
    """It holds a timeline's estimates row by row. What prices or units do not tell is NaN."""

    def __init__(self, timeline: Timeline, trade: float, ash: float) -> None:
        """Comparisons are made at this clean `ash`."""
        self.timeline, settings = timeline, timeline.settings
        assert settings.target
        self.clean, self.tailings = timeline.assay(CLEAN_ASH), timeline.assay(TAILINGS_ASH)
        feed = timeline.assay(FEED_ASH)
        self.feed = np.where(np.isnan(feed), settings.target.typical_feed_ash, feed)
        self.solids_tph = np.where(timeline.fed, timeline.solids_tph, np.nan)
        self.solids_tph[self.solids_tph <= 0] = np.nan
        terms = value.contract(settings)
        self.price = terms.coal_per_t
        per_kg = terms.reagents_per_kg.items()
        self.cost_per_h = sum(timeline.grams_per_hour(n) * price / 1000 for n, price in per_kg)
        self.clean_yield = value.clean_yield(self.feed, self.clean, self.tailings)
        self._trade, self.ash = trade, ash

    def yield_at(self, ash: float) -> Floats:
        """What the yield would have been at that clean ash."""
        tailings = value.at_target(self.tailings, self.clean, ash, self._trade)
        fractions: Floats = value.clean_yield(self.feed, ash, tailings)
        return fractions

    def at_equal_ash(self) -> tuple[Floats, Floats, Floats]:
        """The yield in %, and the reagent cost and the value of a tonne of feed."""
        fractions, cost = self.yield_at(self.ash), self.cost_per_h / self.solids_tph
        return 100 * fractions, cost, self.price * fractions - cost

    def line(self, name: str, rows: Mask) -> Line:
        """Rows without fresh assays count at the mean yield of those with them."""
        timeline = self.timeline
        tonnes = timeline.total(np.where(rows, self.solids_tph, np.nan))
        weights = np.where(rows & np.isfinite(self.clean_yield), self.solids_tph, np.nan)
        fraction = mean(self.clean_yield[rows])
        if (weighed := timeline.total(weights)) > 0:
            fraction = timeline.total(weights * self.clean_yield) / weighed
        cost = timeline.total(np.where(rows, self.cost_per_h, np.nan))
        auto_pct = 100 * mean(1.0 * timeline.auto[rows & timeline.fed])
        coal = fraction * tonnes
        ash = mean(self.clean[rows])
        return [name, auto_pct, tonnes, ash, 100 * fraction, coal, cost, self.price * coal - cost]


class Comparison(NamedTuple):
    """Auto is compared with one other way of dosing."""

    against: str
    contrasts: dict[str, Contrast]
    gain: Contrast
    """That of the yield."""
    worth: float
    """What the difference in value came to over the time in auto."""
    worth_margin: float


class Headroom(NamedTuple):
    """The target could rise this far, at the spread that auto has shown."""

    points: float
    limit: float
    yield_points: float
    value_per_day: float


def earnings(timeline: Timeline, before: Timeline | None, trade: float) -> dict[str, Any] | None:
    """What the page shows, or None where there are no ashes to estimate it from."""
    target, rows = timeline.settings.target, timeline.auto
    if not target:
        return None
    ash = mean(timeline.target)
    now = Earnings(timeline, trade, ash if ash > 0 else target.clean_ash)
    if not np.isfinite(now.clean_yield).any():
        return None
    others = {tr("manual"): (now, timeline.manual)}
    if before:
        others[tr("before installation")] = Earnings(before, trade, now.ash), before.manual
    return {
        "total": now.line(tr("whole period"), np.ones(len(rows), bool)),
        "shifts": list(_by_period(now, SHIFT_H))[-SHIFTS_SHOWN:],
        "days": list(_by_period(now, 24))[-DAYS_SHOWN:],
        "comparisons": [c for name, other in others.items() if (c := _compare(now, name, *other))],
        "headroom": _headroom(now),
        "ash": now.ash,
        "trade": trade,
        "measured_feed": bool(np.isfinite(timeline.assay(FEED_ASH)).any()),
    }


def target_changes(timeline: Timeline) -> Iterator[Line]:
    for before, decided in pairwise(timeline.decisions):
        if decided.target != before.target and decided.time >= timeline.period.start:
            yield [local(decided.time), before.target, decided.target]


def _by_period(now: Earnings, hours: int) -> Iterator[Line]:
    """By the local clock, from midnight. Periods without feed are left out."""
    time = now.timeline.time
    start = datetime.fromtimestamp(time[0]).replace(hour=0, minute=0, second=0)  # noqa: DTZ006
    while start.timestamp() <= time[-1]:
        end = start + timedelta(hours=hours)
        rows = (time >= start.timestamp()) & (time < end.timestamp())
        if (rows & now.timeline.fed).any():
            yield now.line(f"{start:%F}" if hours == 24 else f"{start:%F %H:%M}", rows)
        start = end


def _compare(now: Earnings, against: str, other: Earnings, rows: Mask) -> Comparison | None:
    ours, theirs, auto = now.at_equal_ash(), other.at_equal_ash(), now.timeline.auto
    steps = now.timeline.step_s, other.timeline.step_s
    pairs = zip(ours, theirs, strict=True)
    gain, cost, net = (contrast(one[auto], another[rows], *steps) for one, another in pairs)
    if not math.isfinite(gain.difference):
        return None
    both = {
        tr("yield, %"): gain,
        tr("reagent cost a tonne of feed"): cost,
        tr("value a tonne of feed"): net,
    }
    known = {name: each for name, each in both.items() if math.isfinite(each.difference)}
    tonnes = now.timeline.total(np.where(auto, now.solids_tph, np.nan))
    return Comparison(against, known, gain, tonnes * net.difference, tonnes * net.margin)


def _headroom(now: Earnings) -> Headroom | None:
    timeline, target = now.timeline, now.timeline.settings.target
    assert target
    rows = timeline.auto & np.isfinite(timeline.ash_error) & np.isfinite(now.clean_yield)
    if timeline.row_s[rows].sum() < LEAST_S:
        return None
    points = target.tolerance - float(np.quantile(timeline.ash_error[rows], 1 - EXCEEDED))
    gain = mean((now.yield_at(now.ash + points) - now.yield_at(now.ash))[rows])
    days = max((timeline.period.end - timeline.period.start) / 86400, 1)
    per_day = gain * now.price * timeline.total(now.solids_tph) / days
    return Headroom(points, now.ash + target.tolerance, 100 * gain, per_day)
