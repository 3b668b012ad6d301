"""The PLC's tags tell whether it is alive, whether we are enabled and whether the pumps follow."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from flotdose.alarms import Alarm, Condition
from flotdose.intake.feed import FeedState
from flotdose.intake.readings import Reading
from flotdose.intake.screening import Gauge
from flotdose.intake.steady import departures
from flotdose.intake.view import View
from flotdose.reasons import Reason, Why
from flotdose.settings import tags
from flotdose.settings.schema import Settings
from flotdose.settings.signals import Signal

ALLOWANCE = 0.005
"""Of a pump's range, beside its tolerance: for rounding to an integer tag, and noise near zero."""
_TAKEOVERS = {tags.ENABLE, tags.PLC_FALLBACK}


GPT_CHANGE, DOSE_CHANGE = 1.15, 1.02
"""A fallback keeps either the g/t or the dose. A person changes both, by at least these factors."""
CONFIRM_S = 90.0
"""A take-over must last this long, so that one noisy step cannot pass for it."""
SWITCH_S = 15.0
"""How long the PLC's doses may take to show the fallback, or a pump's return from local."""


class PlcState(NamedTuple):
    """What the handshake shows at one step."""

    silence: Reason | None
    """What keeps us from trusting the PLC's tags. Without it, what we write rests on facts."""
    enabled: bool | None
    """None while we cannot know."""
    pump_fault: Reason | None
    """Why the pumps cannot be trusted with our setpoints, if they cannot."""
    conditions: list[Condition]

    @property
    def alive(self) -> bool:
        return not self.silence


