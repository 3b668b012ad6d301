"""A step test moves around the doses in use, and gives up as soon as ash leaves its band."""

import math
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from flotdose.alarms import Alarm
from flotdose.intake.feed import FeedState
from flotdose.intake.view import PASSAGE_S, View
from flotdose.reasons import Reason, Why
from flotdose.settings.signals import CLEAN_ASH
from flotdose.strategies.base import Advice, Basis, Situation

BASIS = Basis.STEP_TEST
RETURN_S = 600.0
"""The longest wait for the pumps to be back at the first g/t."""


def plan(reagents: Sequence[str], size: float, rounds: int) -> list[dict[str, float]]:
    """Factors on the first g/t. Together they show the gain; opposed, each reagent's part in it."""
    together = dict.fromkeys(reagents, 1)
    opposed = [{**dict.fromkeys(reagents, -1), name: 1} for name in reagents[1:]]
    return [
        {name: 1 + way * sign * size for name, sign in signs.items()}
        for signs in [together, *opposed, together] * rounds
        for way in (-1, 1)
    ]


class StepTest:
    """A strategy that steps the doses from when it is enabled, and ends at its first g/t."""

    def __init__(self, steps: Sequence[Mapping[str, float]], hold_s: float, band: float) -> None:
        self.finished = False
        """Whether it is over, and the pumps can be handed back."""
        self.stopped_by: Reason | None = None
        """Why it ended early, if it did."""
        self._steps, self._hold_s, self._band = steps, hold_s, band
        self._ratios: dict[str, float] = {}
        self._ended = math.inf
        self._index, self._held_s = -1, math.inf
        self._paused_s: float | None = None
        """While it waits after a stop: how long the feed has been running again."""

    def stop(self, why: Reason | None) -> None:
        if self._ended == math.inf:
            self.stopped_by = self.stopped_by or why

    def advise(self, situation: Situation) -> Advice:
        view = situation.view
        obstacle, notes = self._obstacle(situation), []
        if self._index < 0 and (waiting := self._wait(situation, obstacle)):
            return waiting
        if not self.stopped_by and self._index < len(self._steps):
            if obstacle and self._pauses(situation):
                return Advice(self._doses(view), BASIS, Why.WAITING(cause=obstacle))
            self.stop(obstacle)
        self._paused_s, self._held_s = None, self._held_s + view.dt
        if is_new := self._held_s > self._hold_s:
            self._index, self._held_s = self._index + 1, view.dt
        if self.stopped_by or self._index >= len(self._steps):
            return self._go_back(situation)
        factors = self._steps[self._index]
        if is_new:
            step: dict[str, JsonValue] = {"step": self._index + 1, "of": len(self._steps)}
            notes.append(("step_test", {**step, **factors}))
        doses = {name: dose * factors[name] for name, dose in self._doses(view).items()}
        return Advice(doses, BASIS, Why.STEPPING(), notes=notes)

    def _doses(self, view: View) -> dict[str, float]:
        """Those of the first g/t."""
        return {name: ratio * view.load for name, ratio in self._ratios.items()}

    def _pauses(self, situation: Situation) -> bool:
        """A stop only pauses the test. After one, the ash has until it is stale to come back."""
        if situation.view.feed is not FeedState.RUNNING:
            self._paused_s = self._held_s = 0.0
        elif self._paused_s is not None:
            self._paused_s += situation.view.dt
        patience_s = PASSAGE_S + situation.settings.signals[CLEAN_ASH].stale_s
        return situation.driving and self._paused_s is not None and self._paused_s < patience_s

    def _wait(self, situation: Situation, obstacle: Reason | None) -> Advice | None:
        """Keep the g/t in use until the first step can be made."""
        view, self.finished = situation.view, bool(self.stopped_by)
        if not (situation.driving and self._ratios):
            if not (view.doses and view.load and view.usable):
                return Advice(None, BASIS, Why.STATE_UNKNOWN())
            self._ratios = {name: dose / view.load for name, dose in view.doses.items()}
        cause = obstacle or self.stopped_by
        return Advice(self._doses(view), BASIS, Why.WAITING(cause=cause)) if cause else None

    def _go_back(self, situation: Situation) -> Advice:
        """The PLC falls back to the last g/t that it had, so that must not be a step's."""
        view = situation.view
        self._ended = min(self._ended, view.now)
        doses, in_use = self._doses(view), view.doses or {}
        back = all(math.isclose(in_use.get(n, 0), dose, rel_tol=0.02) for n, dose in doses.items())
        self.finished = back or situation.manual or view.now - self._ended >= RETURN_S
        return Advice(doses, BASIS, Why.GOING_BACK(cause=self.stopped_by or Why.STEPS_DONE()))

    def _obstacle(self, situation: Situation) -> Reason | None:
        view = situation.view
        if not situation.driving:
            return Why.NOT_IN_AUTO()
        if view.feed is not FeedState.RUNNING:
            return Why.FEED_NOT_STEADY()
        if CLEAN_ASH in view.lost:
            return Why.NO_CURRENT_ASH()
        if any(c[:2] == (Alarm.ASSAY_REJECTED, CLEAN_ASH) for c in view.conditions):
            return Why.ASH_REJECTED()
        ash, target = view.values[CLEAN_ASH], situation.target
        if target is None or not abs(ash - target) <= self._band:
            return Why.ASH_OUTSIDE_BAND(ash=ash, target=target, band=self._band)
        # The sampler sees an empty belt after a stop, and then the first coal.
        since = view.settled_since + PASSAGE_S / 2
        fresh = (each.signal == CLEAN_ASH and each.sampled > since for each in view.results)
        if self._paused_s is not None and not any(fresh):
            return Why.NO_CURRENT_ASH()
        return None

    def save(self) -> JsonValue:
        return None

    def restore(self, saved: JsonValue, absent_s: float, *, clock_set: bool) -> None:
        """A test never resumes."""
