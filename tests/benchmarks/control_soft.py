"""What a froth camera does for ash control with lab results only, and when it drifts."""

from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from dataclasses import replace

import numpy as np

from flotdose.alarms import Alarm
from flotdose_adapters.simulation.plant.spec import Optics, random_plant
from flotdose_adapters.simulation.scoring import DAY_MIN
from flotdose_adapters.simulation.trial import Trial
from tests.benchmarks.control import SEEDS
from tests.benchmarks.figure import Figure

PLANTS = 12
SOUND_MIN, FAULTY_MIN = DAY_MIN + 180, 720
FAULTS = {  # Minutes to develop, the loss of brightness, and the points of ash that it fakes.
    "dims by 10% in an hour": (60, 0.1, 0),
    "fakes a step of 1.5 points": (1, 0, 1.5),
    "fakes 2 points over four hours": (240, 0, -2),
    "fakes 1 point over eight hours": (480, 0, 1),
}


def compared(seed):
    """For each kind of camera, the run with it and the run without."""
    spec = replace(random_plant(seed, "lab"), stop_h=8 * (seed // 2 % 2))
    without, blind = (
        followed(*started(spec, optics), 2 * DAY_MIN) for optics in (None, Optics(signal=0))
    )
    loop = started(spec, Optics())
    first, during = followed(*loop, SOUND_MIN), without[SOUND_MIN:][:FAULTY_MIN]
    runs = {
        name: (followed(*deepcopy(loop), FAULTY_MIN, *fault), during)
        for name, fault in FAULTS.items()
    }
    sound = np.r_[first, followed(*loop, 2 * DAY_MIN - SOUND_MIN)]
    return runs | {"is sound": (sound, without), "sees no ash": (blind, without)}


def measure():
    with ProcessPoolExecutor() as pool:
        plants = list(pool.map(compared, SEEDS[:PLANTS]))
    found = {name: [plant[name] for plant in plants] for name in plants[0]}
    for name, pairs in found.items():
        ratios = [rms(run[:, 0]) / rms(without[:, 0]) for run, without in pairs]
        rows = np.vstack([run for run, _ in pairs])
        _, miss, sd, _ = rows[np.isfinite(rows[:, 1])].T
        alarms = sum(run[:, 3].any() for run, _ in pairs)
        shown = (
            f"soft_ash errs by {rms(miss):.2f}, within 2 sd {np.mean(abs(miss) < 2 * sd):.0%}"
            if len(miss)
            else "no soft_ash"
        )
        yield Figure(
            f"RMS ash error over that without, a camera that {name}: worst (median)",
            f"{max(ratios):.2f} ({np.median(ratios):.2f})",
            f"{shown}; plants with the alarm: {alarms}",
            " ".join(f"{rms(run[:, 0]):.2f}/{rms(without[:, 0]):.2f}" for run, without in pairs),
            "≤ 0.65" if name == "is sound" else "≤ 1.1",
        )


def started(spec, optics):
    trial = Trial(replace(spec, camera=optics), 0)
    return trial.plant, trial.contenders["target"]()


def followed(plant, policy, minutes, ramp_min=1, dimming=0, points=0):
    """For each minute: the ash error, the miss of `soft_ash`, its sd, and the alarm."""
    rows = []
    for minute in range(1, minutes + 1):
        if camera := plant.camera:
            part = min(minute / ramp_min, 1)
            camera.brightness, camera.offsets = 1 - part * dimming, part * points * camera.ash
        doses, decision = policy(plant.panel), policy.decision
        figures = decision.advice.figures or {}
        ash = plant.product.clean_ash if plant.product.is_flowing else np.nan
        soft, sd = (figures.get(name, np.nan) for name in ("soft_ash", "soft_ash_sd"))
        alarm = any(each.alarm is Alarm.INDICATOR_FAULT for each in decision.alarms)
        rows.append((ash - plant.target_ash, soft - ash, sd, alarm))
        plant.advance(doses)
    return np.array(rows)


def rms(values):
    return np.sqrt(np.nanmean(values**2))
