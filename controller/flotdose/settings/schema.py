"""The controller's sections of the config. Each adapter adds one of its own."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from flotdose.settings import units
from flotdose.settings.section import Section
from flotdose.settings.signals import (
    ASHES,
    CLEAN_ASH,
    CLEAN_ASH_LAB,
    CLEAN_SOLIDS,
    COLLECTOR,
    FEED_ASH,
    FEED_CONCENTRATION,
    FEED_FLOW,
    FROTHER,
    KNOWN_SIGNALS,
    TAILINGS_ASH,
    Reagent,
    Signal,
    role_by_name,
)

Name = Annotated[str, StringConstraints(pattern=r"^\w+$", max_length=64)]
GradeName = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$", max_length=64)]


MAX_SIGNALS, MAX_INDICATORS = 64, 100
DEAREST = 500
"""A reagent costs 5 to 50 times its weight of clean coal. A price per tonne is far beyond."""


class Product(Section):
    """The specification and the price of a clean coal."""

    clean_ash: PositiveFloat
    """The clean coal ash to hold, in %."""
    tolerance: PositiveFloat = 0.5
    """Ash within this many points of the target is in spec."""
    clean_coal_price_per_t: PositiveFloat | None = None
    """What a tonne sells for, before penalties."""
    penalties: tuple[tuple[PositiveFloat, NonNegativeFloat], ...] = ()
    """Steps of `[ash, deduction]`: a shift's coal above that ash, in %, sells for that much less
    a tonne. The highest step that it passes counts."""
    usual_tailings_ash: float | None = Field(default=None, ge=10, le=95)
    """What this bank normally gives, in %, for the `coal_loss` alarm. Unset, it is learnt."""

    @field_validator("penalties")
    @classmethod
    def _check_steps(cls, steps: tuple[tuple[float, float], ...]) -> object:
        if any(low[0] >= high[0] or low[1] > high[1] for low, high in pairwise(steps)):
            raise ValueError("each step needs more ash than the last, and no smaller a deduction")
        return steps


class Grade(Product):
    """A product that the bank makes. While it is in force, its keys replace those of `[target]`."""

    code: int | None = Field(default=None, ge=1, le=9999)
    """The number that chooses it in the `grade` tag. Unset, it is its place in the file, from 1."""

    def as_target(self, name: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in Product.model_fields} | {"grade": name}


class Shifts(Section):
    """How reports divide the day."""

    starts: tuple[str, ...] = Field(default=("00:00", "08:00", "16:00"), min_length=1)
    """When each shift starts, as `"HH:MM"` on this computer's clock."""

    @field_validator("starts")
    @classmethod
    def _check_times(cls, starts: tuple[str, ...]) -> tuple[str, ...]:
        for start in starts:
            if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", start):
                raise ValueError(f'{start!r:.20} is no time of day. Write it like "07:30"')
        return tuple(sorted({start.zfill(5) for start in starts}))


class Target(Product):
    """What the `target` strategy aims for."""

    grade: str | None = None
    """The grade in force until one is chosen. Without it and `clean_ash`, that is the first."""
    currency: Annotated[str, StringConstraints(pattern=r"\S", max_length=12)] | None = None
    """That of your prices, such as `CNY`. No money is shown without it, the coal's price and each
    reagent's `price_per_kg`."""
    max_shift: PositiveFloat = 1.5
    """How many points from `clean_ash` a `clean_ash_target` tag may move the target."""
    authority: float = Field(default=2, gt=1, le=10)
    """Feedback may multiply or divide the usual doses by this, and no more."""
    probe_split: bool = False
    """Whether to search for the best split of frother and collector. It needs tailings ash."""
    split_band: float = Field(default=2, ge=1.2, le=10)
    """That search may multiply or divide the usual collector-to-frother ratio by this."""
    typical_feed_ash: float = Field(default=25, ge=5, le=70)
    """The feed's ash in %, to estimate yield by where there is no `feed_ash` signal."""
    min_tailings_ash: float | None = Field(default=None, ge=10, le=95)
    """Clean ash may rise above its target to keep tailings ash at this, in %."""


class Control(Section):
    """How the service doses."""

    strategy: Literal["target", "paper"] = "target"
    """`target` holds clean ash on target. `paper` imitates the operators and has no target."""
    write: bool = False
    """Whether to write setpoints to the PLC. Until then the service only advises."""
    limits_confirmed: bool = False
    """Set this when you have checked every unit, pump range and g/t band. `write` needs it."""
    cycle_s: float = Field(default=1, ge=0.01, le=86400)
    """The time between two decisions."""
    row_s: float = Field(default=60, ge=1, le=86400)
    """Readings are averaged into rows of this length for learning."""
    blend_s: PositiveFloat = 300
    """The time constant with which doses glide to a new model's, or from the operator's."""

    def at_least(self, seconds: float, cycles: int) -> float:
        """A time-out, stretched where steps are too far apart to observe it."""
        return max(seconds, cycles * self.cycle_s)


