"""The paired test compares auto with manual on neighbouring shifts of one grade.

Neighbours meet much the same coal, so their difference is free of most drift. The t-test on the
differences allows for the time of day, for autocorrelation, and for being read after every shift.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

LEAST_PAIRS, MOST_PAIRS = 6, 200
LEVEL = 0.003
"""The significance level of one reading. With two claims, read after every pair, the chance of
ever making a false one is then under 5%."""
POWER = 0.92
"""Autocorrelation that shows by luck widens some intervals, so about 8 in 10 is left of it."""
APART_S = 25 * 3600
"""Two shifts of a pair start within a day, even one on which the clocks go back."""
MOST_CORRELATION = 0.8


class Shift(NamedTuple):
    """One shift's figures."""

    start: float
    grade: str
    auto: bool | None
    """None for a shift that was neither wholly in auto nor wholly in manual."""
    measures: Mapping[str, float]
    """Each by the name under which it is shown. One that is NaN or absent is not known."""


class Difference(NamedTuple):
    """Auto less manual, for one measure."""

    pairs: int
    auto: float
    manual: float
    difference: float
    margin: float = math.nan
    """Half the width of the interval. NaN if the pairs cannot tell."""
    more: int | None = None
    """The pairs still needed if the difference is as it seems. None if no trial would do."""
    confounded: bool = False
    """Auto always had the same time of day, so the two effects cannot be told apart."""

    @property
    def is_proved(self) -> bool:
        return abs(self.difference) > self.margin


class Proof(NamedTuple):
    """The result of the test, which `reports/proof.html` shows."""

    pairs: int
    unpaired: int
    differences: dict[str, Difference]
    claims: dict[str, Difference]


def prove(shifts: Iterable[Shift], claims: Sequence[str]) -> Proof:
    """`claims` names the one or two measures that get a verdict. More would win by luck."""
    assert len(claims) <= 2
    shifts = sorted(shifts, key=lambda shift: shift.start)
    pairs = paired(shifts)
    names = dict.fromkeys(name for auto, _ in pairs for name in auto.measures)
    differences = {name: each for name in names if (each := _difference(pairs, name))}
    claimed = {name: differences[name] for name in claims if name in differences}
    return Proof(len(pairs), len(shifts) - 2 * len(pairs), differences, claimed)


def paired(shifts: Iterable[Shift]) -> list[tuple[Shift, Shift]]:
    """Each pair is a shift in auto and one in manual. No shift serves twice."""
    pairs, waiting = [], dict[str, Shift]()
    for shift in (shift for shift in shifts if shift.auto is not None):
        last = waiting.pop(shift.grade, None)
        if last and last.auto != shift.auto and shift.start - last.start <= APART_S:
            pairs.append((shift, last) if shift.auto else (last, shift))
        else:
            waiting[shift.grade] = shift
    return pairs


def pairs_needed(difference: float, sd: float, correlation: float = 0) -> int | None:
    """To prove `difference` 8 times in 10, where one pair's has this standard deviation."""
    for count in range(LEAST_PAIRS, MOST_PAIRS + 1):
        errors = _critical(count, count - 3, correlation) + ndtri(POWER)
        if errors * sd < abs(difference) * math.sqrt(count):
            return count
    return None


def _critical(count: int, freedom: int, correlation: float) -> float:
    """Student's t, widened for first-order autocorrelation, which few pairs cannot rule out."""
    correlation = min(max(correlation, 2 / count), MOST_CORRELATION)
    inflation = (1 + correlation) / (1 - correlation)
    return float(stdtrit(max(freedom / inflation, 2), 1 - LEVEL / 2)) * math.sqrt(inflation)


def _difference(pairs: Sequence[tuple[Shift, Shift]], name: str) -> Difference | None:
    values = np.array([[shift.measures.get(name, math.nan) for shift in pair] for pair in pairs])
    known = np.isfinite(values).all(axis=1)
    if not (count := int(known.sum())):
        return None
    auto, manual = values[known].T
    plain = Difference(count, auto.mean(), manual.mean(), (auto - manual).mean())
    if count < LEAST_PAIRS:
        return plain._replace(more=LEAST_PAIRS - count)

    # Least squares takes out what each time of day adds, whoever doses.
    hours = np.array([[datetime.fromtimestamp(s.start).hour for s in p] for p in pairs])[known]  # noqa: DTZ006
    slots = (hours[:, :1] == np.unique(hours)) * 1.0 - (hours[:, 1:] == np.unique(hours))
    both = np.c_[np.ones(count), auto - manual]
    effects, _, rank, _ = np.linalg.lstsq(slots, both)
    ones, differences = (both - slots @ effects).T
    if (weight := ones @ ones) < 1:
        return plain._replace(confounded=True)
    mean = float(ones @ differences / weight)
    left, freedom = differences - mean * ones, count - 1 - int(rank)
    if freedom < 2 or np.allclose(left, 0):  # A figure that never scatters is not a measurement.
        return plain
    sd, correlation = math.sqrt(left @ left / freedom), float(left[1:] @ left[:-1] / (left @ left))
    correlation += (1 + 3 * correlation) / count  # A short series shows too little of it.
    margin = _critical(count, freedom, correlation) * sd / math.sqrt(weight)
    needed = pairs_needed(mean, sd, correlation)
    more = 0 if abs(mean) > margin else needed and max(needed - count, 1)
    return plain._replace(difference=mean, margin=margin, more=more)
