"""How a recipe is laid out as a particle's coordinates."""

from collections.abc import Mapping, Sequence

import numpy as np

from flotdose.model.arrays import Array
from flotdose.model.fitted import Recipe

Grid = Mapping[str, Sequence[float]]

MAX_LOG_WEIGHT = 2.0
_HALF_LIVES = np.array([np.inf, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32])  # as parts of all rows
_MIN_HALF_LIFE_ROWS = 8


class Space:
    """| components | half-life | an index per grid axis | log weights | shrinkage |

    The first three kinds are whole numbers: each owns the stretch that rounds to it.
    """

    def __init__(self, rows: int, inputs: int, outputs: int, grid: Grid) -> None:
        self.grid = grid
        half_lives = rows * _HALF_LIVES
        self.half_lives_rows = half_lives[half_lives >= _MIN_HALF_LIFE_ROWS]
        self.max_components = min(inputs, rows // 3)
        last = [self.max_components, len(self.half_lives_rows) - 1]
        last += [len(values) - 1 for values in grid.values()]
        self.whole = slice(0, len(last))
        self.log_weights = slice(len(last), len(last) + inputs + outputs)
        self.shrinkage = slice(self.log_weights.stop, None)
        reach = np.full(inputs + outputs, MAX_LOG_WEIGHT)
        self.low: Array = np.r_[0.51, np.full(len(last) - 1, -0.49), -reach, np.zeros(outputs)]
        self.high: Array = np.r_[np.add(last, 0.49), reach, np.ones(outputs)]

    def plain(self, indices: Sequence[float]) -> Array:
        """Plain PLS on one design, with each number of components."""
        positions = np.zeros((self.max_components, len(self.low)))
        positions[:, 0] = np.arange(1, self.max_components + 1)
        positions[:, 2 : self.whole.stop] = indices
        positions[:, self.shrinkage] = 1
        return positions

    def design(self, indices: Sequence[int]) -> dict[str, float]:
        return {name: self.grid[name][i] for name, i in zip(self.grid, indices, strict=True)}

    def recipe(self, position: Array) -> Recipe:
        components, memory, *indices = np.rint(position[self.whole]).astype(int).tolist()
        return Recipe(
            components=components,
            weights=np.exp(position[self.log_weights]).tolist(),
            shrinkage=position[self.shrinkage].tolist(),
            half_life_rows=self.half_lives_rows[memory] if memory else None,
            design=self.design(indices),
        )

    def position(self, recipe: Recipe) -> Array | None:
        """The nearest to a recipe, or None if that is for other columns or another grid."""
        if recipe.design.keys() != self.grid.keys():
            return None
        forgetting = 1 / (recipe.half_life_rows or np.inf)
        memory = np.abs(1 / self.half_lives_rows - forgetting).argmin()
        indices = [np.abs(np.subtract(v, recipe.design[k])).argmin() for k, v in self.grid.items()]
        position = np.r_[
            recipe.components, memory, indices, np.log(recipe.weights), recipe.shrinkage
        ]
        return np.clip(position, self.low, self.high) if len(position) == len(self.low) else None
