"""Reads the PLC's side of the handshake: is it alive, are we enabled, do the pumps follow?"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from flotdose.control import tags
from flotdose.control.alarms import Alarm, Condition
from flotdose.control.intake import View
from flotdose.control.readings import Reading
from flotdose.control.screening import Gauge
from flotdose.control.settings import Settings
from flotdose.control.signals import Signal

ALLOWANCE = 0.005
"""Of a pump's range, beside its tolerance: for rounding to an integer tag, and noise near zero."""


class PlcState(NamedTuple):
    alive: bool
    """Its heartbeat moves and its tags are good, so what we write rests on fresh facts."""
    enabled: bool | None
    """None while we cannot know."""
    pump_fault: str
    """Why the pumps cannot be trusted with our setpoints, if they cannot."""
    conditions: list[Condition]


class Handshake:
    def __init__(self, settings: Settings, wired: Collection[str]) -> None:
        own = {tags.ENABLE, tags.PLC_HEARTBEAT, tags.PLC_FALLBACK, tags.ASH_TARGET}
        own |= {name + suffix for name in settings.reagents for suffix in (tags.FLOW, tags.REMOTE)}
        self._gauges = {name: Gauge(Signal()) for name in wired if name in own}
        self._flags = [n for n in self._gauges if n == tags.ENABLE or n.endswith(tags.REMOTE)]
        self._takeovers = self._gauges.keys() & {tags.ENABLE, tags.PLC_FALLBACK}
        self.manual = False
        """Whether people are known to set the doses."""
        self._beat: float | None = None
        self._still_s = float("inf")
        self._astray_s = dict.fromkeys(settings.reagents, 0.0)
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self._timeout_s = settings.control.at_least(settings.plc.timeout_s, 3)
        self.target = settings.target.clean_ash if settings.target else None
        """The ash target in force: the configured one, or the last valid one from its tag."""
        for name, gauge in self._gauges.items():
            low = high = None
            if name == tags.ASH_TARGET and (target := settings.target):
                low, high = target.clean_ash - target.max_shift, target.clean_ash + target.max_shift
            gauge.signal = Signal(min=low, max=high, stale_s=self._timeout_s, sentinels=())

    def listen(self, now: float, readings: Mapping[str, Reading]) -> None:
        for name, gauge in self._gauges.items():
            gauge.update(now, readings.get(name), steady=False)
        self.manual = all(self._value(name) == 0 for name in self._takeovers)

    def judge(self, view: View, sent: Mapping[str, float] | None) -> PlcState:
        """`sent` holds the setpoints that the pumps should now be following, if any."""
        conditions = self._read_target()
        if not self._settings.control.write:
            if view.doses is None:
                conditions.append(Condition(Alarm.SIGNAL_FAULT, "doses in use", "not good"))
            return PlcState(False, None, "", conditions)
        if silence := self._silence(view):
            return PlcState(False, None, "", [*conditions, Condition(Alarm.PLC_LOST, "", silence)])
        faults = [f for name in self._astray_s if (f := self._pump_fault(name, view, sent))]
        for name, gauge in self._gauges.items():
            if name.endswith(tags.FLOW) and not gauge.usable:
                conditions.append(Condition(Alarm.SIGNAL_FAULT, name, gauge.describe()))
        pump_fault = f"{faults[0].alarm}: {faults[0].subject}" if faults else ""
        return PlcState(True, self._value(tags.ENABLE) == 1, pump_fault, conditions + faults)

    def _value(self, name: str) -> float | None:
        gauge = self._gauges.get(name)
        return gauge.value if gauge and gauge.usable else None

    def _read_target(self) -> list[Condition]:
        gauge = self._gauges.get(tags.ASH_TARGET)
        if gauge is None or self.target is None:
            return []
        if not gauge.usable:
            return [Condition(Alarm.TARGET_REJECTED, tags.ASH_TARGET, gauge.describe())]
        self.target = gauge.value
        return []

    def _silence(self, view: View) -> str:
        """What keeps us from trusting the PLC's tags, if anything does."""
        if tags.PLC_HEARTBEAT in self._gauges:
            # It takes two values to see a beat: a gateway may serve one from a dead PLC.
            beat, before = self._value(tags.PLC_HEARTBEAT), self._beat
            if beat is None:
                self._still_s = float("inf")
            else:
                self._still_s = 0.0 if before not in (None, beat) else self._still_s + view.dt
            self._beat = beat
            if self._still_s > self._timeout_s:
                return f"{tags.PLC_HEARTBEAT} {'is not heard' if beat is None else 'stands still'}"
        for name in self._flags:
            if self._value(name) not in (0, 1):
                gauge = self._gauges[name]
                return f"{name} is {'neither 0 nor 1' if gauge.usable else gauge.describe()}"
        return "the doses in use are not good" if view.doses is None else ""

    def _pump_fault(
        self, name: str, view: View, sent: Mapping[str, float] | None
    ) -> Condition | None:
        if self._value(name + tags.REMOTE) == 0:
            return Condition(Alarm.PUMP_LOCAL, name)
        plc, detail = self._settings.plc, ""
        if sent and view.doses:
            allowance = ALLOWANCE * self._settings.reagents[name].max
            for what, value, tolerance in (
                ("read-back", view.doses[name], plc.readback_tolerance),
                ("measured flow", self._value(name + tags.FLOW), plc.flow_tolerance),
            ):
                if (
                    value is not None
                    and abs(value - sent[name]) > tolerance * sent[name] + allowance
                ):
                    detail = f"setpoint {sent[name]:.4g}, {what} {value:.4g}"
        self._astray_s[name] = self._astray_s[name] + view.dt if detail else 0.0
        if self._astray_s[name] >= self._settings.control.at_least(plc.follow_s, 3):
            return Condition(Alarm.PUMP_NOT_FOLLOWING, name, detail)
        return None
