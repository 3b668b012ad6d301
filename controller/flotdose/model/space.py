"""How a recipe is laid out as a particle's coordinates."""

import numpy as np
from numpy.typing import ArrayLike

from flotdose.model.arrays import Array
from flotdose.model.fitted import Recipe

MAX_LOG_WEIGHT = 2.0
_HALF_LIVES = np.array([np.inf, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32])  # as parts of all rows
_MIN_HALF_LIFE_ROWS = 8
_EARLY_COUNTS, _LATE_COUNTS = (1, 2, 3, 4, 5, 6), (8, 11, 15, 20)
_AMPLE_ROWS_PER_INPUT = 100


class Space:
    """| components | half-life | log weights | shrinkage |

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
