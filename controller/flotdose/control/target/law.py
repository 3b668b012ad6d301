"""The best rung: the doses at which the response model puts clean ash on target."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from flotdose.control.alarms import Alarm, Condition
from flotdose.control.feed import FeedState
from flotdose.control.limits import limit
from flotdose.control.signals import CLEAN_ASH
from flotdose.control.strategy import Advice, Situation
from flotdose.control.target.model import ResponseModel, log, log_load
from flotdose.control.target.observer import Observer
from flotdose.control.target.slack import Slack
from flotdose.control.target.split import SplitProbe
from flotdose.control.target.usual import Usual

BASIS = "response model"
LEAST_SHARE = 1 / 3
"""A reagent that makes up for another is taken to have at least this part of the gain."""


class Aim(NamedTuple):
    ash: float
    """What the clean ash signal should read: the target, plus the bias."""
    bias: float
    authority: float
    """Of the log doses, to either side."""
    usual: Usual


class Law:
    def __init__(self) -> None:
        self.correction = 0.0
        """How far feedback has moved the log doses from the usual."""
        self.probe = SplitProbe()
        self._observer: Observer | None = None
        self._slack: Slack | None = None
        self._since = -math.inf

    def drop_correction(self, since: float = -math.inf) -> None:
        """It is then worked out anew, and never again from results sampled before `since`."""
        self._observer, self.correction = None, 0.0
        self._since = max(self._since, since)

    def advise(self, situation: Situation, model: ResponseModel, aim: Aim) -> Advice:
        view, gain = situation.view, model.clean.gain
        steady = view.usable and view.feed is FeedState.RUNNING
        may_probe = steady and situation.driving and CLEAN_ASH not in view.lost
        notes = self.probe.advance(view, situation.settings, model, may_probe=may_probe)
        usual = [aim.usual[name] + self.probe.move(name) for name in model.reagents]
        fitting_level = aim.ash - model.dose_effect(usual).clean  # what the usual doses would suit

        feed, (t2, spe, culprit) = model.feed_effect(view.values)
        observer = self._observe(situation, model, aim, fitting_level - gain * self.correction)
        if view.feed is not FeedState.RUNNING:
            observer.rest(view.now)
        elif view.usable and view.doses:  # a short dropout is bridged
            observer.follow(view.now, view.doses, feed)
        observer.take(view.results, aim.bias)

        needed = (fitting_level - observer.level) / gain
        self.correction = min(max(needed, -aim.authority), aim.authority)
        move = self.correction - observer.feed_to_meet(feed) / gain
        if steady:
            plain = self.correction + log_load(view.values)
            self._slack = self._slack or Slack(move, plain)
            move = self._slack.follow(move, plain, view.dt)
        else:
            self._slack = culprit = None
        doses = {name: math.exp(u + move) for name, u in zip(model.reagents, usual, strict=True)}

        outside = [] if culprit is None else [model.inputs[culprit]]
        return Advice(
            _making_up_for_limits(doses, situation, model),
            BASIS,
            "the response of ash to the doses is known",
            predicted_ash=observer.coming_ash(aim.bias),
            figures={"t2": t2, "spe": spe},
            conditions=[Condition(Alarm.OUTSIDE_MODEL, "", name) for name in outside],
            drifted=bool(outside),
            notes=notes,
        )

    def _observe(
        self, situation: Situation, model: ResponseModel, aim: Aim, level: float
    ) -> Observer:
        """A new model or a revised result needs a new observer. With no results, `level` stands."""
        view, observer = situation.view, self._observer
        if observer is None or observer.model is not model or observer.is_revised_by(view.results):
            observer = self._observer = Observer(model, situation.settings, level)
            stale = CLEAN_ASH in view.lost and self.correction
            since = view.now if stale else self._since
            observer.recall(situation.window.record(), since, view.now, aim.bias)
        return observer


def _making_up_for_limits(
    doses: Mapping[str, float], situation: Situation, model: ResponseModel
) -> Mapping[str, float]:
    """Where one reagent is at its pump range or g/t band, the others take over its part."""
    reagents, solids_tph = situation.settings.reagents, situation.view.solids_tph
    lacking, free = 0.0, {}
    for (name, dose), gain in zip(doses.items(), model.clean.gains, strict=True):
        allowed, bound = limit(dose, reagents[name], solids_tph)
        if bound:
            lacking += max(gain, 0) * (log(dose) - log(allowed))
        else:
            free[name] = gain
    if not (lacking and free):
        return doses
    extra = lacking / max(sum(free.values()), LEAST_SHARE * model.clean.gain)
    factor = math.exp(min(max(extra, -0.5), 0.5))
    return {name: dose * factor if name in free else dose for name, dose in doses.items()}
