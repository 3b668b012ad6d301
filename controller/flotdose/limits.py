"""The limits are the last thing that a dose passes on its way to a pump."""

import math
from enum import StrEnum

from flotdose.settings.signals import Reagent
from flotdose.settings.units import band


class Limit(StrEnum):
    """The limits that can bind a dose."""

    PUMP_MIN = "pump min"
    PUMP_MAX = "pump max"
    RATE = "rate"
    GPT_MIN = "g/t min"
    GPT_MAX = "g/t max"


def limit(
    wanted: float,
    reagent: Reagent,
    solids_tph: float | None = None,
    reach: tuple[float, float] = (-math.inf, math.inf),
) -> tuple[float, Limit | None]:
    """The nearest dose that is allowed, and the limit that bound it.

    Without `solids_tph` there is no band. `reach` is the least and most that the rate allows.
    """
    (slowest, fastest), (band_low, band_high) = reach, band(reagent, solids_tph)
    # Weakest first, so that where two conflict the stronger has the last word.
    dose, bound = wanted, None
    if not slowest <= dose <= fastest:
        dose, bound = min(max(dose, slowest), fastest), Limit.RATE
    if band_low and dose < band_low:
        dose, bound = band_low, Limit.GPT_MIN
    if dose > band_high:
        dose, bound = band_high, Limit.GPT_MAX
    if dose < reagent.min:
        dose, bound = reagent.min, Limit.PUMP_MIN
    if dose > reagent.max:
        dose, bound = reagent.max, Limit.PUMP_MAX
    return dose, bound
