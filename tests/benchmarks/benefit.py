"""The business case from a mock plant's history, against what its next days really give."""

import sys
from collections.abc import Iterator

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.benefit.case import MOST_Z, Earnings, ranges
from flotdose_adapters.benefit.spread import spreads, surrogate_of
from flotdose_adapters.history.frames import frames
from flotdose_adapters.simulation.plant.spec import random_plant
from flotdose_adapters.simulation.plant.steady import yield_per_ash
from flotdose_adapters.simulation.scoring import DAY_MIN
from flotdose_adapters.simulation.trial import Trial
from tests.benchmarks.control import ASH_SOURCES
from tests.benchmarks.figure import Figure

SEEDS, DAYS = range(7000, 7040), 5
"""The estimate was developed on seeds 100 to 129."""
FIGURES = ("ash_sd_auto", "ash_sd_manual", "target_rise", "yield_points")


def compared(seed):
    """Each figure's range and its real value, or None where the estimate refuses."""
    trial = Trial(random_plant(seed, ASH_SOURCES[seed % 5]), DAYS * DAY_MIN)
    config, history = trial.commissioned.config("target"), trial.commissioned._history
    try:
        plant = surrogate_of(frames(history, config.history, config), config)
    except InputError:
        return None
    estimate = ranges(Earnings(plant).of(spreads(plant, plant.sampling)))
    auto, manual = (np.nanstd(trial.run(each).ash) for each in ("target", "operator"))
    rise = min(config.target.tolerance / manual, MOST_Z) * (manual - auto)
    real = auto, manual, rise, rise * yield_per_ash(trial.plant.spec)
    found = [[*estimate[name], each] for name, each in zip(FIGURES, real, strict=True)]
    print(seed, np.round(found, 2).tolist(), file=sys.stderr, flush=True)
    return found


def measure() -> Iterator[Figure]:
    plants = [found for seed in SEEDS if (found := compared(seed))]
    yield Figure("plants refused", str(len(SEEDS) - len(plants)), f"of {len(SEEDS)}", "", "")
    for name, (low, middle, high, real) in zip(FIGURES, np.moveaxis(plants, 0, -1), strict=True):
        held, off = (low <= real) & (real <= high), np.abs(middle / real - 1)
        width = f"median high over low: {np.median(high / low):.1f}"
        yield Figure(f"{name}, in range", f"{held.sum()} of {len(held)}", width, "", "8 in 10")
        worst = f"worst: {middle[off.argmax()]:.2f} for {real[off.argmax()]:.2f}"
        yield Figure(f"{name}, median error", f"{np.median(off):.0%}", worst, "", "≤ 25%")
