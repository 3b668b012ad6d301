"""The study of Liu, Li and Xu (2024) fits PCR, PLS and PSO-PLS, each by the paper's rules."""

from functools import cached_property

import numpy as np

from flotdose.model import kernel
from flotdose.model.data import Array
from flotdose.model.search import MAX_LOG_WEIGHT
from flotdose.model.swarm import Swarm
from flotdose.study.baselines import eigenvalues, regressions
from flotdose.study.result import Comparison, Equation, Study
from flotdose.study.table import StudyTable

MIN_ROWS = 10
HELD_OUT_SHARE = 0.2
MIN_CONTRIBUTION = 0.9
MIN_Q2 = 0.0975
SWARM = Swarm(particles=10, iterations=50, min_error=1e-5)

_MAX_OFFSET = 0.05  # on a standardised coefficient; in a wider box 500 trials seldom improve on PLS
_MAX_Q2_COMPONENTS = 15  # each must remove a tenth of the error that is left
_BATCH_NUMBERS = 500_000


def study(table: StudyTable) -> Study:
    """Fitted on all rows, as in the paper; and once more without the last rows, to test on them."""
    table.require(MIN_ROWS)
    split = len(table) - round(HELD_OUT_SHARE * len(table))
    earlier, later = table[:split], table[split:]
    whole, part = Fits(table), Fits(earlier)
    alone = (Fits(earlier.unlagged()) if table.lags else part).equations["pso-pls"]
    last = np.vstack([table.y.mean(axis=0), table.y[:-1]])  # the first row has none to repeat
    mean = np.broadcast_to(earlier.y.mean(axis=0), later.y.shape)
    return Study(
        table,
        tested=Comparison(later, {"last": last[split:], **part.predict(later.x)}),
        inputs_alone=Comparison(
            later, {"mean": mean, "pso-pls": alone.predict(later.unlagged().x)}
        ),
        eigenvalues=whole.eigenvalues,
        equations=whole.equations,
        fitness=whole.fitness,
        fitted=Comparison(table, {"last": last, **whole.predict(table.x)}),
        q2=whole.q2,
    )


class Fits:
    """Least squares and the paper's three models, on standardised data."""

    def __init__(self, table: StudyTable) -> None:
        self._mean, self._scale = table.moments()
        self._rows = (np.hstack([table.x, table.y]) - self._mean) / self._scale
        self._inputs = inputs = table.x.shape[1]
        self._max_components = min(inputs, len(table) - 2)
        ridge = kernel.RIDGE * len(table) * np.eye(len(self._mean))
        self._products = (self._rows.T @ self._rows + ridge)[..., None]  # a batch of one

        correlation = self._products / (len(table) - 1)
        self.eigenvalues = eigenvalues(correlation[:inputs, :inputs, 0])
        enough = np.cumsum(self.eigenvalues) > MIN_CONTRIBUTION * self.eigenvalues.sum()
        pcr_count = int(enough.argmax()) + 1
        pcr = regressions(correlation, inputs)
        pls_count = max(1, int(np.cumprod(self.q2 >= MIN_Q2).sum()))
        pls = self._pls(self._products, pls_count).coefficients(pls_count)
        best, self.fitness = self._search(pls_count)
        self.equations = {
            "ols": self._equation(inputs, pcr[-1]),
            "pcr": self._equation(pcr_count, pcr[pcr_count - 1]),
            "pls": self._equation(pls_count, pls),
            "pso-pls": self._equation(round(best[0]), self._decode(best[None])),
        }

    def predict(self, x: Array) -> dict[str, Array]:
        return {model: equation.predict(x) for model, equation in self.equations.items()}

    @cached_property
    def q2(self) -> Array:
        """1 - PRESS(h) / SS(h - 1). Leaving a row out is taking its products from the sum."""
        inputs, count = self._inputs, min(self._max_components, _MAX_Q2_COMPONENTS)
        press, size = np.zeros(count), max(1, _BATCH_NUMBERS // self._products.size)
        for start in range(0, len(self._rows), size):
            left_out = np.ascontiguousarray(self._rows[start : start + size].T)
            pls = self._pls(self._products - left_out[:, None] * left_out, count)
            scores = np.einsum("aib,ib->ab", pls.rotations, left_out[:inputs])
            predicted = np.cumsum(scores[:, None] * pls.y_loadings, axis=0)
            press += np.square(predicted - left_out[inputs:]).sum(axis=(1, 2))
        fewer = self._pls(self._products, count).coefficients(np.arange(count))
        q2: Array = 1 - press / kernel.squared_errors(self._products, fewer).sum(axis=0)
        return q2

    def _pls(self, products: Array, count: int) -> kernel.Components:
        return kernel.extract(products, np.ones(products.shape[1:]), self._inputs, count)

    def _search(self, pls_count: int) -> tuple[Array, list[float]]:
        """A particle is | components | log weights | offsets to the coefficients |."""
        columns = len(self._mean)
        outputs = columns - self._inputs
        reach = np.repeat([MAX_LOG_WEIGHT, _MAX_OFFSET], [columns, self._inputs * outputs])

        def training_rmse(positions: Array) -> Array:
            squared = kernel.squared_errors(self._products, self._decode(positions))
            return np.asarray(np.sqrt(squared.mean(axis=0) / len(self._rows)))

        low, high = np.r_[0.51, -reach], np.r_[self._max_components + 0.49, reach]
        return SWARM.minimise(training_rmse, low, high, np.r_[pls_count, 0 * reach][None])

    def _decode(self, positions: Array) -> Array:
        counts, log_weights, offsets = np.split(positions.T, [1, 1 + len(self._mean)])
        counts, products = np.rint(counts[0]), self._products.repeat(len(positions), axis=-1)
        pls = kernel.extract(products, np.exp(log_weights), self._inputs, int(counts.max()))
        return pls.coefficients(counts) + offsets.reshape(self._inputs, -1, len(positions))

    def _equation(self, components: int, standardised: Array) -> Equation:
        inputs, mean, scale = self._inputs, self._mean, self._scale
        coefficients = standardised[..., 0] * scale[inputs:] / scale[:inputs, None]
        return Equation(components, mean[inputs:] - mean[:inputs] @ coefficients, coefficients)
