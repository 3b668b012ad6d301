"""Particle swarm optimisation, with the constants of Liu, Li and Xu (2024)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flotdose.errors import InputError
from flotdose.model.data import Array

INERTIA = 0.8
LEARNING_FACTOR = 1.5  # towards a particle's own best, and towards the swarm's
MAX_VELOCITY = 2.0


class SwarmResult(NamedTuple):
    """The best position that any particle found."""

    best: Array
    fitness: list[float]  # the best error so far, after each iteration


@dataclass(frozen=True)
class Swarm:
    """A minimiser of a fitness that scores all particles in one call."""

    particles: int = 10
    iterations: int = 50
    seed: int = 0
    min_error: float = 0.0  # stop on reaching it

    def __post_init__(self) -> None:
        if self.particles < 1 or self.iterations < 1:
            raise InputError("A swarm needs at least one particle and one iteration.")

    def minimise(
        self, errors: Callable[[Array], Array], low: Array, high: Array, starts: Array
    ) -> SwarmResult:
        """Search the box from `low` to `high`. `errors` scores all particles, a row each, at once.

        The first particles begin at `starts`, so the result is no worse than any of those.
        """
        random = np.random.default_rng(self.seed)
        shape = (self.particles, len(low))
        position = random.uniform(low, high, shape)
        position[: len(starts)] = starts[: self.particles]
        low, high = np.full(shape, low), np.full(shape, high)  # quicker than broadcasting each time
        fastest = np.minimum(MAX_VELOCITY, (high - low) / 2)
        velocity = random.uniform(-fastest, fastest)
        own_best, own_error = position.copy(), np.full(self.particles, np.inf)
        fitness: list[float] = []
        for _ in range(self.iterations):
            error = errors(position)
            np.copyto(own_best, position, where=(error < own_error)[:, None])
            np.fmin(own_error, error, out=own_error)
            leader = own_error.argmin()
            fitness.append(float(own_error[leader]))
            if fitness[-1] <= self.min_error:
                break
            pulls = LEARNING_FACTOR * random.random((2, *shape))
            velocity *= INERTIA
            velocity += pulls[0] * (own_best - position) + pulls[1] * (own_best[leader] - position)
            velocity = np.minimum(np.maximum(velocity, -fastest), fastest)
            moved = np.minimum(np.maximum(position + velocity, low), high)
            position, velocity = moved, moved - position  # a wall stops a particle
        return SwarmResult(own_best[leader], fitness)
