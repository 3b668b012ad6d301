"""Tailings results tell where the best split is, and when a change of blend has moved it.

At the ash target, tailings ash T falls away on both sides of one split:

    T = L − c (s − s* − β n)² / 2 + ε,  s = ln(collector / frother)                         (10)

The peak L drifts with the coal. s* drifts a little, and jumps when the blend changes. n is the log
dose that the coal needs at the baseline's split, which ash control knows long before probing could
tell. Neither its coupling β, the curvature c nor how often the blend changes is known at first. So
this filter keeps a grid of hypotheses, each with its own Kalman filter for L, and weighs them
by Bayes' rule. Between results they are mixed as in the interacting multiple model filter
(Blom and Bar-Shalom, 1988).

Under steady coal the weights gather, and noise hardly moves them. After a change of blend both the
fall of T and its slope on the probing move them within hours.
"""

from typing import NamedTuple

import numpy as np

from flotdose.model.data import Array, PlainData
from flotdose.strategies.ash import tuning
from flotdose.strategies.ash.kalman import UNKNOWN

_TINY = 1e-200
_SPLITS = np.arange(-tuning.FURTHEST_SPLIT, tuning.FURTHEST_SPLIT + 1e-9, tuning.SPLIT_STEP)
_C = np.reshape(tuning.CURVATURES, (-1, 1))
_DRIFT_PER_S = np.reshape(tuning.PEAK_DRIFTS, (-1, 1, 1))
_BLENDS_PER_S = 1 / np.reshape(tuning.BLEND_LASTS_S, (-1, 1, 1, 1))
_BETA = np.reshape([*tuning.COUPLINGS], (-1, 1, 1, 1, 1))
_SHAPE = np.broadcast(_BETA, _BLENDS_PER_S, _DRIFT_PER_S, _C, _SPLITS).shape
_KINDS = np.reshape([*tuning.COUPLINGS.values()], _BETA.shape) * np.ones((*_SHAPE[:-1], 1))
_KINDS /= _KINDS.sum()


class Belief(NamedTuple):
    """The parabola of equation (10) that the hypotheses expect."""

    best: float
    sd: float
    curvature: float


class SavedOptimum(PlainData):
    """The weights are stored as their margins, which is little to write each minute."""

    best: float = 0.0
    sd: float = tuning.FIRST_SD
    demand: float = 0.0
    """n of equation (10)."""
    kinds: tuple[float, ...] = ()


class Optimum:
    """The axes of its arrays are β, the blend's length, the drift, c and s*."""

    def __init__(self, saved: SavedOptimum) -> None:
        fits = len(saved.kinds) == _KINDS.size
        kinds = np.reshape(saved.kinds, _KINDS.shape) if fits else _KINDS
        splits = _bell(saved.best - _BETA * saved.demand, max(saved.sd, tuning.SPLIT_STEP))
        self._weight = kinds * splits + _TINY
        self._weight /= self._weight.sum()
        self._level, self._variance = np.zeros(_SHAPE), np.full(_SHAPE, UNKNOWN)
        self._kinds: tuple[float, ...]
        """The margins to save, once they have been asked for."""
        self._summarise()

    def save(self, demand: float) -> SavedOptimum:
        if not self._kinds:
            self._kinds = tuple(float(f"{each:.2g}") for each in self._weight.sum(axis=-1).flat)
        best, sd, _ = (round(each, 3) for each in self.belief(demand))
        return SavedOptimum(best=best, sd=sd, demand=demand, kinds=self._kinds)

    def belief(self, demand: float) -> Belief:
        """Where the coal needs this log dose: n of equation (10)."""
        weights, splits = self._by_split, _SPLITS + _BETA.reshape(-1, 1) * demand
        curvature = weights.sum()
        best = np.vdot(weights, splits) / curvature
        sd = np.sqrt(np.vdot(weights, (splits - best) ** 2) / curvature)
        return Belief(float(best), float(sd), float(curvature))

    def drift(self, seconds: float) -> None:
        """Let time pass."""
        weight, level = self._weight, self._level
        variance = self._variance + _DRIFT_PER_S * seconds
        moments = np.stack([weight, weight * level, weight * (variance + level**2)])

        changed = -np.expm1(-_BLENDS_PER_S * seconds)
        totals = moments.sum(axis=-1, keepdims=True)
        totals[2] += totals[0] * tuning.BLEND_PEAK_SD**2
        moments = moments @ _diffusion(tuning.SPLIT_DRIFT * seconds)
        moments += changed * (totals * _NEW_BLEND - moments)
        # A plant may change its kind, so no hypothesis is ever ruled out for good.
        any_kind = moments.sum(axis=(1, 2, 3, 4), keepdims=True) * _KINDS
        moments += seconds / tuning.BLEND_LASTS_S[-1] * (any_kind - moments)

        self._weight = moments[0] + _TINY
        self._level = moments[1] / self._weight
        self._variance = np.maximum(moments[2] / self._weight - self._level**2, 1e-6)

    def update(self, split: float, tailings: float, demand: float, noise: float) -> None:
        """Take a tailings ash, corrected to the ash target, with the split that caused it."""
        innovation = tailings + _C / 2 * (split - _SPLITS - _BETA * demand) ** 2 - self._level
        total = self._variance + noise
        excess = 1 + innovation**2 / total / tuning.TAILS
        self._weight = self._weight / np.sqrt(total * excess ** (tuning.TAILS + 1)) + _TINY
        self._weight /= self._weight.sum()
        gain = self._variance / (self._variance + noise * excess)
        self._level += gain * innovation
        self._variance *= 1 - gain
        self._summarise()

    def _summarise(self) -> None:
        self._by_split = (self._weight.sum(axis=(1, 2)) * _C).sum(axis=1)
        self._kinds = ()


def _bell(mean: float | Array, sd: float) -> Array:
    weights: Array = np.exp(-(((_SPLITS - mean) / sd) ** 2) / 2) + _TINY
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def _diffusion(variance: float) -> Array:
    """Each split's weight goes in part to its neighbours. A day's drift is under one step."""
    to_each = min(variance / tuning.SPLIT_STEP**2, 2 / 3) / 2
    spread: Array = np.eye(len(_SPLITS)) + to_each * _NEIGHBOURS
    return spread


_NEW_BLEND = _bell(0.0, tuning.BLEND_SD)
_NEIGHBOURS = np.eye(len(_SPLITS), k=1) + np.eye(len(_SPLITS), k=-1)
_NEIGHBOURS -= np.diag(_NEIGHBOURS.sum(axis=1))
