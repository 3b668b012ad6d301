"""The audit checks the search against the operators' split, by raw results in long blocks.

The search believes its model, and ash stays on target while it is wrong. So now and then one block
is run at the operators' split, between two at the search's. A block's score is

    S = T − t (A − r) − B                                                                   (12)

T and A are the means of its tailings and clean ash, t the ratio of their gains, r the target and B
the reagent bill, in points of tailings ash. The mean of the outer blocks less the middle one is the
search's gain, with any steady drift of the coal cancelled. No dead time, lag or soft sensor takes
part. This is evolutionary operation (Box, Applied Statistics 6(2), 1957), used as a check.
"""

import math
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple

from pydantic import JsonValue

from flotdose.learning.response.model import ResponseModel, gain_ratio
from flotdose.model.data import PlainData
from flotdose.settings.signals import CLEAN_ASH, LAB_DELAY_S, LAB_PERIOD_S, TAILINGS_ASH
from flotdose.strategies.ash import tuning
from flotdose.strategies.base import Proof, Situation
from flotdose.value import at_target, bill_in_points, yield_per_point

_GOLDEN = (5**0.5 - 1) / 2


class Verdict(StrEnum):
    """What an audit says of the search."""

    WON = "won"
    DRAWN = "drawn"
    LOST = "lost"


class Standing(PlainData):
    """What the audits so far allow the search, and what they have proved."""

    reach: tuple[float, float] = tuning.STRIDE, tuning.STRIDE
    """How far it may go from the operators' split: toward frother, and toward collector."""
    patience: int = 1
    """How many times the usual hold each probe gets."""
    wait_s: float = 0.0
    """The running time from the last audit to the next."""
    waited_s: float = 0.0
    audited: float = 0.0
    """The split that was audited last."""
    deficit: float = 0.0
    """What it has lost in the audits since it last drew level, in tailings ash."""
    scatter: float = 1.0
    """The variance of an audit's gain where nothing was changed, in tailings ash."""
    audits: int = 0
    total: float = 0.0
    squares: float = 0.0
    """The sums of the gains and of their squares, in points of yield."""
    per_point: float = 0.0
    """The points of yield that a point of tailings ash is worth."""

    def proof(self) -> Proof | None:
        """The scatter of unchanged blocks counts as three audits, so that one has an interval."""
        if not (count := self.audits):
            return None
        freedom = count + 2
        spread = self.squares - self.total**2 / count + 3 * self.scatter * self.per_point**2
        student = 1.96 + 2.4 / freedom + 3.9 / freedom**2  # It is within 1% of the 95% quantile.
        return Proof(count, self.total / count, student * math.sqrt(spread / freedom / count))


class Score(NamedTuple):
    """Equation (12) for one block, and what it was scored at."""

    points: float
    split: float
    tailings: float


class Audited(NamedTuple):
    """The result of one audit."""

    verdict: Verdict
    split: float
    gain: float
    """In points of yield, net of the reagent bill."""
    standing: Standing

    def fields(self) -> dict[str, JsonValue]:
        """For the log. Splits are factors on the operators'."""
        proof = self.standing.proof()
        assert proof
        return {
            "verdict": str(self.verdict),
            "split": round(math.exp(self.split), 2),
            "gain": round(self.gain, 2),
            "audits": proof.audits,
            "proved": round(proof.gain, 2),
            "margin": round(proof.margin, 2),
            "least": round(math.exp(-self.standing.reach[0]), 2),
            "most": round(math.exp(self.standing.reach[1]), 2),
        }


class Block:
    """The results and the bill of a stretch at one split, after its wash-out."""

    def __init__(self, wash_out_s: float) -> None:
        self.ran_s, self.since = -wash_out_s, math.inf
        self.results: dict[str, dict[float, float]] = {CLEAN_ASH: {}, TAILINGS_ASH: {}}
        self.bills: list[float] = []
        self.splits: list[float] = []

    def add(self, situation: Situation, model: ResponseModel, split: float) -> None:
        view = situation.view
        self.ran_s += view.dt
        if self.ran_s <= 0:
            return
        self.since = min(self.since, view.now)
        if view.doses and self.ran_s > len(self.bills) * tuning.FIRST_COAL_S:
            bill = bill_in_points(view.doses, view.values, view.solids_tph, situation.settings)
            self.bills.append(bill)
            self.splits.append(split)
        for result in view.withdrawn:
            self.results.get(result.signal, {}).pop(result.sampled, None)
        for signal, value, sampled, reported, span_s, _ in view.results:
            ash = model.clean if signal == CLEAN_ASH else model.tailings
            if ash and signal in self.results and sampled > view.settled_since + tuning.START_UP_S:
                # A lab's sample may be a composite that nobody declared, and its stamp a report's.
                if ash.period_s > LAB_PERIOD_S:
                    span_s = max(span_s, min(ash.period_s, tuning.BLOCK_S))
                    span_s += LAB_DELAY_S * (sampled == reported)
                if sampled - span_s >= self.since - tuning.BLOCK_S / 2:
                    self.results[signal][sampled] = value

    def score(self, model: ResponseModel, target: float) -> Score | None:
        """None until it is complete."""
        clean, tailings = self.results.values()
        if self.ran_s < tuning.BLOCK_S or len(tailings) < 2 or not (clean and self.bills):
            return None
        ash = at_target(fmean(tailings.values()), fmean(clean.values()), target, gain_ratio(model))
        return Score(ash - fmean(self.bills), fmean(self.splits), ash)


