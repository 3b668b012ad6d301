"""The response model says how both ashes answer the feed and the doses.

    y(t) = G[ d(t) + Σ k_i ln u_i(t − θ) − k ln w(t − θ_f) + Σ b_j x_j(t − θ_f) ]            (1)

y is an ash, u_i a dose, w the load and x_j an upstream input, less its mean. k_i is a reagent's
gain and k their sum, so that doses which follow the load leave the ash alone. G is a first-order
lag, and θ and θ_f are the dead times of the doses and of the feed. Each ash has its own, and a
composite is the mean of y over its span. The level d is whatever no instrument sees, chiefly the
coal. It is not part of the model: the estimator follows it.
"""

import math
from collections.abc import Iterable, Sequence
from operator import mul, sub
from typing import NamedTuple

from flotdose.learning.series import Noise, log
from flotdose.model.data import PlainData
from flotdose.model.monitor import Novelty
from flotdose.model.pls import PlsModel
from flotdose.settings.signals import FEED_METERS

TYPICAL_GAIN_RATIO = 4.0
"""Points of tailings ash that usually come with a point of clean ash, as the doses rise."""
GAIN_VARIATION = 0.1
"""The gain varies by about this part with coal and dose, while the plant stays the same."""
FULL_SHARE = 0.3
"""A reagent with this part of the largest gain moves in full with the others."""


class Timing(NamedTuple):
    """The dead times and the lag of equation (1), and how far the results' stamps are off."""

    dead_s: float
    """From a dose to the first sign of it at the sampler."""
    lag_s: float
    feed_dead_s: float
    """The same from the feed meters, which may stand up- or downstream of the pumps."""
    offsets_s: tuple[float, ...]
    """For each `Dating`, how long after its sample ended a result is stamped."""

    @property
    def delays_s(self) -> tuple[tuple[float, ...], ...]:
        """From the doses and from the feed to the stamp of each dating."""
        deads_s = self.dead_s, self.feed_dead_s
        return tuple(tuple(dead_s + each for each in self.offsets_s) for dead_s in deads_s)


class AshResponse(PlainData):
    """The coefficients of equation (1) for one ash."""

    gains: tuple[float, ...]
    """Points of ash for a unit of each log dose."""
    slopes: tuple[float, ...]
    """Points of ash for a unit of each feed input, at constant g/t."""
    timing: Timing
    period_s: float
    """The usual time between two results."""
    timed: float = 0.0
    """The time of the newest result when the timing was last searched."""
    noise: Noise
    components: int
    """Of the PLS model that gave the slopes."""


class ResponseModel(PlainData):
    """Equation (1) for both ashes, with the range of feed that it was learnt on."""

    reagents: tuple[str, ...]
    inputs: tuple[str, ...]
    clean: AshResponse
    tailings: AshResponse | None
    shared_drift_per_s: float
    """The covariance of the two levels' drifts."""
    gain_error: float
    """The standard error of `gain`, as a part of it."""
    identified: float
    """The time of the newest row behind the gains."""
    envelope: PlsModel | None
    """Of the feed inputs that it learnt from, for their means, T² and SPE."""

    @property
    def gain(self) -> float:
        """That of clean ash, for the doses moved as the law moves them."""
        return dot(move_weights(self.clean.gains), self.clean.gains)

    @property
    def tailings_gain(self) -> float:
        ash = self.tailings
        return (
            dot(move_weights(self.clean.gains), ash.gains)
            if ash
            else TYPICAL_GAIN_RATIO * self.gain
        )

    def unusual(self, inputs: Sequence[float]) -> tuple[list[float], Novelty]:
        """x of equation (1). Outside T² or SPE it counts only up to the limit."""
        if not self.envelope:
            return [], Novelty(0.0, 0.0, None)
        unusual = [*map(sub, inputs, self.envelope.x_mean)]
        novelty = self.envelope.monitor.check_centred(unusual)
        if novelty.culprit is None:
            return unusual, novelty
        trusted = trust(novelty.t2, novelty.spe)
        return [trusted * each for each in unusual], novelty

    @property
    def means(self) -> Sequence[float]:
        return self.envelope.x_mean if self.envelope else ()

    def summary(self) -> dict[str, float]:
        """For the log."""
        clean, timing = self.clean, self.clean.timing
        figures = {
            "gain": self.gain,
            **{f"{name}_gain": k for name, k in zip(self.reagents, clean.gains, strict=True)},
            "dead_min": timing.dead_s / 60,
            "feed_dead_min": timing.feed_dead_s / 60,
            "lag_min": timing.lag_s / 60,
            "filter_min": clean.noise.memory_s(clean.period_s) / 60,
            "components": clean.components,
        }
        if self.tailings:
            dead_s, lag_s, *_ = self.tailings.timing
            figures |= {"tailings_dead_min": dead_s / 60, "tailings_lag_min": lag_s / 60}
        return figures


def move_weights(gains: Sequence[float]) -> list[float]:
    """How far each reagent joins in a move for ash. One whose gain is negative stays."""
    full = FULL_SHARE * max(gains)
    return [1.0 if gain >= full or full <= 0 else max(gain / full, 0.0) for gain in gains]


def gain_ratio(model: ResponseModel | None) -> float:
    """Points of tailings ash for a point of clean ash. It is bounded, as both gains are noisy."""
    ratio = model.tailings_gain / model.gain if model else TYPICAL_GAIN_RATIO
    return min(max(ratio, TYPICAL_GAIN_RATIO / 4), TYPICAL_GAIN_RATIO * 2.5)


def trust(t2: float, spe: float) -> float:
    """The part of the way to the inputs that lies within both limits."""
    return 1 / math.sqrt(max(1.0, t2, spe))


def as_input(name: str, value: float) -> float:
    return log(value) if name in FEED_METERS else value


def dot(a: Iterable[float], b: Iterable[float]) -> float:
    total: float = sum(map(mul, a, b))
    return total