class Handshake:
    """The screening of the PLC's tags, and the check of the pumps against their setpoints."""

    def __init__(self, settings: Settings, wired: Collection[str]) -> None:
        own = {tags.ENABLE, tags.PLC_HEARTBEAT, tags.PLC_FALLBACK, tags.ASH_TARGET}
        own |= {name + suffix for name in settings.reagents for suffix in (tags.FLOW, tags.REMOTE)}
        self._gauges = {name: Gauge(Signal()) for name in wired if name in own}
        self._takeovers = self._gauges.keys() & _TAKEOVERS
        self._metered = [name for name in settings.reagents if name + tags.FLOW in self._gauges]
        self._flags = [n for n in self._gauges if n == tags.ENABLE or n.endswith(tags.REMOTE)]
        self.target: float | None = None
        """The ash target in force: the configured one, or the last valid one from its tag."""
        self.outdated_target: float | None = None
        """What that tag held for the last grade. It does not count until it has changed."""
        self._settings = settings
        self._beat: float | None = None
        self._still_s = float("inf")
        self._astray_s = dict.fromkeys(settings.reagents, 0.0)
        self._expected: deque[tuple[float, Mapping[str, float]]] = deque()
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        before, target, self._settings = self._settings.target, settings.target, settings
        self._timeout_s = settings.control.at_least(settings.plc.timeout_s, 3)
        same = before and target and before.clean_ash == target.clean_ash
        self.keep_target(self.target if same else None)
        tag = self._gauges.get(tags.ASH_TARGET)
        if before and target and before.grade != target.grade and tag and tag.latest:
            held = tag.latest.value
            fits = held is None or abs(held - target.clean_ash) <= target.tolerance / 2
            self.outdated_target = None if fits else held
        for name, gauge in self._gauges.items():
            low = high = None
            if name == tags.ASH_TARGET and target:
                low, high = target.clean_ash - target.max_shift, target.clean_ash + target.max_shift
            gauge.signal = Signal(min=low, max=high, stale_s=self._timeout_s, sentinels=())

    def keep_target(self, known: float | None) -> None:
        """The last valid target from the tag stands while the config still allows it."""
        target = self._settings.target
        self.target = target.clean_ash if target else None
        wired = tags.ASH_TARGET in self._gauges
        if known and target and wired and abs(known - target.clean_ash) <= target.max_shift:
            self.target = known

    def listen(self, now: float, readings: Mapping[str, Reading]) -> None:
        for name, gauge in self._gauges.items():
            gauge.update(now, readings.get(name), idle=True)

    @property
    def manual(self) -> bool:
        """Whether the PLC's tags say that people set the doses."""
        return all(self.value(name) == 0 for name in self._takeovers)

    @property
    def flows(self) -> dict[str, float | None]:
        """Each measured reagent flow that is wired."""
        return {n: (flow := self.value(n + tags.FLOW)) and max(flow, 0.0) for n in self._metered}

    def judge(
        self, view: View, sent: Mapping[str, float] | None, inhibit: Reason | None = None
    ) -> PlcState:
        """`sent` holds the setpoints that the pumps should now be following, if any.

        A service with an `inhibit` on its writes must not take the pumps for its own.
        """
        conditions = self._read_target()
        if inhibit and inhibit.code is Why.ANOTHER_SERVICE:
            conditions.append(Condition(Alarm.ANOTHER_SERVICE, "", inhibit))
        if not self._settings.control.write:
            if view.doses is None:
                conditions.append(
                    Condition(Alarm.SIGNAL_FAULT, "doses in use", Why.DOSES_UNKNOWN())
                )
            return PlcState(Why.WRITE_OFF(), None, None, conditions)
        if (silence := self._silence(view)) and not (inhibit and inhibit.code is Why.PAUSED):
            return PlcState(
                silence, None, None, [*conditions, Condition(Alarm.PLC_LOST, "", silence)]
            )
        if inhibit:
            return PlcState(inhibit, None, None, conditions)
        faults = self._pump_faults(view, sent)
        for name in self._metered:
            if not (gauge := self._gauges[name + tags.FLOW]).usable:
                conditions.append(Condition(Alarm.SIGNAL_FAULT, name + tags.FLOW, gauge.describe()))
        pump_fault = faults[0].as_reason() if faults else None
        return PlcState(None, self.value(tags.ENABLE) == 1, pump_fault, conditions + faults)

    def value(self, name: str) -> float | None:
        """None unless the tag is wired and good."""
        gauge = self._gauges.get(name)
        return gauge.value if gauge and gauge.usable else None

    def _read_target(self) -> list[Condition]:
        gauge = self._gauges.get(tags.ASH_TARGET)
        if gauge is None or self.target is None:
            return []
        if not gauge.usable:
            return [Condition(Alarm.TARGET_REJECTED, tags.ASH_TARGET, gauge.describe())]
        if gauge.value == self.outdated_target:
            detail = Why.SET_FOR_LAST_GRADE(value=gauge.value or 0)
            return [Condition(Alarm.TARGET_REJECTED, tags.ASH_TARGET, detail)]
        self.target, self.outdated_target = gauge.value, None
        return []

    def _silence(self, view: View) -> Reason | None:
        """What keeps us from trusting the PLC's tags, if anything does."""
        if tags.PLC_HEARTBEAT in self._gauges:
            # It takes two values to see a beat: a gateway may serve one from a dead PLC.
            beat, before = self.value(tags.PLC_HEARTBEAT), self._beat
            if beat is None:
                self._still_s = float("inf")
            else:
                self._still_s = 0.0 if before not in (None, beat) else self._still_s + view.dt
            self._beat = beat
            if self._still_s > self._timeout_s:
                return (Why.NOT_HEARD if beat is None else Why.STANDS_STILL)(tag=tags.PLC_HEARTBEAT)
        for name in self._flags:
            if self.value(name) not in (0, 1):
                gauge = self._gauges[name]
                lost = Why.LOST(signal=name, state=gauge.describe())
                return Why.NOT_A_FLAG(tag=name) if gauge.usable else lost
        return Why.DOSES_UNKNOWN() if view.doses is None else None

    def _pump_faults(self, view: View, sent: Mapping[str, float] | None) -> list[Condition]:
        """A blocked line shows whoever doses, so the flow is always held against the dose."""
        assert view.doses is not None
        plc, flows, faults = self._settings.plc, self.flows, []
        # Read-backs come late, so on a ramp they match a setpoint from a little while ago.
        self._expected.append((view.now, sent or view.doses))
        while self._expected[0][0] < view.now - plc.follow_s / 2:
            self._expected.popleft()
        for name, in_use in view.doses.items():
            detail = self._mismatch(name, Why.FLOW_DIFFERS, flows.get(name), plc.flow_tolerance)
            detail = detail or self._mismatch(
                name, Why.READ_BACK_DIFFERS, in_use, plc.readback_tolerance
            )
            if not in_use and view.feed in (FeedState.STARTING, FeedState.UNSTEADY):
                detail = None  # The PLC's own threshold for a stop may be above ours.
            self._astray_s[name] = self._astray_s[name] + view.dt if detail else 0.0
            if self.value(name + tags.REMOTE) == 0:
                faults.append(Condition(Alarm.PUMP_LOCAL, name))
            elif detail and self._astray_s[name] >= self._settings.control.at_least(
                plc.follow_s, 3
            ):
                faults.append(Condition(Alarm.PUMP_NOT_FOLLOWING, name, detail))
        return faults

    def _mismatch(
        self, name: str, why: Why, value: float | None, tolerance: float
    ) -> Reason | None:
        if value is None or value == self._expected[-1][1][name]:
            return None
        recent = [doses[name] for _, doses in self._expected]
        nearest = min(max(value, min(recent)), max(recent))
        allowed = tolerance * nearest + ALLOWANCE * self._settings.reagents[name].max
        differs = abs(value - nearest) > allowed
        return why(setpoint=recent[-1], value=value) if differs else None


