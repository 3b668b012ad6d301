"""The learner keeps the models current, by searches on a schedule."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from flotdose.alarms import Alarm, Condition
from flotdose.intake.view import View
from flotdose.intake.window import Row, Window, WindowCopy
from flotdose.learning import dose_model
from flotdose.learning.dose_model import DoseModel
from flotdose.learning.outcome import Outcome, Refutation
from flotdose.learning.response.identification import optimise
from flotdose.learning.response.model import ResponseModel
from flotdose.learning.soft import model as soft
from flotdose.learning.soft.model import SoftModel
from flotdose.reasons import Why
from flotdose.settings.schema import Learning, Settings
from flotdose.settings.signals import CLEAN_ASH

MIN_ROWS = 30
"""Fewer new rows than this cannot tell a better model from a lucky one."""
DRIFT_SPEEDUP = 3
"""Drift brings a search forward by this factor and no more, since each may win by luck."""


Outcomes = Mapping[str, Outcome[BaseModel]]
"""By the name of the model's field in `Models`."""


def interval_rows(rows_seen: int, learning: Learning, row_s: float) -> float:
    """A young window is searched each time that it has grown by half."""
    scheduled = learning.reoptimise_s / row_s
    return max(MIN_ROWS, min(scheduled, rows_seen / 3))


def is_due(
    rows_seen: int, new_rows: float, learning: Learning, row_s: float, *, drifted: bool
) -> str:
    """What calls for a search now, or nothing. It counts rows, so an outage brings none closer.

    Before any search `new_rows` is infinite.
    """
    if min(rows_seen, new_rows) < MIN_ROWS:
        return ""
    interval = interval_rows(rows_seen, learning, row_s)
    if new_rows >= interval:
        return "schedule" if new_rows <= rows_seen else "start"
    return "drift" if drifted and new_rows >= interval / DRIFT_SPEEDUP else ""


class Models(BaseModel):
    """The models as plain data, so that the journal can store them and any release read them."""

    model_config = ConfigDict(frozen=True)

    version: int = 0
    """Advances when a search replaces any model."""
    time: float | None = None
    """When it last did."""
    dose: DoseModel | None = None
    response: ResponseModel | None = None
    refutation: Refutation | None = None
    """Why there is no response model, where the last search ruled one out."""
    soft: SoftModel = SoftModel()

    def dose_model_serves(self, settings: Settings) -> bool:
        """`target` has no more use for it while it has a response model."""
        return settings.control.strategy == "paper" or self.response is None


class Reoptimised(NamedTuple):
    """The outcomes of a search that has ended."""

    trigger: str
    outcomes: Outcomes
    models: Models


class Runner(Protocol):
    """Searches run here. A thread pool is a runner."""

    def submit(self, search: Callable[[], Outcomes], /) -> Future[Outcomes]: ...


def reoptimise(record: WindowCopy, settings: Settings, models: Models) -> Outcomes:
    outcomes: dict[str, Outcome[BaseModel]] = {}
    response = models.response
    if models.dose_model_serves(settings):
        outcomes["dose"] = dose_model.optimise(record, settings, models.dose)
    if settings.control.strategy == "target":
        found = outcomes["response"] = optimise(record, settings, response)
        response = found.model or response
    if record.packed and CLEAN_ASH in settings.signals:
        try:
            outcomes["soft"] = soft.optimise(record, settings, response, models.soft)
        except Exception as error:  # Control must not lose its own model over this one.
            outcomes["soft"] = Outcome(None, Why.SEARCH_FAILED(), error=error)
    return outcomes


class Learner:
    """The owner of the window and the models, with at most one search under way."""

    def __init__(self, settings: Settings, runner: Runner) -> None:
        self.models = Models()
        self.window = Window.of(settings)
        self.conditions: list[Condition] = []
        self.awaits_history = False
        """A search on a window that is about to be filled would only find worse models."""
        self._runner = runner
        self._search: Future[Outcomes] | None = None
        self._trigger = ""
        self._rows_at_search = -math.inf

    def update(self, view: View, settings: Settings, *, drifted: bool) -> Reoptimised | None:
        """Learn from this step. Returns what a search came to, at the step where it ends."""
        self.window.samples.extend(view.results)
        for row in view.rows:
            self.window.add(row)
            if row.manual and row.settled and not settings.learning.frozen:
                self._learn_dose(row, settings)
        if self._search is None and not self.awaits_history:
            self._start_if_due(settings, drifted)
        if self._search is None or not self._search.done():
            return None
        return self._collect(self._search, view.now)

    def _learn_dose(self, row: Row, settings: Settings) -> None:
        if self.models.dose and self.models.dose_model_serves(settings):
            self.models = self.models.model_copy(update={"dose": self.models.dose.learn(row)})

    def _start_if_due(self, settings: Settings, drifted: bool) -> None:
        rows, models = self.window.rows_seen, self.models
        # Freezing keeps the models that there are; it does not deny a warm start its first.
        if settings.learning.frozen and (models.version or self._rows_at_search >= 0):
            return
        new_rows, row_s = rows - self._rows_at_search, settings.control.row_s
        if trigger := is_due(rows, new_rows, settings.learning, row_s, drifted=drifted):
            record = self.window.record()
            self._trigger, self._rows_at_search = trigger, rows
            self._search = self._runner.submit(lambda: reoptimise(record, settings, models))

    def _collect(self, search: Future[Outcomes], now: float) -> Reoptimised | None:
        self._search = None
        if error := search.exception():
            self.conditions = [Condition(Alarm.LEARNING_FAILED, "", repr(error))]
            return None
        outcomes = search.result()
        errors = (each.error for each in outcomes.values() if each.error)
        self.conditions = [Condition(Alarm.LEARNING_FAILED, "", repr(each)) for each in errors]
        changes: dict[str, object] = {n: each.model for n, each in outcomes.items() if each.model}
        if (found := outcomes.get("response")) and (found.refutation or self.models.refutation):
            changes |= {"response": found.model, "refutation": found.refutation}
        if changes:
            stamp = {"version": self.models.version + 1, "time": now}
            self.models = self.models.model_copy(update=changes | stamp)
        return Reoptimised(self._trigger, outcomes, self.models)
