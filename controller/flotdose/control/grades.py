"""The grade in force is chosen by the `grade` tag or, where that names none, by a command."""

from collections.abc import Collection, Mapping

from flotdose.alarms import Alarm, Condition
from flotdose.errors import InputError
from flotdose.intake.readings import Reading
from flotdose.intake.screening import Gauge
from flotdose.reasons import Why
from flotdose.settings.schema import Settings
from flotdose.settings.signals import Signal
from flotdose.settings.tags import GRADE

NO_CHOICE = 0


class GradeSelector:
    """The last valid choice of a grade, which stands until the next."""

    def __init__(self, wired: Collection[str]) -> None:
        self.chosen: str | None = None
        self.conditions: list[Condition] = []
        self._gauge = Gauge(Signal()) if GRADE in wired else None
        self._by_tag: str | None = None

    def listen(self, now: float, readings: Mapping[str, Reading], settings: Settings) -> None:
        if not (gauge := self._gauge):
            return
        if gauge.signal.stale_s != (
            stale_s := settings.control.at_least(settings.plc.timeout_s, 3)
        ):
            gauge.signal = Signal(stale_s=stale_s)
        gauge.update(now, readings.get(GRADE), idle=True)
        code = gauge.value if gauge.usable else None
        self._by_tag = next((n for n, each in settings.grade_codes.items() if each == code), None)
        self.chosen, self.conditions = self._by_tag or self.chosen, []
        if not self._by_tag and code != NO_CHOICE:
            detail = gauge.describe() if code is None else Why.NO_SUCH_GRADE(code=code)
            self.conditions = [Condition(Alarm.GRADE_REJECTED, GRADE, detail)]

    def choose(self, name: str, settings: Settings) -> None:
        """The tag would undo any other choice at the next step, so that is refused."""
        if name not in settings.grades:
            known = ", ".join(settings.grades) or "none. Add [grades.NAME], and reload"
            raise InputError(f"there is no grade {name!r:.70}. The service has {known}")
        if self._by_tag not in (None, name):
            raise InputError(f"the grade tag has chosen {self._by_tag}. Change it on the SCADA")
        self.chosen = name
