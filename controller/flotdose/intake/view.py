"""Raw readings become the view: what the controller may believe about the process."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import NamedTuple

from flotdose.alarms import Alarm, Condition
from flotdose.intake.feed import FeedState, FeedWatch, as_screened
from flotdose.intake.readings import Frame, Quality, Reading, Result, Source, shortest_step_s
from flotdose.intake.screening import Assay, Gauge, Screen
from flotdose.intake.steady import SteadyRatios, departures
from flotdose.intake.window import GAP_S, Row, RowBuilder
from flotdose.reasons import Reason, Why
from flotdose.settings.schema import Settings
from flotdose.settings.signals import Signal

PASSAGE_S = 3600.0
"""The longest that the first coal after a stop takes to reach the ash sampler."""
READBACK_RANGE = 100
"""Times a pump's `max`. Operators may pass that, and a stopped drive may read far below zero."""
PACE_FRAMES = 100
"""The shortest step among a history's first frames is the length of its rows."""
_REJECTED = (Quality.BAD, Quality.OUT_OF_RANGE, Quality.SPIKE, Quality.FLAT)


class View(NamedTuple):
    """The process at one step."""

    now: float
    dt: float
    """Seconds since the step before, not counting a gap."""
    values: Mapping[str, float]
    """The last believed value of each signal that has ever had one."""
    lost: Mapping[str, Reason]
    """The signals whose value is no longer current, and why."""
    doses: Mapping[str, float] | None
    """The doses in use, if all are known."""
    feed: FeedState
    load: float
    """What doses are in proportion to: the screened solids, or what the meters tell of them."""
    usual_load: float
    solids_tph: float | None
    """The load, where it is known in t/h."""
    steady: Mapping[str, float]
    """The steady dose for a unit of load, of each reagent that has one."""
    settled_since: float
    """When the last stop, upset or priming ended. It is infinite while one is under way."""
    obstacle: Reason | None
    """Which essential signals are not good enough to dose on, if any."""
    results: list[Result]
    """The assays that are new at this step."""
    withdrawn: list[Result]
    """Those that people have taken back since the last step."""
    rejected: Mapping[str, float]
    """The newest value of each assay, where screening did not believe it."""
    rows: list[Row]
    """The rows that this step closed."""
    conditions: list[Condition]

    @property
    def usable(self) -> bool:
        return not self.obstacle

    @property
    def settled(self) -> bool:
        return self.settled_since < math.inf


class InputState(NamedTuple):
    """What is known of one signal or dose in use, for a person to see."""

    value: float | None
    """The last that was believed. A dose has one only while it is good."""
    age_s: float | None
    """For an assay, it counts from the sampling."""
    quality: Reason
    is_current: bool


