"""What was read: one series a column or tag, under the file's own name."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Series:
    """The good values of one signal, in time order. Times are seconds since 1970 in UTC."""

    times: Floats
    values: Floats
    unit: str | None = None
    bad_times: Floats = field(default_factory=lambda: np.empty(0))  # of the readings left out
    left_out: Counter[str] = field(default_factory=Counter)  # how many, by reason
    stamped_by: str = ""  # the name of its time column


@dataclass(frozen=True)
class History:
    series: dict[str, Series]
    # Columns that tell when the assay on their row was sampled. Their values are times.
    sampling_times: dict[str, Series] = field(default_factory=dict)
    timed: bool = True  # rows without times stand a minute apart, from time 0
    notes: tuple[str, ...] = ()  # what else was left out or assumed, and why


def iso(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat().replace("+00:00", "Z")
