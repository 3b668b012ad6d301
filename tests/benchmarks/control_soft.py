"""What a froth camera does for ash control where ash comes only from the lab."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from statistics import median

from flotdose_adapters.simulation.plant.spec import Optics, random_plant
from flotdose_adapters.simulation.scoring import DAY_MIN
from flotdose_adapters.simulation.trial import Trial
from tests.benchmarks.control import SEEDS, summary
from tests.benchmarks.figure import Figure


def measure() -> Iterator[Figure]:
    for day, stop_h in (("continuous", 0), ("a daily stop", 8)):
        specs = [replace(random_plant(seed, "lab"), stop_h=stop_h) for seed in SEEDS[:20]]
        with ProcessPoolExecutor() as pool:
            without, camera, blind = (
                list(pool.map(ash_error, (replace(spec, camera=optics) for spec in specs)))
                for optics in (None, Optics(), Optics(signal=0))
            )
        for what, errors, reaches in (
            ("a camera", camera, ("≤ 0.6", "≤ 1")),
            ("a camera that sees no ash", blind, ("≤ 1.05", "≤ 1.05")),
        ):
            pairs, work = list(zip(errors, without, strict=True)), f"RMS ash error, {day}, {what}"
            yield summary(f"{work}, median", pairs, median, reaches[0])
            yield summary(f"{work}, worst plant", pairs, max, reaches[1])


def ash_error(spec):
    return Trial(spec, 5 * DAY_MIN).run("target").score().rms_ash_error
