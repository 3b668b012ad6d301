"""A swarm proposes a recipe, and rows that it never scored accept or refuse it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from flotdose.errors import InputError
from flotdose.model import kernel
from flotdose.model.data import Array, as_table
from flotdose.model.folds import FINAL, HELD_OUT, SCORED, Folds
from flotdose.model.pls import PlsModel, Recipe
from flotdose.model.swarm import Swarm

MAX_LOG_WEIGHT = 2.0
_HALF_LIVES = np.array([np.inf, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32])  # as parts of all rows
_MIN_HALF_LIFE_ROWS = 8
_EARLY_COUNTS, _LATE_COUNTS = (1, 2, 3, 4, 5, 6), (8, 11, 15, 20)
_AMPLE_ROWS_PER_INPUT = 100


MIN_ROWS = 12
MAX_COLUMNS = 200  # time and memory grow with the square of it

_LUCK = 0.2  # over the root of the rows tested: a gain in RMSE that may well be chance


class Space:
    """A particle's coordinates are components, half-life, log weights and shrinkage.

    The first two are indices into `counts` and `half_lives_rows`, once rounded.
    """

    def __init__(self, rows: int, inputs: int, outputs: int) -> None:
        half_lives = rows * _HALF_LIVES
        self.half_lives_rows = half_lives[half_lives >= _MIN_HALF_LIFE_ROWS]
        # With ample rows, late components only creep towards least squares: go straight there.
        late = _LATE_COUNTS if rows < _AMPLE_ROWS_PER_INPUT * inputs else ()
        counts = sorted({*_EARLY_COUNTS, *late, inputs})
        self.counts = [count for count in counts if count <= min(inputs, rows // 3)]
        self.log_weights = slice(2, 2 + inputs + outputs)
        self.shrinkage = slice(self.log_weights.stop, None)
        reach = np.full(inputs + outputs, MAX_LOG_WEIGHT)
        last = np.array([len(self.counts), len(self.half_lives_rows)]) - 1
        self.low: Array = np.concatenate([[-0.49, -0.49], -reach, np.zeros(outputs)])
        self.high: Array = np.concatenate([last + 0.49, reach, np.ones(outputs)])

    def plain(self) -> Array:
        """(half-life, components, coordinate): PLS with no weights and no shrinkage."""
        positions = np.zeros((len(self.half_lives_rows), len(self.counts), len(self.low)))
        positions[..., 1], positions[..., 0] = np.indices(positions.shape[:2])
        positions[..., self.shrinkage] = 1
        return positions

    def recipe(self, position: Array) -> Recipe:
        count, memory = round(position[0]), round(position[1])
        return Recipe(
            components=self.counts[count],
            weights=np.exp(position[self.log_weights]).tolist(),
            shrinkage=position[self.shrinkage].tolist(),
            half_life_rows=self.half_lives_rows[memory] if memory else None,
        )

    def memory(self, recipe: Recipe) -> int:
        """The index of the half-life that is nearest to a recipe's."""
        return _nearest(1 / self.half_lives_rows, 1 / (recipe.half_life_rows or np.inf))

    def position(self, recipe: Recipe) -> Array | None:
        """The nearest to a recipe, or None if that is for other columns."""
        indices = [_nearest(self.counts, recipe.components), self.memory(recipe)]
        position = np.concatenate([indices, np.log(recipe.weights), recipe.shrinkage])
        return np.clip(position, self.low, self.high) if len(position) == len(self.low) else None


def _nearest(values: ArrayLike, wanted: float) -> int:
    return int(np.abs(np.subtract(values, wanted)).argmin())


@dataclass(frozen=True)
class SearchResult:
    """Errors are RMSE on standardised outputs, so the mean alone scores about 1."""

    model: PlsModel  # the winning recipe, fitted on all rows
    accepted: bool  # whether that is the challenger's
    challenger_error: float  # on the held-out rows
    incumbent_error: float  # on the same rows; of plain PLS where there was no incumbent
    fitness: list[float]  # the swarm's best error on its own folds, by iteration


class Search:
    """A search for models of `y` from `x`, whose rows are in time order. It keeps only moments."""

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

    def run(self, swarm: Swarm, incumbent: Recipe | None = None) -> SearchResult:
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
        return SearchResult(model, accepted, challenger_error, rival_error, flight.fitness)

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


class PsoPls:
    """PLS regression whose components, weights, shrinkage and memory a swarm chooses.

    Rows must be in time order: a choice is judged by its error on later rows than it was fitted on.
    """

    def __init__(self, particles: int = 10, iterations: int = 50, seed: int = 0) -> None:
        self._swarm = Swarm(particles, iterations, seed)
        self._found: SearchResult | None = None
        self._flat_y = False
        self._names: list[object] = []

    @property
    def found(self) -> SearchResult:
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
