"""The control step driven by data instead of a clock, with a PLC that simply does as told."""

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future

from flotdose.control import tags
from flotdose.control.decision import Decision
from flotdose.control.intake import digest
from flotdose.control.learning import Outcomes
from flotdose.control.readings import Frame, Reading
from flotdose.control.settings import Settings
from flotdose.control.step import Controller
from flotdose.control.strategy import Strategy


class InlineRunner:
    """Searches within the step, so that the same data always give the same decisions."""

    def submit(self, search: Callable[[], Outcomes], /) -> Future[Outcomes]:
        future: Future[Outcomes] = Future()
        try:
            future.set_result(search())
        except Exception as error:
            future.set_exception(error)
        return future


class Lockstep:
    def __init__(self, settings: Settings, *, auto: bool, strategy: Strategy | None = None) -> None:
        """With `auto` the controller is enabled, and its setpoints are the doses in use."""
        self._auto = auto
        self._applied: Mapping[str, float] = {}
        self.controller = Controller(
            settings.stepped_by_row(write=auto), [tags.ENABLE], InlineRunner(), strategy
        )

    def warm(self, frames: Iterable[Frame], ending_by: float = math.inf) -> None:
        """Learn from a history. One that runs past `ending_by` is moved back, by whole rows."""
        settings = self.controller.settings
        rows, results = digest(frames, settings)
        row_s = settings.control.row_s
        if rows and rows[-1].time + 2 * row_s > ending_by:
            shift = row_s * math.ceil((rows[-1].time - ending_by) / row_s + 2)
            rows = [row._replace(time=row.time - shift) for row in rows]
            results = [
                result._replace(sampled=result.sampled - shift, reported=result.reported - shift)
                for result in results
            ]
        self.controller.warm(rows, results)

    def step(self, frame: Frame) -> Decision:
        now = frame.time
        readings = {
            tags.ENABLE: Reading(float(self._auto or frame.auto), now),
            **frame.readings,
            **{name: Reading(dose, now) for name, dose in self._applied.items()},
        }
        decision = self.controller.step(now, readings)
        if self._auto:
            self._applied = decision.doses or self._applied
        return decision
