"""Turns conditions into alarms, with delays against chatter."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from flotdose.control.alarms import CLEAR_DELAY_S, Alarm, Condition


class AlarmChange(NamedTuple):
    condition: Condition
    raised: bool


@dataclass(slots=True)
class _Watch:
    condition: Condition
    present_s: float = 0.0
    absent_s: float = 0.0
    raised: bool = False


class Annunciator:
    def __init__(self) -> None:
        self._watches: dict[tuple[Alarm, str], _Watch] = {}

    @property
    def active(self) -> list[Condition]:
        """The raised alarms, worst first."""
        raised = [watch.condition for watch in self._watches.values() if watch.raised]
        return sorted(raised, key=lambda condition: -condition.alarm.value.severity)

    def update(self, conditions: Iterable[Condition], dt: float) -> list[AlarmChange]:
        present = {(condition.alarm, condition.subject): condition for condition in conditions}
        changes = []
        for key, condition in present.items():
            watch = self._watches.setdefault(key, _Watch(condition))
            watch.condition, watch.absent_s = condition, 0.0
            watch.present_s += dt
            if not watch.raised and watch.present_s >= condition.alarm.value.delay_s:
                watch.raised = True
                changes.append(AlarmChange(condition, raised=True))
        for key in [key for key in self._watches if key not in present]:
            watch = self._watches[key]
            watch.absent_s += dt
            if watch.absent_s >= CLEAR_DELAY_S:
                del self._watches[key]
                if watch.raised:
                    changes.append(AlarmChange(watch.condition, raised=False))
        return changes