class Learning(Section):
    """The sizes of the rolling window and of the swarm."""

    frozen: bool = False
    """Keep the models as they are. Feedback from ash results goes on."""
    window_rows: int = Field(default=20160, ge=30, le=200_000)
    """How many rows the window keeps: 14 days of minutes. As many manual rows outlast it."""
    reoptimise_s: PositiveFloat = 8 * 3600
    """The time between two searches. It is shorter while the window is young, and on drift."""
    particles: int = Field(default=10, ge=2, le=200)
    """The size of the swarm."""
    iterations: int = Field(default=50, ge=1, le=1000)
    """The length of a search."""
    seed: NonNegativeInt = 0
    """The same data and seed give the same model."""


class FeedSettings(Section):
    """How to recognise a feed stop, and what the feed's solids weigh."""

    stop_below: NonNegativeFloat = 30
    """Good flow below this, in the flow's unit, is a stop. Feed is back at 1.5 times this."""
    water_below: NonNegativeFloat | None = None
    """Good concentration below this, in its unit, is clear water, which counts as a stop. Coal is
    back at 1.5 times this. Unset, it is 10 g/L or 1% solids."""
    stop_delay_s: NonNegativeFloat = 5
    """How long the feed must stay past a threshold."""
    settle_s: NonNegativeFloat = 1800
    """How long a feed that is far from its usual must last to count as steady."""
    solids_density_g_ml: PositiveFloat = 1.5
    """The density of the dry solids. Used only when concentration is in % solids."""


class Plc(Section):
    """The timing of the handshake with the PLC."""

    timeout_s: PositiveFloat = 15
    """How long the PLC's heartbeat may stand still, or its other tags be silent."""
    hold_s: PositiveFloat = 600
    """How long to keep the last dose without good inputs before handing back to the PLC."""
    follow_s: PositiveFloat = 60
    """How long a pump may differ from its setpoint before handing back to the PLC."""
    readback_tolerance: PositiveFloat = 0.03
    """The fraction by which the setpoint in use may differ from the one sent."""
    flow_tolerance: PositiveFloat = 0.25
    """The fraction by which a measured reagent flow may differ from the setpoint."""


