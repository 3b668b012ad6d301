"""Locally weighted PLS fits a model for each row, on the earlier rows that are most like it.

    weight = exp(−(distance − near) / width), and at most 1

It is meant for what a global model has missed. Some rows of zeros join every fit, so a row that is
unlike any other gets no correction. Single precision halves the time, and is ample for that.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flotdose.model.data import Array, PlainData, StoredArray, usable_scale
from flotdose.model.swarm import Swarm

MOST_COMPONENTS = 5
REACH_DEVIATIONS = 5
"""No input counts for more, so that one wild value cannot make a row unlike all others."""
TESTED_ROWS = 400
ITERATIONS = 3
"""A particle costs a fit for each tested row, so a search is short. The next goes on from it."""
LEAST_GAIN = 0.01
"""A locality that removes less of the squared error than this is no better than none."""

# A particle's coordinates: log width, log rows of zeros, the power of an input's relevance in the
# distance, and then a log weight for each group of inputs.
_LOW, _USUAL, _HIGH = (-1.5, 0.5, 0.0, -1.5), (-0.4, 2.5, 0.7, 0.0), (0.7, 4.5, 1.5, 1.5)
_TINY = 1e-30

Singles = NDArray[np.float32]
Indices = NDArray[np.intp]


class Locality(PlainData):
    """Which rows count as near, and how much is made of them."""

    mean: StoredArray
    scale: StoredArray
    weights: StoredArray
    """Of each standardised input in the distance."""
    near: float
    width: float
    zero_rows: float
    components: int = MOST_COMPONENTS
    shrinkage: float = 1.0
    position: StoredArray
    """The particle that gave all this."""


class LocalPls(PlainData):
    """There is nothing to refit, so a row can join as soon as its output is known."""

    locality: Locality
    x: StoredArray
    y: StoredArray

    def predict(self, x: Array, known: Indices | None = None) -> Array:
        """For each row of `x`, from as many of the first rows as are `known` to it, or from all."""
        locality, parts = self.locality, []
        for start in range(0, len(x), TESTED_ROWS):
            part = slice(start, start + TESTED_ROWS)
            asked = _standardised(x[part], locality.mean, locality.scale)
            distances = _distances(asked, self._rows, locality.weights)
            if known is not None:
                distances[np.arange(len(self.x)) >= known[part, None]] = np.inf
            parts.append(_fits(asked, self._rows, self.y, distances, locality)[-1])
        predicted: Array = locality.shrinkage * np.hstack(parts)
        return predicted

    @cached_property
    def _rows(self) -> Singles:
        return _standardised(self.x, self.locality.mean, self.locality.scale)


class Rows(NamedTuple):
    """Rows in time order, and how many of the first were known at the time of each."""

    x: Array
    y: Array
    known: Indices


def search(
    rows: Rows, groups: Indices, relevance: Array, swarm: Swarm, start: Locality | None = None
) -> Locality | None:
    """The locality that best predicts the later half of the rows, or None if none helps.

    Each input belongs to one of `groups`, and has a `relevance`, such as a correlation.
    """
    x, y, known = rows
    mean = x.mean(axis=0)
    scale = usable_scale(mean, x.std(axis=0))
    standardised = _standardised(x, mean, scale)
    later = np.flatnonzero((known > 0) & (np.arange(len(y)) >= len(y) // 2))
    if not len(later):
        return None
    tested = later[np.unique(np.linspace(0, len(later) - 1, TESTED_ROWS).astype(int))]
    asked, wanted = standardised[tested], y[tested]
    unknown = np.where(np.arange(len(y)) < known[tested, None], 0, np.inf).astype(np.float32)

    def tried(position: Array) -> tuple[float, Locality]:
        """The components and the shrinkage cost no more fits, so they are solved for."""
        weights = (relevance + _TINY) ** position[2] * np.exp(position[3:])[groups]
        weights /= np.linalg.norm(weights)
        distances = _distances(asked, standardised, weights)
        spread = float(np.median(distances[::8].std(axis=1)))
        distances += unknown
        locality = Locality(
            mean=mean,
            scale=scale,
            weights=weights,
            near=float(np.median(distances.min(axis=1))),
            width=max(spread, 1e-3) * np.exp(position[0]),
            zero_rows=np.exp(position[1]),
            position=position,
        )
        fits = _fits(asked, standardised, y, distances, locality)
        shrinkage = np.clip(fits @ wanted / (np.square(fits).sum(axis=1) + _TINY), 0, 1)
        errors = np.mean((wanted - shrinkage[:, None] * fits) ** 2, axis=1)
        best = int(errors.argmin())
        solved = {"components": best + 1, "shrinkage": float(shrinkage[best])}
        return float(errors[best]), locality.model_copy(update=solved)

    low, usual, high = (np.repeat(at, [1, 1, 1, groups.max() + 1]) for at in (_LOW, _USUAL, _HIGH))
    starts = np.array([usual, *([start.position] if start else [])])
    short = Swarm(swarm.particles, min(swarm.iterations, ITERATIONS), swarm.seed + len(y))
    flight = short.minimise(lambda at: np.array([tried(p)[0] for p in at]), low, high, starts)
    error, locality = tried(flight.best)
    return locality if error < (1 - LEAST_GAIN) * np.mean(wanted**2) else None


def _standardised(x: Array, mean: Array, scale: Array) -> Singles:
    return np.clip((x - mean) / scale, -REACH_DEVIATIONS, REACH_DEVIATIONS).astype(np.float32)


def _distances(asked: Singles, rows: Singles, weights: Array) -> Singles:
    squares = np.square(weights, dtype=np.float32)
    distances: Singles = (-2 * squares * asked) @ rows.T
    distances += np.square(rows) @ squares
    distances += (np.square(asked) @ squares)[:, None]
    return np.sqrt(np.abs(distances, out=distances), out=distances)


def _fits(asked: Singles, rows: Singles, y: Array, distances: Singles, locality: Locality) -> Array:
    """(components, asked): the predictions with one component, two, and so on.

    PLS with one output is the method of conjugate gradients on the normal equations. That needs no
    X'WX for each asked row, but only two products with the rows for each component.
    """
    exponents = (locality.near - distances) / locality.width
    weights = np.exp(np.clip(exponents, -30, 0, out=exponents), out=exponents)
    weights *= distances < np.inf
    zero_rows, outputs = locality.zero_rows, y.astype(np.float32)[:, None]
    count = weights.sum(axis=1, keepdims=True) + zero_rows
    x_mean, predicted = weights @ rows / count, weights @ outputs / count
    direction = gradient = weights @ (outputs * rows) - count * predicted * x_mean
    fits = []
    for _ in range(locality.components):
        scores = direction @ rows.T
        scores *= weights
        bent = scores @ rows - count * _dot(x_mean, direction) * x_mean + zero_rows * direction
        size = _dot(gradient, gradient)
        step = size / (_dot(bent, direction) + _TINY)
        predicted = predicted + step * _dot(asked - x_mean, direction)
        gradient = gradient - step * bent
        direction = gradient + _dot(gradient, gradient) / (size + _TINY) * direction
        fits.append(predicted[:, 0])
    return np.array(fits, float)


def _dot(a: Singles, b: Singles) -> Singles:
    products: Singles = np.vecdot(a, b)[:, None]
    return products
