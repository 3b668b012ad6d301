"""The response model: how both ashes answer the feed and the doses.

    ash = level + lag(Σ gain · log dose − Σ gain · log load + Σ slope · feed input)

The doses arrive after one dead time and the feed after another. The level is whatever no
instrument sees, chiefly the coal. It is not part of the model: the Kalman filter follows it.
"""

import math
from collections.abc import Iterable, Mapping
from operator import mul
from typing import NamedTuple

from flotdose.control.target.evidence import LOAD
from flotdose.control.target.noise import Noise
from flotdose.control.target.regression import Timing
from flotdose.model.fitted import PlsModel, Recipe
from flotdose.model.monitor import Novelty
from flotdose.model.plain import PlainData


class Effect(NamedTuple):
    """Points of each ash."""

    clean: float
    tailings: float


class Slope(NamedTuple):
    value: float
    error: float


class AshResponse(PlainData):
    gains: tuple[float, ...]
    """Points of ash for a unit of each log dose."""
    slopes: tuple[float, ...]
    """Points of ash for a unit of each feed input, at constant g/t."""
    noise: Noise
    recipe: Recipe
    """The PLS model that gave the slopes."""

    @property
    def gain(self) -> float:
        """For all doses moved together."""
        return sum(self.gains)


class ResponseModel(PlainData):
    reagents: tuple[str, ...]
    inputs: tuple[str, ...]
    timing: Timing
    clean: AshResponse
    tailings: AshResponse | None
    shared_drift_per_s: float
    """The covariance of the two levels' drifts."""
    period_s: float
    """The usual time between two results."""
    gain_error: float
    """The standard error of the clean ash gain, as a part of it."""
    identified: float
    """The time of the newest row behind the gain and the timing."""
    envelope: PlsModel
    """Of the feed inputs that it learnt from, for their means, T² and SPE."""
    split_slope: Slope | None
    """Lately, and at constant clean ash: tailings ash for a unit of log collector/frother."""

    def dose_effect(self, log_doses: Iterable[float]) -> Effect:
        log_doses = tuple(log_doses)
        clean = sum(map(mul, self.clean.gains, log_doses))
        return Effect(clean, sum(map(mul, self.tailings.gains, log_doses)) if self.tailings else 0)

    def feed_effect(self, values: Mapping[str, float]) -> tuple[Effect, Novelty]:
        """Outside T² or SPE the slopes count only up to the limit. Beyond it, g/t is kept."""
        row = list(self.envelope.x_mean)
        for i, name in enumerate(self.inputs):
            if name in values:
                row[i] = log(values[name]) if name in LOAD else values[name]
        novelty = self.envelope.monitor.check(row)
        trust = max(1.0, novelty.t2, novelty.spe) ** -0.5
        unusual = [trust * (x - mean) for x, mean in zip(row, self.envelope.x_mean, strict=True)]
        load = log_load(values)
        clean, tailings = (
            sum(map(mul, ash.slopes, unusual)) - ash.gain * load if ash else 0.0
            for ash in (self.clean, self.tailings)
        )
        return Effect(clean, tailings), novelty


def log(value: float) -> float:
    """Finite also for a pump that is off, or a feed that has stopped."""
    return math.log(max(value, 1e-9))


def log_load(values: Mapping[str, float]) -> float:
    return sum(log(values[name]) for name in LOAD if name in values)
