"""A collector line blocks and is repaired, on random plants. No flow meter shows it."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from dataclasses import replace
from functools import partial
from math import inf

from flotdose.alarms import Alarm
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.simulation.scoring import DAY_MIN, run
from flotdose_adapters.simulation.trial import Trial
from tests.benchmarks.control import SEEDS, plant_of, spread
from tests.benchmarks.figure import Figure

AFTER = slice(60, 13 * 60)
"""The minutes after the repair that are scored."""


def blocked(seed, passes, hours):
    """The tailings results that came until the alarm, and the ash error over a sound twin's."""
    trial = Trial(replace(plant_of(seed), blend_days=None, stop_h=0), 0)
    plant, policy = trial.plant, trial.contenders["target"]()
    run(plant, policy, 2 * DAY_MIN + 17)
    usual = run(*deepcopy((plant, policy)), 60 * hours + AFTER.stop)[-DAY_MIN:].score()

    plant.delivery, far_below = Doses(1.0, passes), plant.product.tailings_ash - 15
    bad, results = set(), inf
    for _ in range(60 * hours):
        if (result := plant.panel.tailings).tailings_ash < far_below:
            bad.add(result.reported_s)
        plant.advance(policy(plant.panel))
        if any(condition.alarm is Alarm.COAL_LOSS for condition in policy.decision.alarms):
            results = min(results, len(bad))
    plant.delivery = Doses(1.0, 1.0)
    after = run(plant, policy, AFTER.stop)[AFTER].score()
    return results if bad else 0, after.rms_ash_error / usual.rms_ash_error


def measure() -> Iterator[Figure]:
    with ProcessPoolExecutor() as pool:
        for passes, hours in ((0.0, 12), (0.0, 72), (0.1, 12)):
            work = partial(blocked, passes=passes, hours=hours)
            results, errors = zip(*pool.map(work, SEEDS[:20]), strict=True)
            fault = f"a line that passes {passes:.0%} for {hours} h"
            yield spread(f"{fault}: bad results until coal_loss", results, max, "1")
            yield spread(f"{fault}: ash error after it, over the usual", errors, max, "≤ 2")