class Settings(Section):
    """All that the controller is told of one bank."""

    control: Control = Control()
    grades: dict[GradeName, Grade] = Field(default={}, max_length=32)
    target: Target | None = Field(default=None, validate_default=True)
    signals: dict[Name, Signal] = Field(min_length=1)
    reagents: dict[Name, Reagent] = Field(min_length=1, max_length=8)
    feed: FeedSettings = FeedSettings()
    plc: Plc = Plc()
    learning: Learning = Learning()
    shifts: Shifts = Shifts()

    @property
    def grade(self) -> str | None:
        return self.target.grade if self.target else None

    @property
    def grade_codes(self) -> dict[str, int]:
        return {name: each.code or n for n, (name, each) in enumerate(self.grades.items(), 1)}

    def for_grade(self, name: str | None) -> Self:
        """These settings with that grade in force. A name that they lack changes nothing."""
        if not (self.target and name in self.grades) or name == self.grade:
            return self
        target = self.target.model_copy(update=self.grades[name].as_target(name))
        return self.model_copy(update={"target": target})

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of a row's values, in order."""
        return (*self.signals, *self.reagents)

    @property
    def assays(self) -> dict[str, Signal]:
        """Those declared, and the rest of a lab's usual sample, which people may enter anyway."""
        assays = {name: signal for name, signal in self.signals.items() if signal.assay}
        if clean := assays.get(CLEAN_ASH):
            like_clean = clean.model_dump(include={"unit", "min", "max", "max_step"})
            for name, own in ((CLEAN_ASH_LAB, like_clean), (TAILINGS_ASH, {}), (FEED_ASH, {})):
                if name not in self.signals:
                    assays[name] = Signal(**KNOWN_SIGNALS[name] | own)
        return assays

    def inputs(self, role: str | None) -> list[str]:
        """The signals of one role. The products that the doses change are not inputs."""
        products = (*ASHES, CLEAN_SOLIDS)
        return [n for n, each in self.signals.items() if each.role == role and n not in products]

    @property
    def indicators(self) -> list[str]:
        """The signals from which the soft sensor infers the ashes."""
        return [name for name in self.inputs("downstream") if not self.signals[name].assay]

    @property
    def roles(self) -> list[str | None]:
        """That of each reagent."""
        return [reagent.role or role_by_name(name) for name, reagent in self.reagents.items()]

    @property
    def has_split(self) -> bool:
        """Whether tailings ash can show the worth of collector against frother."""
        return {COLLECTOR, FROTHER} <= {*self.roles} and TAILINGS_ASH in self.signals

    def solids(self) -> units.Solids:
        return units.Solids(self.signals, self.feed.solids_density_g_ml)

    def stepped_every(self, step_s: float, *, write: bool = False) -> Self:
        """These settings for recorded or simulated data. No row is shorter than a step."""
        step_s = max(step_s, self.control.row_s)
        changes = {"cycle_s": step_s, "row_s": step_s, "write": write}
        return self.model_copy(update={"control": self.control.model_copy(update=changes)})

    @field_validator("target", mode="before")
    @classmethod
    def _start_in_a_grade(cls, target: Any, info: ValidationInfo) -> Any:
        given = {} if target is None else target
        if not isinstance(given, dict) or ("clean_ash" in given and given.get("grade") is None):
            return target
        if (grades := info.data.get("grades")) is None:
            return None  # The grades have an error of their own.
        if (name := given.get("grade", next(iter(grades), None))) is None:
            return target
        if not (isinstance(name, str) and name in grades):
            raise ValueError(f"grade is {name!r}, but there is no such [grades.NAME]")
        return given | grades[name].as_target(name)

    @field_validator("signals", mode="before")
    @classmethod
    def _fill_in_known_signals(cls, signals: Any) -> Any:
        if not isinstance(signals, dict):
            return signals
        return {
            name: _defaults(name, given.get("unit")) | given if isinstance(given, dict) else given
            for name, given in signals.items()
        }

    @model_validator(mode="after")
    def _check_strategy(self) -> Self:
        if self.control.strategy == "target" and not (self.target and CLEAN_ASH in self.signals):
            raise ValueError(
                'control.strategy: "target" needs [signals.clean_ash] and, under [target], '
                'clean_ash. Add them, or choose "paper"'
            )
        ash = self.signals.get(CLEAN_ASH)
        for key, product in self._products().items():
            if ash and not ash.in_range(product.clean_ash):
                raise ValueError(
                    f"{key}.clean_ash: {product.clean_ash:g} is outside the range of "
                    f"signals.{CLEAN_ASH}, {ash.min} to {ash.max}. Fix one of them"
                )
        if len({*self.grade_codes.values()}) < len(self.grades):
            raise ValueError("grades: two have the same code. Give each a `code` of its own")
        if self.target and self.target.min_tailings_ash and TAILINGS_ASH not in self.signals:
            raise ValueError(f"target.min_tailings_ash: add [signals.{TAILINGS_ASH}] for it")
        indicators = len(self.indicators)
        if indicators > MAX_INDICATORS or len(self.signals) - indicators > MAX_SIGNALS:
            raise ValueError(
                f"signals: there may be {MAX_INDICATORS} downstream indicators and {MAX_SIGNALS} "
                "other signals at most. Remove some"
            )
        if self.control.write and not self.control.limits_confirmed:
            raise ValueError(
                "control.write: check every unit, pump range and g/t band against the plant, "
                "then set control.limits_confirmed = true"
            )
        return self

    def _products(self) -> dict[str, Product]:
        grades: dict[str, Product] = {f"grades.{name}": g for name, g in self.grades.items()}
        return grades | ({"target": self.target} if self.target else {})

    @model_validator(mode="after")
    def _check_prices(self) -> Self:
        for key, product in self._products().items():
            coal = product.clean_coal_price_per_t
            for name, reagent in self.reagents.items():
                if coal and (price := reagent.price_per_kg or 0) > DEAREST * coal / 1000:
                    raise ValueError(
                        f"reagents.{name}.price_per_kg: {price:g} a kilogram, beside {coal:g} for "
                        "a tonne of clean coal, must be the price of a tonne. "
                        f"Write {price / 1000:g}, or correct {key}.clean_coal_price_per_t"
                    )
            if product.penalties and (first := product.penalties[0][0]) < product.clean_ash:
                raise ValueError(
                    f"{key}.penalties: {first:g}% is below the target of {product.clean_ash:g}%. "
                    "A step starts with the ash itself, not with its distance from the target"
                )
        return self

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        solids_known = self.solids().in_tph
        if (scale := self.signals.get(CLEAN_SOLIDS)) and not units.factor(scale.unit, "t/h"):
            known = units.names(units.MASS_RATE)
            raise ValueError(f"signals.{CLEAN_SOLIDS}.unit: use one of {known}")
        for name, reagent in self.reagents.items():
            if (reagent.min_gpt, reagent.max_gpt, reagent.recipe_gpt) == (None, None, None):
                continue
            if units.grams_per_hour(reagent) is None:
                known = units.names(units.VOLUME_RATE, units.MASS_RATE)
                raise ValueError(f"reagents.{name}.unit: for g/t, use one of {known}")
            if not solids_known:
                raise ValueError(
                    f"reagents.{name}: g/t needs signals.{FEED_FLOW} in "
                    f"{units.names(units.VOLUME_RATE)} and signals.{FEED_CONCENTRATION} in "
                    f"{units.names(units.CONCENTRATION)} or %. Add them, or remove the g/t keys"
                )
        return self


def _defaults(name: str, unit: object) -> dict[str, Any]:
    known = KNOWN_SIGNALS.get(name, {})
    if known and isinstance(unit, str) and not units.same(unit, known["unit"]):
        return {key: known[key] for key in known.keys() - {"min", "max", "max_step"}}
    return known
