"""The soft sensor alone, beside PLS, ridge and boosting that are tuned on the same inputs.

At each search a rival may take the swarm's delay and smoothing or none, and the levels or not. It
takes whatever best predicts the last quarter of the rows that it may fit.
"""

import time
from itertools import product

import numpy as np
import polars as pl
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flotdose.learning.soft.regression import MOST_LEVELS, Dynamics, choose_dynamics
from flotdose.model import local
from flotdose.model.swarm import Swarm
from flotdose.study import assay
from tests.benchmarks.figure import Figure
from tests.benchmarks.study import IRON
from tests.model.processes import nonlinear, rmse
from tests.study.tables import table

RIVALS = {
    "PLS": [PLSRegression(count) for count in (1, 2, 3, 5, 8, 12, 16)],
    "ridge": [make_pipeline(StandardScaler(), Ridge(alpha)) for alpha in np.logspace(-2, 4, 7)],
    "boosting": [
        HistGradientBoostingRegressor(
            learning_rate=0.08, max_iter=trees, max_depth=depth, max_bins=63, early_stopping=False
        )
        for depth, trees in ((2, 60), (3, 200), (5, 60))
    ],
}


def measure():
    if IRON.exists():
        iron = pl.read_csv(IRON, infer_schema_length=None).drop("date", "% Iron Concentrate")
        yield compared("iron ore", *np.hsplit(iron.to_numpy(), [-1]), 2)
        debutanizer = np.loadtxt(IRON.with_name("debutanizer.txt"))
        yield compared("debutanizer", *np.hsplit(debutanizer, [-1]), 8)
    yield compared("a simulated nonlinear plant", *nonlinear(100), 3)
    yield prediction_time()


def compared(name, x, y, late_rows):
    rows = table(x, y)
    metrics = assay.study(rows, late_rows).tested.metrics
    tested, dynamics = np.arange(len(y) // 2, len(y)), Dynamics()
    predicted = {rival: [] for rival in RIVALS}
    for design, learnt, later in assay.stretches(rows, tested, late_rows):
        longest = max(assay.LEAST_DELAY_ROWS, 2 * late_rows)
        dynamics = choose_dynamics(design, learnt, longest, Swarm(), dynamics)
        tables = []
        for each in dict.fromkeys([Dynamics(), dynamics]):
            changes, target, base = design.table(each)
            levels = np.c_[changes, design.at(design.assays.time, each).T, base]
            tables += [(changes, target, base), (levels, target, base)]
        for rival, models in RIVALS.items():
            predicted[rival].append(tuned(models, tables, learnt, later))
    errors = {rival: rmse(np.hstack(parts), y[tested, 0]) for rival, parts in predicted.items()}
    errors |= {f"`{model}`": each["y0"].rmse for model, each in metrics.items()}
    ours = errors.pop("`pso-pls`")
    beside = ", ".join(f"{rival} {error:.4g}" for rival, error in errors.items())
    ratio = f"{ours / min(errors.values()):.3f}"
    return Figure(f"soft sensor's RMSE, {name}", f"{ours:.4g}", beside, ratio, "ratio ≤ 1")


def tuned(models, tables, learnt, later):
    split = 3 * learnt // 4

    def error(choice):
        model, (x, y, _) = choice
        return rmse(model.fit(x[:split], y[:split]).predict(x[split:learnt]), y[split:learnt])

    model, (x, y, base) = min(product(models, tables), key=error)
    return base[later] + model.fit(x[:learnt], y[:learnt]).predict(x[later])


def prediction_time():
    """However many indicators there are, the local model is never larger than this."""
    width = assay.regression.MOST_INPUTS + MOST_LEVELS + 2
    x = np.random.default_rng(0).normal(size=(assay.LOCAL_ROWS, width))
    rows = local.Rows(x, x[:, 0] + np.abs(x[:, 1]), np.arange(len(x)))
    locality = local.search(rows, np.zeros(width, int), np.ones(width), Swarm())
    locality = locality.model_copy(update={"components": local.MOST_COMPONENTS})
    model, started = local.LocalPls(locality=locality, x=x, y=rows.y), time.process_time()
    for row in x[:1000]:
        model.predict(row[None])
    each_ms = f"{time.process_time() - started:.2f} ms"
    return Figure("one prediction of the largest local model", each_ms, "", "", "≤ 1 ms")
