"""A study works on one table of rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from flotdose.errors import InputError
from flotdose.model.data import Array, usable_scale

MAX_COLUMNS = 100


@dataclass(frozen=True)
class StudyTable:
    """Inputs and outputs in time order. `x` holds the inputs, then any lags."""

    inputs: list[str]
    outputs: list[str]
    times: Array
    x: Array
    y: Array
    row_s: float
    lags: int = 0

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        return replace(self, times=self.times[rows], x=self.x[rows], y=self.y[rows])

    @property
    def x_names(self) -> list[str]:
        names = self.inputs + self.outputs
        return self.inputs + [f"{name}[-{k + 1}]" for k in range(self.lags) for name in names]

    def lagged(self, lags: int) -> Self:
        """Add the inputs and doses of the previous rows. A row that lacks them is left out."""
        width = len(self.inputs) + len(self.outputs)
        if width * (lags + 1) > MAX_COLUMNS:
            raise InputError(
                f"{width} columns with {lags} lags make more than {MAX_COLUMNS}. "
                "Choose fewer --inputs or --lags."
            )
        index = np.arange(len(self))
        after_gap = np.diff(self.times, prepend=-np.inf) > 1.5 * self.row_s
        rows = index[index - np.maximum.accumulate(index * after_gap) >= lags]
        earlier = [part[rows - k - 1] for k in range(lags) for part in (self.x, self.y)]
        x = np.hstack([self.x[rows], *earlier])
        return replace(self, times=self.times[rows], x=x, y=self.y[rows], lags=lags)

    def unlagged(self) -> Self:
        return replace(self, x=self.x[:, : len(self.inputs)], lags=0)

    def require(self, rows: int) -> None:
        if len(self) < rows:
            raise InputError(
                f"The study needs {rows} rows with a value in every chosen column, and there are "
                f"{len(self)}. Give a longer history, or choose fewer --inputs or --lags."
            )

    def moments(self) -> tuple[Array, Array]:
        """The mean and the standard deviation of each column of [X Y]."""
        mean = np.r_[self.x.mean(axis=0), self.y.mean(axis=0)]
        deviation = np.r_[self.x.std(axis=0, ddof=1), self.y.std(axis=0, ddof=1)]
        return mean, usable_scale(mean, deviation)
