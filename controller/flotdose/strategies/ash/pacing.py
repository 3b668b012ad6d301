"""The move of the doses waits for the feed that it is meant for, and passes a deadband."""

import math
from collections import deque

from flotdose.strategies.ash import tuning


class Pacing:
    """An adaptive deadband on log doses, which passes a real change at once and no jitter.

    The deadband widens while the pumps move more than they would on a g/t ratio.
    """

    def __init__(self, forward: float, correction: float, load: float) -> None:
        self._dose = self._wanted = forward + correction
        self._by_ratio = load + correction
        self._width = self._moved = self._since_update_s = self._clock_s = 0.0
        self._coming: deque[tuple[float, float]] = deque()

    def follow(
        self, forward: float, correction: float, load: float, early_s: float, dt: float
    ) -> float:
        """`forward` is what the feed calls for. The meters see that `early_s` before the pumps."""
        most = forward + correction + tuning.LINGER
        self._clock_s += dt
        self._coming.append((self._clock_s + early_s, forward))
        while len(self._coming) > 1 and self._coming[1][0] <= self._clock_s:
            self._coming.popleft()
        wanted = self._coming[0][1] + correction
        self._wanted = wanted + math.exp(-dt / tuning.METER_FILTER_S) * (self._wanted - wanted)
        dose = min(max(self._dose, self._wanted - self._width), self._wanted + self._width)
        self._moved += abs(dose - self._dose)
        self._dose = dose
        self._since_update_s += dt
        if self._since_update_s + dt / 2 >= tuning.MINUTE:  # More often would show meter noise.
            allowed = tuning.MOVEMENT_ALLOWANCE * abs(load + correction - self._by_ratio)
            width = self._width + tuning.WIDTH_PER_EXCESS * (self._moved - allowed)
            self._width = min(max(width, 0.0), tuning.LINGER)
            self._by_ratio, self._moved, self._since_update_s = load + correction, 0.0, 0.0
        return min(dose, most)
