"""The control law gives the doses at which the response model puts clean ash on target.

With r the target, d the clean ash that the centre doses ū_i would give on the usual feed, f the
feed's effect and m_i how far each reagent joins in a move, equation (1) is solved for one move:

    c = (r − d) / k,  within the authority,          k = Σ m_i k_i                           (7)
    ln u_i = ln ū_i + ln w + m_i (c − f / k)                                                 (8)

c is the feedback correction, and −f / k the feed-forward beyond a plain g/t ratio. In a rise, m_i
is 1 for a reagent that works, and falls to 0 with its gain. In a cut all reagents join, or the one
that kills the froth would be left in excess. Nothing here has any state.
"""

import math
from collections.abc import Iterable, Sequence
from operator import sub
from typing import NamedTuple, Self

from flotdose.intake.view import View
from flotdose.learning.response.model import dot, move_weights
from flotdose.learning.series import log
from flotdose.limits import limit
from flotdose.settings.schema import Settings
from flotdose.strategies.base import Terms


class Directions(NamedTuple):
    """How the log doses move for ash and for the split. Each list has an entry for each reagent."""

    gains: list[float]
    weights: list[float]
    """m_i in a rise."""
    gain: float
    """k in a rise."""
    axis: list[float]
    """What each log dose adds to the split. A rise for ash adds nothing, whoever joins in it."""
    per_split: list[float]
    """How far each moves for a unit of the split."""
    cuts: list[float]
    cut_gain: float
    """m_i and k in a cut."""

    @classmethod
    def of(cls, gains: list[float], sides: Sequence[float]) -> Self:
        """`sides` is 1 for a collector and −1 for a frother, shared among staged pumps."""
        weights = move_weights(gains)
        collectors = sum(side * m for side, m in zip(sides, weights, strict=True) if side > 0)
        frothers = collectors - dot(sides, weights)
        axis = [side * (frothers if side > 0 else collectors) for side in sides]
        length = dot(axis, axis) or 1.0
        per_split, gain = [each / length for each in axis], dot(weights, gains)
        # A reagent that lowers the ash joins only so far that a cut keeps half of the gain.
        joins = gain / max(2 * (gain - sum(gains)), gain)
        cuts = [m + joins * (1 - m) for m in weights]
        return cls(gains, weights, gain, axis, per_split, cuts, dot(cuts, gains))

    def shares(self, move: float) -> list[float]:
        """m_i."""
        return self.weights if move > 0 else self.cuts

    def move_for(self, ash: float) -> float:
        """The move that changes clean ash by so many points."""
        return ash / (self.gain if ash > 0 else self.cut_gain)


class Law(NamedTuple):
    """Equations (7) and (8) at one moment."""

    directions: Directions
    baseline: list[float]
    """With the bumpless offsets."""
    split: float
    centre: list[float]
    """ln ū_i, for a unit of load: the baseline, moved by the split and by the dose model."""
    least: float
    most: float
    """The authority: the least and the most that c may be."""

    @classmethod
    def of(
        cls,
        directions: Directions,
        baseline: list[float],
        split: float,
        extras: list[float],
        authority: float,
        *,
        may_raise: bool = True,
    ) -> Self:
        parts = zip(baseline, directions.per_split, extras, strict=True)
        centre = [usual + split * per_split + extra for usual, per_split, extra in parts]
        # The split may be all one reagent's move, so the authority counts from the other.
        most = math.log(authority) + abs(split) / 2
        return cls(directions, baseline, split, centre, -most, most * may_raise)

    def bounded(self, correction: float) -> float:
        return min(max(correction, self.least), self.most)

    def correction(self, target: float, ash_at_centre: float) -> float:
        return self.bounded(self.directions.move_for(target - ash_at_centre))  # (7)

    def moved(self, move: float) -> list[float]:
        """The log doses for a unit of load, after this move from the centre."""
        pairs = zip(self.centre, self.directions.shares(move), strict=True)
        return [centre + weight * move for centre, weight in pairs]  # (8)

    def matching(self, doses: list[float], forward: float) -> tuple[float, list[float]]:
        """The correction and the bumpless offsets with which it would give these log doses."""
        ash = dot(self.directions.gains, map(sub, doses, self.moved(forward)))
        correction = self.bounded(self.directions.move_for(ash))
        return correction, [*map(sub, doses, self.moved(forward + correction))]

    def doses(
        self, move: float, correction: float, view: View, settings: Settings
    ) -> dict[str, float]:
        """Where one reagent is at a limit, the others take over its part, within the authority."""
        (gains, weights, *_), doses, free, lacking = self.directions, {}, [], 0.0
        each = zip(settings.reagents.items(), self.moved(move), gains, weights, strict=True)
        for (name, reagent), log_dose, gain, weight in each:
            doses[name] = dose = math.exp(log_dose) * view.load
            allowed, bound = limit(dose, reagent, view.solids_tph)
            if not bound:
                free.append((name, weight, gain))
            elif dose and allowed:
                lacking += max(gain, 0) * math.log(dose / allowed)
        if lacking and (gain := sum(weight * gain for _, weight, gain in free)) > 0:
            extra = self.bounded(correction + lacking / gain) - correction
            doses |= {name: doses[name] * math.exp(weight * extra) for name, weight, _ in free}
        return doses

    def terms(
        self, move: float, correction: float, view: View, names: Iterable[str]
    ) -> dict[str, Terms]:
        """Whatever feedback and the split do not account for is the feed's."""
        weights, per_split = self.directions.shares(move), self.directions.per_split
        usual_load = log(view.usual_load if view.usual_load < math.inf else view.load)
        each = zip(names, self.baseline, self.moved(move), weights, per_split, strict=True)
        terms = {}
        for name, usual, dose, weight, side in each:
            known = usual + usual_load, weight * correction, side * self.split
            terms[name] = Terms(known[0], dose + log(view.load) - sum(known), *known[1:])
        return terms
