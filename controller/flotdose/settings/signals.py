"""A plant has inputs and reagents. A site may add any input, and those named here have a role."""

import re
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from flotdose.settings.section import Section, require_order

FEED_CONCENTRATION = "feed_concentration"
FEED_FLOW = "feed_flow"
MAKEUP_WATER = "makeup_water"
FEED_ASH = "feed_ash"
CLEAN_ASH = "clean_ash"
CLEAN_ASH_LAB = "clean_ash_lab"  # the lab, where `clean_ash` is an analyser
TAILINGS_ASH = "tailings_ash"
CLEAN_SOLIDS = "clean_solids"  # a belt scale, as dry clean coal
FROTHER = "frother"
COLLECTOR = "collector"

FEED_METERS = (FEED_CONCENTRATION, FEED_FLOW)
ASHES = (CLEAN_ASH, CLEAN_ASH_LAB, TAILINGS_ASH)
SENTINELS = (-9999, -999.25, -32768, -32767, 32767, 65535)
"""Instruments and loggers send these in place of a value."""
LAB_PERIOD_S, LAB_DELAY_S = 25 * 60.0, 45 * 60.0
"""Analysers give a result every 5-20 minutes. Labs report 30-60 minutes after sampling."""
LONGEST_SPAN_S = 12 * 3600
ROLE_NAMES = {
    FROTHER: "frother|mibc|octanol|pine_?oil|起泡剂|仲辛醇|松醇油",
    COLLECTOR: "collector|diesel|kerosene|fuel_?oil|捕收剂|柴油|煤油",
}
"""A reagent whose name holds one of these has that role."""
PUMP_OFF = 0.005
"""A pump below this part of its range is off."""

_METER = {"role": "upstream", "essential": True}
_ASH = {"role": "downstream", "unit": "%", "assay": True, "stale_s": 3 * 3600}
KNOWN_SIGNALS: dict[str, dict[str, Any]] = {
    FEED_CONCENTRATION: {**_METER, "unit": "g/L", "min": 5, "max": 400, "max_step": 40},
    FEED_FLOW: {**_METER, "unit": "m3/h", "min": -20, "max": 4000, "max_step": 400},
    MAKEUP_WATER: {"role": "upstream", "unit": "m3/h", "min": -5, "max": 1000, "max_step": 100},
    FEED_ASH: {**_ASH, "role": "upstream", "min": 5, "max": 70, "max_step": 15},
    CLEAN_ASH: {**_ASH, "min": 3, "max": 30, "max_step": 3},
    CLEAN_ASH_LAB: {**_ASH, "min": 3, "max": 30, "max_step": 3},
    TAILINGS_ASH: {**_ASH, "min": 10, "max": 95, "max_step": 20},
    CLEAN_SOLIDS: {"role": "downstream", "unit": "t/h", "min": -5, "max": 2000},
}
"""Defaults by name. Their ranges hold only in the unit that stands beside them."""


class Signal(Section):
    """An input, with the screening that it must pass before it reaches a model."""

    unit: str = ""
    """The unit that its tag and its history are in."""
    role: Literal["upstream", "downstream"] | None = None
    """Its side of the pumps. Only an upstream input drives feed-forward; unset, the data decide.
    A downstream one that is no assay is an indicator for the soft sensor."""
    min: float | None = None
    """A reading below this is out of range. For a feed meter it is thin feed, or a stop."""
    max: float | None = None
    """A reading above this is out of range."""
    max_step: PositiveFloat | None = None
    """A larger jump is a spike, and is believed only when later readings confirm it."""
    stale_s: PositiveFloat = 60
    """How long it may go without a good reading; for an assay, how old its last sample may be."""
    flat_s: PositiveFloat = 1800
    """How long a signal that usually moves may stand exactly still."""
    sentinels: tuple[float, ...] = SENTINELS
    """Numbers that an instrument sends in place of a value."""
    essential: bool = False
    """Whether dosing holds without it. Otherwise its last good value serves."""
    assay: bool = False
    """Whether it comes as separate results, held in between, as from an analyser or a lab."""
    delay_s: NonNegativeFloat = 0
    """For an assay without a sampling time: how long after sampling a result arrives."""
    span_s: float = Field(default=0, ge=0, le=LONGEST_SPAN_S)
    """For an assay of composite samples: how long each is gathered, up to its sampling time."""

    def in_range(self, value: float) -> bool:
        too_low = self.min is not None and value < self.min
        return not (too_low or (self.max is not None and value > self.max))

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        require_order(self, "min", "max")
        return self


def role_by_name(reagent: str) -> str | None:
    named = (role for role, names in ROLE_NAMES.items() if re.search(names, reagent, re.IGNORECASE))
    return next(named, None)


class Reagent(Section):
    """A dosing pump. Its limits bind in this order: pump range, g/t band, rate."""

    role: Literal["frother", "collector"] | None = None
    """What it does, for the search of the best split. Unset, a usual name such as `mibc` or
    `diesel` tells."""
    unit: str = "mL/min"
    """The unit of its setpoint."""
    density_g_ml: PositiveFloat = 0.83
    """The reagent's density, for g/t."""
    min: NonNegativeFloat = 0
    """The pump's lowest setpoint while there is feed."""
    max: PositiveFloat
    """The pump's highest setpoint."""
    max_change_per_min: PositiveFloat
    """How far the setpoint may move in a minute, in its own unit. It follows a falling feed, and
    the feed's return to its usual, at once."""
    min_gpt: NonNegativeFloat | None = None
    """The least dose, in grams per tonne of dry solids."""
    max_gpt: PositiveFloat | None = None
    """The greatest dose, in grams per tonne of dry solids."""
    recipe_gpt: PositiveFloat | None = None
    """The usual dose in g/t, advised until there is history to learn from."""
    price_per_kg: NonNegativeFloat | None = None
    """What the reagent costs. Unset, the search for the best split takes a typical price."""
    tank_warn_h: NonNegativeFloat = 8
    """Where its tank's level is wired: warn when this many hours of pumping are left."""
    litres_per_level: PositiveFloat | None = None
    """The litres in its tank for each unit of that level. With it, a pump that has always been out
    of calibration shows too."""

    @property
    def off_below(self) -> float:
        return PUMP_OFF * self.max

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        require_order(self, "min", "max")
        require_order(self, "min_gpt", "max_gpt")
        return self
