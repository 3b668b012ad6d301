"""The streams into and out of a flotation bank."""

from collections import deque
from typing import Generic, NamedTuple, TypeVar

REAGENT_G_ML = 0.83
TRICKLE = 1e-3
"""The least flow, as a share of the design flow, that a bank's equations are given."""

T = TypeVar("T")


class Feed(NamedTuple):
    """The feed is what the meters would show if they were true."""

    concentration_g_l: float
    flow_m3_h: float
    water_m3_h: float

    @property
    def solids_t_h(self) -> float:
        return self.concentration_g_l * self.flow_m3_h / 1000


class Coal(NamedTuple):
    """The coal's unmeasured properties, as logarithms that are zero for the usual coal."""

    rock: float = 0.0  # more of it raises both ashes
    oxidation: float = 0.0  # more of it takes more collector
    clay: float = 0.0  # more of it is carried over in the froth's water
    frothing: float = 0.0  # more of it takes less frother, as salts and fines do


class Doses(NamedTuple):
    """Pump rates in mL/min."""

    frother: float
    collector: float

    @classmethod
    def at(cls, frother_g_t: float, collector_g_t: float, solids_t_h: float) -> "Doses":
        ml_min = solids_t_h / 60 / REAGENT_G_ML
        return cls(frother_g_t * ml_min, collector_g_t * ml_min)


class Product(NamedTuple):
    """The true ashes and yield, in per cent. They are for scoring, and no controller sees them."""

    clean_ash: float
    tailings_ash: float
    clean_yield: float
    feed_ash: float
    tonnage: float
    """Clean coal and tailings together, as a share of the design feed."""

    @property
    def is_flowing(self) -> bool:
        """Whether enough comes to be sampled, and to count in a score."""
        return self.tonnage > 0.5


class Pipe(Generic[T]):
    """What goes in comes out a dead time later, by plug flow."""

    def __init__(self, dead_time_s: float) -> None:
        self._dead_time_s = dead_time_s
        self._now_s = 0.0
        self._slugs: deque[tuple[float, T]] = deque()

    def carry(self, slug: T, dt_s: float) -> T:
        self._now_s += dt_s
        self._slugs.append((self._now_s + self._dead_time_s, slug))
        while self._slugs[0][0] < self._now_s:
            self._slugs.popleft()
        return self._slugs[0][1]
