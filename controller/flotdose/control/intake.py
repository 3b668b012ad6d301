"""From raw readings to what the controller may believe about the process."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from flotdose.control import units
from flotdose.control.alarms import Alarm, Condition
from flotdose.control.feed import FeedState, FeedWatch
from flotdose.control.readings import Frame, Quality, Reading, Result
from flotdose.control.screening import Assay, Gauge, Screen, check
from flotdose.control.settings import Settings
from flotdose.control.signals import FEED_CONCENTRATION, FEED_FLOW, Signal
from flotdose.control.window import GAP_S, Row, RowBuilder
from flotdose.errors import InputError

_REJECTED = (Quality.BAD, Quality.OUT_OF_RANGE, Quality.SPIKE, Quality.FLAT)


class View(NamedTuple):
    """The process at one step."""

    now: float
    dt: float
    """Seconds since the step before, not counting a gap."""
    values: Mapping[str, float]
    """The last believed value of each signal that has ever had one."""
    lost: Mapping[str, str]
    """The signals whose value is no longer current, and why."""
    doses: Mapping[str, float] | None
    """The doses in use, if all are known."""
    solids_tph: float | None
    load: float
    """What doses are in proportion to: the solids, or failing them the flow, or 1."""
    feed: FeedState
    obstacle: str
    """Which essential signals are not good enough to dose on, if any."""
    results: list[Result]
    """The assays that are new at this step."""
    rows: list[Row]
    """The rows that this step closed."""
    conditions: list[Condition]

    @property
    def usable(self) -> bool:
        return not self.obstacle


class Intake:
    def __init__(self, settings: Settings) -> None:
        signals = settings.signals.items()
        self.gauges = {name: Gauge(signal) for name, signal in signals if not signal.assay}
        self.assays = {name: Assay(name, signal) for name, signal in signals if signal.assay}
        self._screens: dict[str, Screen] = {**self.gauges, **self.assays}
        self.pumps = {name: Gauge(Signal()) for name in settings.reagents}
        self.feed = FeedWatch()
        self._rows = RowBuilder(settings.control.row_s)
        self._entered: list[Result] = []
        self._started: float | None = None
        self._before: float | None = None
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        at_least = settings.control.at_least
        for name, signal in settings.signals.items():
            scaled = {"stale_s": at_least(signal.stale_s, 3), "flat_s": at_least(signal.flat_s, 30)}
            self._screens[name].signal = signal.model_copy(update=scaled)
        for name, reagent in settings.reagents.items():
            # Operators may run a pump past the range that we are allowed.
            self.pumps[name].signal = Signal(
                unit=reagent.unit,
                min=-0.02 * reagent.max,
                max=3 * reagent.max,
                stale_s=at_least(settings.plc.timeout_s, 3),
            )

    def enter(self, name: str, reading: Reading) -> Result:
        """Take an assay that a person typed. It counts from the next step."""
        if name not in self.assays:
            raise InputError(f"{name} is not an assay. Choose from: {', '.join(self.assays)}")
        assay = self.assays[name]
        result = assay.judge(reading)
        if result is None:
            raise InputError(f"{name} = {reading.value} was not taken: {_why_refused(assay)}")
        self._entered.append(result)
        return result

    def take(self, now: float, readings: Mapping[str, Reading], *, manual: bool) -> View:
        settings = self._settings
        cycle_s = settings.control.cycle_s
        dt = cycle_s if self._before is None else min(now - self._before, max(GAP_S, cycle_s))
        self._before = now

        results = self._take_assays(readings)
        self._take_gauges(now, dt, readings)
        values = {name: s.value for name, s in self._screens.items() if s.value is not None}
        lost, conditions = self._faults(now)
        obstacle = self._obstacle(lost) if lost else ""

        in_use = {
            name: max(0.0, pump.value)
            for name, pump in self.pumps.items()
            if pump.value is not None and pump.usable
        }
        doses = in_use if len(in_use) == len(self.pumps) else None
        solids = units.solids_tph(values, settings.signals, settings.feed.solids_density_g_ml)
        load = _load(values) if solids is None else solids
        if doses and not obstacle:
            self.feed.note_doses(doses, load, dt)

        good = {name: value for name, value in values.items() if name not in lost} | in_use
        rows = self._rows.add(Row(now, good, manual, self.feed.steady))
        state = self.feed.state
        return View(
            now, dt, values, lost, doses, solids, load, state, obstacle, results, rows, conditions
        )

    def _obstacle(self, lost: Mapping[str, str]) -> str:
        """With no feed, only the flow is needed: to see it come back."""
        stopped, signals = self.feed.state is FeedState.STOPPED, self._settings.signals
        needed = [n for n in lost if (n == FEED_FLOW if stopped else signals[n].essential)]
        return ", ".join(f"{name} is {lost[name]}" for name in needed)

    def _take_assays(self, readings: Mapping[str, Reading]) -> list[Result]:
        results, self._entered = self._entered, []
        spacing_s = self._settings.control.row_s / 2
        for name, assay in self.assays.items():
            if name in readings and (result := assay.update(readings[name], spacing_s)):
                results.append(result)
        return results

    def _take_gauges(self, now: float, dt: float, readings: Mapping[str, Reading]) -> None:
        steady = self.feed.state is not FeedState.STOPPED
        for name, gauge in self.gauges.items():
            gauge.update(now, readings.get(name), steady=steady)
        for name, pump in self.pumps.items():
            pump.update(now, readings.get(name), steady=False)
        if flow := self.gauges.get(FEED_FLOW):
            # A stop looks like a spike at first, and has a delay of its own.
            latest = flow.latest.value if flow.latest and flow.usable else None
            self.feed.update(latest, dt, self._settings.feed)

    def _faults(self, now: float) -> tuple[dict[str, str], list[Condition]]:
        if self._started is None:
            self._started = now
        lost: dict[str, str] = {
            name: g.describe() for name, g in self.gauges.items() if not g.usable
        }
        stopped = self.feed.state is FeedState.STOPPED
        conditions = [Condition(Alarm.FEED_STOPPED)] if stopped else []
        for name, why in lost.items():
            if name == FEED_FLOW or not stopped:  # with no feed the other instruments read anything
                essential = self.gauges[name].signal.essential
                alarm = Alarm.INPUT_LOST if essential else Alarm.SIGNAL_FAULT
                conditions.append(Condition(alarm, name, why))
        for name, assay in self.assays.items():
            age_s = now - (self._started if assay.time is None else assay.time)
            too_old = age_s > assay.signal.stale_s
            if too_old or assay.time is None:
                lost[name] = Quality.STALE if too_old else Quality.MISSING
            if too_old and self.feed.steady:
                conditions.append(Condition(Alarm.ASH_STALE, name, f"{age_s / 60:.0f} min old"))
            if assay.quality in _REJECTED and not stopped:
                conditions.append(Condition(Alarm.ASSAY_REJECTED, name, assay.describe()))
        return lost, conditions


def digest(frames: Iterable[Frame], settings: Settings) -> tuple[list[Row], list[Result]]:
    """Screen recorded data as live data would be, into what a warm start needs."""
    intake = Intake(settings.stepped_by_row())
    rows: list[Row] = []
    results: list[Result] = []
    for frame in frames:
        view = intake.take(frame.time, frame.readings, manual=not frame.auto)
        rows += view.rows
        results += view.results
    return rows, results


def _load(values: Mapping[str, float]) -> float:
    return max(0.0, values.get(FEED_FLOW, 1.0)) * max(0.0, values.get(FEED_CONCENTRATION, 1.0))


def _why_refused(assay: Assay) -> str:
    signal = assay.signal
    match assay.quality:
        case Quality.OUT_OF_RANGE:
            return f"it is outside the configured range, {signal.min} to {signal.max}"
        case Quality.SPIKE:
            return f"it is far from the last result, {assay.value}. If it is right, enter it again"
        case Quality.FLAT:
            return "the last dozen results were all the same"
        case _ if assay.latest and check(assay.latest.value, signal) is Quality.GOOD:
            return "its sampling time is in the future"
        case _:
            return "it is no measurement"
