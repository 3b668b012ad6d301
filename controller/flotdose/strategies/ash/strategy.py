"""The `target` strategy observes once a step, and the law then gives the doses."""

import math
from collections.abc import Iterator
from functools import partial
from operator import add

from pydantic import BaseModel, JsonValue

from flotdose.alarms import Alarm, Condition
from flotdose.intake.feed import FeedState
from flotdose.intake.steady import LASTING_S, departures
from flotdose.intake.view import View
from flotdose.learning.series import log
from flotdose.limits import Limit
from flotdose.reasons import Reason, Why
from flotdose.settings.signals import CLEAN_ASH
from flotdose.settings.tags import SOFT_ASH
from flotdose.strategies.ash import baseline, bases, tuning
from flotdose.strategies.ash.audit import Standing
from flotdose.strategies.ash.bases import Forward
from flotdose.strategies.ash.estimator import Estimator
from flotdose.strategies.ash.handover import HandOver, Reset, State
from flotdose.strategies.ash.law import Law
from flotdose.strategies.ash.optimum import SavedOptimum
from flotdose.strategies.ash.pacing import Pacing
from flotdose.strategies.ash.split import SplitSearch
from flotdose.strategies.ash.tailings import CoalGuard, Dosing, Normal, TailingsFloor
from flotdose.strategies.base import Advice, Basis, Proof, Situation

LEAST, MOST = {Limit.PUMP_MIN, Limit.GPT_MIN}, {Limit.PUMP_MAX, Limit.GPT_MAX}
_AUDITED = {"grade", "other_grades", "standing"}


class OfGrade(BaseModel):
    """What each grade remembers for itself."""

    baseline: dict[str, float] | None = None
    split_centre: float = 0.0
    optimum: SavedOptimum | None = None
    standing: Standing = Standing()

    def search(self) -> SplitSearch:
        optimum = self.optimum or SavedOptimum(best=self.split_centre)
        return SplitSearch(self.split_centre, optimum, self.standing)


class Saved(OfGrade):
    """What outlasts a restart. The rest is worked out again from the window."""

    grade: str = ""
    grade_since: float | None = None
    other_grades: dict[str, OfGrade] = {}
    correction: float = 0.0
    bias: float = 0.0
    normal: Normal | None = None
    raised: float = 0.0
    others_s: float = LASTING_S
    kept: dict[str, float] = {}


def saved_proof(saved: JsonValue, grade: str | None = None) -> Proof | None:
    """What the audits of a grade had proved when this was saved, by whichever strategy."""
    keys = saved if isinstance(saved, dict) else {}
    known = Saved.model_validate({k: keys[k] for k in keys.keys() & _AUDITED})
    grades = known.other_grades | {known.grade: known}
    return grades.get(grade or "", OfGrade()).standing.proof()


