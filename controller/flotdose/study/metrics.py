"""How near predictions came."""

from typing import NamedTuple

import numpy as np

from flotdose.model.arrays import Array


class Metrics(NamedTuple):
    """None stands where a figure has no meaning, as R² has none for a dose that never moves."""

    mse: float
    rmse: float
    mape: float | None  # in per cent, over the rows whose dose is not zero
    r2: float | None
    r2_explained: float | None  # the paper's: the predictions' spread over the doses'


def score(actual: Array, predicted: Array) -> Metrics:
    mse = float(np.mean((predicted - actual) ** 2))
    dosed = np.abs(actual) > 1e-9 * np.abs(actual).max()
    mape = float(100 * np.abs(predicted[dosed] / actual[dosed] - 1).mean()) if dosed.any() else None
    if np.ptp(actual) <= 1e-10 * np.abs(actual).max():
        return Metrics(mse, mse**0.5, mape, None, None)
    variance, spread = float(actual.var()), float(np.mean((predicted - actual.mean()) ** 2))
    return Metrics(mse, mse**0.5, mape, 1 - mse / variance, spread / variance)
