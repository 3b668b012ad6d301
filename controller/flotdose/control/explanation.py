"""A dose is explained as parts that add up.

The strategy's terms multiply. Each gets the share of the change that its logarithm has, so no part
depends on the order in which they are named (the logarithmic mean Divisia index).
"""

import math
from typing import NamedTuple

from flotdose.control.decision import Decision
from flotdose.control.modes import Mode
from flotdose.intake.feed import FeedState
from flotdose.limits import limit
from flotdose.strategies.base import Terms


class DoseParts(NamedTuple):
    """All are in the dose's own unit, and all but the last add up to it."""

    baseline: float
    feed: float
    feedback: float
    split: float
    limit: float
    """What a limit or the rate has added or held back."""
    blend: float
    """What is left of the last dose after a start, a hand-over or a new model."""
    held: float
    """The dose that is kept while there is no advice."""
    heading: float
    """Where the dose will go if nothing changes."""


def explain(decision: Decision) -> dict[str, DoseParts]:
    """By reagent. It is empty while the doses shown are not the service's own."""
    if decision.mode not in (Mode.ADVISE, Mode.AUTO, Mode.HOLD):
        return {}
    return {name: _parts(decision, name, dose) for name, dose in (decision.doses or {}).items()}


def _parts(decision: Decision, name: str, dose: float) -> DoseParts:
    view, advice = decision.view, decision.advice
    terms = advice.terms()[name] if advice.terms else None
    if view.feed is FeedState.STOPPED:
        baseline = math.exp(terms.baseline) if terms else 0.0
        return DoseParts(baseline, dose - baseline, 0.0, 0.0, 0.0, 0.0, 0.0, dose)
    if not (advice.doses and view.usable and advice.doses[name] > 0):
        return DoseParts(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, dose, dose)

    usual, *changes = terms or Terms(math.log(advice.doses[name]))
    baseline, total = math.exp(usual), sum(changes)
    mean = baseline * math.expm1(total) / total if total else baseline
    feed, feedback, split = (mean * change for change in changes)
    heading, _ = limit(advice.doses[name], decision.settings.reagents[name], view.solids_tph)
    rest = dose - baseline - mean * total
    limited, blend = (rest, 0.0) if name in decision.limits else (0.0, rest)
    return DoseParts(baseline, feed, feedback, split, limited, blend, 0.0, heading)
