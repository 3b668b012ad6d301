"""The feedback for a plant whose response is not known yet: slow, and of a fixed sign."""

import math

from flotdose.control.readings import Result

ASSUMED_GAIN = 0.45
"""Log ash for a unit of log dose. Few plants answer more strongly."""
ASSUMED_RESPONSE_S = 45 * 60.0
LOOP_GAIN = 0.5
"""The part of an error that is mended while one answer is awaited. Much more would ring."""
LONGEST_PERIOD_S = 2 * 3600.0
LARGEST_ERROR = 0.15


class Trim:
    def __init__(self, value: float = 0.0) -> None:
        self.value = value
        """Of the log doses."""
        self._sampled = -math.inf
        self._before = value
        self._share = 0.0

    def take(self, result: Result, target: float, low: float, high: float) -> None:
        """Integrate, from `low` to `high`. A corrected result replaces the step that it caused."""
        if result.sampled < self._sampled:
            return
        if result.sampled > self._sampled:
            first = self._sampled == -math.inf
            period_s = 600 if first else min(result.sampled - self._sampled, LONGEST_PERIOD_S)
            # Without a sampling time, a result may be as late as results are far apart.
            late_s = max(result.reported - result.sampled, period_s)
            self._share = LOOP_GAIN * period_s / (ASSUMED_RESPONSE_S + late_s + period_s / 2)
            self._sampled, self._before = result.sampled, self.value
        error = min(max(1 - result.value / target, -LARGEST_ERROR), LARGEST_ERROR)
        self.value = min(max(self._before + self._share * error / ASSUMED_GAIN, low), high)
