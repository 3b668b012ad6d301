"""The search follows the split of collector to frother that earns the most at the ash target.

The split is rocked to either side of a centre, at constant predicted clean ash. Changes of coal do
not keep time with that, so what moves in step is the split's own effect. optimum.py turns the
tailings results into a belief about the best split. The centre goes where that belief, less the
reagent bill, is worth the most, as far as audit.py allows. The swing is as wide as the belief is
unsure. Splits are logarithms, and count from the baseline's.
"""

import math
from operator import sub

import numpy as np

from flotdose.learning.response.model import ResponseModel, dot, gain_ratio
from flotdose.limits import limit
from flotdose.model.data import Array
from flotdose.reasons import Reason, Why
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH, TAILINGS_ASH
from flotdose.strategies.ash import tuning
from flotdose.strategies.ash.audit import Audit, Standing, Verdict
from flotdose.strategies.ash.bases import Forward
from flotdose.strategies.ash.estimator import Estimator
from flotdose.strategies.ash.holds import Holds
from flotdose.strategies.ash.kalman import Measurement
from flotdose.strategies.ash.law import Law
from flotdose.strategies.ash.optimum import Optimum, SavedOptimum
from flotdose.strategies.base import Note, Search, Situation
from flotdose.value import at_target, bill_in_points


