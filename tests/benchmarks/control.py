"""`target` on `init`'s config against a g/t ratio + PI loop, on random plants with blends.

`python -m tests.benchmarks.control 6007` gives the figures of one plant.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from dataclasses import replace
from statistics import median

from flotdose.alarms import Alarm
from flotdose_adapters.simulation.baselines import best_ratio_pi
from flotdose_adapters.simulation.plant.spec import BLEND_DAYS, random_plant
from flotdose_adapters.simulation.scoring import DAY_MIN, run
from flotdose_adapters.simulation.trial import Trial
from tests.benchmarks.figure import Figure

SEEDS = range(6000, 6060)
"""The strategy was developed on other seeds.

Odd and even seeds differ in structure.
"""
ASH_SOURCES = ("analyser", "lab", "both", "lab", "analyser")
DAYS = 21


def plant_of(seed):
    return replace(random_plant(seed, ASH_SOURCES[seed % 5]), blend_days=BLEND_DAYS)


def baselines(trial):
    """The PI loop is tuned on the same plant with other coal, feed and noise."""
    spec, minutes = trial.plant.spec, trial.minutes
    other = Trial(replace(spec, seed=spec.seed + 10**6), minutes).plant
    pi = run(deepcopy(trial.plant), best_ratio_pi(trial.plant, minutes, other), minutes)
    return pi.score(), trial.run("best split").score()


def ours(trial):
    """Its score, the `coal_loss` alarms that it raised, and what its audits proved."""
    policy, alarms = trial.contenders["target"](), []

    def watched(panel):
        doses = policy(panel)
        alarms.extend(c.condition.alarm for c in policy.decision.alarm_changes if c.raised)
        return doses

    score = run(deepcopy(trial.plant), watched, trial.minutes).score()
    search = policy.decision.advice.search
    return score, alarms.count(Alarm.COAL_LOSS), search and search.proof


def compared(seed, against=baselines):
    trial = Trial(plant_of(seed), DAYS * DAY_MIN)
    (pi, best), (score, alarms, proof) = against(trial), ours(trial)
    figures = {
        "value": 100 * (score.value_on_target_per_t / pi.value_on_target_per_t - 1),
        "to_gain": 100 * (best.value_on_target_per_t / pi.value_on_target_per_t - 1),
        "ash": score.rms_ash_error,
        "pi_ash": pi.rms_ash_error,
        "movement": score.movement_per_day / pi.movement_per_day,
        "alarms": alarms * 30 / DAYS,
        "proved": bool(proof and proof.gain > proof.margin),
    }
    spans_s = trial.commissioned.spans_s
    if not trial.plant.spec.analyser:
        # A composite is declared a spot sample, and a spot sample a composite of two hours.
        wrong = {name: 0 if spans_s.get(name) else 7200 for name in ("clean_ash", "tailings_ash")}
        trial.commissioned.spans_s = wrong
        figures["misdeclared"] = 100 * (
            ours(trial)[0].value_on_target_per_t / pi.value_on_target_per_t - 1
        )
    return figures


def measure() -> Iterator[Figure]:
    with ProcessPoolExecutor() as pool:
        plants = list(pool.map(compared, SEEDS))
    for seed, plant in zip(SEEDS, plants, strict=True):
        print(seed, {name: round(value, 2) for name, value in plant.items()}, file=sys.stderr)
    yield from summarised(plants)


def summarised(plants) -> Iterator[Figure]:
    def each(name):
        return [plant[name] for plant in plants if name in plant]

    yield spread("% more value than PI", each("value"), min, "≥ -0.5")
    yield spread("the same, with the span declared wrongly", each("misdeclared"), min, "≥ -1")
    yield spread("% that the best split would gain", each("to_gain"), min, "")
    shares = [plant["value"] / plant["to_gain"] for plant in plants if plant["to_gain"] > 0.2]
    yield spread("share of that gain, where it is over 0.2%", shares, min, "(≥ 0.75)")
    errors = list(zip(each("ash"), each("pi_ash"), strict=True))
    yield summary("RMS ash error, worst plant", errors, max, "≤ 1.0")
    yield summary("RMS ash error, median", errors, median, "≤ 0.65")
    yield spread("pump movement over PI's", each("movement"), max, "")
    yield spread("coal_loss alarms a month", each("alarms"), max, "")
    worse, proved = sum(ash > pi for ash, pi in errors), sum(each("proved"))
    yield Figure("plants with more ash error than PI", f"{worse} of {len(plants)}", "", "", "0")
    yield Figure("plants whose audits proved a gain", f"{proved} of {len(plants)}", "", "", "")


def spread(work, values, worst, reach) -> Figure:
    figures = f"{worst(values):.2f} ({median(values):.2f})"
    return Figure(f"{work}: worst (median)", figures, "", "", reach)


def summary(work, pairs, pick, reach) -> Figure:
    ratio = pick(ours / theirs for ours, theirs in pairs)
    if pick is max:
        ours, theirs = max(pairs, key=lambda pair: pair[0] / pair[1])
    else:
        ours, theirs = map(pick, zip(*pairs, strict=True))
    return Figure(work, f"{ours:.3g}", f"{theirs:.3g}", f"{ratio:.2f}", reach)


if __name__ == "__main__":
    print(compared(int(sys.argv[1])))
