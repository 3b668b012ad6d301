"""The search: a swarm proposes a recipe, and rows that it never scored accept or refuse it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flotdose.errors import InputError
from flotdose.model import kernel
from flotdose.model.arrays import Array, as_table
from flotdose.model.fitted import PlsModel, Recipe
from flotdose.model.folds import FINAL, HELD_OUT, SCORED, Folds, Moments
from flotdose.model.space import Grid, Space
from flotdose.model.swarm import Swarm

Design = Callable[..., ArrayLike]  # a value for each axis of the grid, by name, to X

_LUCK = 0.2  # over the root of the rows tested: a gain in RMSE that may well be chance


@dataclass(frozen=True)
class Found:
    """Errors are RMSE on standardised outputs, so the mean alone scores about 1."""

    model: PlsModel  # the winning recipe, fitted on all rows
    accepted: bool  # whether that is the challenger's
    challenger_error: float  # on the held-out rows
    incumbent_error: float  # on the same rows; of plain PLS where there was no incumbent
    fitness: list[float]  # the swarm's best error on its own folds, by iteration


class _Case(NamedTuple):
    """What a particle's indices select. With every component, weights have no effect."""

    products: Array
    components: int  # to extract
    solution: Array | None


class Search:
    """Models of `y`, rows in time order, from `x`: a table, or a function from grid to table.

    Each design is built when a particle first reaches it, and only its moments are kept.
    `gap_rows` lie between the rows that train a fold and those that test it.
    """

    def __init__(
        self, x: ArrayLike | Design, y: ArrayLike, grid: Grid | None = None, gap_rows: int = 1
    ) -> None:
        grid = grid or {}
        self._y = as_table(y, "Y")
        self._design: Design = x if callable(x) else lambda: x
        self._middle = tuple(len(values) // 2 for values in grid.values())
        first = self._table({name: values[len(values) // 2] for name, values in grid.items()})
        self._inputs = first.shape[1]
        self.space = Space(len(first), self._inputs, self._y.shape[1], grid)
        self.folds = Folds(len(first), gap_rows, self.space.half_lives_rows)
        self._moments = {self._middle: self.folds.reduce(first, self._y)}
        self._cases: dict[tuple[int, ...], _Case] = {}

    def run(self, swarm: Swarm, incumbent: Recipe | None = None) -> Found:
        """Both rivals are fitted on the same earlier rows, so neither has seen its test."""
        space = self.space
        rival = space.position(incumbent) if incumbent else None
        starts = [*([] if rival is None else [rival]), *self.plain(self._middle)]
        flight = swarm.minimise(self.errors, space.low, space.high, np.array(starts))
        margin = 0.0
        if rival is None:  # plain PLS has had nothing tuned, so it gets the benefit of the doubt
            margin = _LUCK / self.folds.test_rows**0.5
            rival = self.plain(space.indices(flight.best)[2:])[0]
        challenger_error, rival_error = self.errors(np.array([flight.best, rival]), HELD_OUT)
        accepted = bool(challenger_error < (1 - margin) * rival_error)
        model = self.fit(space.recipe(flight.best if accepted else rival))
        return Found(model, accepted, float(challenger_error), float(rival_error), flight.fitness)

    def plain(self, at: Sequence[int]) -> Array:
        """For each half-life, plain PLS on one design with its best number of components."""
        positions = self.space.plain(at)
        errors = self.errors(np.concatenate(positions)).reshape(len(positions), -1)
        return positions[range(len(positions)), errors.argmin(axis=1)]

    def errors(self, positions: Array, folds: slice = SCORED) -> Array:
        """The test error of every particle over `folds`, without touching a row."""
        space, inputs, width = self.space, self._inputs, folds.stop - folds.start
        keys = [(folds.start, folds.stop, *at) for at in space.indices(positions)]
        cases = [self._cases.get(key) or self._add_case(key) for key in keys]
        products, counts, solutions = zip(*cases, strict=True)
        both, batch = np.concatenate(products, axis=-1), positions.T.repeat(width, axis=1)
        components = kernel.extract(both[0], np.exp(batch[space.log_weights]), inputs, max(counts))
        b = components.coefficients(np.array(counts).repeat(width))
        for k, solution in enumerate(solutions):
            if solution is not None:
                b[..., k * width : (k + 1) * width] = solution
        b *= batch[space.shrinkage]
        squared = kernel.squared_errors(both[1], b).T.reshape(len(positions), -1)
        rmse: Array = np.sqrt(np.add.reduce(squared, axis=1) / squared.shape[1])
        return rmse

    def fit(self, recipe: Recipe) -> PlsModel:
        """One recipe, fitted on all rows."""
        position = self.space.position(recipe)
        if position is None:
            raise InputError("The recipe is for other columns or another grid than these rows.")
        _, memory, *at = self.space.indices(position)
        moments = self._reduced(tuple(at))
        covariance = moments.products[memory, 0, ..., FINAL.start]
        mean, rows = moments.mean[memory], moments.rows[memory]
        return PlsModel.fit(recipe, mean, moments.scale, covariance, rows)

    def _add_case(self, key: tuple[int, ...]) -> _Case:
        start, stop, count, memory, *at = key
        moments, components = self._reduced(tuple(at)), self.space.counts[count]
        products = moments.products[memory, ..., start:stop]
        if components < self._inputs:
            case = _Case(products, components, None)
        else:
            case = _Case(products, 0, moments.least_squares[memory, ..., start:stop])
        return self._cases.setdefault(key, case)

    def _reduced(self, at: tuple[int, ...]) -> Moments:
        if at not in self._moments:
            self._moments[at] = self.folds.reduce(self._table(self.space.design(at)), self._y)
        return self._moments[at]

    def _table(self, design: dict[str, float]) -> Array:
        x = as_table(self._design(**design), "X")
        if len(x) != len(self._y):
            raise InputError(f"X has {len(x)} rows and Y has {len(self._y)}: they must match.")
        return x
