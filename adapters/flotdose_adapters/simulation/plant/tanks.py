"""A reagent's tank runs down and is refilled. Its level meter is noisy, and the liquid expands."""

import math
from random import Random

DAY_S = 86400.0
REFILL_AT_H = (14.0, 24.0)
"""The crew refills it when it has between so many hours left, at the design dose."""


class MockTank:
    """A reagent tank, with its level in per cent."""

    def __init__(self, design_ml_min: float, seed: str) -> None:
        self._random = random = Random(f"tank {seed}")
        days = math.exp(random.uniform(math.log(1.5), math.log(7)))
        self.litres = design_ml_min * 1.44 * days
        self.level = random.uniform(70, 95)
        self.is_tended = True
        """Whether anybody refills it."""
        self._per_hour = 100 / 24 / days
        self._noise_sd, self._resolution = random.uniform(0.05, 0.3), random.choice((0.01, 0.1))
        # Diesel expands by about a thousandth for each kelvin, and a day swings by a few.
        self._swing = random.uniform(0, 0.005)
        self._time_s, self._refill_per_s = 0.0, 0.0
        self._refill_at = self._per_hour * REFILL_AT_H[0]

    def draw(self, ml_min: float, dt_s: float) -> float:
        """Returns the flow that it can give."""
        self._time_s += dt_s
        if self.is_tended and self.level < self._refill_at and not self._refill_per_s:
            self._refill_per_s = (95 - self.level) / self._random.uniform(300, 2400)
            self._refill_at = self._per_hour * self._random.uniform(*REFILL_AT_H)
        flow = ml_min if self.level > 0 else 0.0
        self.level += self._refill_per_s * dt_s - flow * dt_s / 600 / self.litres
        self._refill_per_s *= self.level < 95
        return flow

    def reads(self) -> float:
        warmed = self.level * (1 + self._swing * math.sin(math.tau * self._time_s / DAY_S))
        return (
            round(self._random.gauss(warmed, self._noise_sd) / self._resolution) * self._resolution
        )
