"""The plan of a trial says how many pairs of shifts it takes, and in which order to run each."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import count
from typing import NamedTuple

import numpy as np

from flotdose.model.data import Array
from flotdose.settings.schema import Settings
from flotdose_adapters.benefit.paired import pairs_needed
from flotdose_adapters.benefit.spread import Spreads
from flotdose_adapters.benefit.surrogate import Surrogate
from flotdose_adapters.shifts import shifts_between, shifts_on

LEAST_S = 3 * 3600
"""A shift with less running has too few results to count."""
REPEATS = 20
"""Each run is assayed so many times, or the luck of one noise would set the trial's length."""
SHOWN = 0.5
"""A trial is planned for this part of the difference. Its manual shifts start from auto's doses,
and a short history hides how much shifts differ."""


class Planned(NamedTuple):
    """One shift of the schedule."""

    pair: int
    start: float
    end: float
    mode: str


def pairs_for(plant: Surrogate, spread: Spreads) -> int | None:
    """To prove that results lie closer to target in auto. None if no trial would show it."""
    time, sampling = plant.time[plant.manual], plant.sampling
    ended = sampling.ended[(sampling.ended > time[0]) & (sampling.ended < time[-1])]
    at = np.searchsorted(time, ended)
    at = at[time[at] - ended < sampling.span_s + 600]
    # The runs are scaled to the estimate, which allows for what the surrogate leaves out.
    wanted = np.median([spread.manual, spread.auto], axis=1)
    errors = spread.errors * (wanted / spread.errors.std(axis=(1, 2)))[:, None, None]
    random = np.random.default_rng(plant.settings.learning.seed)
    distances = np.abs(random.normal(errors[..., at].repeat(REPEATS, axis=1), sampling.noise_sd))
    means = [
        distances[..., within].mean(axis=-1)
        for start, end in _worked(time, plant.settings)
        if (within := (time[at] >= start) & (time[at] < end)).any()
    ]
    if len(means) < 2:
        return None
    manual, auto = np.stack(means, axis=-1)
    differences = np.r_[auto[:, 1:] - manual[:, :-1], auto[:, :-1] - manual[:, 1:]]
    return pairs_needed(SHOWN * min(float(differences.mean()), 0), float(differences.std()))


def schedule(
    pairs: int, first: date, running: Array, settings: Settings, seed: int
) -> list[Planned]:
    """Half of the pairs, drawn by lot, start in auto. `running` are the history's running times."""
    auto_first = np.random.default_rng(seed).permutation(np.arange(pairs + pairs % 2) % 2)[:pairs]
    modes = [("manual", "auto")[each] for first in auto_first for each in (first, 1 - first)]
    shifts = zip(modes, _usual_shifts(first, running, settings), strict=False)
    return [Planned(n // 2 + 1, *shift, mode) for n, (mode, shift) in enumerate(shifts)]


def _usual_shifts(first: date, running: Array, settings: Settings) -> Iterator[tuple[float, float]]:
    """Those that ran at least half as often as the busiest. If none ran, all."""
    worked = set(_worked(running, settings))
    often: dict[str, int] = defaultdict(int)
    for day in {date.fromtimestamp(start) for start, _ in worked}:  # noqa: DTZ012
        for name, shift in shifts_on(day, settings).items():
            often[name] += shift in worked
    least = max(often.values(), default=0) / 2
    for days in count():
        shifts = shifts_on(first + timedelta(days), settings)
        yield from (shift for name, shift in shifts.items() if often[name] >= least)


def _worked(running: Array, settings: Settings) -> list[tuple[float, float]]:
    if len(running) < 2:
        return []
    step_s = np.median(np.diff(running))
    shifts = shifts_between(running[0], running[-1], settings)
    return [each for each in shifts if step_s * np.ptp(np.searchsorted(running, each)) >= LEAST_S]
