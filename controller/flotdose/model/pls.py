"""A fitted model and its recipe are both plain data."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from flotdose.model import kernel
from flotdose.model.data import Array, PlainData
from flotdose.model.monitor import Monitor

REACH_DEVIATIONS = 10


class Recipe(PlainData):
    """Everything that the swarm chooses."""

    components: int
    weights: list[float]  # on each standardised input, then on each output
    shrinkage: list[float]  # on each output's coefficients: 1 keeps them, 0 leaves the mean
    half_life_rows: float | None  # None forgets nothing

    @classmethod
    def plain(cls, inputs: int, outputs: int, components: int) -> Self:
        """Textbook PLS."""
        return cls(
            components=components,
            weights=[1] * (inputs + outputs),
            shrinkage=[1] * outputs,
            half_life_rows=None,
        )

    def extract(self, covariance: Array) -> kernel.Components:
        weights = np.array(self.weights)[:, None]
        inputs = len(self.weights) - len(self.shrinkage)
        return kernel.extract(covariance[..., None], weights, inputs, self.components)


class PlsModel(PlainData):
    """A linear model in the units of its data."""

    recipe: Recipe
    coefficients: list[list[float]]  # a row an input, a column an output
    x_mean: list[float]
    y_mean: list[float]
    x_scale: list[float]
    y_scale: list[float]
    covariance: list[list[float]]  # of [X Y] over their scales
    rows: float  # how many it remembers

    @classmethod
    def fit(cls, recipe: Recipe, mean: Array, scale: Array, covariance: Array, rows: float) -> Self:
        """From the moments of [X Y]."""
        inputs = len(mean) - len(recipe.shrinkage)
        standardised = recipe.extract(covariance).coefficients(recipe.components)[..., 0]
        coefficients = standardised * recipe.shrinkage * scale[inputs:] / scale[:inputs, None]
        return cls(
            recipe=recipe,
            coefficients=coefficients.tolist(),
            x_mean=mean[:inputs].tolist(),
            y_mean=mean[inputs:].tolist(),
            x_scale=scale[:inputs].tolist(),
            y_scale=scale[inputs:].tolist(),
            covariance=covariance.tolist(),
            rows=rows,
        )

    def updated(self, rows: Array) -> Self:
        """The same recipe, with these newer rows of [X Y] added to its moments."""
        mean, scale = np.array([self.x_mean + self.y_mean, self.x_scale + self.y_scale])
        kept = self.rows * 0.5 ** (len(rows) / (self.recipe.half_life_rows or np.inf))
        new, count = (rows - mean) / scale, kept + len(rows)
        shift = new.sum(axis=0) / count
        covariance = (kept * np.array(self.covariance) + new.T @ new) / count
        covariance += kernel.RIDGE * np.eye(len(mean)) - np.outer(shift, shift)
        return self.fit(self.recipe, mean + scale * shift, scale, covariance, count)

    def predict(self, x: ArrayLike) -> Array:
        """For one row of inputs, or a table of them."""
        result: Array = np.subtract(x, self.x_mean) @ self.coefficients + self.y_mean
        return result

    def predict_bounded(self, x: Array) -> Array:
        """With each input held within reach of those fitted.

        An input that barely moved has a coefficient made of noise, which a leap would magnify.
        """
        mean, reach = np.array(self.x_mean), REACH_DEVIATIONS * np.array(self.x_scale)
        centred = np.minimum(np.maximum(x - mean, -reach), reach)
        result: Array = centred.dot(self.coefficients) + self.y_mean
        return result

    @cached_property
    def monitor(self) -> Monitor:
        inputs, covariance = len(self.x_mean), np.array(self.covariance)
        mean, scale = np.array([self.x_mean, self.x_scale])
        components = self.recipe.extract(covariance)
        return Monitor(mean, scale, covariance[:inputs, :inputs], components, self.rows)
