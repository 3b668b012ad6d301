"""`flotdose evaluate` as a user runs it: on a real plant's history, and on a year of minutes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.benchmarks.figure import Figure
from tests.benchmarks.plant_data import history_file

IRON = Path(__file__).parents[3] / "shared" / "data" / "iron_flotation_hourly.csv"
IRON_COLUMNS = [
    "--inputs=Ore Pulp Density,Ore Pulp Flow,Ore Pulp pH,% Silica Feed,% Silica Concentrate",
    "--outputs=Amina Flow,Starch Flow",
]


def measure() -> Iterator[Figure]:
    if IRON.exists():
        yield evaluate("iron ore plant", [IRON, *IRON_COLUMNS], "5 s, 34.7 / 648")
        yield evaluate("the same, 2 lags", [IRON, *IRON_COLUMNS, "--lags=2"], "5 s, 33.5 / 631")
    with tempfile.TemporaryDirectory() as folder:
        # Made in a process of its own: a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as maker:
            year = maker.submit(history_file, Path(folder), 365).result()
        yield evaluate("a simulated year of minutes", [year], "5 s, 1 GB")


def evaluate(work, arguments, reach):
    command = [sys.executable, "-m", "flotdose_adapters.cli", "evaluate", "--json", *arguments]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        models = json.load(process.stdout)["models"]
        peak_mb = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    seconds = time.perf_counter() - start
    rmse = {name: [each["rmse"] for each in doses.values()] for name, doses in models.items()}
    ours, best = rmse.pop("pso-pls"), list(map(min, *rmse.values()))
    return Figure(
        f"evaluate, {work}",
        f"{seconds:.1f} s, {peak_mb:.0f} MB, RMSE {' / '.join(f'{each:.4g}' for each in ours)}",
        f"the best other model: RMSE {' / '.join(f'{each:.4g}' for each in best)}",
        " / ".join(f"{a / b:.3f}" for a, b in zip(ours, best, strict=True)),
        f"{reach}, ratio ≤ 1.02",
    )
