"""The next change of the outputs, from the rows just before it, by recursive ridge regression.

It predicts changes and not levels, so that knowing nothing it says "as before".
"""

from typing import Self

import numpy as np

from flotdose.model.arrays import Array
from flotdose.model.plain import PlainData, StoredArray
from flotdose.model.ridge import ONE, mean_and_variance, ridge

_HALF_LIFE_ROWS_PER_TERM = 50  # long enough that noise in the fit adds under 1% to the error
_PRIOR_ROWS = 3
_TREND_ROWS = 16
_REFIT_ROWS = 4


class Tracker(PlainData):
    """Its terms are a constant, the change of the inputs, and the `context`."""

    x: StoredArray  # the last row
    y: StoredArray
    origin: StoredArray  # the first row: levels are taken from it, to keep their sums precise
    context: StoredArray  # | y less its trend | the last row's level | earlier rows' changes |
    products: StoredArray  # terms by terms, beside terms by changes of y
    coefficients: StoredArray
    largest_change: StoredArray
    rows: int

    @classmethod
    def start(cls, x: Array, y: Array, lags: int) -> Self:
        """At a first row. It will look back over `lags` rows."""
        context = len(y) + lags * (len(x) + len(y))
        terms = 1 + len(x) + context
        return cls(
            x=x,
            y=y,
            origin=np.concatenate([x, y]),
            context=np.zeros(context),
            products=np.zeros((terms, terms + len(y))),
            coefficients=np.zeros((terms, len(y))),
            largest_change=np.zeros(len(y)),
            rows=0,
        )

    def predict(self, x: Array) -> Array:
        """The outputs of the row that follows the last."""
        change = np.concatenate([ONE, x - self.x, self.context]).dot(self.coefficients)
        # An input that leaps after a long freeze must not call for a change never seen before.
        limit = self.largest_change
        y: Array = self.y + np.minimum(np.maximum(change, -limit), limit)
        return y

    def skip_to(self, x: Array, y: Array) -> Self:
        """Take a row that comes after a gap."""
        context = np.zeros_like(self.context)
        context[len(y) : len(y) + len(self.origin)] = np.concatenate([x, y]) - self.origin
        return self.model_copy(update={"x": x, "y": y, "context": context})

    def learn(self, x: Array, y: Array) -> Self:
        """Take the row that follows the last."""
        x_change, y_change = x - self.x, y - self.y
        row = np.concatenate([ONE, x_change, self.context, y_change])
        terms = len(self.products)
        decay = 0.5 ** (1 / (_HALF_LIFE_ROWS_PER_TERM * terms))
        products = decay * self.products + row[:terms, None] * row

        off_trend = (self.context[: len(y)] + y_change) * (1 - 1 / _TREND_ROWS)
        level = np.concatenate([x, y]) - self.origin
        earlier = self.context[len(y) + len(level) :]
        context = np.concatenate([off_trend, level, x_change, y_change, earlier])
        rows = self.rows + 1
        coefficients = self.coefficients
        if rows % _REFIT_ROWS == 0:
            coefficients = ridge(products, _PRIOR_ROWS * mean_and_variance(products)[1])
        update = {
            "x": x,
            "y": y,
            "context": context[: len(self.context)],
            "products": products,
            "coefficients": coefficients,
            "largest_change": np.maximum(self.largest_change, np.abs(y_change)),
            "rows": rows,
        }
        return self.model_copy(update=update)
