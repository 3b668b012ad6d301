"""Hotelling's T² and the squared prediction error tell whether new inputs are familiar.

Hotelling's T² is the distance from the mean within the model's components. The squared
prediction error (SPE) is the distance from those components: it finds a broken correlation.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flotdose.model.data import Array
from flotdose.model.kernel import Components

CONFIDENCE = 0.999
_MIN_RESIDUAL_VARIANCE = 1e-6  # with as many components as inputs, only rounding is left
_KEPT_COMPLETIONS = 8
_MIN_FREEDOM = 6  # With fewer, the limits would be so wide that nothing is ever outside.


class Novelty(NamedTuple):
    """T² and SPE are fractions of their limits, so that above 1 is outside."""

    t2: float
    spe: float
    culprit: int | None  # the input most to blame; None while both are within their limits


class Monitor:
    """`covariance` and `components` (a batch of one) are of the standardised inputs."""

    def __init__(
        self, mean: Array, scale: Array, covariance: Array, components: Components, rows: float
    ) -> None:
        rotations, loadings = components.rotations[..., 0], components.x_loadings[..., 0]
        variance = np.einsum("ai,ij,aj->a", rotations, covariance, rotations)
        real = variance > 1e-9 * np.square(rotations).sum(axis=1)
        to_scores = rotations[real].T / np.sqrt(variance[real])
        to_residuals = np.eye(len(mean)) - rotations[real].T @ loadings[real]

        count = max(int(real.sum()), 1)
        freedom = max(rows - count, _MIN_FREEDOM)
        self.t2_limit = count * (freedom + count) / freedom * f_quantile(count, freedom)
        # SPE is nearly a scaled chi-squared with the same mean and variance (Box, 1954).
        left = np.linalg.eigvalsh(to_residuals.T @ covariance @ to_residuals)
        left = np.maximum(left, _MIN_RESIDUAL_VARIANCE)
        spe_freedom = left.sum() ** 2 / np.square(left).sum()
        self.spe_limit = float(left.sum() * f_quantile(spe_freedom, freedom * spe_freedom))

        # Over its limit, each statistic is a quadratic form in the centred inputs.
        t2_form = to_scores @ to_scores.T / self.t2_limit
        spe_form = to_residuals @ to_residuals.T / self.spe_limit
        self._forms = np.stack([t2_form, spe_form]) / np.outer(scale, scale)
        self._form = self._forms.sum(axis=0)
        self._mean = mean
        self._completions: dict[tuple[int, ...], Array] = {}

    def check(self, row: ArrayLike, unknown: tuple[int, ...] = ()) -> Novelty:
        """The `unknown` inputs are given the values that fit the others best."""
        return self.check_centred(self.completed(row, unknown) - self._mean)

    def check_centred(self, row: ArrayLike) -> Novelty:
        """The same for a whole row, less the means."""
        centred = np.asarray(row)
        t2, spe = self._forms.dot(centred).dot(centred).tolist()
        if max(t2, spe) <= 1:
            return Novelty(t2, spe, None)
        return Novelty(t2, spe, int(self.contributions(centred + self._mean).argmax()))

    def completed(self, row: ArrayLike, unknown: tuple[int, ...]) -> Array:
        """The row, with its `unknown` inputs reconstructed from the others."""
        if not unknown:
            return np.asarray(row, float)
        whole: Array = self._completion(unknown).dot(np.subtract(row, self._mean)) + self._mean
        return whole

    def contributions(self, row: ArrayLike) -> Array:
        """How far T² and SPE, over their limits, would fall if each input alone were put right.

        Unlike shares of the sum, these do not let an input that correlates with the faulty one
        take the blame (Alcala and Qin, 2009).
        """
        fall: Array = self._form.dot(np.subtract(row, self._mean)) ** 2 / self._form.diagonal()
        return fall

    def _completion(self, unknown: tuple[int, ...]) -> Array:
        if unknown not in self._completions:
            if len(self._completions) >= _KEPT_COMPLETIONS:
                self._completions.clear()
            at, completion = list(unknown), np.eye(len(self._mean))
            completion[at] -= np.linalg.solve(self._form[np.ix_(at, at)], self._form[at])
            self._completions[unknown] = completion
        return self._completions[unknown]


def f_quantile(numerator_freedom: float, denominator_freedom: float) -> float:
    from scipy.special import fdtri  # It is slow to import, and most commands never get here.

    return float(fdtri(numerator_freedom, denominator_freedom, CONFIDENCE))
