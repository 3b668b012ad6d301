"""The feed and the coal, minute by minute. They follow from the seed alone, never from a dose."""

from math import exp, sqrt
from random import Random

from flotdose_adapters.mock.spec import PlantSpec
from flotdose_adapters.mock.streams import Coal, Feed

WIDEST_COAL = Coal(rock=0.14, oxidation=0.3)
BLENDING_MIN = 50.0  # bins and the thickener smear a change of coal
ROCK_DRIFT_SD, ROCK_DRIFT_MIN = 0.04, 150.0  # within one coal
SUMP_MIN = 4.0  # the feed sump smooths the swings of the plant upstream


class Swing:
    """Smooth noise of about unit variance that forgets its past in `lasts_min`."""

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
    def __init__(self, spec: PlantSpec) -> None:
        self._spec = spec
        self._random = Random(f"disturbances {spec.seed}")
        self._concentration = Swing(self._random, spec.feed_wander_min)
        self._flow = Swing(self._random, spec.feed_wander_min)
        self._water = Swing(self._random, 2 * spec.feed_wander_min)
        self._rock_drift = Swing(self._random, ROCK_DRIFT_MIN)
        self.feed = spec.feed
        self.coal = self._blend = self.arriving_coal = Coal()

    def next_minute(self) -> None:
        spec, random = self._spec, self._random
        concentration, flow, water = spec.feed
        self.feed = Feed(
            concentration * exp(spec.feed_wander * self._concentration.next_minute()),
            flow * exp(spec.feed_wander * self._flow.next_minute()),
            water * exp(3 * spec.feed_wander * self._water.next_minute()),
        )
        if spec.coal_spread and random.random() * spec.coal_lasts_h * 60 < 1:
            widths = (spec.coal_spread * widest for widest in WIDEST_COAL)
            self.arriving_coal = Coal(*(random.uniform(-width, width) for width in widths))
        rock, oxidation = self._blend
        rock += (self.arriving_coal.rock - rock) / BLENDING_MIN
        oxidation += (self.arriving_coal.oxidation - oxidation) / BLENDING_MIN
        self._blend = Coal(rock, oxidation)
        drift = spec.coal_spread * ROCK_DRIFT_SD * self._rock_drift.next_minute()
        self.coal = Coal(rock + drift, oxidation)
