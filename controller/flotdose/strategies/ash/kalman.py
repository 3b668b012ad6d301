"""A Kalman filter follows the levels of both ashes, which drift together as a random walk:

    d(t + Δ) = d(t) + k · Δx + η,  var η = QΔ          z = G[d] + ε,  var ε = R              (4)

This is the local level model (Durbin and Koopman, "Time series analysis by state space methods",
2001), with d taken at the log doses x that the last sample saw. With F for that step, P for the
covariance of the state and h for what a result measures of it, the filter is

    P ← F P Fᵀ + QΔ          K = P h / (hᵀ P h + R)                                          (5)
    d ← d + K (z − hᵀ d)          P ← P − K hᵀ P                                             (6)

The state also holds the biases of the analyser and of the soft sensor, and for each ash how far
the collector's share of the gain k has moved from the model's.
"""

import math
from collections.abc import Mapping
from enum import IntEnum
from operator import sub
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from flotdose.learning.response.model import GAIN_VARIATION, ResponseModel, dot, gain_ratio
from flotdose.learning.series import Noise
from flotdose.learning.soft.model import APART_S, SoftModel
from flotdose.model.data import Array
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH, COLLECTOR, FROTHER
from flotdose.strategies.ash import tuning

CLEAN, LAGGED, TAILINGS, BIAS, SOFT_BIAS, CLEAN_SHARE, TAILINGS_SHARE = range(7)
"""The places in the state. `LAGGED` is the clean level as its sampler sees it."""
UNKNOWN = 1e4
"""The variance of a level that nothing has measured."""


class Instrument(IntEnum):
    """What a measurement comes from. `ANALYSER` is whatever gives `clean_ash`."""

    ANALYSER = 0
    LAB = 1
    SOFT = 2
    TAILINGS = 3


_IDENTITY = np.eye(7)
_H = [
    _IDENTITY[places].sum(axis=0)
    for places in ([LAGGED, BIAS], [LAGGED], [CLEAN, SOFT_BIAS], [TAILINGS])
]
_RECALIBRATION = _IDENTITY[[CLEAN, LAGGED]].sum(axis=0) - _IDENTITY[[BIAS, SOFT_BIAS]].sum(axis=0)
"""Only a lab sees the state move this way: less bias in the analyser, and as much more ash."""


class Measurement(NamedTuple):
    """A result, or the soft sensor's estimate, less the effect of the feed."""

    time: float
    """The middle of its sample."""
    instrument: Instrument
    value: float
    variance: float
    doses: list[float]
    """x of equation (4)."""
    restarted: bool = False
    """Whether the instrument's bias may have changed by any amount."""
    sampled: float | None = None
    """The result's own sampling time, by which a correction or a withdrawal finds it."""


class Dynamics:
    """What equation (4) takes from the response model."""

    def __init__(self, model: ResponseModel, soft_model: SoftModel, settings: Settings) -> None:
        self.model, self._soft_model, self._settings = model, soft_model, settings
        clean, tailings = model.clean, model.tailings or model.clean
        self.lag_s, self.stale_s = clean.timing.lag_s, settings.signals[CLEAN_ASH].stale_s
        signs, roles = {COLLECTOR: 1, FROTHER: -1}, settings.roles
        both = signs.keys() <= {*roles}
        self.sides = [signs[role] / roles.count(role) if role and both else 0.0 for role in roles]

        # The law divides by the gain, so it is taken a standard error high, and more if unsure.
        margin = 1 + math.hypot(model.gain_error, GAIN_VARIATION) + max(3 * model.gain_error - 1, 0)
        self.gains = [margin * gain for gain in clean.gains]
        self.tailings_gains = [margin * gain for gain in tailings.gains]
        frothers = sum(k for k, side in zip(self.gains, self.sides, strict=True) if side < 0)
        self.most_share = tuning.FROTHER_LOSES * max(frothers, 0)

        soft = soft_model.clean.noise if soft_model.clean else Noise(0, 0)
        soft_variance = soft.variance * APART_S / tuning.SOFT_EVERY_S
        variances = clean.noise.variance, tuning.LAB_SD**2, soft_variance, tailings.noise.variance
        self.variances = [max(variance, tuning.LEAST_SD**2) for variance in variances]
        """R for each instrument."""
        self._clean_drift = tuning.STEADY_DRIFT * clean.noise.drift_per_s
        self._shared_drift = tuning.STEADY_DRIFT * model.shared_drift_per_s
        drifts = {
            TAILINGS: tuning.STEADY_DRIFT * tailings.noise.drift_per_s,
            SOFT_BIAS: max(soft.drift_per_s, tuning.LEAST_SOFT_DRIFT * self._clean_drift),
            CLEAN_SHARE: (tuning.SHARE_SD * model.gain) ** 2 / tuning.DAY,
            TAILINGS_SHARE: (tuning.SHARE_SD * model.tailings_gain) ** 2 / tuning.DAY,
        }
        self.drift = np.diag([drifts.get(place, 0.0) for place in range(len(_IDENTITY))])

    def is_of(self, model: ResponseModel, soft_model: SoftModel, settings: Settings) -> bool:
        return model is self.model and soft_model is self._soft_model and settings is self._settings

    def drift_in(self, seconds: float) -> Array:
        """QΔ. The clean sampler has seen only a part of what drifted in that time."""
        drift = self.drift * seconds
        own, shared = self._clean_drift * seconds, self._shared_drift * seconds
        part = 1 + math.expm1(-seconds / self.lag_s) * self.lag_s / seconds if seconds else 0.0
        drift[CLEAN, :BIAS] = own, own * part, shared
        drift[LAGGED, :BIAS] = own * part, own * part**2, shared * part
        drift[TAILINGS, :TAILINGS] = shared, shared * part
        return drift


