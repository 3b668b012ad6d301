"""The search: a swarm proposes a recipe, and rows that it never scored accept or refuse it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from flotdose.errors import InputError
from flotdose.model import kernel
from flotdose.model.arrays import Array, as_table
from flotdose.model.fitted import PlsModel, Recipe
from flotdose.model.folds import FINAL, HELD_OUT, SCORED, Folds
from flotdose.model.space import Space
from flotdose.model.swarm import Swarm

MIN_ROWS = 12
MAX_COLUMNS = 200  # time and memory grow with the square of it

_LUCK = 0.2  # over the root of the rows tested: a gain in RMSE that may well be chance


@dataclass(frozen=True)
class Found:
    """Errors are RMSE on standardised outputs, so the mean alone scores about 1."""

    model: PlsModel  # the winning recipe, fitted on all rows
    accepted: bool  # whether that is the challenger's
    challenger_error: float  # on the held-out rows
    incumbent_error: float  # on the same rows; of plain PLS where there was no incumbent
    fitness: list[float]  # the swarm's best error on its own folds, by iteration


class Search:
    """Models of `y` from `x`, whose rows are in time order. Only their moments are kept."""

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        x, y = as_table(x, "X"), as_table(y, "Y")
        if len(x) != len(y):
            raise InputError(f"X has {len(x)} rows and Y has {len(y)}: they must match.")
        if len(x) < MIN_ROWS:
            raise InputError(f"{len(x)} rows are too few to fit and test a model: give {MIN_ROWS}.")
        if x.shape[1] + y.shape[1] > MAX_COLUMNS:
            raise InputError(f"X and Y have more than {MAX_COLUMNS} columns. Choose fewer.")
        self.space = Space(len(x), x.shape[1], y.shape[1])
        self.folds = Folds(len(x), self.space.half_lives_rows)
        self._moments = self.folds.reduce(x, y)
        self._inputs: int = x.shape[1]
        # With every component PLS is least squares, whatever the weights, and that is solved.
        self._to_extract = np.array([n if n < x.shape[1] else 0 for n in self.space.counts])

    def run(self, swarm: Swarm, incumbent: Recipe | None = None) -> Found:
        """Both rivals are fitted on the same earlier rows, so neither has seen its test."""
        space, starts = self.space, self.plain()
        known = space.position(incumbent) if incumbent else None
        if known is not None:
            starts = np.vstack([known, starts])
        flight = swarm.minimise(self.errors, space.low, space.high, starts)
        rivals = np.array([flight.best, starts[0]])
        challenger_error, rival_error = self.errors(rivals, HELD_OUT).tolist()
        # Plain PLS has had nothing tuned, so it gets the benefit of the doubt.
        margin = _LUCK / self.folds.test_rows**0.5 if known is None else 0
        accepted = challenger_error < (1 - margin) * rival_error
        model = self.fit(space.recipe(flight.best if accepted else starts[0]))
        return Found(model, accepted, challenger_error, rival_error, flight.fitness)

    def plain(self) -> Array:
        """For each half-life, from none on, plain PLS with its best number of components."""
        positions = self.space.plain()
        errors = self.errors(np.concatenate(positions)).reshape(len(positions), -1)
        return positions[range(len(positions)), errors.argmin(axis=1)]

    def errors(self, positions: Array, folds: slice = SCORED) -> Array:
        """The test error of every particle over `folds`, without touching a row."""
        space, width = self.space, folds.stop - folds.start
        indices = np.rint(positions[:, :2]).astype(np.intp)
        (train, test), least_squares = self._moments.select(indices[:, 1], folds)
        counts = self._to_extract[indices[:, 0]].repeat(width)
        batch = positions.T.repeat(width, axis=1)
        weights = np.exp(batch[space.log_weights])
        pls = kernel.extract(train, weights, self._inputs, counts.max())
        coefficients = np.where(counts, pls.coefficients(counts), least_squares)
        coefficients *= batch[space.shrinkage]
        squared = kernel.squared_errors(test, coefficients).T.reshape(len(positions), -1)
        rmse: Array = np.sqrt(np.add.reduce(squared, axis=1) / squared.shape[1])
        return rmse

    def fit(self, recipe: Recipe) -> PlsModel:
        """One recipe, fitted on all rows."""
        moments, memory = self._moments, self.space.memory(recipe)
        covariance = moments.products[0, ..., memory, FINAL]
        mean, rows = moments.mean[memory], moments.rows[memory]
        return PlsModel.fit(recipe, mean, moments.scale, covariance, rows)
