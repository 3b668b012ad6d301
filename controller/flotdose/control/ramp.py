"""The ramp turns advice into doses: without bumps, only with coal, and always within limits."""

import math
from collections.abc import Hashable, Mapping

from flotdose.intake.feed import FeedState
from flotdose.intake.steady import departures
from flotdose.intake.view import View
from flotdose.limits import Limit, limit
from flotdose.settings.schema import Settings

BACKLASH = 1.05
"""The load must move by this factor to carry the doses along, or noise would defeat the rate."""
_STOP, _TRANSIENT = "stop", "transient"


class Ramp:
    """The rate limit, with the last doses from which the next may move only so far."""

    def __init__(self) -> None:
        self.doses: Mapping[str, float] | None = None
        self.limits: dict[str, Limit] = {}
        """The limit that bound each of the last doses, where one did."""
        self._load = 0.0
        """The load that the doses were for."""
        self._source: Hashable = None
        self._offsets: dict[str, float] = {}
        """What is still to be blended away, as doses for a unit of load."""

    def take_over(self, view: View) -> None:
        """Start from the doses in use, except those that a stop or a priming has left."""
        assert view.doses is not None
        running = view.feed is FeedState.RUNNING
        left = departures(view.doses, view.steady, view.load) if running else view.steady
        load = view.load if running else min(view.load, view.usual_load)
        self.doses = {**view.doses, **{name: view.steady[name] * load for name in left}}
        self._load, self._source = view.load, None

    def advance(
        self, wanted: Mapping[str, float] | None, source: Hashable, view: View, settings: Settings
    ) -> None:
        """Move toward `wanted`, or hold if it is None. A new `source` is blended in."""
        self.limits = {}
        if view.feed is FeedState.STOPPED:
            self.doses, self._source = dict.fromkeys(settings.reagents, 0.0), _STOP
            return
        before = self.doses
        carried = self._carried(view, wanted)
        if wanted and self._source is None:  # A pump that is off has no g/t to glide from.
            carried = {n: c or wanted[n] for n, c in carried.items()}
        if view.feed is not FeedState.RUNNING and (wanted or carried):
            steady = {name: ratio * view.load for name, ratio in view.steady.items()}
            wanted, source = {**(wanted or carried), **steady}, _TRANSIENT
        elif wanted is None:
            wanted, source = carried, None
        if not wanted:
            return
        if source not in (_TRANSIENT, None):
            wanted = self._blended(wanted, source, carried, view, settings)

        doses = {}
        for name, reagent in settings.reagents.items():
            reach = (-math.inf, math.inf)
            if before and carried:
                move = reagent.max_change_per_min * view.dt / 60
                low, high = sorted((before[name], carried[name]))
                reach = 0 if source == _TRANSIENT else low - move, high + move
            doses[name], bound = limit(wanted[name], reagent, view.solids_tph, reach)
            if bound:
                self.limits.setdefault(name, bound)
        self.doses, self._source = doses, source

    def _carried(self, view: View, wanted: Mapping[str, float] | None) -> dict[str, float]:
        """The last doses at an unchanged g/t: down with the load, and up as far as its usual."""
        before, usual = self._load, view.usual_load
        self._load = min(max(before, view.load / BACKLASH), view.load * BACKLASH)
        if self.doses is None:
            return {}
        if self._source == _STOP or not before:
            self._load = view.load
            steady = {name: ratio * min(view.load, usual) for name, ratio in view.steady.items()}
            return {**(wanted or self.doses), **steady}
        factor = min(self._load, max(before, usual)) / before
        return {name: dose * factor for name, dose in self.doses.items()}

    def _blended(
        self,
        wanted: Mapping[str, float],
        source: Hashable,
        carried: Mapping[str, float],
        view: View,
        settings: Settings,
    ) -> dict[str, float]:
        """The blend is toward what the limits allow: advice beyond them must not pull a pump."""
        takes_over = self._source is None  # from the operator or a hold: the first step is still
        fade = 1.0 if takes_over else math.exp(-view.dt / settings.control.blend_s)
        load, blended = view.load or 1.0, {}
        for name, reagent in settings.reagents.items():
            allowed, bound = limit(wanted[name], reagent, view.solids_tph)
            if bound:
                self.limits[name] = bound
            if source != self._source:
                self._offsets[name] = (carried.get(name, allowed) - allowed) / load
            self._offsets[name] *= fade
            blended[name] = allowed + self._offsets[name] * load
        return blended


def within_pump_range(doses: Mapping[str, float], settings: Settings) -> dict[str, float]:
    return {name: limit(doses[name], reagent)[0] for name, reagent in settings.reagents.items()}