class Intake:
    """The screening of every signal, and the averaging of steps into rows."""

    def __init__(self, settings: Settings) -> None:
        signals = settings.signals.items()
        self.gauges = {name: Gauge(signal) for name, signal in signals if not signal.assay}
        self.assays = {name: Assay(name, signal) for name, signal in signals if signal.assay}
        self._screens: dict[str, Screen] = {**self.gauges, **self.assays}
        self.pumps = {name: Gauge(Signal()) for name in settings.reagents}
        self.feed = FeedWatch(settings, self.gauges)
        self.steady = SteadyRatios(settings.reagents)
        self._rows = RowBuilder()
        self._entered: dict[tuple[str, float], tuple[Result, bool]] = {}
        self._before: float | None = None
        self._stood_s = 0.0
        self._settled_since = self._stopped_at = -math.inf
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._settings, self.steady.reagents = settings, settings.reagents
        self._indicators = {n for n in settings.indicators if not settings.signals[n].essential}
        """The soft sensor has one alarm for all of these."""
        self.feed.configure(settings)
        at_least = settings.control.at_least
        for name, screen in self._screens.items():
            signal = as_screened(name, settings) if name in settings.signals else screen.signal
            scaled = {"stale_s": at_least(signal.stale_s, 3), "flat_s": at_least(signal.flat_s, 30)}
            screen.signal = signal.model_copy(update=scaled)
        for name, reagent in settings.reagents.items():
            self.pumps[name].signal = Signal(
                unit=reagent.unit,
                min=-READBACK_RANGE * reagent.max,
                max=READBACK_RANGE * reagent.max,
                stale_s=at_least(settings.plc.timeout_s, 3),
            )

    def warm(self, rows: Iterable[Row]) -> None:
        """Learn the usual feed and the steady g/t from settled rows."""
        needed, row_s = {*self.feed.solids.meters, *self.pumps}, self._settings.control.row_s
        for values in (row.values for row in rows if needed <= row.values.keys()):
            if (load := self.feed.solids.load(values)) > 0:
                self.feed.learn(values, row_s)
                self.steady.learn(values, load, row_s)
        self.steady.assume(self.steady.ratios, recent=False)

    def resume_assays(
        self, results: Iterable[Result], now: float, ages_s: Mapping[str, float] | None = None
    ) -> None:
        """Without the ages that an earlier run counted, a stale result is only history."""
        latest = {r.signal: r for r in sorted(results, key=lambda result: result.sampled)}
        for name, result in latest.items():
            assay = self._assay(name)
            if ages_s is not None or now - result.sampled <= assay.signal.stale_s:
                assay.stand_on(result)
                assay.excused_until = now - (ages_s or {}).get(name, math.inf)

    def assay_ages_s(self) -> dict[str, float]:
        now, assays = self._before, self.assays.items()
        return {name: now - assay.aged_from for name, assay in assays} if now else {}

    def states(self) -> dict[str, InputState]:
        """They show a person's entry at once, and so may be newer than the last view."""
        now, states = self._before or 0.0, {}
        lost = self._lost(now)
        for name, screen in self._screens.items():
            stale = isinstance(screen, Assay) and screen.is_stale(now)
            quality = Why.QUALITY(quality=Quality.STALE) if stale else screen.describe()
            age_s = None if screen.time is None else max(0.0, now - screen.time)
            states[name] = InputState(screen.value, age_s, quality, name not in lost)
        for name, pump in self.pumps.items():
            dose = pump.value and max(pump.value, 0.0) if pump.usable else None
            states[name] = InputState(dose, None, pump.describe(), pump.usable)
        return states

    def enter(self, result: Result, newest: Result | None, *, withdrawn: bool) -> None:
        """Pass a person's entry on at the next step. `newest` is now that of its assay."""
        self._entered[result.signal, result.sampled] = result, withdrawn
        self._assay(result.signal).stand_on(newest)

    @property
    def has_entries(self) -> bool:
        """Whether one is waiting for the next step."""
        return bool(self._entered)

    def _assay(self, name: str) -> Assay:
        """One that the config does not declare is followed from its first result on."""
        if name not in self.assays:
            self.assays[name] = self._screens[name] = Assay(name, self._settings.assays[name])
        return self.assays[name]

    def take(
        self,
        now: float,
        readings: Mapping[str, Reading],
        *,
        manual: bool,
        unsteady: Collection[str] = (),
        losing_coal: bool = False,
    ) -> View:
        """`unsteady` names the reagents whose dose in use is a limit's or a fallback's.

        While the bank is `losing_coal`, a reagent may not be arriving, so no row is learnt from.
        """
        control, feed = self._settings.control, self.feed
        if self._before is None:
            self._before = now - control.cycle_s
            for assay in self.assays.values():
                if assay.time is None:
                    assay.excused_until = now
        dt, self._before = min(now - self._before, max(GAP_S, control.cycle_s)), now

        for name, gauge in self.gauges.items():
            gauge.update(now, readings.get(name), dt, idle=feed.state is FeedState.STOPPED)
        feed.update(dt)
        results, withdrawn = list[Result](), list[Result]()
        for result, is_withdrawn in self._entered.values():
            (withdrawn if is_withdrawn else results).append(result)
        self._entered.clear()
        results += self._take_assays(now, dt, readings)
        values = {name: s.value for name, s in self._screens.items() if s.value is not None}
        lost = self._lost(now)
        obstacle, conditions = self._faults(now, lost)

        in_use = self._take_pumps(now, readings)
        doses = in_use if len(in_use) == len(self.pumps) else None
        if doses and not obstacle and feed.near_usual:
            self.steady.learn(doses, feed.load, dt, unsteady)
        primed = manual and doses and departures(doses, self.steady.ratios, feed.load)
        settled = feed.steady and not primed
        self._settled_since = min(self._settled_since, now) if settled else math.inf

        good = {name: value for name, value in values.items() if name not in lost} | in_use
        return View(
            now=now,
            dt=dt,
            values=values,
            lost=lost,
            doses=doses,
            feed=feed.state,
            load=feed.load,
            usual_load=feed.usual_load,
            solids_tph=feed.load if feed.in_tph else None,
            steady=self.steady.ratios,
            settled_since=self._settled_since,
            obstacle=obstacle,
            results=results,
            withdrawn=withdrawn,
            rejected=self._rejected() if conditions else {},
            rows=self._rows.add(Row(now, good, manual, settled and not losing_coal), control.row_s),
            conditions=conditions,
        )

    def _take_assays(self, now: float, dt: float, readings: Mapping[str, Reading]) -> list[Result]:
        results = []
        stopped, spacing_s = self.feed.state is FeedState.STOPPED, self._settings.control.row_s / 2
        self._stood_s = self._stood_s + dt if stopped else 0.0
        if stopped:
            self._stopped_at = now
        # Thin feed on either side of a stop leaves the sampler without coal too.
        thin = (
            self.feed.state is not FeedState.RUNNING and self.feed.load < self.feed.usual_load / 2
        )
        interrupted = stopped or thin
        for name, assay in self.assays.items():
            assay.idle = now - self._stopped_at < PASSAGE_S
            if stopped and self._stood_s < PASSAGE_S:
                assay.empty = None
            elif stopped and (reading := readings.get(name)):
                assay.empty = reading.value
            if name in readings and (result := assay.update(readings[name], spacing_s)):
                results.append(result)
            # A stop runs the age backwards: a short one pauses it, and a night starts it afresh.
            if interrupted and now - dt - assay.aged_from <= assay.signal.stale_s:
                assay.excused_until = min(assay.aged_from + 2 * dt, now + PASSAGE_S)
        return results

    def _rejected(self) -> dict[str, float]:
        return {
            name: assay.latest.value
            for name, assay in self.assays.items()
            if assay.quality in (Quality.SPIKE, Quality.OUT_OF_RANGE) and not assay.idle
            if assay.latest and assay.latest.value is not None
        }

    def _take_pumps(self, now: float, readings: Mapping[str, Reading]) -> dict[str, float]:
        for name, pump in self.pumps.items():
            pump.update(now, readings.get(name), idle=True)
        good = ((name, pump.value) for name, pump in self.pumps.items() if pump.usable)
        return {name: max(0.0, dose) for name, dose in good if dose is not None}

    def _lost(self, now: float) -> dict[str, Reason]:
        lost = {name: gauge.describe() for name, gauge in self.gauges.items() if not gauge.usable}
        for name, assay in self.assays.items():
            if (is_stale := assay.is_stale(now)) or assay.time is None:
                lost[name] = Why.QUALITY(quality=Quality.STALE if is_stale else Quality.MISSING)
        return lost

    def _faults(
        self, now: float, lost: Mapping[str, Reason]
    ) -> tuple[Reason | None, list[Condition]]:
        conditions, obstacles = list(self.feed.conditions()), []
        for name, why in lost.items():
            if name in self.assays or name in self._indicators or not self.feed.needs(name):
                continue
            if essential := self.gauges[name].signal.essential:
                obstacles.append(Why.LOST(signal=name, state=why))
            alarm = Alarm.INPUT_LOST if essential else Alarm.SIGNAL_FAULT
            conditions.append(Condition(alarm, name, why))
        is_fed = self.feed.state is not FeedState.STOPPED
        for name, assay in self.assays.items():
            if name in lost and is_fed and name in self._settings.signals and assay.is_stale(now):
                age_s = now - (assay.aged_from if assay.time is None else assay.time)
                conditions.append(Condition(Alarm.ASH_STALE, name, Why.AGE(minutes=age_s / 60)))
            if assay.quality in _REJECTED and not assay.idle:
                conditions.append(Condition(Alarm.ASSAY_REJECTED, name, assay.describe()))
        return Why.SEVERAL(reasons=obstacles) if obstacles else None, conditions


def views(frames: Iterable[Frame], settings: Settings) -> Iterator[View]:
    """Screen recorded data as live data would be."""
    first = list(islice(frames := iter(frames), PACE_FRAMES))
    intake = Intake(settings.stepped_every(shortest_step_s(frame.time for frame in first)))
    for frame in chain(first, frames):
        yield intake.take(frame.time, frame.readings, manual=not frame.auto)


def digest(frames: Iterable[Frame], settings: Settings) -> tuple[list[Row], list[Result]]:
    """What a warm start needs of recorded data."""
    rows: list[Row] = []
    results: list[Result] = []
    for view in views(frames, settings):
        rows += view.rows
        results += (result._replace(source=Source.HISTORY) for result in view.results)
    return rows, results
