"""The outputs from the same row's inputs, refitted at every row, with a short and a long memory.

The swarm's regression is refitted only at each search. Between searches the short memory follows
a plant that changes quickly, and the long one gains from each row while rows are still few.
"""

from typing import Self

import numpy as np

from flotdose.model.arrays import Array
from flotdose.model.fitted import REACH_DEVIATIONS
from flotdose.model.plain import PlainData, StoredArray
from flotdose.model.ridge import ONE, mean_and_variance, ridge

_HALF_LIVES_ROWS = np.array([8, 1000])
_DECAYS = 0.5 ** (1 / _HALF_LIVES_ROWS[:, None, None])
_PRIOR_ROWS = 0.1


class Levels(PlainData):
    """Its terms are a constant and the inputs."""

    origin: StoredArray  # 0, then the first row: sums taken from it stay precise
    products: StoredArray  # (memory, term, term or output)
    coefficients: StoredArray  # (memory, term, output)
    low: StoredArray  # terms are held between these: one that barely moved has a slope of noise
    high: StoredArray

    @classmethod
    def start(cls, x: Array, y: Array) -> Self:
        memories, terms = len(_HALF_LIVES_ROWS), 1 + len(x)
        return cls(
            origin=np.r_[0, x, y],
            products=np.zeros((memories, terms, terms + len(y))),
            coefficients=np.zeros((memories, terms, len(y))),
            low=np.zeros(terms),
            high=np.zeros(terms),
        )

    def predict(self, x: Array) -> Array:
        """A row of outputs for each memory."""
        terms = np.concatenate([ONE, x]) - self.origin[: len(self.low)]
        bounded = np.minimum(np.maximum(terms, self.low), self.high)
        y: Array = bounded.dot(self.coefficients) + self.origin[len(terms) :]
        return y

    def learn(self, x: Array, y: Array) -> Self:
        row = np.concatenate([ONE, x, y]) - self.origin
        products = _DECAYS * self.products + row[: len(self.low), None] * row
        mean, variance = mean_and_variance(products[-1])  # the long memory knows what is usual
        reach = REACH_DEVIATIONS * np.sqrt(variance)
        update = {
            "products": products,
            "coefficients": ridge(products, _PRIOR_ROWS * variance),
            "low": mean - reach,
            "high": mean + reach,
        }
        return self.model_copy(update=update)
