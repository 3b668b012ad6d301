"""One search, beside pyswarms over ikpls and over scikit-learn, on the same objective and folds.

The peers get their rows cut, weighed and centred once, outside their time, and run with checks,
copies and scaling off. ikpls runs whichever of its algorithms is faster. Our time is all of
`PsoPls.fit`, from raw rows to the final model. Each figure is a mean over several processes, since
the cost depends on how many components the swarm favours. Times are CPU times on one thread.
"""

import contextlib
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import sklearn
from ikpls.numpy import PLS
from sklearn.cross_decomposition import PLSRegression

from flotdose import PsoPls
from flotdose.model import swarm
from flotdose.model.folds import SCORED
from flotdose.model.search import Search
from tests.benchmarks.figure import Figure

SIZES = [(90, 5, 15), (2000, 5, 15), (20_000, 20, 5)]  # rows, inputs, and processes to try
PARTICLES, ITERATIONS = 10, 50


def measure() -> Iterator[Figure]:
    for rows, inputs, processes in SIZES:
        # scikit-learn takes minutes on the largest, so there a tenth of each search is timed.
        sklearn_iterations = ITERATIONS if inputs < 20 else ITERATIONS // 10
        runs = [compare(rows, inputs, seed, sklearn_iterations) for seed in range(processes)]
        (our_s, our_fitness), ikpls, scikit = np.mean(runs, axis=0)
        for peer, (their_s, their_fitness), iterations, reach in [
            ("ikpls", ikpls, ITERATIONS, "≥ 40×" if inputs < 20 else "≥ 100×"),
            ("scikit-learn", scikit, sklearn_iterations, ""),
        ]:
            whole = iterations == ITERATIONS
            yield Figure(
                f"one search, {rows:,} × {inputs}",
                f"{our_s * 1000:.1f} ms, fitness {our_fitness:.4f}",
                f"pyswarms over {peer}: {their_s * 1000:,.0f} ms, "
                + (f"fitness {their_fitness:.4f}" if whole else f"from {iterations} iterations"),
                f"{their_s / our_s:.0f}×",
                reach,
            )


def compare(rows, inputs, seed, sklearn_iterations):
    """Seconds and fitness: ours, with ikpls, and with scikit-learn."""
    x, y = drifting_process(rows, inputs, seed)
    objective = RowByRow(x, y)
    fastest_ikpls = min([partial(by_ikpls, 1), partial(by_ikpls, 2)], key=objective.cost_s)
    return [
        np.median([timed(partial(our_search, x, y, seed)) for _ in range(5)], axis=0),
        objective.search(fastest_ikpls, seed, ITERATIONS),
        objective.search(by_sklearn, seed, sklearn_iterations),
    ]


def drifting_process(rows, inputs, seed):
    """Correlated inputs, of which half matter, and coefficients that wander."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3)) @ random.normal(size=(3, inputs))
    x += random.normal(size=x.shape)
    wander = random.normal(size=(rows, inputs, 2)).cumsum(axis=0) / rows**0.5
    slopes = (random.normal(size=(inputs, 2)) + wander / 2) * (np.arange(inputs) % 2)[:, None]
    return x, np.einsum("ni,nim->nm", x, slopes) + random.normal(size=(rows, 2))


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def our_search(x, y, seed):
    return PsoPls(PARTICLES, ITERATIONS, seed).fit(x, y).found.fitness[-1]


def by_ikpls(algorithm, x, y, count):
    pls = PLS(algorithm, center_X=False, center_Y=False, scale_X=False, scale_Y=False, copy=False)
    return pls.fit(x, y, count).B[-1]


def by_sklearn(x, y, count):
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return PLSRegression(count, scale=False, copy=False).fit(x, y).coef_.T


class RowByRow:
    """The engine's objective, worked out from the rows by a peer's PLS."""

    def __init__(self, x, y):
        self.engine, self.inputs = Search(x, y), x.shape[1]
        rows = np.hstack([x, y])
        rows /= rows.std(axis=0, ddof=1)
        folds = self.engine.folds
        train, test = (
            np.repeat(blocks, folds.block_rows, axis=-1)[..., SCORED, -len(rows) :]
            for blocks in (folds.train, folds.test)
        )
        self.folds = [
            [self._fold(rows, *fold) for fold in zip(each, test, strict=True)] for each in train
        ]
        space = self.engine.space
        self.probe = np.random.default_rng(0).uniform(space.low, space.high, (5, len(space.low)))

    def _fold(self, rows, weights, tested):
        centred = rows - np.average(rows, axis=0, weights=weights)
        root = np.sqrt(weights[weights > 0])
        train = centred[weights > 0] * root[:, None]
        # scikit-learn takes no row weights and always centres. A reflection of the rows keeps
        # their products and makes their mean zero.
        mirror = root / np.linalg.norm(root) + len(root) ** -0.5
        train -= np.outer(mirror, mirror @ train) * 2 / (mirror @ mirror)
        parts = np.hsplit(train, [self.inputs]) + np.hsplit(centred[tested > 0], [self.inputs])
        return [np.asfortranarray(part) for part in parts]

    def errors(self, positions, fit):
        return np.array([self._error(position, fit) for position in positions])

    def _error(self, position, fit):
        space = self.engine.space
        count, memory = space.counts[round(position[0])], round(position[1])
        weights = np.exp(position[space.log_weights])
        x_weights, y_weights = weights[: self.inputs], weights[self.inputs :]
        unweigh = x_weights[:, None] / y_weights * position[space.shrinkage]
        total = 0.0
        for x, y, later_x, later_y in self.folds[memory]:
            misses = (
                later_x @ (fit(x * x_weights, y * y_weights, count) * unweigh) - later_y
            ).ravel()
            total += misses @ misses / len(misses)
        return (total / len(self.folds[memory])) ** 0.5

    def cost_s(self, fit):
        return min(timed(partial(self.errors, self.probe, fit))[0] for _ in range(5))

    def search(self, fit, seed, iterations):
        """Seconds for a whole search, and fitness, with our constants, bounds and starts."""
        theirs, ours = self.errors(self.probe, fit), self.engine.errors(self.probe)
        np.testing.assert_allclose(theirs, ours, rtol=1e-2)  # scikit-learn's own tolerance is loose
        space = self.engine.space
        np.random.seed(seed)
        starts = np.random.uniform(space.low, space.high, (PARTICLES, len(space.low)))
        plain = self.engine.plain()
        starts[: len(plain)] = plain
        factor, limit = swarm.LEARNING_FACTOR, np.minimum(2, (space.high - space.low) / 2)
        # pyswarms writes a log into the working folder, from its import on.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            from pyswarms.single import GlobalBestPSO

            optimiser = GlobalBestPSO(
                PARTICLES,
                len(space.low),
                {"c1": factor, "c2": factor, "w": swarm.INERTIA},
                bounds=(space.low, space.high),
                bh_strategy="nearest",
                velocity_clamp=(-limit, limit),
                init_pos=starts,
            )
            with warnings.catch_warnings(action="ignore"):
                seconds, (fitness, _) = timed(
                    lambda: optimiser.optimize(self.errors, iterations, verbose=False, fit=fit)
                )
        return seconds * ITERATIONS / iterations, fitness
