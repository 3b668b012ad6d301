"""In lockstep, data drive the control step instead of a clock, and the PLC does as it is told."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future

from flotdose.control.decision import Decision
from flotdose.control.grades import NO_CHOICE
from flotdose.control.step import Controller
from flotdose.intake.readings import Frame, Reading, shortest_step_s
from flotdose.intake.view import digest
from flotdose.learning.learner import Outcomes
from flotdose.settings import tags
from flotdose.settings.schema import Settings
from flotdose.strategies.base import Strategy

PACE_FRAMES = 4
"""The shortest step among this many frames is the pace of the data, and a longer one is a gap."""


class InlineRunner:
    """A runner that searches within the step, so that the same data give the same decisions."""

    def submit(self, search: Callable[[], Outcomes], /) -> Future[Outcomes]:
        future: Future[Outcomes] = Future()
        try:
            future.set_result(search())
        except Exception as error:
            future.set_exception(error)
        return future


class Lockstep:
    """A stand-in for the service and the PLC around one controller."""

    def __init__(self, settings: Settings, *, auto: bool, strategy: Strategy | None = None) -> None:
        """With `auto` the controller is enabled, and its setpoints are the doses in use."""
        self._settings, self._auto = settings, auto
        self._times: deque[float] = deque(maxlen=PACE_FRAMES)
        self._applied: Mapping[str, float] = {}
        self._driving = False
        # The operator's settings stand until a frame changes them, as they do in a PLC.
        self._panel: dict[str, float | None] = {tags.ENABLE: float(auto)}
        if settings.target:
            self._panel[tags.ASH_TARGET] = settings.target.clean_ash
        if settings.grades:
            self._panel[tags.GRADE] = NO_CHOICE
        self.controller = Controller(
            settings.stepped_every(0, write=auto), self._panel, InlineRunner(), strategy
        )

    def warm(self, frames: Iterable[Frame], now: float) -> None:
        """Learn from a history. In auto, one that runs past `now` is moved back, by whole rows."""
        settings, ending_by = self.controller.settings, now if self._auto else math.inf
        rows, results = digest(frames, settings)
        row_s = settings.control.row_s
        if rows and rows[-1].time + 2 * row_s > ending_by:
            shift = row_s * math.ceil((rows[-1].time - ending_by) / row_s + 2)
            if rows[-1].time > ending_by:  # Its last results say nothing of this plant's coal.
                shift += row_s * math.ceil(86400 / row_s)
            rows = [row._replace(time=row.time - shift) for row in rows]
            results = [
                result._replace(sampled=result.sampled - shift, reported=result.reported - shift)
                for result in results
            ]
        self.controller.warm(rows, results, now)
        if rows and self._auto:  # where the pumps stand, unless the first frame says otherwise
            last = rows[-1].values
            self._applied = {name: last[name] for name in settings.reagents if name in last}

    def step(self, frame: Frame) -> Decision:
        self._keep_pace(frame.time)
        if not self._auto:
            self._panel[tags.ENABLE] = float(frame.auto)
        if grade := frame.readings.get(tags.GRADE):
            self._take_target_of(grade.value)
        for name in self._panel.keys() & frame.readings.keys():
            self._panel[name] = frame.readings[name].value
        readings = {name: Reading(value, frame.time) for name, value in self._panel.items()}
        applied = {name: Reading(dose, frame.time) for name, dose in self._applied.items()}
        if self._driving and self._panel[tags.ENABLE]:
            readings |= {**frame.readings, **applied}
        else:
            readings |= {**applied, **frame.readings}
        decision = self.controller.step(frame.time, readings)
        if self._auto:
            self._applied = decision.setpoints or decision.advised or self._applied
            self._driving = decision.setpoints is not None
        return decision

    def _take_target_of(self, code: float | None) -> None:
        """With a new grade, the operator sets the target to that grade's."""
        for name, each in self._settings.grade_codes.items():
            if each == code and name != self.controller.settings.grade:
                self._panel[tags.ASH_TARGET] = self._settings.grades[name].clean_ash

    def _keep_pace(self, time: float) -> None:
        """Data may be coarser than the config's rows. Rows and time-outs then stretch to fit."""
        usual = self._times and time - self._times[-1] == self._settings.control.row_s
        self._times.append(time)
        step_s = shortest_step_s(self._times) if len(self._times) > 2 and not usual else 0
        step_s = max(step_s, self._settings.control.row_s)
        if not 2 / 3 < step_s / self.controller.settings.control.cycle_s < 3 / 2:
            self.controller.reconfigure(self._settings.stepped_every(step_s, write=self._auto))