class FallbackWatch:
    """Who doses once enable has cleared: a person, or the PLC's fallback.

    The `plc_fallback` tag tells. Without it, enable that clears while the service has dropped out
    means the fallback, until the doses change in a way that only a person would change them.
    """

    def __init__(self) -> None:
        self.cause: Reason | None = None
        """Why the service dropped out while it was enabled. The first cause is kept."""
        self.active = False
        self._found: tuple[Mapping[str, float], float] | None = None
        """The doses and the load, as the fallback first had them."""
        self._by_hand_s = self._switched_at = 0.0

    def update(
        self,
        enable: float | None,
        flag: float | None,
        trouble: Reason | None,
        view: View,
        *,
        local: bool,
    ) -> None:
        """`trouble` is why the service cannot keep the PLC's watchdog fed, if it cannot."""
        if enable != 0 or local or not (view.usable and self._switched_at):
            self._found, self._switched_at = None, view.now
        if enable == 1:
            self.cause = trouble and (self.cause or trouble)
            self.active, self._by_hand_s = False, 0.0
        elif enable is None:
            self.cause = self.cause or trouble
        else:
            by_hand = self._changed_by_hand(view) if flag is None else flag == 0
            self._by_hand_s = self._by_hand_s + view.dt if by_hand else 0.0
            if self._by_hand_s >= CONFIRM_S:
                self.cause = self._found = None
            self.active = bool(self.cause) if flag is None else flag == 1

    def conditions(self) -> Iterator[Condition]:
        if self.active:
            yield Condition(Alarm.PLC_FALLBACK, "", self.cause or Why.HEARTBEAT_MISSED())

    def _changed_by_hand(self, view: View) -> bool:
        switched = view.now - view.dt - self._switched_at > SWITCH_S  # however slow the steps
        if not (self.cause and switched and view.settled and view.doses):
            return False
        doses, load = self._found = self._found or (view.doses, view.load)
        gpt_changed = departures(view.doses, doses, view.load / load, GPT_CHANGE)
        return bool(gpt_changed & departures(view.doses, doses, 1, DOSE_CHANGE))
