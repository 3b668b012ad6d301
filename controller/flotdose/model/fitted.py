"""A fitted model, and the recipe that it was fitted by. Both are plain data, stored as JSON."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from flotdose.model.arrays import Array
from flotdose.model.monitor import Monitor


class Recipe(BaseModel):
    """Everything that the swarm chooses."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    components: int
    weights: list[float]  # on each standardised input, then on each output
    shrinkage: list[float]  # on each output's coefficients: 1 keeps them, 0 leaves the mean
    half_life_rows: float | None  # None forgets nothing
    design: dict[str, float]  # the value chosen on each axis of the caller's grid


class PlsModel(BaseModel):
    """A linear model in the units of its data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Recipe
    x_mean: list[float]
    y_mean: list[float]
    x_scale: list[float]
    y_scale: list[float]
    coefficients: list[list[float]]  # a row an input, a column an output
    monitor: Monitor

    def predict(self, x: ArrayLike) -> Array:
        """For one row of inputs, or a table of them."""
        result: Array = np.subtract(x, self.x_mean) @ self.coefficients + self.y_mean
        return result
