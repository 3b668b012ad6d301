"""As `control`, with ash only from the lab, and at half of the plants no sampling time."""

from collections.abc import Iterator

from flotdose_adapters.mock.random_plants import random_plant
from tests.benchmarks.control import SEEDS, against_pi
from tests.benchmarks.figure import Figure


def measure() -> Iterator[Figure]:
    specs = [random_plant(seed, "lab" if seed % 4 < 2 else "lab-untimed") for seed in SEEDS]
    yield from against_pi("lab only", specs, "≤ 0.7")
