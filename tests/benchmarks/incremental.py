"""Incremental ash, learnt from the operators' history, against each mock plant's true one.

python -m tests.benchmarks.incremental FIRST_SEED COUNT
"""

import sys
from statistics import fmean, median

from flotdose.strategies.ash.incremental import incremental_ash
from flotdose.value import estimate_yield
from flotdose_adapters.simulation.plant.spec import random_plant
from flotdose_adapters.simulation.plant.steady import doses_on_target, operators_split, settled
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.simulation.trial import Trial

if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    found = []
    for seed in range(first, first + count):
        spec = random_plant(seed, "lab" if seed % 2 else "analyser")
        trial = Trial(spec, 1)
        policy = trial.contenders["target"]()
        policy(trial.plant.panel)
        doses = doses_on_target(spec, operators_split(spec))
        low, at, high = (settled(spec, Doses(*(f * d for d in doses))) for f in (0.95, 1, 1.05))
        true = high.clean_yield * high.clean_ash - low.clean_yield * low.clean_ash
        true /= high.clean_yield - low.clean_yield
        ashes = at.clean_ash, at.tailings_ash
        fraction = estimate_yield(at.feed_ash, *ashes, 0, 0)
        if ash := incremental_ash(policy.decision.models.response, fraction, *ashes):
            found.append((ash.low <= true <= ash.high, abs(ash.best - true), ash.high - ash.low))
            print(seed, f"true {true:.1f}", *(f"{each:.1f}" for each in ash))
    held, errors, widths = zip(*found, strict=True)
    print(f"shown for {len(found)} of {count}, range held {fmean(held):.0%}")
    print(f"error {median(errors):.1f} (worst {max(errors):.1f}), width {median(widths):.1f}")
