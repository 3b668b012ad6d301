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
        self._slack = Slack()
        self._since = -math.inf

    def restart(self, since: float | None = None) -> None:
        """Work the correction out anew; with `since`, from later results alone."""
        self._observer = None
        if since is not None:
            self._since, self.correction = since, 0.0

    def advise(self, situation: Situation, model: ResponseModel, aim: Aim) -> Advice:
        view, settings = situation.view, situation.settings
        steady = view.usable and view.feed is FeedState.RUNNING
        feed, novelty = model.feed_effect(view.values)
        may_probe = steady and situation.driving and CLEAN_ASH not in view.lost
        notes = self.probe.advance(view, settings, model, may_probe=may_probe)
        moves = self.probe.moves(model.reagents)
        usual = [aim.usual[name] + move for name, move in zip(model.reagents, moves, strict=True)]
        gain, usual_effect = model.clean.gain, model.dose_effect(usual).clean

        observer = self._observer
        if (
            observer
            and observer.model is model
            and not any(map(observer.is_revised_by, view.results))
        ):
            observer.follow(view.now, view.doses if steady else None, feed)
            observer.take(view.results, aim.bias)
        else:
            # Where there are no results to recall, this level keeps the correction as it is.
            level = aim.ash - usual_effect - gain * self.correction
            observer = self._observer = Observer(model, settings, level)
            since = view.now if CLEAN_ASH in view.lost and self.correction else self._since
            observer.recall(situation.window.record(), since, view.now, aim.bias)
            observer.follow(view.now, view.doses if steady else None, feed)

        needed = (aim.ash - observer.level - usual_effect) / gain
        self.correction = min(max(needed, -aim.authority), aim.authority)
        together = self.correction - observer.feed_to_meet(feed) / gain
        if steady:
            together = self._slack.follow(
                together, self.correction + log_load(view.values), view.dt
            )
        else:
            self._slack = Slack()
        doses = {
            name: math.exp(u + together) for name, u in zip(model.reagents, usual, strict=True)
        }

        outside = steady and novelty.culprit is not None
        return Advice(
            _making_up_for_limits(doses, situation, model),
            BASIS,
            "the response of ash to the doses is known",
            predicted_ash=observer.coming_ash - aim.bias if observer.is_steady else None,
            figures={"t2": novelty.t2, "spe": novelty.spe},
            conditions=[Condition(Alarm.OUTSIDE_MODEL, "", model.inputs[novelty.culprit or 0])]
            if outside
            else (),
            drifted=outside,
            notes=notes,
        )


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
