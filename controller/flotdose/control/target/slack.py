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
"""Without it, a short cycle would earn its allowance from the noise of the meters."""


class Slack:
    def __init__(self) -> None:
        self._width = 0.0
        self._last: tuple[float, float, float] | None = None

    def follow(self, wanted: float, plain: float, dt: float) -> float:
        """Both are log doses: the law's, and that of the ratio loop which sets the allowance."""
        held, wanted_before, plain_before = self._last or (wanted, wanted, plain)
        kept = math.exp(-dt / METER_FILTER_S)
        wanted += kept * (wanted_before - wanted)
        plain += kept * (plain_before - plain)
        dose = min(max(held, wanted - self._width), wanted + self._width)
        excess = abs(dose - held) - ALLOWANCE * abs(plain - plain_before)
        self._width = min(max(self._width + WIDTH_PER_EXCESS * excess, 0.0), WIDEST)
        self._last = dose, wanted, plain
        return dose
