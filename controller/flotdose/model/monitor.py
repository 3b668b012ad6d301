"""Whether new inputs resemble those that a model was fitted on, and if not, which one differs.

Hotelling's T² is the distance from the mean within the model's components. The squared
prediction error (SPE) is the distance from those components: it finds a broken correlation.
"""

from functools import cached_property
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from flotdose.model.arrays import Array

CONFIDENCE = 0.999
_NORMAL_QUANTILE = NormalDist().inv_cdf(CONFIDENCE)
_MIN_RESIDUAL_VARIANCE = 1e-6  # with as many components as inputs, only rounding is left
_MIN_FREEDOM = 6  # below it, the approximation of the F quantile has no solution


class Novelty(NamedTuple):
    """T² and SPE as fractions of their limits, so that above 1 is unusual."""

    t2: float
    spe: float
    culprit: int | None  # the input most to blame; None while both are within their limits


class Monitor(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    mean: list[float]
    to_scores: list[list[float]]  # centred inputs to scores of unit variance
    to_residuals: list[list[float]]  # centred inputs to what the components leave, standardised
    t2_limit: float
    spe_limit: float

    @classmethod
    def fit(
        cls,
        mean: Array,
        scale: Array,
        covariance: Array,
        rotations: Array,
        loadings: Array,
        rows: float,
    ) -> Self:
        """From the covariance of standardised inputs, and components as rows."""
        variance = np.einsum("ai,ij,aj->a", rotations, covariance, rotations)
        real = variance > 1e-9 * np.square(rotations).sum(axis=1)
        rotations, loadings, count = rotations[real], loadings[real], max(int(real.sum()), 1)
        to_residuals = np.eye(len(mean)) - rotations.T @ loadings
        left = np.linalg.eigvalsh(to_residuals.T @ covariance @ to_residuals)
        left = np.maximum(left, _MIN_RESIDUAL_VARIANCE)
        freedom = max(rows - count, _MIN_FREEDOM)
        # SPE is nearly a scaled chi-squared with the same mean and variance (Box, 1954).
        spe_freedom = left.sum() ** 2 / np.square(left).sum()
        return cls(
            mean=mean.tolist(),
            to_scores=(rotations.T / np.sqrt(variance[real]) / scale[:, None]).tolist(),
            to_residuals=(to_residuals / scale[:, None]).tolist(),
            t2_limit=count * (freedom + count) / freedom * f_quantile(count, freedom),
            spe_limit=left.sum() * f_quantile(spe_freedom, freedom * spe_freedom),
        )

    def t2(self, x: ArrayLike) -> Array:
        return self._squared_length(x, self.to_scores)

    def spe(self, x: ArrayLike) -> Array:
        return self._squared_length(x, self.to_residuals)

    def contributions(self, x: ArrayLike) -> Array:
        """How far T² and SPE, over their limits, would fall if each input alone were put right.

        Unlike shares of the sum, these do not smear one faulty input over those that correlate
        with it (Alcala and Qin, 2009).
        """
        form = self._forms.matrices.sum(axis=0)
        fall: Array = np.square(np.subtract(x, self.mean) @ form) / form.diagonal()
        return fall

    def check(self, row: ArrayLike) -> Novelty:
        """One row, in a few microseconds."""
        forms = self._forms
        centred = np.subtract(row, forms.mean)
        t2, spe = forms.matrices.dot(centred).dot(centred).tolist()
        return Novelty(t2, spe, int(self.contributions(row).argmax()) if max(t2, spe) > 1 else None)

    def _squared_length(self, x: ArrayLike, projection: list[list[float]]) -> Array:
        length: Array = np.square(np.subtract(x, self.mean) @ projection).sum(axis=-1)
        return length

    @cached_property
    def _forms(self) -> "_Forms":
        return _Forms(self)


class _Forms:
    """T² and SPE over their limits, as two quadratic forms."""

    def __init__(self, monitor: Monitor) -> None:
        scores, residuals = np.array(monitor.to_scores), np.array(monitor.to_residuals)
        self.mean = np.array(monitor.mean)
        self.matrices = np.stack(
            [scores @ scores.T / monitor.t2_limit, residuals @ residuals.T / monitor.spe_limit]
        )


def f_quantile(numerator_freedom: float, denominator_freedom: float) -> float:
    """The F distribution at CONFIDENCE, by Paulson's (1942) cube-root approximation."""
    a, b, z = 2 / (9 * numerator_freedom), 2 / (9 * denominator_freedom), _NORMAL_QUANTILE
    spread = z * sqrt(a * (1 - b) ** 2 + b * (1 - a) ** 2 - a * b * z**2)
    return (((1 - a) * (1 - b) + spread) / ((1 - b) ** 2 - b * z**2)) ** 3
