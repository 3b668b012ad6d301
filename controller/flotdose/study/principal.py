"""Principal component regression. With every component it is least squares."""

import numpy as np

from flotdose.model.arrays import Array

_NEGLIGIBLE = 1e-10  # an eigenvalue of a correlation matrix that only rounding put there


def eigenvalues(correlation: Array) -> Array:
    largest_first: Array = np.linalg.eigvalsh(correlation)[::-1].clip(min=0)
    return largest_first


def regressions(correlation: Array, inputs: int) -> Array:
    """(a, i, m, b): coefficients on the first 1, 2, ... components, from (i, j, b) of [X Y]."""
    values, vectors = np.linalg.eigh(correlation[:inputs, :inputs].T)
    inverse = np.divide(1, values, out=np.zeros_like(values), where=values > _NEGLIGIBLE)
    slopes = correlation[:inputs, inputs:].T @ vectors * inverse[:, None]
    return np.cumsum(np.einsum("bia,bma->aimb", vectors, slopes)[::-1], axis=0)
