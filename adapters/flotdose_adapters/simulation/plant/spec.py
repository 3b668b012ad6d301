"""A spec holds everything that sets one mock plant apart from another."""

from dataclasses import dataclass, replace
from math import exp, inf, log
from random import Random
from typing import Literal

from flotdose_adapters.simulation.plant.plc import FeedBlock
from flotdose_adapters.simulation.plant.streams import Doses, Feed

NOMINAL_FEED = Feed(concentration_g_l=80.0, flow_m3_h=600.0, water_m3_h=60.0)


AshSource = Literal["analyser", "lab", "lab-untimed", "both"]
Stamp = Literal["start", "end", "report"]
"""The time that a result is dated by: that of its sample's start or end, or of its report."""
STAMPS: tuple[Stamp, ...] = ("start", "end", "end", "report", "report")


@dataclass(frozen=True)
class Sampling:
    """How an analyser or a laboratory measures ash."""

    period_min: int = 5
    noise_sd: float = 0.2
    late_min: tuple[int, int] = (0, 0)  # each result is reported somewhere in this range
    bias: float = 0.0
    drift_per_day: float = 0.0
    blunders: float = 0.0  # the share of clean ash results that are wrong by 1 to 3 points
    span_min: int = 0  # a composite is gathered over this long; 0 for a spot sample
    stamp: Stamp = "report"
    history_stamp: Stamp | None = None  # where the exported history is dated otherwise
    empty_belt_reads: float | None = None  # without it, nothing is sampled while no coal comes


BLEND_DAYS = (2.0, 5.0)
LAB = Sampling(period_min=60, late_min=(30, 60), stamp="end")


@dataclass(frozen=True)
class Optics:
    """What a camera's features show. Each size is against that of 1 point of clean ash."""

    features: int = 16
    signal: float = 1.0  # 0 for features that say nothing of the ashes
    noise: float = 0.5
    own_drift: float = 0.4
    light_drift: float = 1.0  # shared by all features
    drift_min: float = 600.0


@dataclass(frozen=True)
class Habits:
    """How the operators dose."""

    round_min: float = 30.0  # mean time between looks at the panel
    feed_share: float = 0.6  # how much of a change in tonnage they follow
    reaction: float = 0.1  # relative change of dose for each point of ash error
    tolerance: float = 0.25  # ash error that they let pass
    whim: float = 0.04  # relative scatter of each adjustment
    split_error: float | None = -0.5  # log of their split over the best; None for the design's


@dataclass(frozen=True)
class PlantSpec:
    """The defaults are an ordinary bank."""

    seed: int = 0  # fixes the disturbances and the noise
    structure: Literal["kinetic", "partition"] = "kinetic"

    feed: Feed = NOMINAL_FEED
    frother_g_t: float = 90.0
    collector_g_t: float = 700.0

    frother_gain: float = 1.0
    collector_gain: float = 1.0
    floatability: float = 1.0
    entrainment: float = 1.0
    dead_time_min: int = 10
    lag_min: float = 5.0
    froth_kill: float = 0.0  # the share of the froth that the design's collector has destroyed
    oiliness: float = 1.0  # the design has this many times the usual oil, and as much less frother
    froth_capacity: float = inf  # the most clean coal that the froth carries, over the design feed
    tank_min: float = 0.0  # the residence time of a surge tank before the clean sampler
    stiction: float = 0.0  # a pump stays until its setpoint is this share away

    feed_wander: float = 0.063  # relative sd of flow and of concentration
    feed_wander_min: float = 45.0  # how long a swing lasts
    meter_noise: float = 0.005  # relative sd
    coal_spread: float = 1.0  # size of the changes of coal; 0 for none
    coal_lasts_h: float = 14.0
    blend_days: tuple[float, float] | None = None  # how long a blend lasts, after the history
    stop_h: float = 8.0  # how long it stands each day; 0 for a plant that never stops

    analyser: Sampling | None = Sampling()
    lab: Sampling | None = None
    tailings: Sampling | None = None  # without it, tailings are sampled with the clean coal
    camera: Optics | None = None
    measures_tailings: bool = True
    history_row_min: int = 1  # the exported history has a row this often
    habits: Habits = Habits()

    @property
    def design_doses(self) -> Doses:
        return Doses.at(self.frother_g_t, self.collector_g_t, self.feed.solids_t_h)

    @property
    def feed_block(self) -> FeedBlock:
        """The PLC's feed logic, as it would be set up for this plant."""
        return FeedBlock(0.15 * self.feed.flow_m3_h, 0.15 * self.feed.concentration_g_l)

    @property
    def history_min(self) -> int:
        """How much history it takes to commission: three days, or 14 without an analyser."""
        return (3 if self.analyser else 14) * 1440

    @property
    def pump_max(self) -> Doses:
        frother, collector = self.design_doses
        return Doses(2 * round(4 * frother, -1), 2 * round(4 * collector, -2))


