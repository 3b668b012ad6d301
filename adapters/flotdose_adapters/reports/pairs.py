"""The shifts of a period are measured for the paired test of auto against manual."""

from collections import Counter

import numpy as np

from flotdose_adapters.benefit.paired import Proof, Shift, prove
from flotdose_adapters.reports.lots import Lot, Lots
from flotdose_adapters.reports.timeline import mean
from flotdose_adapters.translation import term, tr

WASH_OUT_S = 3600
"""The start of a shift shows the doses of the one before."""
LEAST_S = 2 * 3600
WHOLLY = 0.9
"""A shift is in auto, or in manual, if this share of its steady running is."""


def proof_of(lots: Lots) -> Proof:
    """A shift in which the grade or the prices changed has no partner."""
    claims = tr("distance of clean ash from target, points"), tr("yield at equal ash, %")
    counts, shifts = Counter(lot.shift for lot in lots.all), {}
    for lot in lots.all:
        shift = _measured(lots, lot, claims) if counts[lot.shift] == 1 else None
        shifts[lot.shift] = shift or Shift(lot.shift, "", None, {})
    return prove(shifts.values(), claims)


def _measured(lots: Lots, whole: Lot, claims: tuple[str, str]) -> Shift | None:
    timeline = lots.timeline
    rows = whole.rows[timeline.time[whole.rows] >= whole.shift + WASH_OUT_S]
    rows = rows[timeline.settled[rows] & timeline.fed[rows]]
    if timeline.row_s[rows].sum() < LEAST_S:
        return None
    auto, manual = timeline.auto[rows].mean(), timeline.manual[rows].mean()
    if max(auto, manual) < WHOLLY:
        return None
    lot = lots.of(whole.shift, rows)
    measures = {
        claims[0]: mean(np.abs(timeline.ash_error[rows])),
        claims[1]: 100 * lot.yield_on_target,
        tr("time in spec, %"): mean(timeline.in_spec_pct[rows]),
        tr("clean ash, %"): lot.clean,
        tr("tailings ash, %"): lot.tailings,
        **{f"{term(name)}, g/t": mean(gpt[rows]) for name, gpt in timeline.gpt.items()},
    }
    if (currency := lot.terms.contract.currency) and lot.fraction.low == lot.fraction.high:
        measures[tr("value a tonne of feed, {currency}", currency=currency)] = lot.value.best
    return Shift(lot.shift, lot.terms.grade or "", bool(auto > manual), measures)
