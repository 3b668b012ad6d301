"""What a study found."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from flotdose.model.arrays import Array
from flotdose.study.metrics import Metrics, score
from flotdose.study.table import Table


class Equation(NamedTuple):
    """Doses from inputs, in the plant's units."""

    components: int
    intercepts: Array
    coefficients: Array  # a row an input, a column an output

    def predict(self, x: Array) -> Array:
        return x @ self.coefficients + self.intercepts


@dataclass(frozen=True)
class Comparison:
    """Each model's predictions for the same rows."""

    rows: Table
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
    table: Table  # the rows and columns that the equations are of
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
