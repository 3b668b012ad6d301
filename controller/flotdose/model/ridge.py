"""Ridge regression from sums of products, for the forecasts that learn a row at a time.

`products` is (term, term or output), or a batch of such. The first term of every row is 1.
"""

from functools import cache

import numpy as np

from flotdose.model.arrays import Array

ONE = np.ones(1)

_identity = cache(np.eye)


def mean_and_variance(products: Array) -> tuple[Array, Array]:
    """Of each term. The variance is above zero even for one that is constant, or always zero."""
    terms, rows = len(products), products[0, 0]
    mean = products[0, :terms] / rows
    return mean, (1 + 1e-9) / rows * products.diagonal() - mean * mean + 1e-100


def ridge(products: Array, penalty: Array) -> Array:
    """(term, output). A penalty of n variances weighs as n rows in which a term had no effect."""
    terms = len(penalty)
    xx, xy = products[..., :terms], products[..., terms:]
    return np.asarray(np.linalg.solve(xx + penalty * _identity(terms), xy))
