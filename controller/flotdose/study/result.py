"""A study ends in predictions, their errors and a verdict."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flotdose.model.data import Array
from flotdose.study.table import StudyTable

GOOD_SHARE = 0.5
WEAK_SHARE = 0.1
NEAR_ZERO = 0.1
"""Below this part of the mean dose a pump is as good as off, and a relative error says nothing."""


class Metrics(NamedTuple):
    """None stands where a figure has no meaning, as R² has none for a dose that never moves."""

    mse: float
    rmse: float
    mape: float | None  # in per cent, over the rows whose dose is not near zero
    r2: float | None
    r2_explained: float | None  # the paper's: the predictions' spread over the doses'


def score(actual: Array, predicted: Array) -> Metrics:
    mse = float(np.mean((predicted - actual) ** 2))
    dosed = np.abs(actual) > NEAR_ZERO * np.abs(actual).mean()
    mape = float(100 * np.abs(predicted[dosed] / actual[dosed] - 1).mean()) if dosed.any() else None
    if np.ptp(actual) <= 1e-10 * np.abs(actual).max():
        return Metrics(mse, mse**0.5, mape, None, None)
    variance, spread = float(actual.var()), float(np.mean((predicted - actual.mean()) ** 2))
    return Metrics(mse, mse**0.5, mape, 1 - mse / variance, spread / variance)


class Equation(NamedTuple):
    """The outputs as a function of the inputs, in the plant's units."""

    components: int
    intercepts: Array
    coefficients: Array  # a row an input, a column an output

    def predict(self, x: Array) -> Array:
        return x @ self.coefficients + self.intercepts


@dataclass(frozen=True)
class Comparison:
    """Each model's predictions for the same rows."""

    rows: StudyTable
    predicted: dict[str, Array]

    @cached_property
    def metrics(self) -> dict[str, dict[str, Metrics]]:
        """By model, then by output."""
        outputs = list(enumerate(self.rows.outputs))
        return {
            model: {name: score(self.rows.y[:, m], values[:, m]) for m, name in outputs}
            for model, values in self.predicted.items()
        }


@dataclass(frozen=True)
class Study:
    """All that a study found."""

    table: StudyTable  # the rows and columns that the equations are of
    tested: Comparison  # on later rows than were fitted
    inputs_alone: Comparison  # the same rows: "pso-pls" with no earlier dose, and the "mean" dose
    eigenvalues: Array  # of the inputs' correlation matrix, largest first
    equations: dict[str, Equation]
    fitness: list[float]  # of the swarm behind the "pso-pls" equation, by iteration
    fitted: Comparison | None = None  # only in the paper's study, like `q2`
    q2: Array | None = None

    @property
    def headline(self) -> Comparison:
        """The paper scores the rows that it fitted."""
        return self.fitted or self.tested


class Support(Enum):
    """How far the data support a dose model."""

    ALL = auto()
    SOME = auto()
    WEAK = auto()
    NONE = auto()


class Verdict(NamedTuple):
    """Whether the model can be relied on, and why."""

    support: Support
    shares: dict[str, float]
    """How much of each dose's variation the inputs alone explain, on later rows."""

    @property
    def supported(self) -> list[str]:
        return [output for output, share in self.shares.items() if share >= GOOD_SHARE]


def verdict(study: Study) -> Verdict:
    """It rests on what the inputs alone explain: in auto there is no manual dose to repeat."""
    shares = {output: _explained(study, output) for output in study.table.outputs}
    best, worst = max(shares.values()), min(shares.values())
    if best >= GOOD_SHARE:
        return Verdict(Support.ALL if worst >= GOOD_SHARE else Support.SOME, shares)
    return Verdict(Support.WEAK if best >= WEAK_SHARE else Support.NONE, shares)


def _explained(study: Study, output: str) -> float:
    """R², but no more than the inputs gain over the earlier mean, which follows slow drift too."""
    mean, model = (study.inputs_alone.metrics[name][output] for name in ("mean", "pso-pls"))
    return 0.0 if model.r2 is None else max(0.0, min(model.r2, 1 - model.mse / mean.mse))
