"""The soft sensor runs equation (11) row by row: it adds up b times the indicators' changes."""

import math
from bisect import bisect_right
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from flotdose.alarms import Alarm, Condition
from flotdose.intake.readings import Result
from flotdose.intake.samples import Sample
from flotdose.intake.view import View
from flotdose.intake.window import GAP_S, Row, Window
from flotdose.learning.response.model import ResponseModel
from flotdose.learning.soft.indicators import Indicators
from flotdose.learning.soft.model import SETTLING_S, SoftModel, latest_sight
from flotdose.model.data import Array
from flotdose.reasons import Why
from flotdose.settings import tags
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH, TAILINGS_ASH

HISTORY_S = 9 * 3600.0
"""It is as long as an estimator looks back."""
NAMES_SHOWN = 5


class Inferred(NamedTuple):
    """The term b · x of equation (11) for one row, without the bias."""

    time: float
    """When the coal that the indicators saw is sampled."""
    clean: float
    tailings: float
    """At equal clean ash."""
    restarted: bool
    """Whether the sensor was out before this row, so that its old bias no longer holds."""


class Estimate(NamedTuple):
    """The ash that the indicators see now. While an estimator hears them, its own is shown."""

    clean: float
    sd: float
    tailings: float | None

    def figures(self) -> dict[str, float]:
        """As the log and the tags name them."""
        figures = {tags.SOFT_ASH: self.clean, tags.SOFT_ASH_SD: self.sd}
        return figures | ({} if self.tailings is None else {"soft_tailings_ash": self.tailings})


class SoftSensor:
    """The running soft sensor, which goes on across a change of model without a step."""

    def __init__(self) -> None:
        self.model = SoftModel()
        self.inferred: deque[Inferred] = deque()
        self.conditions: list[Condition] = []
        self._indicators, self._gap_s = Indicators(self.model), GAP_S
        self._restarted, self._failed = True, False
        self._clean_bias = self._tailings_bias = self._curve = math.nan
        self._missed = 0.0
        """The recent mean square of what the estimate has missed the results by."""

    def is_live(self, now: float) -> bool:
        return not self._restarted and now - self._indicators.time <= self._gap_s

    def estimate(self, now: float) -> Estimate | None:
        model = self.model
        if not (model.clean and self.is_live(now)) or math.isnan(self._clean_bias):
            return None
        clean = self._clean_bias + self.inferred[-1].clean
        tailings = self._tailings_bias + self.inferred[-1].tailings + model.gain_ratio * clean
        sd = max(model.clean.error, math.sqrt(self._missed))
        return Estimate(clean, sd, None if math.isnan(tailings) else tailings)

    def update(
        self,
        view: View,
        model: SoftModel,
        window: Window,
        settings: Settings,
        response: ResponseModel | None,
    ) -> None:
        if model is not self.model:
            self._adopt(model)
        if self._failed:
            return
        if not model.clean:  # A stop does not clear a fault, or the alarm would come and go.
            self.conditions = []
            return
        self._gap_s = max(GAP_S, 2.5 * settings.control.row_s)
        for row in view.rows:
            if row.settled and row.time - view.settled_since > SETTLING_S:
                self._take(row)
        for result in sorted(view.results, key=attrgetter("sampled", "signal")):
            if sample := window.samples.of(result):
                _, _, stamp, reported, span_s, _ = result
                sight = latest_sight(stamp, span_s, sample.dating, reported, response)
                self._correct(result, sample, sight)

    def fail(self, error: Exception) -> None:
        """It stays out after an error, until a search gives it another model."""
        self.inferred.clear()
        self._failed, self._restarted = True, True
        self.conditions = [Condition(Alarm.INTERNAL_ERROR, "soft sensor", repr(error))]

    def _adopt(self, model: SoftModel) -> None:
        if not model.clean:
            self.inferred.clear()
            self._restarted = True
        if not model.tailings or model.gain_ratio != self.model.gain_ratio:
            self._tailings_bias = math.nan
        self.model, self._failed = model, False
        self._indicators = self._indicators.under(model)
        self._curve = self._indicators.curve()

    def _take(self, row: Row) -> None:
        changes = self._indicators.changes(row, self._gap_s)
        if changes is None:
            self._restarted = True
        else:
            self._infer(row.time + 60 * self.model.dynamics.live().delay, changes)
        names = self._indicators.left_out
        shown = ", ".join(names[:NAMES_SHOWN]) + (", …" if names[NAMES_SHOWN:] else "")
        detail = (Why.SOFT_SUSPENDED if self._restarted else Why.INDICATORS_LEFT_OUT)(names=shown)
        troubled = names or self._restarted
        self.conditions = [Condition(Alarm.INDICATOR_FAULT, "", detail)] if troubled else []

    def _infer(self, time: float, changes: Array) -> None:
        model, inferred = self.model, self.inferred
        assert model.clean
        _, clean, tailings, _ = inferred[-1] if inferred else (0, 0.0, 0.0, 0)
        clean += float(model.clean.coefficients @ changes)
        before, self._curve = self._curve, self._indicators.curve()
        clean += 0 if math.isnan(bend := self._curve - before) else bend
        tailings += float(model.tailings.coefficients @ changes) if model.tailings else 0
        while inferred and inferred[-1].time >= time:  # A new model's delay is shorter.
            self._restarted |= inferred.pop().restarted
        if self._restarted:
            self._clean_bias = self._tailings_bias = math.nan
        inferred.append(Inferred(time, clean, tailings, self._restarted))
        self._restarted = False
        while inferred[0].time < time - HISTORY_S:
            inferred.popleft()

    def _correct(self, result: Result, sample: Sample, sight: float) -> None:
        if not (then := self._at(sight)):
            return
        clean = sample.assays.get(CLEAN_ASH)
        if result.signal == CLEAN_ASH:
            seen = result.value - then.clean
            if not math.isnan(self._clean_bias):
                self._missed += ((seen - self._clean_bias) ** 2 - self._missed) / 2
            self._clean_bias = self._toward(self._clean_bias, seen)
        elif result.signal == TAILINGS_ASH and self.model.tailings and clean:
            seen = result.value - self.model.gain_ratio * clean.value - then.tailings
            self._tailings_bias = self._toward(self._tailings_bias, seen)

    def _toward(self, bias: float, seen: float) -> float:
        memory = self.model.dynamics.memory
        return (
            seen if math.isnan(bias) or not memory else seen + (bias - seen) * math.exp(-1 / memory)
        )

    def _at(self, time: float) -> Inferred | None:
        """None unless the sensor saw that sample, and has not been out since."""
        at = bisect_right(self.inferred, time, key=attrgetter("time")) - 1
        if at < 0 or time - self.inferred[at].time > self._gap_s:
            return None
        since = (self.inferred[i].restarted for i in range(at + 1, len(self.inferred)))
        return None if any(since) else self.inferred[at]
