"""Clean ash can stay on target while coal goes to waste. Only the tailings show it."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from statistics import fmean, median
from typing import NamedTuple

from flotdose.alarms import Alarm, Condition
from flotdose.intake.readings import Result
from flotdose.learning.response.model import ResponseModel, gain_ratio
from flotdose.learning.series import log
from flotdose.reasons import Reason, Why
from flotdose.settings.signals import CLEAN_ASH, FEED_ASH, TAILINGS_ASH
from flotdose.strategies.ash import tuning
from flotdose.strategies.ash.tuning import HOUR
from flotdose.strategies.base import Situation
from flotdose.value import at_target, clean_yield


class Normal(NamedTuple):
    """The tailings ash that the bank normally gives, at this ash target and log g/t."""

    ash: float
    sd: float
    hours: float
    target: float
    amount: float | None = None
    loss: Reason | None = None
    """The likely cause, while coal is being lost."""
    demand: float = 0.0
    """The log dose that the coal needed over the last hours in which the tailings were normal."""
    fault: bool = False
    """Whether most of the coal is being lost, which only a missing reagent explains."""


class Dosing(NamedTuple):
    """What the law is doing, as far as it may explain a loss."""

    demand: float
    saturated: bool
    split: float
    bias: float


class CoalGuard:
    """The monitor that raises `coal_loss` while tailings ash is far below the normal."""

    def __init__(self, normal: Normal | None = None) -> None:
        self.normal = normal
        self._recent: deque[Result] = deque()
        self._falling_s = 0.0
        self._detail = normal.loss if normal else None

    def watch(self, situation: Situation, model: ResponseModel, dosing: Dosing) -> Reason | None:
        """What to say while coal is being lost."""
        view = situation.view
        results = [*_steady_results(situation)] if view.results else []
        if any(each.signal == TAILINGS_ASH for each in view.withdrawn):
            # The newest result that is left decides again.
            left = situation.window.samples.newest(TAILINGS_ASH)
            self._recent, results = deque([left] if left else []), [left] if left else []
        for result in results:
            last = self._recent[-1].sampled if self._recent else -math.inf
            kept = (r for r in self._recent if 0 < result.sampled - r.sampled <= tuning.SETTLING_S)
            self._recent = deque([*kept, result])
            self.normal = self.normal or _first_normal(situation)
            if self.normal and result.sampled >= last:
                seconds = min(result.sampled - last, HOUR)
                self.normal = self._judge(situation, model, dosing, self.normal, seconds)
        if TAILINGS_ASH not in situation.settings.signals:
            return None
        if not self._detail and (doubted := view.rejected.get(TAILINGS_ASH)) is not None:
            normal = self.normal or _first_normal(situation)
            usual = _usual(situation, model, normal) if normal else view.values.get(TAILINGS_ASH)
            if usual and doubted < usual - tuning.MOST_FAR:
                return Why.LOSS_OR_WRONG_ASSAY(tailings=doubted, usual=usual)
        return self._detail

    def _judge(
        self,
        situation: Situation,
        model: ResponseModel,
        dosing: Dosing,
        normal: Normal,
        seconds: float,
    ) -> Normal:
        view, usual, newest = situation.view, _usual(situation, model, normal), self._recent[-1]
        far = min(max(tuning.FAR_SD * normal.sd, tuning.LEAST_FAR), tuning.MOST_FAR)
        tailings = median(result.value for result in self._recent)
        if newest.value < usual - 1.5 * far:  # No noise is so large, so one result will do.
            tailings = min(tailings, newest.value)
        deficit = usual - tailings
        amount = fmean(map(log, view.steady.values())) if view.steady else None
        # A loss that only the largest doses hide has not ended.
        if deficit < far * (0.75 if normal.loss else 0.5) and not (
            normal.loss and dosing.saturated
        ):
            self._falling_s, self._detail = 0.0, None
            # Feedback may have met a fault before a late result shows it, so this is a slow mean.
            demand = normal.demand + (dosing.demand - normal.demand) * seconds / tuning.DEMAND_S
            return _learnt(normal, -deficit, amount, seconds)._replace(demand=demand)
        if deficit < far and not normal.loss:
            self._falling_s += seconds
            return normal

        config = situation.settings.target
        cut = normal.amount - amount if normal.amount and amount else 0
        assert config and situation.target
        underdosed = situation.driving and model.tailings_gain * cut > 2 / 3 * deficit
        if dosing.bias > config.tolerance or (underdosed and not normal.loss):
            cause = Why.LOSS_BY_ANALYSER()
        else:
            cause = normal.loss or self._cause(dosing)
        feed = view.values.get(FEED_ASH, config.typical_feed_ash)
        now, before = (float(clean_yield(feed, situation.target, ash)) for ash in (tailings, usual))
        fault = now < before * (1 - tuning.COLLAPSED if normal.fault else tuning.COLLAPSED)
        lost, solids = max(before - now, 0.0), view.solids_tph
        size = Why.TONNES(tph=lost * solids) if solids else Why.POINTS(points=100 * lost)
        said = Why.LOSS_BY_FAULT() if fault else cause
        self._detail = Why.COAL_LOST(tailings=tailings, usual=usual, size=size, cause=said)
        return normal._replace(loss=cause, fault=fault)

    def _cause(self, dosing: Dosing) -> Reason:
        if self._falling_s <= tuning.SUDDEN_S:
            return Why.LOSS_BY_REAGENT()
        return (
            Why.LOSS_BY_SPLIT() if abs(dosing.split) > tuning.AUDITED_FROM else Why.LOSS_BY_COAL()
        )


def _usual(situation: Situation, model: ResponseModel, normal: Normal) -> float:
    """At the target in force."""
    config, target = situation.settings.target, situation.target
    assert config and target
    if config.usual_tailings_ash:
        return at_target(config.usual_tailings_ash, config.clean_ash, target, gain_ratio(model))
    return at_target(normal.ash, normal.target, target, gain_ratio(model))


def _first_normal(situation: Situation) -> Normal | None:
    """From the window, by medians, which start-ups and mistakes do not move."""
    config, target = situation.settings.target, situation.target
    assert config and target
    results = [r for r in situation.window.samples.results() if r.signal == TAILINGS_ASH]
    hours = len({result.sampled // HOUR for result in results})
    if not results or results[-1].sampled - results[0].sampled < tuning.NORMAL_AFTER_S or hours < 5:
        usual = config.usual_tailings_ash
        return Normal(usual, 0, 0, config.clean_ash) if usual else None
    ash = median(result.value for result in results)
    return Normal(ash, 1.48 * median(abs(r.value - ash) for r in results), hours, target)


def _learnt(normal: Normal, excess: float, amount: float | None, seconds: float) -> Normal:
    known_s = min(normal.hours * HOUR + seconds, tuning.NORMAL_MEMORY_S)
    excess = min(max(excess, -3 * normal.sd - 1), 3 * normal.sd + 1)
    share = seconds / max(known_s, tuning.NORMAL_AFTER_S)
    if amount and normal.amount:
        amount = normal.amount + (amount - normal.amount) * seconds / tuning.DAY
    return Normal(
        normal.ash + excess * (share if excess > 0 else seconds / tuning.NORMAL_MEMORY_S),
        math.sqrt(normal.sd**2 + share * (excess**2 - normal.sd**2)),
        known_s / HOUR,
        normal.target,
        amount or normal.amount,
    )


class TailingsFloor:
    """The rise of the ash target that `min_tailings_ash` needs, whoever doses."""

    def __init__(self, raised: float = 0.0) -> None:
        self.raised = raised
        self._sampled = -math.inf

    def follow(self, situation: Situation, model: ResponseModel) -> Iterator[Condition]:
        config, target, view = situation.settings.target, situation.target, situation.view
        if not (config and config.min_tailings_ash and target):
            self.raised = 0.0
            return
        for _, value, sampled, *_ in _steady_results(situation):
            ratio = gain_ratio(model)
            on_target = at_target(value, view.values.get(CLEAN_ASH, target), target, ratio)
            needed = (config.min_tailings_ash - on_target) / ratio
            share = min(max(sampled - self._sampled, 0), HOUR) / tuning.BLOCK_S
            self.raised = min(
                max(self.raised + share * (needed - self.raised), 0), tuning.MOST_RAISE
            )
            self._sampled = sampled
        if self.raised > config.tolerance / 5:
            detail = Why.TARGET_RAISED(target=target + self.raised, least=config.min_tailings_ash)
            yield Condition(Alarm.TAILINGS_FLOOR, "", detail)


def _steady_results(situation: Situation) -> Iterable[Result]:
    view = situation.view
    since = view.settled_since + tuning.START_UP_S
    return (r for r in view.results if r.signal == TAILINGS_ASH and r.sampled >= since)