class Run(NamedTuple):
    """An instrument's latest innovations, fading. A run of them to one side is a new coal."""

    time: float = -math.inf
    sds: float = 0.0
    """Their sum, in standard deviations of that sum."""
    mean: float = 0.0

    def after(self, time: float, innovation: float, sd: float) -> Self:
        kept = math.exp(-max(time - self.time, tuning.MINUTE) / tuning.SETTLING_S)
        kept = max(kept, tuning.LEAST_KEPT)
        # One result may be a blunder, so it never makes a run by itself.
        sds = min(max(innovation / sd, -tuning.NEW_COAL), tuning.NEW_COAL)
        mean = self.mean + (1 - kept) * (innovation - self.mean)
        return type(self)(time, kept * self.sds + math.sqrt(1 - kept**2) * sds, mean)

    def jump(self, innovation: float) -> float:
        """The variance of the step that the coal has made, if this innovation bears one out."""
        if self.sds * innovation <= 0:
            return 0.0
        return max(1 - (tuning.NEW_COAL / self.sds) ** 2, 0) * self.mean**2


class KalmanFilter(NamedTuple):
    """Equations (5) and (6). It never changes, so a late result can be put in before later ones."""

    time: float
    doses: list[float]
    state: list[float]
    covariance: Array
    runs: Mapping[Instrument, Run] = {}

    @classmethod
    def first(cls, dynamics: Dynamics, bias: float) -> Self:
        variances = dynamics.drift.diagonal() * tuning.DAY
        state = [0.0, 0.0, 0.0, bias, 0.0, 0.0, 0.0]
        return cls(-math.inf, [], state, np.diag(variances))

    def assuming(self, time: float, doses: list[float], ash: float) -> Self:
        """With this clean ash at these doses. The analyser's bias and the gains stay."""
        state, covariance = [*self.state], self.covariance.copy()
        levels = [CLEAN, LAGGED, TAILINGS, SOFT_BIAS]
        state[CLEAN] = state[LAGGED] = ash
        covariance[levels], covariance[:, levels] = 0, 0
        covariance[:2, :2] = tuning.LEVEL_SD**2
        covariance[levels[1:], levels[1:]] += tuning.FIRST_COAL_SD**2, UNKNOWN, UNKNOWN
        runs: dict[Instrument, Run] = {
            each: run for each, run in self.runs.items() if each is Instrument.LAB
        }
        return type(self)(time, doses, state, covariance, runs)

    @property
    def level(self) -> float:
        return self.state[CLEAN]

    @property
    def bias(self) -> float:
        return self.state[BIAS]

    def gains(self, dynamics: Dynamics) -> list[float]:
        """Each reagent's on clean ash."""
        share = self.state[CLEAN_SHARE]
        return [k + share * side for k, side in zip(dynamics.gains, dynamics.sides, strict=True)]

    def variance(self, time: float, dynamics: Dynamics) -> float:
        """That of the level, once it has drifted until then."""
        drift = dynamics.drift_in(self._seconds_to(time))
        return float(self.covariance[CLEAN, CLEAN] + drift[CLEAN, CLEAN])

    def surprise(self, other: Self, dynamics: Dynamics) -> float:
        """How far from this level a later filter's is, in standard deviations of this one."""
        state, covariance = self._predicted(other.time, other.doses, dynamics)
        return float(abs(other.level - state[CLEAN]) / math.sqrt(covariance[CLEAN, CLEAN]))

    def likelihood(self, measurement: Measurement, dynamics: Dynamics) -> float:
        """Its probability density, before it is taken."""
        state, covariance = self._predicted(measurement.time, measurement.doses, dynamics)
        h = _H[measurement.instrument]
        total = h @ covariance @ h + measurement.variance
        return NormalDist(h @ state, math.sqrt(total)).pdf(measurement.value)

    def after(self, measurement: Measurement, dynamics: Dynamics) -> Self:
        time, instrument, value, variance, doses, restarted, *_ = measurement
        state, covariance = self._predicted(time, doses, dynamics)
        if restarted:
            covariance[SOFT_BIAS, SOFT_BIAS] += UNKNOWN
        h = _H[instrument]
        innovation, shared = value - h.dot(state), covariance.dot(h)
        total = h.dot(shared) + variance
        sd, runs = math.sqrt(total), self.runs
        if instrument is Instrument.LAB:
            unchecked_s = max(time - runs.get(instrument, Run()).time, 0)
            doubt = min(tuning.BIAS_DRIFT * unchecked_s, tuning.LEVEL_SD**2)
            if innovation**2 - (innovation - state[BIAS]) ** 2 > tuning.SURPRISE**2 * total:
                # The lab agrees with the analyser's raw reading, so that has been recalibrated.
                doubt += tuning.LAB_SD**2
                state += _RECALIBRATION * state[BIAS]
                innovation = value - h.dot(state)
            covariance += np.outer(_RECALIBRATION, _RECALIBRATION) * doubt
            runs = {**runs, instrument: Run(time)}
        elif instrument is not Instrument.SOFT and dynamics.model.identified:
            # With an assumed timing, the answer to its own doses would look like such a step.
            run = runs.get(instrument, Run()).after(time, innovation, sd)
            runs = {**runs, instrument: run}
            if jump := run.jump(innovation):
                in_clean = (
                    1 / gain_ratio(dynamics.model) if instrument is Instrument.TAILINGS else 1
                )
                covariance[CLEAN_SHARE, CLEAN_SHARE] += jump * (in_clean * tuning.NEW_SHARE) ** 2
                drift = dynamics.drift_in(tuning.BLOCK_S)[:BIAS, :BIAS]
                covariance[:BIAS, :BIAS] += drift * jump / max(h[:BIAS] @ drift @ h[:BIAS], 1e-12)
        shared = covariance.dot(h)
        total = h.dot(shared) + variance
        total = max(total, abs(innovation) * math.sqrt(total) / tuning.SURPRISE)
        gain = shared / total  # (5)
        state = (state + gain * innovation).tolist()  # (6)
        covariance -= gain[:, None] * shared
        state[BIAS] = min(max(state[BIAS], -tuning.MOST_BIAS), tuning.MOST_BIAS)
        state[CLEAN_SHARE] = min(state[CLEAN_SHARE], dynamics.most_share)
        return type(self)(max(time, self.time), doses, state, covariance, runs)

    def _seconds_to(self, time: float) -> float:
        return min(max(time - self.time, 0), tuning.DAY)

    def _predicted(
        self, time: float, doses: list[float], dynamics: Dynamics
    ) -> tuple[Array, Array]:
        seconds = self._seconds_to(time)
        moved, lag_s = [*map(sub, doses, self.doses)], dynamics.lag_s
        followed = -math.expm1(-seconds / lag_s)
        step = _IDENTITY.copy()
        step[LAGGED, CLEAN], step[LAGGED, LAGGED] = followed, 1 - followed
        split = dot(dynamics.sides, moved)
        step[:TAILINGS, CLEAN_SHARE] = step[TAILINGS, TAILINGS_SHARE] = split
        state = step.dot(self.state)
        state[:TAILINGS] += dot(dynamics.gains, moved)
        state[TAILINGS] += dot(dynamics.tailings_gains, moved)

        drift = dynamics.drift_in(seconds)
        drift[:TAILINGS, :TAILINGS] += (tuning.SPLIT_DOUBT * sum(dynamics.gains) * split) ** 2
        return state, step.dot(self.covariance).dot(step.T) + drift
