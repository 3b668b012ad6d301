"""Shifts whose figures drift and follow the time of day, whoever doses."""

import numpy as np
from scipy.signal import lfilter

from flotdose_adapters.benefit.paired import LEAST_PAIRS, Shift, prove

START, CLAIMS = 1_767_225_600.0, ("ash", "yield")


def wandering(random, count, correlation):
    noise = random.normal(size=count + 50) * (1 - correlation**2) ** 0.5
    return lfilter([1], [1, -correlation], noise)[50:]


def shifts(seed, pairs, *, gain=0.0, correlation=0.7, a_day=3, randomised=True, varying=0.0):
    """With `varying`, auto's gain wanders about its mean from pair to pair."""
    random = np.random.default_rng(seed)
    first = random.random(pairs) < 0.5 if randomised else np.ones(pairs, bool)
    auto, place = np.c_[first, ~first].ravel(), np.arange(2 * pairs)
    starts = START + place // a_day * 86400 + place % a_day * 8 * 3600
    columns = [
        wandering(random, 2 * pairs, correlation)
        + 0.5 * (place % a_day)
        + auto * (gain + varying * wandering(random, pairs, 0.6).repeat(2))
        for _ in CLAIMS
    ]
    return [
        Shift(start, "", bool(on), dict(zip(CLAIMS, values, strict=True)))
        for start, on, *values in zip(starts, auto, *columns, strict=True)
    ]


def claims(trial):
    return any(each.is_proved for each in prove(trial, CLAIMS).claims.values())


def ever_claims(trial):
    """The report is read after every pair."""
    return any(claims(trial[:end]) for end in range(2 * LEAST_PAIRS, len(trial) + 1, 2))
