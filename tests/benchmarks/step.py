"""One control step beside process-improve's adaptive PLS, and the whole re-optimisation."""

import gc
import time
from statistics import median

import numpy as np
import pandas as pd
from process_improve.multivariate import AdaptivePLS

from flotdose.control.modes import Mode
from flotdose.intake.readings import Frame, Reading
from flotdose.learning.learner import reoptimise
from flotdose.lockstep import Lockstep
from flotdose.settings.tags import SAMPLED
from flotdose_adapters.simulation.plant.instruments import tag_values
from flotdose_adapters.simulation.scoring import DAY_MIN
from flotdose_adapters.simulation.trial import START_UTC, Commissioned
from tests.benchmarks.figure import Figure
from tests.benchmarks.plant_data import operated

STEPS = 400  # fewer than lie between two searches
ROUNDS = 7


def frames(panels):
    for panel in panels:
        now, values = START_UTC + panel.time_s, tag_values(panel, START_UTC)
        yield Frame(now, {n: Reading(v, now, values.get(n + SAMPLED)) for n, v in values.items()})


def warmed(config, window_rows, *, auto):
    learning = config.learning.model_copy(update={"window_rows": window_rows})
    lockstep = Lockstep(config.model_copy(update={"learning": learning}), auto=auto)
    history = operated(15).panels
    lockstep.warm(frames(history[: 14 * DAY_MIN]), START_UTC + 14 * 86400 + 180)
    first, *rest = frames(history[14 * DAY_MIN :][: STEPS + 1])
    assert lockstep.step(first).mode is (Mode.AUTO if auto else Mode.ADVISE)
    return lockstep, rest


def step_us(config, window_rows, auto):
    lockstep, rest = warmed(config, window_rows, auto=auto)
    gc.collect()  # The history that we hold would make a full collection cost more than all steps.
    started = time.process_time()
    for frame in rest:
        lockstep.step(frame)
    return (time.process_time() - started) / STEPS * 1e6


def peer_us(**settings):
    table = np.array([list(tag_values(p, 0).values()) for p in operated(15).panels[-2000:]])
    x, y = table[:, :5], table[:, -2:]
    model = AdaptivePLS(n_components=2, update_when_out_of_control=True, **settings)
    model.fit(pd.DataFrame(x[:-STEPS]), pd.DataFrame(y[:-STEPS]))
    started = time.process_time()
    for row in range(-STEPS, 0):
        model.update(x[row], y[row])
    return (time.process_time() - started) / STEPS * 1e6


def measure():
    commissioned = Commissioned(operated(15)[: 14 * DAY_MIN])
    for strategy, auto, rows in [
        ("target", True, 20160),
        ("target", True, 2000),
        ("paper", False, 20160),
    ]:
        config = commissioned.config(strategy)
        rounds = [
            (step_us(config, rows, auto), peer_us(), peer_us(adaptive_spe_limit=False))
            for _ in range(ROUNDS)
        ]
        ours, usual, fastest = map(median, zip(*rounds, strict=True))
        yield Figure(
            f"step closing a row, `{strategy}` in {'auto' if auto else 'advise'}, {rows:,} rows",
            f"{ours:.0f} µs",
            f"`AdaptivePLS.update` {usual:.0f} µs; with a fixed SPE limit {fastest:.0f} µs",
            f"{usual / ours:.1f}×; {fastest / ours:.1f}× faster",
            "≥ 3.5×",
        )

    config = commissioned.config("target")
    learner = warmed(config, 20160, auto=False)[0].controller.learner
    seconds = []
    for _ in range(ROUNDS):
        started = time.process_time()
        outcomes = reoptimise(learner.window.record(), config, type(learner.models)())
        seconds.append(time.process_time() - started)
        assert all(outcome.model for outcome in outcomes.values())
    yield Figure(
        "re-optimising both models, 14 days of minutes",
        f"{median(seconds):.3f} s",
        "",
        "",
        "≤ 0.25 s",
    )
