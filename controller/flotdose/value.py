"""The three ashes give the yield, and prices turn the yield into money.

With feed, clean and tailings ash F, A and T, the two-product formula is

    Y = (T − F) / (T − A)          dY/dT = (F − A) / (T − A)²                                (9)

So at a fixed clean ash, a higher tailings ash means more coal recovered.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from flotdose.settings.schema import Settings
from flotdose.settings.signals import COLLECTOR, FEED_ASH, FROTHER, TAILINGS_ASH
from flotdose.settings.units import grams_per_hour

Ash = TypeVar("Ash", float, NDArray[np.float64])

LEAST_APART = 1.0
"""The formula has no meaning unless the ashes lie at least this many points apart."""
TYPICAL_COAL_PER_T, TYPICAL_PER_KG = 150.0, {FROTHER: 1.6, COLLECTOR: 0.85}
"""Only their ratios matter: an alcohol frother costs 10.7 times its weight of clean coal, and
diesel 5.7 times."""
FEED_ASH_DOUBT = 10.0
"""A feed that nobody assays is taken to lie within this many points of the typical ash."""


class Estimate(NamedTuple):
    """A figure and its range, which has no width where nothing was assumed."""

    best: float
    low: float
    high: float


class Contract(NamedTuple):
    """The specification of the clean coal, and the prices. A price that is not known is NaN."""

    target: float
    tolerance: float
    coal_per_t: float
    reagents_per_kg: Mapping[str, float]
    penalties: tuple[tuple[float, float], ...] = ()
    currency: str | None = None


class Appraisal(NamedTuple):
    """What a tonne of feed gave, as numbers or arrays. Money is NaN without prices."""

    clean_yield: Any
    """As a fraction of the feed."""
    reagent_cost: Any
    value: Any
    """The clean coal, less penalties and reagents."""


def contract(settings: Settings) -> Contract:
    """The user's own terms. Money needs a currency and every price, or there is none."""
    target = settings.target
    assert target
    known = {n: r.price_per_kg for n, r in settings.reagents.items() if r.price_per_kg is not None}
    spec, coal = (target.clean_ash, target.tolerance), target.clean_coal_price_per_t
    if target.currency and coal and len(known) == len(settings.reagents):
        return Contract(*spec, coal, known, target.penalties, target.currency)
    return Contract(*spec, math.nan, dict.fromkeys(settings.reagents, math.nan))


def appraise(
    terms: Contract, fraction: Any, ash: Any, gpt: Mapping[str, Any], yield_per_ash: Any
) -> Appraisal:
    """The yield and value of a lot, such as a shift's coal, from its means.

    `fraction` is its yield, from `clean_yield` or a scale, and `yield_per_ash` what a point of
    clean ash adds to that. Without penalties, a lot over the limit counts at the yield that the
    bottom of the spec would have given, so that it is never worth more than one in spec.
    """
    cost = sum(gpt[name] * price for name, price in terms.reagents_per_kg.items()) / 1000
    ash, price, sold = np.round(ash, 6), np.array(terms.coal_per_t), fraction
    for above, deduction in terms.penalties:
        price = np.where(ash > above, terms.coal_per_t - deduction, price)
    if not terms.penalties:
        excess = ash - (terms.target - terms.tolerance)
        over = ash > round(terms.target + terms.tolerance, 6)
        sold = np.where(over, np.maximum(fraction - excess * yield_per_ash, 0), fraction)
    return Appraisal(fraction, cost, sold * price - cost)


def clean_yield(feed: Any, clean: Any, tailings: Any) -> Any:
    """As a fraction of the feed. The ashes are numbers or arrays."""
    return np.clip((tailings - feed) / np.maximum(tailings - clean, LEAST_APART), 0, 1)


def estimate_yield(
    feed: float, clean: float, tailings: float, weighed: float, typical_feed: float
) -> Estimate:
    """From a belt scale, or else the feed's ash, or else a typical one. NaN is not measured."""
    if 0 < weighed <= 1:
        return Estimate(weighed, weighed, weighed)
    feeds = typical_feed + FEED_ASH_DOUBT * np.array([0, 1, -1]) if math.isnan(feed) else [feed] * 3
    return Estimate(*(float(clean_yield(each, clean, tailings)) for each in feeds))


def yield_per_point(feed: float, clean: float, tailings: float) -> float:
    """What a point of tailings ash adds to the yield."""
    return max(feed - clean, LEAST_APART) / max(max(tailings, feed) - clean, LEAST_APART) ** 2


def yield_per_ash(feed: Any, clean: Any, tailings: Any, gain_ratio: float) -> Any:
    """What a point of clean ash adds to the yield, as tailings ash rises with it."""
    fraction = clean_yield(feed, clean, tailings)
    return (fraction + gain_ratio * (1 - fraction)) / np.maximum(tailings - clean, LEAST_APART)


def at_target(tailings: Ash, clean: Ash, target: float, gain_ratio: float) -> Ash:
    """The tailings ash that would have come, had the doses put clean ash on `target`."""
    return tailings - gain_ratio * (clean - target)


def bill_in_points(
    doses: Mapping[str, Any],
    values: Mapping[str, float],
    solids_tph: float | None,
    settings: Settings,
) -> Any:
    """The reagent bill in points of tailings ash, for the search. It needs no currency.

    A price that is not given is typical. What cannot be weighed counts as free.
    """
    target = settings.target
    if not (target and solids_tph and TAILINGS_ASH in values):
        return 0.0
    coal, cost = target.clean_coal_price_per_t, 0.0
    for (name, reagent), role in zip(settings.reagents.items(), settings.roles, strict=True):
        typical = TYPICAL_PER_KG.get(role or "", 0) * (coal / TYPICAL_COAL_PER_T if coal else 1)
        price = reagent.price_per_kg if coal and reagent.price_per_kg is not None else typical
        cost += doses[name] * (grams_per_hour(reagent) or 0) / 1000 * price
    feed = values.get(FEED_ASH, target.typical_feed_ash)
    per_point = yield_per_point(feed, target.clean_ash, values[TAILINGS_ASH])
    return cost / (per_point * solids_tph * (coal or TYPICAL_COAL_PER_T))
