"""Auto against manual, with an uncertainty that allows for slow drift.

Ash wanders for hours, so a thousand rows are far from a thousand independent trials. Each side is
cut into a few long batches, and only the scatter of their means counts (the method of batch means).
"""

import math
from typing import NamedTuple

import numpy as np

from flotdose_adapters.reports.shift_timeline import Floats, mean

LEAST_S = 2 * 3600
BATCH_S = 12 * 3600
STUDENT_T = {3: 4.303, 4: 3.182, 5: 2.776, 6: 2.571, 7: 2.447, 8: 2.365, 9: 2.306, 10: 2.262}
"""The 97.5% point, by the number of batches."""


class Contrast(NamedTuple):
    auto: float
    manual: float
    margin: float
    """Half the width of the difference's 95% interval. NaN if the data cannot tell."""

    @property
    def difference(self) -> float:
        return self.auto - self.manual

    @property
    def is_clear(self) -> bool:
        return abs(self.difference) > self.margin


def contrast(auto: Floats, manual: Floats, row_s: float) -> Contrast:
    margin = math.hypot(_margin(auto, row_s), _margin(manual, row_s))
    return Contrast(mean(auto), mean(manual), margin or math.nan)


def _margin(values: Floats, row_s: float) -> float:
    values = values[np.isfinite(values)]
    count = int(np.clip(len(values) * row_s // BATCH_S, min(STUDENT_T), max(STUDENT_T)))
    if len(values) < max(count, LEAST_S / row_s):
        return math.nan
    means = [batch.mean() for batch in np.array_split(values, count)]
    return STUDENT_T[count] * float(np.std(means, ddof=1)) / math.sqrt(count)
