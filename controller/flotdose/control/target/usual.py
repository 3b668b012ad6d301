"""The usual doses: the split to keep, and the centre of the feedback's authority."""

import math
from collections.abc import Mapping

import numpy as np

from flotdose.control.intake import View
from flotdose.control.settings import Settings
from flotdose.control.target.evidence import LOAD, PUMP_OFF
from flotdose.control.target.model import log_load
from flotdose.control.units import dose_at
from flotdose.control.window import GAP_S, Rows

Usual = Mapping[str, float]
"""For each reagent, the log of its dose over the load."""

SPELL_S = 86400


def from_people(manual: Rows, settings: Settings) -> Usual | None:
    """What they dosed in their last spell at the pumps, or in its last day."""
    doses = manual.matrix(list(settings.reagents))
    load = manual.matrix([name for name in LOAD if name in settings.signals]).prod(axis=1)
    least = [PUMP_OFF * reagent.max for reagent in settings.reagents.values()]
    dosed = np.flatnonzero((doses > least).all(axis=1) & (load > 0))
    if not len(dosed):
        return None
    time = manual.time[dosed]
    resumes = np.diff(time, prepend=-np.inf) > settings.control.at_least(GAP_S, 2)
    spell = dosed[time >= max(time[resumes][-1], time[-1] - SPELL_S)]
    means = np.log(doses[spell] / load[spell, None]).mean(axis=0)
    return dict(zip(settings.reagents, means.tolist(), strict=True))


def from_recipe(view: View, settings: Settings, otherwise: Usual | None) -> Usual | None:
    """For a reagent without a recipe, `otherwise` serves, or else the dose in use."""
    usual = {}
    for name, reagent in settings.reagents.items():
        in_use = view.doses[name] if view.doses else 0
        if dose := dose_at(reagent.recipe_gpt, reagent, view.solids_tph):
            usual[name] = math.log(dose) - log_load(view.values)
        elif otherwise:
            usual[name] = otherwise[name]
        elif in_use > PUMP_OFF * reagent.max:
            usual[name] = math.log(in_use) - log_load(view.values)
        else:
            return None
    return usual


def alike(usual: Usual, other: Usual | None) -> bool:
    """Rows come back from the journal rounded, and that is no change of doses."""
    return other is not None and all(abs(usual[name] - other[name]) < 0.01 for name in usual)
