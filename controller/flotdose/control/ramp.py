"""Turns a strategy's wishes into doses: no bumps, nothing without feed, always within limits."""

import math
from collections.abc import Hashable, Mapping

from flotdose.control.feed import FeedState
from flotdose.control.intake import View
from flotdose.control.limits import Limit, limit
from flotdose.control.settings import Settings

_STOP, _RESTART = "stop", "restart"


class Ramp:
    def __init__(self) -> None:
        self.doses: Mapping[str, float] | None = None
        self.limits: dict[str, Limit] = {}
        """The limit that bound each of the last doses, where one did."""
        self._source: Hashable = None
        self._offsets: dict[str, float] = {}

    def start_from(self, doses: Mapping[str, float] | None) -> None:
        self.doses, self._source = doses, None

    def advance(
        self,
        wanted: Mapping[str, float] | None,
        source: Hashable,
        view: View,
        ratios: Mapping[str, float],
        settings: Settings,
    ) -> None:
        """Move toward `wanted`, or hold if it is None. A new `source` is blended in."""
        self.limits = {}
        if view.feed is FeedState.STOPPED:
            self.doses, self._source = dict.fromkeys(settings.reagents, 0.0), _STOP
            return
        restarts = self._source == _STOP
        if view.feed is FeedState.SETTLING and ratios and (wanted or restarts):
            wanted, source = {name: ratio * view.load for name, ratio in ratios.items()}, _RESTART
        if wanted is None:
            self.start_from(self.doses and within_pump_range(self.doses, settings))
            return

        before = None if restarts else self.doses
        takes_over = self._source is None  # from the operator or a hold: the first step is still
        fade = 1.0 if takes_over else math.exp(-view.dt / settings.control.blend_s)
        doses = {}
        for name, reagent in settings.reagents.items():
            if source != self._source:
                self._offsets[name] = before[name] - wanted[name] if before else 0.0
            self._offsets[name] *= fade
            blended = wanted[name] + self._offsets[name]
            previous = before[name] if before else None
            doses[name], bound = limit(blended, reagent, view.solids_tph, previous, view.dt)
            if bound:
                self.limits[name] = bound
        self.doses, self._source = doses, source


def within_pump_range(doses: Mapping[str, float], settings: Settings) -> dict[str, float]:
    return {name: limit(doses[name], reagent)[0] for name, reagent in settings.reagents.items()}
