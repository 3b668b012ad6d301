"""The steady g/t is a robust mean of undisturbed running, to restart and take over from."""

import statistics
from collections import deque
from collections.abc import Collection, Mapping

from flotdose.settings.signals import Reagent
from flotdose.settings.units import band

LASTING_S = 900.0
"""A new g/t must last longer than this to become the steady one. Priming a pump takes minutes."""
SLICE_S = 60.0
SPAN_S = 2 * (LASTING_S + SLICE_S) + SLICE_S
"""However a shorter spell falls, it touches under half of the slices and cannot be their median."""
TRANSIENT = 1.5
"""A g/t that differs from the steady one by this factor is not a trim of it."""
DELIBERATE_S = 2 * 3600
"""A pump that is off, or outside its g/t band, is taken to be meant so only after this long."""
BAND_MARGIN = 1.05
"""A dose that the band holds is outside it by the meters' noise."""


class RunningMedian:
    """The median of the means of equal slices of the time that is given to `add`."""

    def __init__(self, span_s: float, slice_s: float) -> None:
        self.value: float | None = None
        self._slices, self._slice_s = round(span_s / slice_s), slice_s
        self._means: deque[float] = deque(maxlen=self._slices)
        self._sum = self._open_s = 0.0

    def add(self, value: float, dt: float) -> None:
        self._sum += value * dt
        self._open_s += dt
        mean = self._sum / self._open_s if self._open_s else value
        if self._open_s >= self._slice_s:
            self._means.extend([mean] * min(round(self._open_s / self._slice_s), self._slices))
            self._sum = self._open_s = 0.0
            self.value = statistics.median(self._means)
        elif not self._means:
            self.value = mean

    def reset(self, value: float | None, *, trusted: bool = False) -> None:
        """Unless it is `trusted`, the value stands only until the next one is added."""
        self.value, self._sum, self._open_s = value, 0.0, 0.0
        self._means.clear()
        if trusted and value is not None:
            self._means.extend([value] * self._slices)


class SteadyRatios:
    """Each reagent's steady dose for a unit of load."""

    def __init__(self, reagents: Mapping[str, Reagent]) -> None:
        self.reagents = reagents
        self.ratios: dict[str, float] = {}
        self._medians = {name: RunningMedian(SPAN_S, SLICE_S) for name in reagents}
        self._odd_s = dict.fromkeys(reagents, 0.0)

    def learn(
        self, doses: Mapping[str, float], load: float, dt: float, limited: Collection[str] = ()
    ) -> None:
        """Take the doses of a time when the feed ran near its usual."""
        for name, median in self._medians.items():
            reagent, dose = self.reagents[name], doses[name]
            low, high = band(reagent, load)
            outside = not low / BAND_MARGIN <= dose <= high * BAND_MARGIN
            is_off = dose <= reagent.off_below
            self._odd_s[name] = self._odd_s[name] + dt if is_off or outside else 0.0
            if median.value and 0 < self._odd_s[name] <= DELIBERATE_S:
                continue
            if is_off:
                median.reset(None)
            elif name not in limited:
                median.add(dose / load, dt)
        self.ratios = {name: each.value for name, each in self._medians.items() if each.value}

    def assume(self, ratios: Mapping[str, float], *, recent: bool) -> None:
        """Old ratios serve only until the doses in use show today's."""
        self.ratios = {name: ratio for name, ratio in ratios.items() if ratio > 0}
        for name, median in self._medians.items():
            median.reset(self.ratios.get(name), trusted=recent)


def departures(
    doses: Mapping[str, float], steady: Mapping[str, float], load: float, factor: float = TRANSIENT
) -> set[str]:
    """The reagents whose g/t differs from the steady one by more than `factor`."""
    return {
        name
        for name, ratio in steady.items()
        if not ratio * load / factor <= doses[name] <= ratio * load * factor
    }
