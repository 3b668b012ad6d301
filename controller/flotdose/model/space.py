"""How a recipe is laid out as a particle's coordinates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flotdose.model.arrays import Array
from flotdose.model.fitted import Recipe

Grid = Mapping[str, Sequence[float]]

MAX_LOG_WEIGHT = 2.0
_HALF_LIVES = np.array([np.inf, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32])  # as parts of all rows
_MIN_HALF_LIFE_ROWS = 8
_AMPLE_ROWS_PER_INPUT = 100
_LEADING_COMPONENTS = 6


class Space:
    """| components | half-life | an index per grid axis | log weights | shrinkage |

    The first three kinds are indices: each owns the stretch that rounds to it.
    """

    def __init__(self, rows: int, inputs: int, outputs: int, grid: Grid) -> None:
        self.grid = grid
        half_lives = max(rows, 1) * _HALF_LIVES
        self.half_lives_rows = half_lives[half_lives >= _MIN_HALF_LIFE_ROWS]
        self.counts = list(range(1, min(inputs, rows // 3) + 1))
        if rows >= _AMPLE_ROWS_PER_INPUT * inputs:
            # With ample rows, late components only creep towards least squares: go straight there.
            del self.counts[_LEADING_COMPONENTS:-1]
        last = [len(axis) - 1 for axis in (self.counts, self.half_lives_rows, *grid.values())]
        self.whole = slice(0, len(last))
        self.log_weights = slice(len(last), len(last) + inputs + outputs)
        self.shrinkage = slice(self.log_weights.stop, None)
        reach = np.full(inputs + outputs, MAX_LOG_WEIGHT)
        self.low: Array = np.concatenate([np.full(len(last), -0.49), -reach, np.zeros(outputs)])
        self.high: Array = np.concatenate([np.add(last, 0.49), reach, np.ones(outputs)])

    def plain(self, indices: Sequence[float]) -> Array:
        """(half-life, components, coordinate): PLS on one design, unweighted and unshrunk."""
        positions = np.zeros((len(self.half_lives_rows), len(self.counts), len(self.low)))
        positions[..., 1], positions[..., 0] = np.indices(positions.shape[:2])
        positions[..., 2 : self.whole.stop] = indices
        positions[..., self.shrinkage] = 1
        return positions

    def indices(self, positions: Array) -> list[Any]:
        """Of one particle, or of each."""
        return list(np.rint(positions[..., self.whole]).astype(int).tolist())

    def design(self, indices: Sequence[int]) -> dict[str, float]:
        return {name: self.grid[name][i] for name, i in zip(self.grid, indices, strict=True)}

    def recipe(self, position: Array) -> Recipe:
        count, memory, *indices = self.indices(position)
        return Recipe(
            components=self.counts[count],
            weights=np.exp(position[self.log_weights]).tolist(),
            shrinkage=position[self.shrinkage].tolist(),
            half_life_rows=self.half_lives_rows[memory] if memory else None,
            design=self.design(indices),
        )

    def position(self, recipe: Recipe) -> Array | None:
        """The nearest to a recipe, or None if that is for other columns or another grid."""
        if recipe.design.keys() != self.grid.keys():
            return None
        indices = [
            _nearest(self.counts, recipe.components),
            _nearest(1 / self.half_lives_rows, 1 / (recipe.half_life_rows or np.inf)),
            *(_nearest(values, recipe.design[name]) for name, values in self.grid.items()),
        ]
        position = np.concatenate([indices, np.log(recipe.weights), recipe.shrinkage])
        return np.clip(position, self.low, self.high) if len(position) == len(self.low) else None


def _nearest(values: ArrayLike, wanted: float) -> int:
    return int(np.abs(np.subtract(values, wanted)).argmin())
