"""Chooses the best rung that the data support, and minds what all the rungs share."""

import math
from collections.abc import Iterator

from pydantic import BaseModel, JsonValue

from flotdose.control.alarms import Alarm, Condition
from flotdose.control.feed import FeedState
from flotdose.control.signals import CLEAN_ASH, CLEAN_ASH_LAB
from flotdose.control.strategy import Advice, Situation
from flotdose.control.target import usual
from flotdose.control.target.lab import analyser_bias
from flotdose.control.target.law import Aim, Law
from flotdose.control.target.split import clean_yield
from flotdose.control.target.trim import LEAST, Trim

ABSENCE_S = 3600.0


class Saved(BaseModel):
    """The rest is worked out again from the window."""

    usual: dict[str, float] | None
    correction: float
    trim: float
    split_centre: float


class TargetStrategy:
    def __init__(self) -> None:
        self._law, self._trim = Law(), Trim()
        self._usual: usual.Usual | None = None
        self._bias = 0.0
        self._manual: bool | None = None
        self._attended = -math.inf

    def advise(self, situation: Situation) -> Advice:
        view, config, model = situation.view, situation.settings.target, situation.models.response
        assert config and situation.target, "the settings demand a target for this strategy"
        self._catch_up(situation)
        if self._usual is None and view.usable and view.feed is not FeedState.STOPPED:
            self._usual = usual.from_recipe(view, situation.settings, None)
        if self._usual is None:
            return Advice(None, "recipe", "there is no history, no recipe_gpt and no dose in use")

        authority = math.log(config.authority)
        aim = Aim(situation.target + self._bias, self._bias, authority, self._usual)
        if model:
            advice, correction = self._law.advise(situation, model, aim), self._law.correction
        else:
            advice, correction = self._trim.advise(situation, aim), self._trim.correction
        figures = {**(advice.figures or {}), "correction": math.exp(correction)}
        if self._bias:
            figures["analyser_bias"] = self._bias
        if fraction := clean_yield(view):
            figures["yield_pct"] = 100 * fraction
        alarms = _conditions(situation, aim, correction, config.tolerance)
        return advice._replace(figures=figures, conditions=[*advice.conditions, *alarms])

    def _catch_up(self, situation: Situation) -> None:
        """Notice a start, an absence, a change of hands, and news from the lab."""
        view, settings, starting = situation.view, situation.settings, self._manual is None
        if starting or any(result.signal == CLEAN_ASH_LAB for result in view.results):
            self._bias = analyser_bias(situation.window.results, view.now)
        if starting:
            self._attended = situation.window.record().rows.time.max(initial=-math.inf)
        # Absent is also while the PLC doses by itself.
        absent = view.now - self._attended > settings.control.at_least(ABSENCE_S, 3)
        if absent or situation.driving or situation.manual:
            self._attended = view.now
        changed_hands, self._manual = self._manual == (not situation.manual), situation.manual

        if absent or (changed_hands and situation.manual):
            self._law.drop_correction(since=view.now)
            self._trim = Trim()
        elif changed_hands:
            self._law.drop_correction()  # it was one on doses that are no longer the usual
        if starting or changed_hands:
            people = usual.from_people(situation.window.record().manual_rows, settings)
            if people and not usual.alike(people, self._usual):
                self._usual, self._law.probe.centre = people, 0.0

    def save(self) -> JsonValue:
        saved = Saved(
            usual=self._usual and dict(self._usual),
            correction=self._law.correction,
            trim=self._trim.correction,
            split_centre=self._law.probe.centre,
        )
        return saved.model_dump()

    def restore(self, saved: JsonValue, absent_s: float) -> None:
        state = Saved.model_validate(saved)
        self._usual, self._law.probe.centre = state.usual, state.split_centre
        if absent_s <= ABSENCE_S:
            self._law.correction, self._trim = state.correction, Trim(state.trim)


def _conditions(
    situation: Situation, aim: Aim, correction: float, tolerance: float
) -> Iterator[Condition]:
    view = situation.view
    if abs(aim.bias) > tolerance:
        yield Condition(Alarm.LAB_DISAGREES, "", f"the analyser reads {aim.bias:+.2f} points")
    if not situation.driving or view.feed is not FeedState.RUNNING:
        return
    if abs(correction) >= aim.authority:
        detail = f"{math.exp(correction):.2f} times the usual doses"
        yield Condition(Alarm.CORRECTION_AT_BOUND, "", detail)
    floors = [situation.limits.get(name) in LEAST for name in situation.settings.reagents]
    too_dirty = CLEAN_ASH not in view.lost and view.values[CLEAN_ASH] > aim.ash
    if too_dirty and (all(floors) or correction <= -aim.authority):
        yield Condition(Alarm.ASH_UNREACHABLE)
