"""The case for management: yield, clean coal and value by grade, day and shift, and the advice."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from flotdose import value
from flotdose.learning.response.model import ResponseModel, gain_ratio
from flotdose.strategies.ash.incremental import incremental_ash
from flotdose.value import Estimate
from flotdose_adapters.explaining import incremental
from flotdose_adapters.reports.lots import Lot, Lots
from flotdose_adapters.reports.page import cell
from flotdose_adapters.reports.timeline import Timeline, mean
from flotdose_adapters.times import local
from flotdose_adapters.translation import tr

SHIFTS_SHOWN, DAYS_SHOWN = 21, 62
EXCEEDED = 0.05
"""The target may rise until this share of the time is above the upper limit of the spec."""
LEAST_S = 8 * 3600
"""The spread of the ash is not judged on less than a shift."""


class Headroom(NamedTuple):
    """How far the target could rise, at the spread that auto has shown."""

    points: float
    limit: float
    yield_points: float
    value_per_day: str | None


def earnings(
    lots: Lots, before: Timeline | None, model: ResponseModel | None
) -> dict[str, Any] | None:
    """What the page shows, or None where there is nothing to estimate a yield from."""
    if not (known := [lot for lot in lots.all if math.isfinite(lot.fraction.best)]):
        return None
    grades = _grouped(lots.all, lambda lot: lot.terms.grade or "")
    currencies = [each for lot in lots.all if (each := lot.terms.contract.currency)]
    table = _Table(lots, currencies[-1] if currencies else None)
    days = _grouped(lots.all, lambda lot: local(lot.shift, "%F"))
    by_grade = [table.line(name or "–", each) for name, each in grades.items() if any(grades)]
    return {
        "currency": table.currency,
        "grades": by_grade,
        "days": [table.line(*each) for each in days.items()][-DAYS_SHOWN:],
        "total": table.line(tr("whole period"), lots.all),
        "shifts": [table.line(_title(lot), [lot]) for lot in lots.all[-SHIFTS_SHOWN:]],
        "advice": {
            name: {
                "before": _against(before, lots.timeline, each, gain_ratio(model))
                if before
                else None,
                "headroom": _headroom(lots, each),
                "incremental": _incremental(each, model),
            }
            for name, each in grades.items()
        },
        "gain_ratio": gain_ratio(model),
        "assumed": any(lot.fraction.low < lot.fraction.high for lot in known),
        "unpriced": len(currencies) < len(lots.all),
    }


class _Table:
    """Lots without fresh assays count at the mean of those with them."""

    def __init__(self, lots: Lots, currency: str | None) -> None:
        self._lots, self.currency = lots, currency
        self._usual = _mean(lots.all, lambda lot: lot.fraction.best)

    def line(self, name: str, lots: Sequence[Lot]) -> list[object]:
        timeline, rows = self._lots.timeline, np.concatenate([lot.rows for lot in lots])
        tonnes = sum(lot.weight for lot in lots) if self._lots.in_tonnes else math.nan
        fraction = _estimate(lots, lambda lot: lot.fraction)
        difference = round(100 * (fraction.best - self._usual), 1) + 0.0
        cells = [
            name,
            100 * mean(1.0 * timeline.in_auto[rows][timeline.fed[rows]]),
            tonnes,
            _mean(lots, lambda lot: lot.clean),
            mean(timeline.in_spec_pct[rows]),
            _range(fraction, 100),
            f"{difference:+.1f}" if math.isfinite(difference) else None,
            _range(fraction, tonnes),
        ]
        if not self.currency:
            return cells
        if any(lot.terms.contract.currency != self.currency for lot in lots):
            return [*cells, None, None]
        cost = tonnes * _mean(lots, lambda lot: lot.reagent_cost)
        return [*cells, cost, _range(_estimate(lots, lambda lot: lot.value), tonnes)]


def _grouped(lots: Iterable[Lot], key: Callable[[Lot], str]) -> dict[str, list[Lot]]:
    groups = defaultdict(list)
    for lot in lots:
        groups[key(lot)].append(lot)
    return groups


def _mean(lots: Sequence[Lot], figure: Callable[[Lot], float]) -> float:
    return mean(np.array([*map(figure, lots)]), np.array([lot.weight for lot in lots]))


def _estimate(lots: Sequence[Lot], figure: Callable[[Lot], Estimate]) -> Estimate:
    weights = np.array([lot.weight for lot in lots])
    return Estimate(*(mean(each, weights) for each in np.array([*map(figure, lots)]).T))


def _range(estimate: Estimate, factor: float) -> str:
    """The ends of a range have two digits, which is all that they deserve."""
    if not estimate.low * factor < estimate.high * factor:
        return cell(float(estimate.best * factor))
    return "–".join(cell(float(f"{end * factor:.2g}")) for end in estimate[1:])


def _title(lot: Lot) -> str:
    start = max(lot.shift, lot.terms.since)
    return f"{local(start)} {lot.terms.grade or ''}".strip()


def _incremental(lots: Sequence[Lot], model: ResponseModel | None) -> str | None:
    clean, tailings = _mean(lots, lambda lot: lot.clean), _mean(lots, lambda lot: lot.tailings)
    ash = incremental_ash(model, _estimate(lots, lambda lot: lot.fraction), clean, tailings)
    return incremental(ash) if ash else None


def _against(before: Timeline, now: Timeline, lots: Sequence[Lot], ratio: float) -> float | None:
    """The points of yield that auto gave over the history, at equal ash and on equal feed."""
    rows, ash = np.concatenate([lot.rows for lot in lots]), _mean(lots, lambda lot: lot.clean)
    sides = (now, rows[now.auto[rows]]), (before, np.flatnonzero(before.manual))
    tailings = [mean(value.at_target(t.tailings[r], t.clean[r], ash, ratio)) for t, r in sides]
    feed = _mean(lots, lambda lot: lot.tailings - lot.fraction.best * (lot.tailings - lot.clean))
    ours, theirs = value.clean_yield(feed, ash, np.array(tailings))
    return 100 * float(ours - theirs) if math.isfinite(ours - theirs) else None


def _headroom(all_lots: Lots, lots: Sequence[Lot]) -> Headroom | None:
    """On the grade's latest terms."""
    timeline, rows = all_lots.timeline, np.concatenate([lot.rows for lot in lots])
    rows = rows[timeline.auto[rows] & np.isfinite(timeline.ash_error[rows])]
    terms, per_ash = lots[-1].terms.contract, _mean(lots, lambda lot: lot.yield_per_ash)
    if timeline.row_s[rows].sum() < LEAST_S or math.isnan(per_ash + terms.tolerance):
        return None
    points = terms.tolerance - float(np.quantile(timeline.ash_error[rows], 1 - EXCEEDED))
    days = max((timeline.period.end - timeline.period.start) / 86400, 1)
    money = points * per_ash * terms.coal_per_t * sum(lot.weight for lot in lots) / days
    is_known = all_lots.in_tonnes and all(not lot.fraction.low < lot.fraction.high for lot in lots)
    per_day = f"{money:,.0f} {terms.currency}" if is_known and money > 0 else None
    return Headroom(points, terms.target + terms.tolerance, 100 * points * per_ash, per_day)