class TargetStrategy:
    """The strategy that holds clean ash on target, on the best basis that the data support."""

    def __init__(self) -> None:
        self._resume(Saved(), remembers=True)

    def _resume(self, saved: Saved, *, remembers: bool) -> None:
        self._hand_over = HandOver(saved.baseline, saved.others_s, saved.grade_since)
        self._grade, self._other_grades = saved.grade, dict(saved.other_grades)
        self._estimator = Estimator(saved.bias)
        self._search = saved.search()
        self._guard, self._floor = CoalGuard(saved.normal), TailingsFloor(saved.raised)
        self._pacing: Pacing | None = None
        self._basis: Basis | None = None
        self._correction, self._saturated, self._remembers = saved.correction, False, remembers
        self._loss_s = 0.0
        self._offsets = saved.kept
        """The bumpless offset of each log dose. It fades once a result has come."""

    def advise(self, situation: Situation) -> Advice:
        view, settings, estimator = situation.view, situation.settings, self._estimator
        assert situation.target, "the settings demand a target for this strategy"
        self._hand_over.follow_people(situation, remembers=self._remembers)
        if (grade := settings.grade or "") != self._grade:
            self._change_grade(grade, view.now)
        if not self._usual(situation):
            return Advice(None, Basis.RECIPE, Why.NOTHING_TO_GO_ON())
        forward, aim = bases.choose(situation), situation.target + self._floor.raised
        loss = self._observe(situation, forward, aim)

        law = self._law(situation, forward)
        correction = self._correction = law.correction(aim, estimator.ash_at(law.centre))
        move = self._paced(view, forward)
        doses = law.doses(move, correction, view, settings)
        if self._hand_over.state is State.WAITING and situation.enabled:
            doses |= {name: ratio * view.load for name, ratio in view.steady.items()}

        losing = self._stops_search(loss) or 0 < self._loss_s < tuning.BLOCK_S
        search, notes = self._search.advance(situation, law, correction, losing=losing)
        figures = {"t2": forward.t2, "spe": forward.spe, "correction": math.exp(correction)}
        figures |= estimator.soft_figures
        if estimator.bias:
            figures["analyser_bias"] = estimator.bias
        return Advice(
            doses,
            forward.basis,
            forward.reason,
            estimator.coming_ash,
            figures,
            [*self._conditions(situation, forward, law, loss)],
            forward.drifted,
            notes,
            partial(law.terms, move, correction, view, settings.reagents),
            search,
        )

    def _change_grade(self, grade: str, now: float) -> None:
        """The estimate of the coal goes on. A new grade starts from the last one's split."""
        left = self._other_grades[self._grade] = self._of_grade()
        unproved = Standing(reach=left.standing.reach, patience=left.standing.patience)
        known = self._other_grades.pop(grade, left.model_copy(update={"standing": unproved}))
        self._hand_over.baseline = known.baseline or left.baseline
        self._grade, self._hand_over.grade_since = grade, now
        self._search, self._offsets, self._pacing = known.search(), {}, None

    def _of_grade(self) -> OfGrade:
        search, known = self._search, self._hand_over.baseline
        return OfGrade(
            baseline=known and dict(known),
            split_centre=search.centre,
            optimum=search.optimum.save(search.demand),
            standing=search.audit.standing,
        )

    def _observe(self, situation: Situation, forward: Forward, aim: float) -> Reason | None:
        """Bring all that is known up to date. Returns what to say if coal is being lost."""
        view, estimator, hand_over = situation.view, self._estimator, self._hand_over
        self._search.configure(situation.settings, forward)
        new_basis = self._basis not in (None, forward.basis)
        if forward.basis is not self._basis:
            self._basis = forward.basis
            estimator.start(situation, forward)
            recalls = self._remembers and forward.is_learnt
            doses = self._law(situation, forward).moved(self._correction)
            self._assume(doses, aim, view.now - tuning.RECALL_S * recalls)
            if recalls:
                estimator.recall(situation)
        news = estimator.observe(situation, forward, deaf=hand_over.state is State.RIDING_OUT)
        usual = self._usual(situation)
        demand = estimator.directions.move_for(aim - estimator.ash_at(usual))
        dosing = Dosing(demand, self._saturated, self._search.offset, estimator.bias)
        loss, normal = self._guard.watch(situation, forward.model, dosing), self._guard.normal

        self._loss_s = self._loss_s + view.dt if loss else 0.0
        fault = bool(normal and normal.fault)
        for reset in hand_over.resets(situation, estimator.time, new_basis=new_basis, fault=fault):
            self._offsets = {}
            if reset is Reset.SEARCH:
                self._search.restart()
            elif reset is Reset.TO_G_T_IN_USE:
                self._keep_in_use(situation, forward, aim, ours=situation.driving and new_basis)
            elif reset is Reset.TO_BEFORE_FAULT and normal:
                shares = estimator.directions.shares(normal.demand)
                doses = [u + m * normal.demand for u, m in zip(usual, shares, strict=True)]
                # The clean sampler goes on seeing the fault's coal for some lags.
                self._assume(doses, aim, view.now + 4 * forward.model.clean.timing.lag_s)
        if self._offsets and hand_over.state is State.CONTROLLING and view.settled:
            fade = math.exp(-view.dt / tuning.SETTLING_S)
            self._offsets = {n: gap * fade for n, gap in self._offsets.items() if abs(gap) > 1e-3}
        if not (self._stops_search(loss) or self._search.off):
            self._search.learn(situation, news, estimator, usual, demand)
        return loss

    def _stops_search(self, loss: Reason | None) -> bool:
        """Whether this loss stops the search for as long as it lasts.

        The lack of a reagent that ash control leaves out may be the very cause, and only the search
        can find that. So it then rests for one block only, unless a line is plainly blocked.
        """
        riding_out = self._hand_over.state is State.RIDING_OUT
        return bool(loss) and (riding_out or min(self._estimator.directions.weights) == 1)

    def _usual(self, situation: Situation) -> list[float]:
        """The baseline or, until there is one, the recipe. It is empty without either."""
        known = self._hand_over.baseline or baseline.from_recipe(situation.view, situation.settings)
        return [*map(known.__getitem__, situation.settings.reagents)] if known else []

    def _law(self, situation: Situation, forward: Forward) -> Law:
        settings, usual = situation.settings, self._usual(situation)
        assert settings.target
        if self._offsets:
            usual = [*map(add, usual, (self._offsets.get(name, 0) for name in settings.reagents))]
        directions, split = self._estimator.directions, self._search.offset
        authority, may_raise = settings.target.authority, forward.may_raise
        return Law.of(directions, usual, split, forward.extras, authority, may_raise=may_raise)

    def _assume(self, doses: list[float], aim: float, since: float) -> None:
        """Take the coal to be such that these log doses put ash on target."""
        self._estimator.assume(doses, aim, since)
        self._pacing = None

    def _keep_in_use(
        self, situation: Situation, forward: Forward, aim: float, *, ours: bool
    ) -> None:
        """Until a fresh result says otherwise, the g/t in use is what today's coal needs."""
        view, names, hand_over = situation.view, situation.settings.reagents, self._hand_over
        in_use = baseline.logs(_ratios_to_keep(view, ours=ours))
        if hand_over.baseline is None:  # A recipe is a guess, and the plant's own g/t is not.
            recipe = dict(zip(names, self._usual(situation), strict=True))
            hand_over.baseline = {**recipe, **in_use}
        law = self._law(situation, forward)
        ahead = -forward.effect / law.directions.gain
        doses = [*map(in_use.get, names, law.moved(ahead))]
        correction, offsets = law.matching(doses, ahead)
        self._offsets = dict(zip(names, offsets, strict=True))
        # A result that is still in the lab will count, but none that has counted already.
        since = max(self._estimator.time, view.now - tuning.RECALL_S)
        self._assume(self._law(situation, forward).moved(correction), aim, since)

    def _paced(self, view: View, forward: Forward) -> float:
        """The move of equation (8), as the pumps are to follow it."""
        ahead, correction = -forward.effect / self._estimator.directions.gain, self._correction
        if not (view.usable and view.feed is FeedState.RUNNING):
            self._pacing = None
            return ahead + correction
        load, (dead_s, _, feed_dead_s, _) = log(view.load), forward.model.clean.timing
        self._pacing = self._pacing or Pacing(ahead + load, correction, load)
        early_s = feed_dead_s - dead_s
        return self._pacing.follow(ahead + load, correction, load, early_s, view.dt) - load

    def _conditions(
        self, situation: Situation, forward: Forward, law: Law, loss: Reason | None
    ) -> Iterator[Condition]:
        view, config, bias = situation.view, situation.settings.target, self._estimator.bias
        assert config and situation.target
        yield from self._floor.follow(situation, forward.model)
        if loss:
            yield Condition(Alarm.COAL_LOSS, "", loss)
        if refutation := situation.models.refutation:
            yield Condition(Alarm.MODEL_REFUTED, "", refutation.reason)
        if abs(bias) > config.tolerance:
            yield Condition(Alarm.LAB_DISAGREES, "", Why.ANALYSER_BIAS(points=bias))
        if self._estimator.contradicts_soft:
            yield Condition(Alarm.INDICATOR_FAULT, SOFT_ASH, Why.SOFT_CONTRADICTED())
        if view.feed is not FeedState.RUNNING:
            return
        if forward.culprit:
            yield Condition(Alarm.OUTSIDE_MODEL, "", forward.culprit)
        bounds = {situation.limits.get(name) for name in situation.settings.reagents}
        correction = self._correction
        self._saturated = situation.driving and (correction >= law.most or bounds <= MOST)
        if situation.driving and not law.least < correction < law.most:
            factor = math.exp(correction)
            yield Condition(Alarm.CORRECTION_AT_BOUND, "", Why.TIMES_BASELINE(factor=factor))
        at_least = situation.driving and (correction <= law.least or bounds <= LEAST)
        if (
            at_least
            and CLEAN_ASH not in view.lost
            and view.values[CLEAN_ASH] - bias > situation.target + self._floor.raised
        ):
            yield Condition(Alarm.ASH_UNREACHABLE)

    def save(self) -> JsonValue:
        saved = Saved(
            **dict(self._of_grade()),
            grade=self._grade,
            grade_since=self._hand_over.grade_since,
            other_grades=self._other_grades,
            correction=self._correction,
            bias=self._estimator.bias,
            normal=self._guard.normal,
            raised=self._floor.raised,
            others_s=min(self._hand_over.others_s, LASTING_S),
            kept=self._offsets,
        )
        return saved.model_dump(mode="json")

    def restore(self, saved: JsonValue, absent_s: float, *, clock_set: bool) -> None:
        state = Saved.model_validate(saved)
        state.others_s += absent_s
        self._resume(state, remembers=not clock_set)


def _ratios_to_keep(view: View, *, ours: bool) -> dict[str, float]:
    """The g/t in use, or the steady one where people have just left it. A pump may be off."""
    assert view.doses, "an enabled PLC has doses in use"
    left = departures(view.doses, view.steady, view.load, math.inf if ours else tuning.KEPT)
    in_use = {name: dose / view.load for name, dose in view.doses.items() if name not in left}
    return {name: in_use.get(name) or steady for name, steady in view.steady.items()}
