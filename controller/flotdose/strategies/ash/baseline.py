"""The baseline is the split to keep, and the centre of the feedback's authority.

Only hours of steady manual dosing move it. Minutes in manual, to prime a pump or to try something,
must not, or each would re-centre the authority and let a drifting analyser walk the doses away.
"""

import math
from collections.abc import Mapping

import numpy as np

from flotdose.intake.steady import TRANSIENT
from flotdose.intake.view import View
from flotdose.intake.window import WindowCopy
from flotdose.settings.schema import Settings
from flotdose.settings.units import dose_at
from flotdose.strategies.ash.tuning import BASELINE_SPELL_S, DAY

Baseline = Mapping[str, float]
"""For each reagent, ln(dose / load)."""


def from_people(
    record: WindowCopy, settings: Settings, since: float = -math.inf
) -> Baseline | None:
    """What they dosed in the last day of their last long spell. Only a day's stop ends a spell."""
    manual, solids = record.manual_rows, settings.solids()
    doses = manual.matrix(list(settings.reagents))
    load = np.ones(len(doses)) * solids.load({name: manual.column(name) for name in solids.meters})
    off_below = [reagent.off_below for reagent in settings.reagents.values()]
    dosed = np.flatnonzero((doses > off_below).all(axis=1) & (load > 0) & (manual.time >= since))
    if not len(dosed):
        return None
    time, steps_s = manual.time[dosed], np.diff(manual.time[dosed], append=np.inf)
    others = record.rows.time[record.rows.settled & ~record.rows.manual]
    interrupted = np.diff(np.searchsorted(others, time), append=0) != 0
    spells = np.r_[0, (interrupted | (steps_s > DAY))[:-1].cumsum()]
    lasted_s = np.bincount(spells, np.where(steps_s <= manual.reach_s()[dosed], steps_s, 0))
    if not len(long := np.flatnonzero(lasted_s >= BASELINE_SPELL_S)):
        return None
    in_spell = spells == long[-1]
    rows = dosed[in_spell & (time >= time[in_spell][-1] - DAY)]
    ratios = np.log(doses[rows] / load[rows, None])
    middle, reach = np.median(ratios, axis=0), math.log(TRANSIENT)
    means = ratios.clip(middle - reach, middle + reach).mean(axis=0)
    return dict(zip(settings.reagents, means.tolist(), strict=True))


def from_recipe(view: View, settings: Settings) -> Baseline | None:
    """For a reagent without a recipe, the steady g/t serves."""
    ratios = dict(view.steady)
    for name, reagent in settings.reagents.items():
        if ratio := dose_at(reagent.recipe_gpt, reagent, 1.0):
            ratios[name] = ratio
    return logs(ratios) if len(ratios) == len(settings.reagents) else None


def logs(ratios: Mapping[str, float]) -> Baseline:
    return {name: math.log(ratio) for name, ratio in ratios.items()}


def alike(baseline: Baseline, other: Baseline | None) -> bool:
    """Rows come back from the journal rounded, and that is no change of doses."""
    return other is not None and all(abs(baseline[name] - other[name]) < 0.01 for name in other)
