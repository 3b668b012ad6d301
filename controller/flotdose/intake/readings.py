"""Readings, results and frames. Times are seconds on one steady clock that starts at UTC."""

import math
from collections.abc import Iterable, Mapping
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

UNDATED = -math.inf
"""The sampling time of a result that was already in its tag when the service began to listen."""


class Reading(NamedTuple):
    """A reading is news of one tag. Nothing stands in for a Bad value: it is None."""

    value: float | None
    time: float
    sampled: float | None = None
    """When an assay's sample was taken, if that is known."""


class Quality(StrEnum):
    """Screening's verdict on a signal."""

    GOOD = "good"
    MISSING = "missing"
    BAD = "bad"
    OUT_OF_RANGE = "out of range"
    STALE = "stale"
    FLAT = "flat"
    SPIKE = "spike"


class Source(StrEnum):
    """Where a result came from. A history may be dated otherwise than the live results."""

    LIVE = "live"
    PERSON = "person"
    HISTORY = "history"


class Result(NamedTuple):
    """An assay that passed screening. One with the same `sampled` corrects the earlier one."""

    signal: str
    value: float
    sampled: float
    """When its sample ended. Where nothing tells, it is the time of the report."""
    reported: float
    span_s: float = 0.0
    source: Source = Source.LIVE


class Frame(NamedTuple):
    """A frame is one row of recorded data. A signal that is absent has no news."""

    time: float
    readings: Mapping[str, Reading]
    auto: bool = False
    """Whether a controller, not a person, set the doses."""


def shortest_step_s(times: Iterable[float]) -> float:
    return min((after - before for before, after in pairwise(times)), default=0.0)
