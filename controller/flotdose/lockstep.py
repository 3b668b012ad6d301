"""The control step driven by data instead of a clock, with a PLC that simply does as told."""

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

    def warm(self, frames: Iterable[Frame]) -> None:
        self.controller.warm(*digest(frames, self.controller.settings))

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
