"""From a site's own units to tonnes of dry solids and grams of reagent."""

from collections.abc import Mapping
from functools import lru_cache

from flotdose.control.signals import FEED_CONCENTRATION, FEED_FLOW, Reagent, Signal

FLOW_M3_H = {"m3/h": 1.0, "m3/min": 60.0, "m3/s": 3600.0, "l/s": 3.6, "l/min": 0.06, "l/h": 1e-3}
CONCENTRATION_G_L = {"g/l": 1.0, "kg/m3": 1.0, "kg/l": 1e3}
PERCENT_SOLIDS = ("%", "%solids")
VOLUME_ML_H = {"ml/min": 60.0, "ml/s": 3600.0, "ml/h": 1.0, "l/min": 6e4, "l/h": 1e3}
MASS_G_H = {"g/min": 60.0, "g/s": 3600.0, "g/h": 1.0, "kg/min": 6e4, "kg/h": 1e3}


@lru_cache
def plain(unit: str) -> str:
    """One spelling of a unit: `m³ / H` and `m^3/hr` are both `m3/h`."""
    return unit.lower().replace(" ", "").replace("³", "3").replace("^", "").replace("/hr", "/h")


def grams_per_hour(reagent: Reagent) -> float | None:
    """What one unit of a pump's setpoint delivers, or None in a unit that we do not know."""
    unit = plain(reagent.unit)
    if unit in VOLUME_ML_H:
        return VOLUME_ML_H[unit] * reagent.density_g_ml
    return MASS_G_H.get(unit)


def solids_tph(
    values: Mapping[str, float], signals: Mapping[str, Signal], solids_density_g_ml: float
) -> float | None:
    """Dry solids in the feed, or None where signals or units do not tell."""
    if FEED_FLOW not in values or FEED_CONCENTRATION not in values:
        return None
    flow_factor = FLOW_M3_H.get(plain(signals[FEED_FLOW].unit))
    concentration, unit = values[FEED_CONCENTRATION], plain(signals[FEED_CONCENTRATION].unit)
    if unit in PERCENT_SOLIDS and 0 <= concentration <= 100:
        fraction = concentration / 100
        grams_per_litre = 1000 * fraction / (fraction / solids_density_g_ml + 1 - fraction)
    elif unit in CONCENTRATION_G_L:
        grams_per_litre = concentration * CONCENTRATION_G_L[unit]
    else:
        return None
    if flow_factor is None:
        return None
    return max(0.0, values[FEED_FLOW]) * flow_factor * max(0.0, grams_per_litre) / 1000


def grams_per_tonne(dose: float, reagent: Reagent, solids_tph: float | None) -> float | None:
    factor = grams_per_hour(reagent)
    return dose * factor / solids_tph if factor and solids_tph else None


def dose_at(gpt: float | None, reagent: Reagent, solids_tph: float | None) -> float | None:
    """The setpoint that gives `gpt` grams per tonne."""
    if gpt is None or solids_tph is None:
        return None
    factor = grams_per_hour(reagent)
    return gpt * solids_tph / factor if factor else None
