"""The engine behind the `fit` and `predict` that scikit-learn made customary."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from flotdose.errors import InputError
from flotdose.model.arrays import Array, as_table
from flotdose.model.search import Found, Search
from flotdose.model.swarm import Swarm


class PsoPls:
    """PLS regression whose components, weights, shrinkage and memory a particle swarm chooses.

    Rows must be in time order: a choice is judged by its error on later rows than it was fitted on.
    """

    def __init__(self, particles: int = 10, iterations: int = 50, seed: int = 0) -> None:
        self._swarm = Swarm(particles, iterations, seed)
        self._found: Found | None = None
        self._flat_y = False
        self._names: list[object] = []

    @property
    def found(self) -> Found:
        """The fitted model, with the search's errors and its fitness by iteration."""
        if self._found is None:
            raise InputError("This PsoPls is not fitted yet: call fit(X, Y) first.")
        return self._found

    def fit(self, X: ArrayLike, Y: ArrayLike) -> Self:
        self._found = Search(X, Y).run(self._swarm)
        self._flat_y = np.ndim(Y) == 1
        self._names = list(getattr(X, "columns", []))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """A row of outputs for each row of X; a flat array if Y was one."""
        model, x = self.found.model, as_table(X, "X")
        if x.shape[1] != len(model.x_mean):
            raise InputError(
                f"X must have {len(model.x_mean)} columns, as in fit, but its shape is "
                f"{np.shape(X)}. Give a single row as [[...]]."
            )
        names = list(getattr(X, "columns", []))
        if names and self._names and names != self._names:
            raise InputError(f"X has the columns {names}: give {self._names}, as in fit.")
        predicted = model.predict(x)
        return predicted[:, 0] if self._flat_y else predicted
