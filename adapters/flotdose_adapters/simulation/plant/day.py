"""The feed and the coal follow from the seed alone, so every contender meets the same day."""

from bisect import bisect_right
from functools import lru_cache
from math import exp, sqrt
from random import Random
from typing import NamedTuple

from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.streams import Coal, Feed

WIDEST_COAL = Coal(rock=0.14, oxidation=0.3)
BLENDING_MIN = 50.0  # bins and the thickener smear a change of coal
ROCK_DRIFT_SD, ROCK_DRIFT_MIN = 0.04, 150.0  # within one coal
BLENDS = Coal(0, -0.9, -0.2, -0.4), Coal(0, 1.2, 0.2, 0.4)
"""Blends lie between these. Their best splits reach from a quarter of the usual to five times."""
SUMP_MIN = 4.0  # the feed sump smooths the swings of the plant upstream


DAY_S = 86400
STOP_AT_S = 14 * 3600
"""A plant's time starts in steady running, this long before its first stop."""
WATER = 0.025
"""The concentration of flushing water, as a share of the feed's."""
NOTICE_S = 180
"""The control room knows of a stop this long before it begins."""
SPIKE_S = 2
SPIKE = 4.0
"""Air makes the flow meter read this many times the design flow."""
SETTLING_S, CLEARING_S = 1200.0, 15.0
"""How fast slurry settles on the density meter, and how fast the full flow washes it off."""


class Swing:
    """Smooth noise of about unit variance, which forgets its past."""

    def __init__(self, random: Random, lasts_min: float) -> None:
        self._random = random
        self._kept = exp(-1 / lasts_min)
        self._kick = sqrt(12 * (1 - self._kept**2))
        self._rough = self._smooth = 0.0

    def next_minute(self) -> float:
        self._rough = self._kept * self._rough + self._kick * (self._random.random() - 0.5)
        self._smooth += (self._rough - self._smooth) / SUMP_MIN
        return self._smooth


class Disturbances:
    """The feed and the coal, minute by minute."""

    def __init__(self, spec: PlantSpec) -> None:
        self._spec = spec
        self._random = Random(f"disturbances {spec.seed}")
        self._concentration = Swing(self._random, spec.feed_wander_min)
        self._flow = Swing(self._random, spec.feed_wander_min)
        self._water = Swing(self._random, 2 * spec.feed_wander_min)
        self._rock_drift = Swing(self._random, ROCK_DRIFT_MIN)
        self.feed = spec.feed
        self.coal = self._mixed = self.arriving_coal = self.blend = Coal()
        self._blend_random = Random(f"blends {spec.seed}")
        self._blend_left_min = spec.history_min + 360.0

    def next_minute(self) -> None:
        spec, random = self._spec, self._random
        concentration, flow, water = spec.feed
        self.feed = Feed(
            concentration * exp(spec.feed_wander * self._concentration.next_minute()),
            flow * exp(spec.feed_wander * self._flow.next_minute()),
            water * exp(3 * spec.feed_wander * self._water.next_minute()),
        )
        if spec.coal_spread and random.random() * spec.coal_lasts_h * 60 < 1:
            widths = (spec.coal_spread * widest for widest in WIDEST_COAL[:2])
            self.arriving_coal = Coal(*(random.uniform(-width, width) for width in widths))
        self._blend_left_min -= 1
        if spec.blend_days and self._blend_left_min < 0:
            self._blend_left_min = 1440 * self._blend_random.uniform(*spec.blend_days)
            self.blend = Coal(*map(self._blend_random.uniform, *BLENDS))
        parts = zip(self._mixed, self.arriving_coal, self.blend, strict=True)
        self._mixed = Coal(*(now + (a + b - now) / BLENDING_MIN for now, a, b in parts))
        drift = spec.coal_spread * ROCK_DRIFT_SD * self._rock_drift.next_minute()
        self.coal = Coal(self._mixed.rock + drift, *self._mixed[1:])


class Shares(NamedTuple):
    """The feed, as shares of what it would be in steady running."""

    flow: float = 1.0
    concentration: float = 1.0


class Upset(NamedTuple):
    """A stop, a flush or a surge. The feed goes in straight lines from each point to the next."""

    times: tuple[float, ...]
    points: tuple[Shares, ...]
    spike_at: float = -1.0
    pipe_reads: float = 1.0
    """What the density meter drifts to in the stopped pipe, as a share of the design value."""

    def shares(self, time_s: float) -> Shares:
        after = bisect_right(self.times, time_s)
        if not 0 < after < len(self.times):
            return Shares()
        start, end = self.times[after - 1 : after + 1]
        part, pairs = (time_s - start) / (end - start), self.points[after - 1 : after + 1]
        return Shares(*(a + part * (b - a) for a, b in zip(*pairs, strict=True)))


def upset(begins_s: float, legs: list[tuple[float, Shares]]) -> Upset:
    """Each leg takes some seconds to reach its point. The feed starts from steady running."""
    times = [begins_s]
    for seconds, _ in legs:
        times.append(times[-1] + seconds)
    return Upset(tuple(times), (Shares(), *(point for _, point in legs)))


def random_stop(random: Random, begins_s: float, stands_s: float) -> Upset:
    """The feed runs down as it is, thinned, or flushed with water, and may start on water."""

    def minutes(least: int, most: int) -> int:
        return 60 * random.randint(least, most)

    last = random.choice((1.0, random.uniform(0.25, 0.5), WATER, WATER))
    first = random.choice((1.0, 1.0, WATER))
    flush = [(minutes(1, 3), Shares(1, last)), (minutes(5, 15), Shares(1, last))]
    down = [*(flush if last < 1 else []), (minutes(1, 5), Shares(0, last))]
    stand = [(stands_s, Shares(0, first))]
    up = [(minutes(1, 5), Shares(1, first))]
    if first < 1:
        up += [(minutes(2, 5), Shares(1, first)), (minutes(1, 3), Shares())]
    stop = upset(begins_s, down + stand + up)
    # The spike falls on a whole minute, so that a controller that looks once a minute meets it.
    spike_at = (stop.times[-len(up) - 1] // 60 + 1) * 60
    return stop._replace(spike_at=spike_at, pipe_reads=random.choice((0, 1.5, 2.5, 4, 6)))


@lru_cache
def daily_stop(seed: int, day: int, stop_h: float) -> Upset:
    random = Random(f"stop {seed} {day}")
    return random_stop(random, day * DAY_S + STOP_AT_S + 60 * random.randint(0, 20), 3600 * stop_h)


class DensityMeter:
    """A meter that reads the slurry settled on it until the flow has washed that off."""

    def __init__(self) -> None:
        self._fouled = self._settled_g_l = 0.0

    def advance(self, flow_share: float, settled_g_l: float, dt_s: float) -> None:
        if flow_share:
            self._fouled *= exp(-dt_s * flow_share / CLEARING_S)
        else:
            self._fouled += (1 - self._fouled) * (1 - exp(-dt_s / SETTLING_S))
            self._settled_g_l = settled_g_l

    def reads(self, concentration_g_l: float) -> float:
        return concentration_g_l + self._fouled * (self._settled_g_l - concentration_g_l)
