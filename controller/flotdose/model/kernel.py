"""PLS2 runs on cross-products, for a whole batch of models in one set of numpy calls.

This is improved kernel algorithm 2 of Dayal and MacGregor (1997), with their step numbers.
The batch is the last axis of every array, so numpy's inner loops run along it and not along the
handful of variables. In subscripts, i and j are variables, m outputs, a components, b the batch.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flotdose.model.data import Array

TINY = 1e-200  # a component with nothing left to explain comes out as zero, not as 0/0
RIDGE = 1e-12  # on standardised X'X, it keeps collinear inputs from dividing rounding by rounding


class Components(NamedTuple):
    """The weights and loadings of a batch of models."""

    rotations: Array  # (a, i, b): scores are X @ rotation
    x_loadings: Array  # (a, i, b)
    y_loadings: Array  # (a, m, b)

    def coefficients(self, counts: ArrayLike) -> Array:
        """(i, m, b): the regression on each model's first `counts` components."""
        used = np.arange(len(self.rotations))[:, None, None] < np.asarray(counts)
        result: Array = np.einsum("aib,amb->imb", self.rotations, self.y_loadings * used)
        return result


def extract(products: Array, weights: Array, inputs: int, count: int) -> Components:
    """The first `count` components of each model.

    `products` (i, j, b) holds [X Y]'[X Y] of centred rows, and `weights` (i, b) a factor for each
    of those columns. Weights only steer the direction of each component, so they are applied
    there, and the results hold for the columns as they are.
    """
    stacked = products[:, :inputs].copy()  # X'X above Y'X: one product with r gives p and q
    yx, x_weights = stacked[inputs:], weights[:inputs]
    yx_weights = weights[inputs:, None] * x_weights
    rotations = np.empty((count, *x_weights.shape))
    loadings = np.empty((count, *weights.shape))
    x_loadings, y_loadings = loadings[:, :inputs], loadings[:, inputs:]
    for a in range(count):
        r = np.multiply(_strongest(yx * yx_weights), x_weights, rotations[a])  # step 2
        if a:  # step 3
            overlap = np.einsum("aib,ib->ab", x_loadings[:a], r)
            r -= np.einsum("aib,ab->ib", rotations[:a], overlap)
        covariances = np.einsum("ijb,jb->ib", stacked, r)  # step 4
        with_x = covariances[:inputs]
        np.divide(covariances, np.add.reduce(with_x * r, initial=TINY), loadings[a])
        if a + 1 < count:  # step 5
            yx -= y_loadings[a, :, None] * with_x
    return Components(rotations, x_loadings, y_loadings)


def squared_errors(products: Array, coefficients: Array) -> Array:
    """(m, b): |Y - XB|² for the rows behind `products`, as Y'Y + B'(X'XB - 2X'Y)."""
    inputs = len(coefficients)
    xx, xy, yy = products[:inputs, :inputs], products[:inputs, inputs:], products[inputs:, inputs:]
    slope = np.einsum("ijb,jmb->imb", xx, coefficients) - 2 * xy
    errors: Array = np.abs(np.add.reduce(coefficients * slope) + yy.diagonal().T)
    return errors


def _strongest(yx: Array) -> Array:
    """(i, b): the direction in X that covaries most with Y, at any length."""
    first: Array = yx[0]
    if len(yx) == 1:
        return first
    gram = np.einsum("mib,nib->mnb", yx, yx)
    if len(yx) == 2:  # two reagents, two ashes: the eigenvector is an angle, at a tenth of the cost
        cross = gram[0, 1]
        angle = np.arctan2(cross + cross, gram[0, 0] - gram[1, 1]) * 0.5
        return np.asarray(first + np.tan(angle) * yx[1])
    return np.asarray(np.einsum("mib,bm->ib", yx, np.linalg.eigh(gram.T)[1][..., -1]))
