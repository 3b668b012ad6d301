"""The feed meters tell the feed's state, and the load that doses may follow.

A bank stops, is flushed and starts again every day, and its meters mislead when it does. One table
here says when the feed is running, and nothing is learnt or remembered at any other time.
"""

import math
import operator
from collections.abc import Iterator, Mapping
from enum import Enum, StrEnum, auto
from functools import reduce
from typing import Any, NamedTuple

from flotdose.alarms import Alarm, Condition
from flotdose.intake.readings import Quality
from flotdose.intake.screening import SPIKE_S, Gauge
from flotdose.intake.steady import RunningMedian
from flotdose.reasons import Why
from flotdose.settings.schema import Settings
from flotdose.settings.signals import FEED_CONCENTRATION, FEED_FLOW, Signal


class FeedState(StrEnum):
    """The state of the feed."""

    STOPPED = "stopped"
    """No coal comes: there is no flow, or only clear water."""
    STARTING = "starting"
    """Coal is back, but the meters may still show the stop."""
    RUNNING = "running"
    UNSTEADY = "unsteady"
    """The load has left its recent level, as when the feed runs down."""


class FeedMemory(NamedTuple):
    """The part of the feed's state that outlasts a restart."""

    state: FeedState = FeedState.RUNNING
    level: float | None = None
    """The recent level of ln(load)."""


class Event(Enum):
    """An event from the meters, which moves the feed between its states."""

    NO_SOLIDS = auto()
    SOLIDS = auto()
    UPSET = auto()
    SETTLED = auto()


STOPPED, STARTING, RUNNING, UNSTEADY = FeedState
TRANSITIONS = {
    STOPPED: {Event.SOLIDS: STARTING},
    STARTING: {Event.NO_SOLIDS: STOPPED, Event.SETTLED: RUNNING},
    RUNNING: {Event.NO_SOLIDS: STOPPED, Event.UPSET: UNSTEADY},
    UNSTEADY: {Event.NO_SOLIDS: STOPPED, Event.SETTLED: RUNNING},
}

WATER_G_L = 10.0
"""Clarified water carries a few g/L, and the thinnest feed that is floated several times this."""
HYSTERESIS = 1.5
"""Coal is back only this far above the threshold, so that noise cannot toggle the pumps."""
USUAL_SPAN_S = 8 * 3600
"""A meter's usual value is its median over a shift of running, which no flush can move."""
THIN, THICK = 0.6, 1.5
"""Beyond these shares of the usual, the feed is far from it: a flush, air or a fouled meter."""
PLAUSIBLE = 1.25
"""A jump to more than this many times the usual needs a second reading, however slow the steps."""
FALLING, FALLING_S = 0.95, 30.0
"""A concentration below this share of its recent mean is a meter that is still being washed."""
CLEARING_S = 180.0
"""How long air or settled slurry may keep a meter out of range, once the feed comes."""
UPSET = 0.35
"""A change of ln(load) from its level, about four times what ordinary wander gives."""
LEVEL_S = 1800.0
"""The level is the mean over about this long, which is longer than any run-down."""
FALL, FALL_S = 0.15, 180.0
"""A quick fall of ln(load) counts sooner, because it is how a run-down begins."""
QUICK_S, SLOW_S = 15.0, 75.0
"""Two filters on ln(load). The first removes meter noise, and they differ by a minute's change."""
CALM, CALM_S = 0.07, 120.0
"""The feed has settled when it has changed by less than this a minute, for this long."""

RESTLESS = 1.5
"""Times `feed.settle_s`. One flush is shorter than this, so it raises no alarm."""


def thresholds(settings: Settings) -> dict[str, float]:
    """For each feed meter, the reading below which no coal comes."""
    solids, feed = settings.solids(), settings.feed
    water_below = WATER_G_L / solids.g_l if solids.g_l else 0.0
    below = {
        FEED_FLOW: feed.stop_below,
        FEED_CONCENTRATION: water_below if feed.water_below is None else feed.water_below,
    }
    return {name: below[name] for name in solids.meters}


def no_coal(values: Mapping[str, Any], thresholds: Mapping[str, float]) -> Any:
    """Whether a meter reads below its threshold. The values are numbers or arrays."""
    lows = (values[name] < below for name, below in thresholds.items() if name in values)
    return reduce(operator.or_, lows, False)


def as_screened(name: str, settings: Settings) -> Signal:
    """A feed meter's range always holds zero, or a stop would be a fault and the dose be held."""
    signal, threshold = settings.signals[name], thresholds(settings).get(name)
    if threshold and signal.min is not None:
        return signal.model_copy(update={"min": min(signal.min, -threshold)})
    return signal


