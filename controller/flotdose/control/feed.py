"""Follows the feed through stops and restarts."""

import math
from collections.abc import Mapping
from enum import StrEnum

from flotdose.control.settings import Feed

HYSTERESIS = 1.5
RATIO_MEMORY_S = 120.0
"""Long enough that the seconds in which the feed falls away do not distort the last g/t."""


class FeedState(StrEnum):
    RUNNING = "running"
    STOPPED = "stopped"
    SETTLING = "settling"


class FeedWatch:
    def __init__(self) -> None:
        self.state = FeedState.RUNNING
        self.ratios: dict[str, float] = {}
        """Each reagent's recent dose per unit of load: the g/t to restart at."""
        self._load = 0.0
        self._crossed_s = 0.0
        self._running_s = 0.0

    def update(self, flow: float | None, dt: float, feed: Feed) -> None:
        """`flow` is None unless it is good: a Bad signal neither stops nor restarts the feed."""
        stopped = self.state is FeedState.STOPPED
        threshold = feed.stop_below * (HYSTERESIS if stopped else 1)
        crossed = flow is not None and (flow >= threshold) == stopped
        self._crossed_s = self._crossed_s + dt if crossed else 0.0
        self._running_s += dt
        if crossed and self._crossed_s >= feed.stop_delay_s:
            self.state = FeedState.SETTLING if stopped else FeedState.STOPPED
            self._crossed_s = self._running_s = 0.0
        elif self.state is FeedState.SETTLING and self._running_s >= feed.settle_s:
            self.state = FeedState.RUNNING

    @property
    def steady(self) -> bool:
        return self.state is FeedState.RUNNING and not self._crossed_s

    def note_doses(self, doses: Mapping[str, float], load: float, dt: float) -> None:
        if not self.steady or load <= 0:
            return
        past = self._load * math.exp(-dt / RATIO_MEMORY_S)
        self._load = past + load * dt
        self.ratios = {
            name: (self.ratios.get(name, 0.0) * past + dose * dt) / self._load
            for name, dose in doses.items()
        }
