"""Limits for each pump, with room for feedback well beyond what the operators used."""

from typing import Any

import numpy as np

from flotdose.control import units
from flotdose.control.signals import COLLECTOR, FROTHER, Reagent
from flotdose_adapters.config.propose_signals import rounded, usual_range
from flotdose_adapters.history.series import Floats

ROOM = 3  # doses may go to a third of the usual, or to three times it
CHANGE_PER_MIN = 0.1  # of the usual dose

# For 18 to 150 t/h of solids: the pump gives the top of the band at the most feed.
WITHOUT_HISTORY = {
    FROTHER: {
        "unit": "mL/min",
        "max": 750,
        "max_change_per_min": 25,
        "min_gpt": 25,
        "max_gpt": 250,
        "recipe_gpt": 90,
    },
    COLLECTOR: {
        "unit": "mL/min",
        "max": 9000,
        "max_change_per_min": 200,
        "min_gpt": 200,
        "max_gpt": 3000,
        "recipe_gpt": 700,
    },
}


def reagent(unit: str, doses: Floats, solids_tph: Floats) -> dict[str, Any]:
    """`doses` are those above zero while the feed ran. Unknown solids, NaN, give no g/t band."""
    _, usual, high = usual_range(doses)
    limits: dict[str, Any] = {
        "unit": unit,
        "min": 0,
        "max": rounded(max(ROOM * usual, 1.5 * high)),
        "max_change_per_min": rounded(CHANGE_PER_MIN * usual),
    }
    fed = solids_tph > 0
    if (grams_per_hour := units.grams_per_hour(Reagent(**limits))) and np.any(fed):
        low, usual, high = usual_range(doses[fed] * grams_per_hour / solids_tph[fed])
        limits["min_gpt"] = rounded(min(usual / ROOM, low))
        limits["max_gpt"] = rounded(max(ROOM * usual, high))
        limits["recipe_gpt"] = rounded(usual, 3)
    return limits