class Audit:
    """The scorer of every block, which says when the next is to be at the operators' split."""

    def __init__(self, standing: Standing) -> None:
        self.standing, self.proof = standing, standing.proof()
        self.interrupt()

    def interrupt(self) -> None:
        """Something other than the split has changed, so the blocks so far cannot be compared."""
        self._block, self._scores = Block(tuning.BLOCK_S), list[Score]()
        self._theirs: Score | None = None
        self.at_operators = False

    def observe(self, situation: Situation, model: ResponseModel, split: float) -> Audited | None:
        """Call it at each step of steady running in auto."""
        config, block, scores = situation.settings.target, self._block, self._scores
        assert config
        block.add(situation, model, split)
        if not (situation.view.results and (score := block.score(model, config.clean_ash))):
            return None
        if self.at_operators:
            self._block, self._theirs, self.at_operators = Block(tuning.BLOCK_S), score, False
            return None
        self._block = Block(0)
        if theirs := self._theirs:
            before, self._scores, self._theirs = scores[-1], [score], None
            per_point = 100 * yield_per_point(
                config.typical_feed_ash, config.clean_ash, theirs.tailings
            )
            gain = (before.points + score.points) / 2 - theirs.points
            return self._judge(gain, (before.split + score.split) / 2, per_point)

        standing, scores[:] = self.standing, [*scores[-2:], score]
        scatter = standing.scatter
        if len(scores) == 3:
            off = (scores[0].points + scores[2].points) / 2 - scores[1].points
            scatter += (min(off**2, tuning.SURPRISE**2 * scatter) - scatter) / 16
        # The coal changes, so the room that a lost audit took away comes back in time.
        back = tuning.STRIDE * block.ran_s / tuning.FIRST_WAIT_S / standing.patience
        reach = tuple(max(each, min(each + back, tuning.STRIDE)) for each in standing.reach)
        self._change(waited_s=standing.waited_s + block.ran_s, scatter=scatter, reach=reach)
        if self._is_due(score.split):
            self._block, self.at_operators = Block(tuning.BLOCK_S), True
        return None

    def _is_due(self, split: float) -> bool:
        standing = self.standing
        moved_far = abs(split - standing.audited) > tuning.STRIDE - tuning.MOST_SWING
        wait_s = min(standing.wait_s, tuning.FIRST_WAIT_S) if moved_far else standing.wait_s
        # Audits at even times could keep step with a cycle of the coal, such as the shifts'.
        wait_s += standing.audits * _GOLDEN % 1 * tuning.FIRST_WAIT_S / 2
        return abs(split) > tuning.AUDITED_FROM and standing.waited_s >= wait_s

    def _judge(self, gain: float, split: float, per_point: float) -> Audited:
        was, points, side = self.standing, gain * per_point, split > 0
        deficit, noise = max(was.deficit - gain, 0.0), was.scatter**0.5
        self._change(
            audits=was.audits + 1,
            total=was.total + points,
            squares=was.squares + points**2,
            per_point=per_point,
            audited=split,
            deficit=deficit,
            waited_s=0.0,
            wait_s=tuning.FIRST_WAIT_S,
        )
        verdict, reach = Verdict.DRAWN, [*was.reach]
        if deficit > max(tuning.LEAST_LOSS, tuning.LOST_SDS * noise):
            # It gets less room on that side, and slower probes, which need no exact timing.
            verdict, reach = Verdict.LOST, [min(each, tuning.STRIDE) for each in reach]
            reach[side] = min(abs(split) / 2, reach[side])
            patience = min(2 * was.patience, tuning.MOST_PATIENCE)
            self._change(patience=patience, wait_s=0.0, deficit=0.0)
            self.interrupt()
        elif gain > 0:
            verdict, reach[side] = Verdict.WON, max(reach[side], abs(split) + tuning.STRIDE)
            wait_s = min(max(2 * was.wait_s, tuning.FIRST_WAIT_S), tuning.LONGEST_WAIT_S)
            self._change(patience=max(was.patience // 2, 1), wait_s=wait_s)
        self._change(reach=tuple(reach))
        return Audited(verdict, split, points, self.standing)

    def _change(self, **changes: object) -> None:
        self.standing = self.standing.model_copy(update=changes)
        self.proof = self.standing.proof()