def random_plant(seed: int, ash: AshSource = "analyser") -> PlantSpec:
    """Even seeds are kinetic banks and odd ones partition banks, whatever measures their ash."""
    random = Random(f"plant {seed}")

    def between(low: float, high: float) -> float:
        return exp(random.uniform(log(low), log(high)))

    flow_m3_h, gain, lean = between(300, 1500), between(0.5, 2), between(0.85, 1.18)
    spec = PlantSpec(
        seed=seed,
        structure="partition" if seed % 2 else "kinetic",
        feed=Feed(between(65, 95), flow_m3_h, flow_m3_h * between(0.07, 0.14)),
        frother_g_t=between(65, 115),
        collector_g_t=between(500, 1000),
        frother_gain=gain * lean,
        collector_gain=gain / lean,
        floatability=between(0.85, 1.15),
        entrainment=between(0.7, 1.3),
        dead_time_min=round(random.uniform(3, 40)),
        lag_min=between(3, 10),
        feed_wander=PlantSpec.feed_wander * between(0.7, 1.4),
        feed_wander_min=between(30, 120),
        meter_noise=between(0.003, 0.012),
        # A plant that answers weakly to its doses must still be able to reach its target.
        coal_spread=between(0.75, 1.2) * min(1.0, gain**0.5),
        coal_lasts_h=between(8, 24),
        analyser=Sampling(period_min=random.choice((5, 10, 15, 20)), noise_sd=between(0.2, 0.5)),
        habits=Habits(
            round_min=between(30, 90),
            feed_share=random.uniform(0.1, 0.9),
            reaction=between(0.06, 0.14) / gain,
            tolerance=between(0.15, 0.4),
            whim=between(0.03, 0.07),
            split_error=random.choice((-1, 1)) * random.uniform(0.4, 0.7) / gain**0.5,
        ),
    )
    if spec.analyser and random.random() < 0.5:
        analyser = replace(spec.analyser, empty_belt_reads=random.uniform(0, 8))
        spec = replace(spec, analyser=analyser)
    return _with_real_sampling(with_ash_source(_with_real_froth(spec), ash), ash)


def _with_real_froth(spec: PlantSpec) -> PlantSpec:
    random = Random(f"froth {spec.seed}")
    if random.random() < 0.25:
        # At a third, over the ratio of the gains, more collector no longer raises the ash.
        kill = random.uniform(0.7, 1.25) / 3 * spec.collector_gain / spec.frother_gain
        oiliness = exp(random.uniform(0.1, 0.5) / spec.collector_gain**0.5)
        habits = replace(spec.habits, split_error=None)
        spec = replace(spec, froth_kill=kill, oiliness=oiliness, habits=habits)
    if random.random() < 0.25:
        spec = replace(spec, froth_capacity=random.uniform(0.8, 1.0))
    if random.random() < 0.25:
        spec = replace(spec, stiction=random.uniform(0.02, 0.06))
    return spec


def _with_real_sampling(spec: PlantSpec, ash: AshSource) -> PlantSpec:
    random = Random(f"sampling {spec.seed}")

    def dated(lab: Sampling) -> Sampling:
        stamp = "report" if ash == "lab-untimed" else random.choice(STAMPS)
        other = random.choice(STAMPS) if random.random() < 0.5 else None
        return replace(lab, stamp=stamp, history_stamp=other)

    if random.random() < 0.6:
        spec = replace(spec, tank_min=random.uniform(0, 60))
    lab = spec.lab or dated(replace(LAB, noise_sd=random.uniform(0.1, 0.25)))
    if spec.lab and not spec.analyser:
        span_min = random.choice((0, 0, 60, 120))
        lab = dated(replace(lab, span_min=span_min, period_min=span_min or lab.period_min))
        spec = replace(spec, lab=lab, history_row_min=random.choice((1, 1, 1, 60)))
    if random.random() < 0.5:
        period_min = random.choice((5, 20, 60, 120, 240, 480))
        online = Sampling(period_min, noise_sd=random.uniform(0.2, 0.5))
        by_hand = replace(lab, period_min=period_min, span_min=min(lab.span_min, period_min))
        spec = replace(spec, tailings=online if period_min < LAB.period_min else by_hand)
    if spec.lab and random.random() < 0.5:
        spec = replace(spec, lab=replace(spec.lab, blunders=random.uniform(0, 0.03)))
    return spec


def with_ash_source(spec: PlantSpec, ash: AshSource) -> PlantSpec:
    """A plant with an analyser, refitted. With both, the analyser is biased and the lab is not."""
    if ash == "analyser":
        return spec
    random = Random(f"instruments {spec.seed}")
    stamp: Stamp = "report" if ash == "lab-untimed" else "end"
    lab = replace(LAB, noise_sd=random.uniform(0.1, 0.25), stamp=stamp)
    bias = random.choice((-1, 1)) * random.uniform(0.2, 0.6)
    analyser = replace(spec.analyser, bias=bias) if spec.analyser and ash == "both" else None
    return replace(spec, analyser=analyser, lab=lab)