class SplitSearch:
    """The extremum seeker, which learns from the results and sets the split."""

    def __init__(self, centre: float, optimum: SavedOptimum, standing: Standing) -> None:
        self.centre = self.offset = self._probe = centre
        """The offset is the split to dose now."""
        self.optimum, self.demand = Optimum(optimum), optimum.demand
        """The second is n of equation (10)."""
        self.audit, self._holds = Audit(standing), Holds()
        self.off: Reason | None = None
        """Why it cannot search with this config and model, if it cannot."""
        self._side, self._held_s, self._calm_s = 0, math.inf, 0.0
        self._weighed = -math.inf
        self._settings: Settings | None = None
        self._model: ResponseModel

    def configure(self, settings: Settings, forward: Forward) -> None:
        if settings is self._settings and forward.model is self._model:
            return
        assert settings.target
        self._settings, self._wanted = settings, settings.target.probe_split
        self._model, self._hold_s = forward.model, _hold_s(forward.model)
        lacks = {
            Why.NO_TAILINGS: TAILINGS_ASH not in settings.signals,
            Why.NO_ROLES: not settings.has_split,
            Why.RESPONSE_UNKNOWN: not (forward.is_learnt and self._wanted),
            Why.NO_TAILINGS_YET: not forward.model.tailings,
            Why.RESULTS_TOO_RARE: self._hold_s > tuning.LONGEST_HOLD_S,
        }
        self.off = next((why() for why, holds in lacks.items() if holds), None)
        if self.off:
            self.centre = self.offset = self._probe = 0.0

    def restart(self) -> None:
        """From a new baseline, of which nothing is known."""
        self._drop_belief()
        self.offset = self._probe = 0.0

    def learn(
        self,
        situation: Situation,
        news: list[Measurement],
        estimator: Estimator,
        baseline: list[float],
        demand: float,
    ) -> None:
        view, model, config = situation.view, self._model, situation.settings.target
        assert config
        gains, axis = estimator.directions.gains, estimator.directions.axis
        self.demand += (demand - self.demand) * min(view.dt / tuning.SETTLING_S, 1)
        if not news or situation.settings.learning.frozen:
            return
        for tailings, clean in self._holds.complete(news, model):
            # The clean ash is moved to the doses that the tailings saw.
            ash = clean.value + dot(gains, map(sub, tailings.doses, clean.doses)) - estimator.bias
            ratio, split = gain_ratio(model), dot(axis, map(sub, tailings.doses, baseline))
            if self._weighed > -math.inf:
                self.optimum.drift(min(max(tailings.time - self._weighed, 0), tuning.DAY))
            on_target = at_target(tailings.value, ash, config.clean_ash, ratio)
            noise = tailings.variance + ratio**2 * clean.variance
            self.optimum.update(split, on_target, self.demand, noise)
            self._weighed = max(self._weighed, tailings.time)

    def advance(
        self, situation: Situation, law: Law, correction: float, *, losing: bool
    ) -> tuple[Search | None, list[Note]]:
        """Returns how it stands, and the events to log."""
        view, audit, notes = situation.view, self.audit, list[Note]()
        at_least_dose = correction <= law.least
        resting = self.off or _obstacle(situation, self._model, losing, at_least_dose)
        retreats = losing or at_least_dose
        if retreats or situation.manual:
            audit.interrupt()
        if self.off or not (situation.driving and view.settled):
            self._calm_s = 0.0
            return Search(resting, audit.proof) if self._wanted else None, notes

        self._calm_s += view.dt
        self._held_s += view.dt
        if retreats:  # Whatever the cause, the operators' split does no worse than they would.
            self.centre = 0.0
        elif audited := audit.observe(situation, self._model, self.offset):
            notes.append(("audit", audited.fields()))
            if audited.verdict is Verdict.LOST:
                self._drop_belief()
        resting = Why.AUDITING() if audit.at_operators else resting
        if self._calm_s >= tuning.SETTLING_S:
            before = self._probe
            if resting:
                self._probe = 0.0 if audit.at_operators else self.centre
                self._side, self._held_s = 0, math.inf
            elif self._held_s >= audit.standing.patience * self._hold_s:
                self._turn(situation, law, correction)
            if self._probe != before:
                self._holds.turn(view.now)
                notes.append(self._note())
            most = tuning.GLIDE_PER_S * view.dt
            self.offset += min(max(self._probe - self.offset, -most), most)
        return Search(resting, audit.proof), notes

    def _drop_belief(self) -> None:
        self.centre, self._held_s = 0.0, math.inf
        self.optimum, self._holds = Optimum(SavedOptimum(demand=self.demand)), Holds()

    def _turn(self, situation: Situation, law: Law, correction: float) -> None:
        belief = self.optimum.belief(self.demand)
        swing = min(max(tuning.SWING_PER_SD * belief.sd, tuning.LEAST_SWING), tuning.MOST_SWING)
        splits, bills = self._prospects(situation, law, correction)
        if len(splits):
            low, high = splits[0], splits[-1]
            swing = min(swing, (high - low) / 2)
            # A cut may have shifted the split already.
            shift = dot(law.directions.axis, map(sub, law.moved(correction), law.centre))
            values = -belief.curvature / 2 * (splits + shift - belief.best) ** 2 - bills
            best = min(max(splits[values.argmax()], low + swing), high - swing)
            self.centre += min(max(float(best) - self.centre, -tuning.MOST_MOVE), tuning.MOST_MOVE)
        self._side = -self._side or (1 if self.centre >= self.offset else -1)
        step = self._side * float(swing)
        moves = zip(law.directions.per_split, law.directions.gains, strict=True)
        # A reagent whose gain is negative is never raised just to see.
        raises_it = any(gain < 0 < per_split * step for per_split, gain in moves)
        self._probe, self._held_s = self.centre + step * (not raises_it), 0.0

    def _prospects(self, situation: Situation, law: Law, correction: float) -> tuple[Array, Array]:
        """The splits that are allowed at this ash, and their bills in points of tailings ash."""
        view, settings = situation.view, situation.settings
        assert settings.target
        gains, weights, gain, _, per_split, *_ = law.directions
        reach = np.add(self.audit.standing.reach, tuning.LEAST_SWING)
        below, above = np.minimum(reach, math.log(settings.target.split_band))
        splits = np.linspace(-below, above, 101)
        doses, allowed, offsetting = {}, np.ones(len(splits), bool), dot(gains, per_split) / gain
        for i, (name, reagent) in enumerate(settings.reagents.items()):
            move = per_split[i] - weights[i] * offsetting
            now = math.exp(law.moved(correction)[i]) * view.load
            doses[name] = now * np.exp(move * (splits - self.offset))
            low, high = (limit(end, reagent, view.solids_tph)[0] for end in (0, math.inf))
            allowed &= (low <= doses[name]) & (doses[name] <= high)
        bills = 0 * splits + bill_in_points(doses, view.values, view.solids_tph, settings)
        return splits[allowed], bills[allowed]

    def _note(self) -> Note:
        best, sd, _ = self.optimum.belief(self.demand)
        splits = {"centre": self.centre, "probe": self._probe, "best": best}
        factors = {name: round(math.exp(split), 3) for name, split in splits.items()}
        return "split", factors | {"sd": round(sd, 3)}


def _obstacle(
    situation: Situation, model: ResponseModel, losing: bool, at_least_dose: bool
) -> Reason | None:
    """Why the search must rest for now, if it must."""
    view = situation.view
    if losing:
        return Why.LOSING_COAL()
    if not (situation.driving and view.settled):
        return Why.FEED_NOT_STEADY() if situation.driving else Why.NOT_IN_AUTO()
    if situation.settings.learning.frozen:
        return Why.LEARNING_FROZEN()
    for name in (*view.lost, *(condition.subject for condition in view.conditions)):
        if name in (CLEAN_ASH, TAILINGS_ASH, *model.inputs):
            return Why.IN_DOUBT(signal=name)
    # Ash that stays too clean at the largest doses is no obstacle: it is a sign of the wrong split.
    return Why.ASH_TOO_HIGH() if at_least_dose else None


def _hold_s(model: ResponseModel) -> float:
    """Long enough for the slower assay to show each side, even if its timing is somewhat off."""
    holds_s = (
        ash.period_s + min(ash.period_s, tuning.BLOCK_S) + ash.timing.lag_s
        for ash in (model.clean, model.tailings or model.clean)
    )
    return max(tuning.SETTLING_S, *holds_s)
