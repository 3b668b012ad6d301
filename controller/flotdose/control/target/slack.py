"""Keeps the pumps from moving more than a g/t ratio with the same feedback would move them.

The doses follow the law through a little slack, like a loose coupling: a real change passes at
once, and jitter does not. The slack widens while the pumps are ahead of their allowance.
"""

import math

ALLOWANCE = 0.9
WIDTH_PER_EXCESS = 0.02
WIDEST = 0.08
"""In log dose, to either side."""
METER_FILTER_S = 15.0
RECKONING_S = 55.0
"""The allowance is reckoned about once a minute. More often, it would be all meter noise."""


class Slack:
    """In log doses. `wanted` is the law's, and `plain` that of the ratio loop."""

    def __init__(self, wanted: float, plain: float) -> None:
        self._dose = self._wanted = wanted
        self._plain = plain
        self._width = self._moved = self._unreckoned_s = 0.0

    def follow(self, wanted: float, plain: float, dt: float) -> float:
        self._wanted = wanted + math.exp(-dt / METER_FILTER_S) * (self._wanted - wanted)
        dose = min(max(self._dose, self._wanted - self._width), self._wanted + self._width)
        self._moved += abs(dose - self._dose)
        self._dose = dose
        self._unreckoned_s += dt
        if self._unreckoned_s >= RECKONING_S:
            excess = self._moved - ALLOWANCE * abs(plain - self._plain)
            self._width = min(max(self._width + WIDTH_PER_EXCESS * excess, 0.0), WIDEST)
            self._plain, self._moved, self._unreckoned_s = plain, 0.0, 0.0
        return dose
