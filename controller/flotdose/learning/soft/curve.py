"""Where an indicator saturates, equation (11) misses a part of the ash that goes with the levels.

Locally weighted PLS gives that part, h(x). The soft sensor adds up its changes, as those of b · x.
"""

from typing import NamedTuple

import numpy as np

from flotdose.learning.series import Mask, Smoother
from flotdose.learning.soft import regression
from flotdose.learning.soft.regression import MEMORIES, MOST_LEVELS, Design, Dynamics
from flotdose.model import local
from flotdose.model.data import Array, PlainData
from flotdose.model.local import LocalPls
from flotdose.model.swarm import Swarm

MOST_ROWS = 500
"""The model holds this many of the newest results, and the journal stores it."""


class Curve(PlainData):
    """h, for some of the indicators that b uses."""

    inputs: tuple[int, ...]
    model: LocalPls

    def __call__(self, levels: Array) -> Array:
        """`levels` has a row for each indicator that b uses."""
        return self.model.predict(levels[list(self.inputs)].T)


class TestedCurve(NamedTuple):
    """A curve, with what it would have added to past estimates."""

    curve: Curve
    at_samples: Array
    """h for each sample, from the results that were known by then."""


def learn(
    design: Design, dynamics: Dynamics, b: Array, used: Mask, swarm: Swarm, start: Curve | None
) -> TestedCurve | None:
    """None where the swarm finds no locality."""
    time, value, *_ = design.sampled
    levels = design.in_samples(dynamics)
    left = value - b @ levels
    left -= Smoother(np.arange(float(len(left))), max(MEMORIES))(left)  # That is the bias.
    reach = regression.wild_size(left)
    first = max(len(time) - MOST_ROWS, 0)
    x, y, known = levels[used].T, left[first:].clip(-reach, reach), design.sampled.known() - first
    inputs = regression.most_telling(x, value, MOST_LEVELS)
    x = x[:, inputs]
    rows, relevance = local.Rows(x[first:], y, known[first:]), regression.correlations(x, value)
    before = start.model.locality if start else None
    if not (locality := local.search(rows, 0 * inputs, relevance, swarm, before)):
        return None
    model = LocalPls(locality=locality, x=rows.x, y=y)
    at_samples = np.r_[np.zeros(first), model.predict(rows.x, rows.known)]
    return TestedCurve(Curve(inputs=inputs.tolist(), model=model), at_samples)