class FeedWatch:
    """The state machine of the feed, which its meters drive."""

    def __init__(self, settings: Settings, gauges: Mapping[str, Gauge]) -> None:
        self.state = RUNNING
        self.load = 0.0
        """The load after screening. It is what doses are in proportion to."""
        self.usual_load = math.inf
        self.configure(settings)
        self._meters = {name: gauges[name] for name in self.solids.meters}
        self._medians = {name: RunningMedian(USUAL_SPAN_S, 600) for name in self._meters}
        self._usual: dict[str, float] = {}
        self._washed: float | None = None
        self._over_s = dict.fromkeys(self._meters, 0.0)
        self._no_flow = self._water = self._far = False
        self._quick = self._slow = self._recent = self._level = math.nan
        self._in_state_s = self._crossed_s = self._calm_s = self._restless_s = 0.0
        self._upset_s = 0.0

    def configure(self, settings: Settings) -> None:
        self._settings, self.solids = settings, settings.solids()
        self._thresholds = thresholds(settings)

    @property
    def steady(self) -> bool:
        """Whether the models hold. They do through a moderate change of throughput."""
        moderate = self.state is UNSTEADY and not self._far
        return (self.state is RUNNING or moderate) and not self._crossed_s

    @property
    def in_tph(self) -> bool:
        """Whether the load is known in tonnes an hour."""
        return self.solids.in_tph and all(m.value is not None for m in self._meters.values())

    @property
    def near_usual(self) -> bool:
        return self.state is RUNNING and not (self._crossed_s or self._far)

    def update(self, dt: float) -> None:
        """Call it after the gauges have taken this step's readings."""
        believed = {n: max(0.0, m.value) for n, m in self._meters.items() if m.value is not None}
        good = all(meter.usable for meter in self._meters.values())
        self.load = self.solids.load(believed)
        self._in_state_s += dt
        fed = self.state is not STOPPED
        for name, meter in self._meters.items():
            over = meter.quality is Quality.OUT_OF_RANGE and (name == FEED_FLOW or fed)
            self._over_s[name] = self._over_s[name] + dt if over else 0.0
        trend = self._follow_load(believed, dt) if good else None
        event = self._crossing(dt) or trend
        if state := event and TRANSITIONS[self.state].get(event):
            self._enter(state)
        self._follow_density(dt)
        if self.state is STARTING:
            self.load = self.solids.load(self._screened(believed))
        elif good and self.state is RUNNING:
            self.learn(believed, dt)
        if self.state is not STOPPED:
            change_s = -dt if self.state is RUNNING else dt
            longest_s = 2 * self._settings.feed.settle_s
            self._restless_s = min(max(self._restless_s + change_s, 0.0), longest_s)

    def _follow_density(self, dt: float) -> None:
        """Its recent mean is forgotten with a lost meter, whose last value may be the stop's."""
        meter = self._meters.get(FEED_CONCENTRATION)
        if not (meter and meter.usable and meter.value is not None):
            self._washed = None
        elif self._washed is not None:
            self._washed += dt / (FALLING_S + dt) * (meter.value - self._washed)
        elif meter.quality is Quality.GOOD:
            self._washed = meter.value

    def _enter(self, state: FeedState) -> None:
        self.state, self._recent = state, self._quick
        if state is not UNSTEADY:
            self._level = self._quick
        self._in_state_s = self._crossed_s = self._calm_s = self._upset_s = 0.0

    def memory(self) -> FeedMemory:
        return FeedMemory(self.state, None if math.isnan(self._level) else self._level)

    def resume(self, memory: FeedMemory) -> None:
        self.state, self._level = memory.state, math.nan if memory.level is None else memory.level

    def learn(self, values: Mapping[str, float], dt: float) -> None:
        """Take every meter's value from a time of steady running."""
        for name, median in self._medians.items():
            median.add(values[name], dt)
            if median.value:
                self._usual[name] = median.value
                self._meters[name].plausible = PLAUSIBLE * median.value
        self.usual_load = self.solids.load(self._usual)

    def needs(self, name: str) -> bool:
        """Whether this signal's loss matters now. In a stop, most instruments read anything."""
        clearing = self.state in (STOPPED, STARTING) and name in self._usual
        if clearing and self._meters[name].quality is Quality.OUT_OF_RANGE:
            return self._over_s[name] > CLEARING_S
        if self.state is STOPPED:
            return name == FEED_FLOW or (name == FEED_CONCENTRATION and self._water)
        return True

    def conditions(self) -> Iterator[Condition]:
        if self.state is STOPPED:
            yield Condition(
                Alarm.FEED_STOPPED, "", (Why.CLEAR_WATER if self._water else Why.NO_FLOW)()
            )
        elif self._restless_s > RESTLESS * self._settings.feed.settle_s + CALM_S:
            yield Condition(Alarm.FEED_UNSTEADY)
        meter = self._meters.get(FEED_CONCENTRATION)
        if meter and meter.usable and meter.value is not None and not self._no_flow:
            usual = self._usual.get(FEED_CONCENTRATION, meter.value)
            least = max(THIN * usual, self._settings.signals[FEED_CONCENTRATION].min or 0)
            if self._water or not least <= meter.value <= THICK * usual:
                detail = Why.READS(value=meter.value, unit=meter.signal.unit)
                yield Condition(Alarm.CONCENTRATION_SUSPECT, FEED_CONCENTRATION, detail)

    def _crossing(self, dt: float) -> Event | None:
        """A meter that is lost neither stops nor restarts the feed."""
        stopped = self.state is STOPPED
        meters = self._meters.items()
        low = {n: self._is_low(n, m.latest.value) for n, m in meters if m.usable and m.latest}
        no_flow, water = low.get(FEED_FLOW), low.get(FEED_CONCENTRATION)
        if no_flow is not None:
            self._no_flow = no_flow
        if no_flow:
            self._water = False  # The stopped pipe's reading says nothing of the restart.
        elif water is not None:
            self._water = water
        flow_unknown = no_flow is None and FEED_FLOW in self._meters
        empty = bool(no_flow or self._water or (stopped and flow_unknown))
        self._crossed_s = self._crossed_s + dt if empty != stopped else 0.0
        if empty == stopped or self._crossed_s < self._settings.feed.stop_delay_s:
            return None
        if empty:
            return Event.NO_SOLIDS
        # A stop looks like a spike at first, and is taken on trust. A restart is not.
        spiking = (m.quality is Quality.SPIKE and self._is_low(n, m.value) for n, m in meters)
        return None if any(spiking) else Event.SOLIDS

    def _is_low(self, name: str, value: float | None) -> bool:
        margin = HYSTERESIS if self.state is STOPPED else 1
        return value is not None and value < margin * self._thresholds[name]

    def _follow_load(self, believed: Mapping[str, float], dt: float) -> Event | None:
        thick = {n for n, usual in self._usual.items() if believed[n] > THICK * usual}
        load = math.log(max(self.load, 1e-9))
        thin = self.load <= (THIN * self.usual_load if self._usual else 0)
        fallen = self.state is UNSTEADY and load < self._level - UPSET
        self._far = thin or fallen or FEED_CONCENTRATION in thick
        if math.isnan(self._quick):
            self._quick = self._slow = load
            self._level = self._recent = load if math.isnan(self._level) else self._level
            if self.state is RUNNING and (thin or thick):  # The service began amid a transient.
                self._enter(STARTING)
        if self.state is STOPPED:
            self._quick = self._slow = load
        self._quick += dt / (QUICK_S + dt) * (load - self._quick)
        self._slow += dt / (SLOW_S + dt) * (load - self._slow)
        self._calm_s = self._calm_s + dt if abs(self._quick - self._slow) < CALM else 0.0
        if self.state is RUNNING:
            self._level += dt / (LEVEL_S + dt) * (load - self._level)
            upset = abs(load - self._level) > UPSET or load < self._recent - FALL
            self._recent += dt / (FALL_S + dt) * (load - self._recent)
            self._upset_s = self._upset_s + dt if upset else 0.0
            return Event.UPSET if self._upset_s >= SPIKE_S else None
        lasted = self._in_state_s >= self._settings.feed.settle_s and self.load > 0
        return Event.SETTLED if lasted or (self._calm_s >= CALM_S and not self._far) else None

    def _screened(self, believed: Mapping[str, float]) -> dict[str, float]:
        """A reading that may still be the stop's counts for no more than the usual value."""
        values = dict(believed)
        for name, usual in self._usual.items():
            value, is_density = believed.get(name, math.inf), name == FEED_CONCENTRATION
            if value > THICK * usual or (is_density and self._washed is None):
                values[name] = usual
            elif is_density and value < FALLING * (self._washed or 0):
                values[name] = min(value, usual)
        return values
