"""A site's own units are converted to tonnes of dry solids and grams of reagent."""

import math
import re
import unicodedata
from collections.abc import Mapping
from enum import StrEnum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from flotdose.settings.signals import (
    CLEAN_SOLIDS,
    FEED_CONCENTRATION,
    FEED_FLOW,
    FEED_METERS,
    Reagent,
    Signal,
)


class Quantity(StrEnum):
    """Sizes are in mL/h, g/h, g/L, per cent and g/t."""

    VOLUME_RATE = auto()
    MASS_RATE = auto()
    CONCENTRATION = auto()
    PERCENT = auto()
    DOSAGE = auto()


class Unit(NamedTuple):
    """A unit has a size, and the other ways in which people type it."""

    quantity: Quantity
    size: float
    spellings: str = ""


VOLUME_RATE, MASS_RATE, CONCENTRATION, PERCENT, DOSAGE = Quantity
UNITS = {
    # GBK has no ³, so Excel saves `m?/h`.
    "m³/h": Unit(VOLUME_RATE, 1e6, "m3h m?/h 立方米/小时 立方米/时 方/时"),
    "m³/min": Unit(VOLUME_RATE, 6e7),
    "m³/s": Unit(VOLUME_RATE, 3.6e9),
    "L/h": Unit(VOLUME_RATE, 1e3, "lph 升/小时 升/时"),
    "L/min": Unit(VOLUME_RATE, 6e4, "lpm 升/分 升/分钟"),
    "L/s": Unit(VOLUME_RATE, 3.6e6, "lps"),
    "mL/h": Unit(VOLUME_RATE, 1),
    "mL/min": Unit(VOLUME_RATE, 60, "mlmin cc/min cm3/min 毫升/分 毫升/分钟"),
    "mL/s": Unit(VOLUME_RATE, 3600),
    "t/h": Unit(MASS_RATE, 1e6, "tph 吨/小时 吨/时"),
    "kg/h": Unit(MASS_RATE, 1e3),
    "kg/min": Unit(MASS_RATE, 6e4),
    "g/h": Unit(MASS_RATE, 1),
    "g/min": Unit(MASS_RATE, 60),
    "g/s": Unit(MASS_RATE, 3600),
    "g/L": Unit(CONCENTRATION, 1, "gpl kg/m3 克/升"),
    "kg/L": Unit(CONCENTRATION, 1e3),
    "%": Unit(PERCENT, 1, "pct percent wt% wt.% %w/w %ad %db"),
    "% solids": Unit(PERCENT, 1, "%solid"),
    "g/t": Unit(DOSAGE, 1, "gpt 克/吨"),
}


def compact(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("^", "").replace(" ", "")


def _key(unit: str) -> str:
    return re.sub(r"·(\w+)[-−]1", r"/\1", compact(unit).lower()).replace("/hr", "/h")


_SPELLINGS = {
    _key(typed): usual
    for usual, unit in UNITS.items()
    for typed in (usual, *unit.spellings.split())
}


@lru_cache
def usual_spelling(unit: str) -> str:
    """`m3 / H`, `m^3/hr` and `m³·h⁻¹` are all `m³/h`. An unknown unit stays as it is."""
    unit = unit.strip("()[]（）【】 ")
    return _SPELLINGS.get(_key(unit), unit.strip("-"))


def same(unit: str, other: str) -> bool:
    in_percent = size(unit, PERCENT) and size(other, PERCENT)
    return bool(in_percent) or _key(usual_spelling(unit)) == _key(usual_spelling(other))


@lru_cache
def size(unit: str, quantity: Quantity) -> float | None:
    """None unless we know it as a unit of that quantity."""
    known = UNITS.get(usual_spelling(unit))
    return known.size if known and known.quantity is quantity else None


def factor(unit: str, target: str) -> float | None:
    """What turns a value in `unit` into one in `target`, if anything does."""
    if same(unit, target):
        return 1.0
    known = UNITS.get(usual_spelling(unit))
    divisor = known and size(target, known.quantity)
    return known.size / divisor if known and divisor else None


def names(*quantities: Quantity) -> str:
    return ", ".join(name for name, unit in UNITS.items() if unit.quantity in quantities)


def grams_per_hour(reagent: Reagent) -> float | None:
    """What one unit of a pump's setpoint delivers, or None in a unit that we do not know."""
    return _grams_per_hour(reagent.unit, reagent.density_g_ml)


@lru_cache
def _grams_per_hour(unit: str, density_g_ml: float) -> float | None:
    ml_h = size(unit, VOLUME_RATE)
    return ml_h * density_g_ml if ml_h else size(unit, MASS_RATE)


class Solids:
    """The conversion of the feed meters' readings into the load, which doses follow.

    The load is the dry solids in t/h. Where a meter is absent or its unit unknown, it is the
    product of the meters that there are, or 1.
    """

    def __init__(self, signals: Mapping[str, Signal], density_g_ml: float) -> None:
        self.meters = tuple(name for name in FEED_METERS if name in signals)
        units = {name: signals[name].unit for name in self.meters}
        flow, concentration = units.get(FEED_FLOW, ""), units.get(FEED_CONCENTRATION, "")
        in_percent, ml_h = size(concentration, PERCENT), size(flow, VOLUME_RATE)
        self.g_l = 10.0 if in_percent else size(concentration, CONCENTRATION)
        """One unit of concentration in thin slurry, in g/L, if the unit is known."""
        self.in_tph = bool(self.g_l and ml_h)
        self._factor = ml_h * self.g_l / 1e9 if self.g_l and ml_h else 1.0
        # A per cent of solids by mass displaces water, so the slurry's volume shrinks by this.
        self._shrinkage = (1 - 1 / density_g_ml) / 100 if in_percent else 0.0

    def load(self, values: Mapping[str, Any]) -> Any:
        """The values are numbers or arrays. A meter that has none counts as 1."""
        concentration = values.get(FEED_CONCENTRATION, 1.0)
        per_volume = concentration / (1 - self._shrinkage * concentration)
        return self._factor * values.get(FEED_FLOW, 1.0) * per_volume

    def tph(self, values: Mapping[str, float]) -> float | None:
        """The dry solids, or None where signals or units do not tell."""
        known = self.in_tph and FEED_FLOW in values and FEED_CONCENTRATION in values
        return max(0.0, float(self.load(values))) if known else None


def clean_tph(values: Mapping[str, float], signals: Mapping[str, Signal]) -> float:
    """The dry clean coal on the belt scale, or NaN."""
    if CLEAN_SOLIDS not in values:
        return math.nan
    return values[CLEAN_SOLIDS] * (factor(signals[CLEAN_SOLIDS].unit, "t/h") or math.nan)


def grams_per_tonne(dose: float, reagent: Reagent, solids_tph: float | None) -> float | None:
    factor = grams_per_hour(reagent)
    return dose * factor / solids_tph if factor and solids_tph else None


def dose_at(gpt: float | None, reagent: Reagent, solids_tph: float | None) -> float | None:
    """The setpoint that gives `gpt` grams per tonne."""
    if gpt is None or solids_tph is None:
        return None
    factor = grams_per_hour(reagent)
    return gpt * solids_tph / factor if factor else None


def band(reagent: Reagent, solids_tph: float | None) -> tuple[float, float]:
    """The least and the greatest setpoint that its g/t band allows. An end may be open."""
    factor = _grams_per_hour(reagent.unit, reagent.density_g_ml)
    if solids_tph is None or not factor:
        return 0.0, math.inf
    low, high = reagent.min_gpt or 0.0, reagent.max_gpt
    return low * solids_tph / factor, high * solids_tph / factor if high else math.inf
