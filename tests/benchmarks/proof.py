"""How often the paired test claims a difference that is not there, and finds one that is."""

from collections.abc import Iterator
from statistics import fmean

from flotdose_adapters.benefit.paired import pairs_needed, prove
from tests.benchmarks.figure import Figure
from tests.benefit.shifts import CLAIMS, claims, ever_claims, shifts

SEEDS, PAIRS = range(50_000, 50_500), 30
PLANTS = {
    "drifting shifts": {},
    "independent shifts": {"correlation": 0},
    "two shifts a day": {"a_day": 2},
    "strict alternation, slow drift": {"randomised": False, "correlation": 0.95},
    "a real effect that wanders about zero": {"varying": 2},
}


def measure() -> Iterator[Figure]:
    for name, plant in PLANTS.items():
        trials = [shifts(seed, PAIRS, **plant) for seed in SEEDS]
        once, ever = (fmean(map(test, trials)) for test in (claims, ever_claims))
        work = f"either claim made, {PAIRS} pairs, {name}"
        reach = "" if "varying" in plant else "≤ 6%"
        yield Figure(work, f"{once:.1%}", f"read after every pair: {ever:.1%}", "", reach)
    pairs = pairs_needed(0.6, 0.6**0.5)
    found = (prove(shifts(seed, pairs, gain=0.6), CLAIMS).claims["ash"] for seed in SEEDS)
    share = fmean(each.is_proved for each in found)
    yield Figure(
        f"a true difference proved, in the {pairs} pairs asked", f"{share:.0%}", "", "", "80%"
    )
