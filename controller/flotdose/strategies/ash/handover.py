"""One table says whose knowledge of the coal the doses rest on, and owns every reset.

Stops, fallbacks and minutes in manual are not in it, because they reset nothing.
"""

import math
from collections.abc import Iterator
from enum import StrEnum, auto
from itertools import compress

from flotdose.intake.feed import FeedState
from flotdose.intake.steady import LASTING_S
from flotdose.settings.signals import CLEAN_ASH
from flotdose.strategies.ash import baseline, tuning
from flotdose.strategies.ash.baseline import Baseline
from flotdose.strategies.base import Situation


class State(StrEnum):
    """What the next enabled step doses by."""

    WAITING = auto()
    """Others have dosed, and no result has shown the coal since. Their g/t is all that is known."""
    INFORMED = auto()
    """Others have dosed, and a result from that time has counted."""
    KEEPING = auto()
    """It has taken over with their g/t, and keeps that until a result comes."""
    CONTROLLING = auto()
    RIDING_OUT = auto()
    """A reagent is not arriving. Results then show the fault and not the coal, so none counts."""


class Event(StrEnum):
    """An event of the hand-over, which holds while its cause does. They are tried in this order."""

    NEW_BASELINE = auto()
    OTHERS_DOSED = auto()
    """People dosed, or the service was down, for as long as a new g/t takes to become steady."""
    NEW_BASIS = auto()
    RESULT = auto()
    NO_RESULT = auto()
    ENABLED = auto()
    """The doses are ours, and the feed has finished rising."""
    FAULT = auto()
    NO_FAULT = auto()


class Reset(StrEnum):
    """What a change of state does to the rest of the strategy."""

    SEARCH = auto()
    """The search for the split starts again from the baseline's."""
    OFFSETS = auto()
    """The bumpless offsets are dropped."""
    TO_G_T_IN_USE = auto()
    """The level and the bumpless offsets become those at which the law gives the g/t in use."""
    TO_BEFORE_FAULT = auto()
    """The level becomes that of before the fault."""


WAITING, INFORMED, KEEPING, CONTROLLING, RIDING_OUT = State
_ANY = {Event.NEW_BASELINE: (WAITING, Reset.SEARCH)}
_OURS = _ANY | dict.fromkeys((Event.OTHERS_DOSED, Event.NEW_BASIS), (WAITING, Reset.OFFSETS))
_FAULT = {Event.FAULT: (RIDING_OUT, Reset.TO_BEFORE_FAULT)}
TRANSITIONS: dict[State, dict[Event, tuple[State, Reset | None]]] = {
    WAITING: {
        **_ANY,
        Event.RESULT: (INFORMED, None),
        Event.ENABLED: (KEEPING, Reset.TO_G_T_IN_USE),
    },
    INFORMED: {**_ANY, Event.NO_RESULT: (WAITING, None), Event.ENABLED: (CONTROLLING, None)},
    KEEPING: {**_OURS, **_FAULT, Event.RESULT: (CONTROLLING, None)},
    CONTROLLING: {**_OURS, **_FAULT},
    RIDING_OUT: {**_OURS, Event.NO_FAULT: (KEEPING, Reset.TO_BEFORE_FAULT)},
}
_EVENTS = tuple(Event)


class HandOver:
    """The state machine of who doses."""

    def __init__(self, known: Baseline | None, others_s: float, since: float | None) -> None:
        self.grade_since = since
        """What people dosed before the grade changed says nothing of this grade's baseline."""
        self.baseline, self.others_s = known, others_s
        """The second is for how long others may have set the doses, since they were last ours."""
        self.state = WAITING if others_s >= LASTING_S else KEEPING
        self._others_since: float | None = None
        self._looked_at: float | None = None
        self._new_baseline = False

    def follow_people(self, situation: Situation, *, remembers: bool) -> None:
        """If it `remembers` the window, the results in it that are recent tell of this coal."""
        view = situation.view
        if first := self._looked_at is None:
            watched = remembers and view.now - situation.window.newest < LASTING_S
            self._others_since = -math.inf if watched else view.now
        if situation.manual:
            self._others_since = self._others_since or view.now
            self.others_s += view.dt * (view.feed is not FeedState.STOPPED)
        # While people dose, the baseline is looked at hourly, and once more on enabling.
        newer = (
            situation.window.newest_manual > (self._looked_at or 0) and self.others_s >= LASTING_S
        )
        if first or (
            newer and (situation.enabled or view.now - (self._looked_at or 0) >= tuning.HOUR)
        ):
            since = self.grade_since if self.baseline and self.grade_since else -math.inf
            people = baseline.from_people(situation.window.record(), situation.settings, since)
            self._looked_at = view.now
            if people and not baseline.alike(people, self.baseline):
                self.baseline, self._new_baseline = people, True

    def resets(
        self, situation: Situation, newest_result: float, *, new_basis: bool, fault: bool
    ) -> Iterator[Reset]:
        """Go through this step's events. The caller carries out each reset as it comes."""
        view, others = situation.view, self.others_s >= LASTING_S
        since = self._others_since if others and self._others_since else -math.inf
        fresh = newest_result > since and CLEAN_ASH not in view.lost
        ours = situation.enabled and view.usable and view.feed is FeedState.RUNNING
        enabled = ours and view.now - view.settled_since >= tuning.RUN_UP_S
        holds = self._new_baseline, others, new_basis, fresh, not fresh, enabled, fault, not fault
        self._new_baseline = False
        for event in compress(_EVENTS, holds):
            if change := TRANSITIONS[self.state].get(event):
                self.state, reset = change
                if reset:
                    yield reset
        if ours and self.state is not WAITING and self.state is not INFORMED:
            self.others_s, self._others_since = 0.0, None
