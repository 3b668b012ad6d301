"""The three ashes give the yield, and prices turn the yield into money.

With feed, clean and tailings ash F, A and T, the two-product formula is

    Y = (T − F) / (T − A)          dY/dT = (F − A) / (T − A)²                                (9)

So at a fixed clean ash, a higher tailings ash means more coal recovered.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from flotdose.settings.schema import Settings
from flotdose.settings.signals import FEED_ASH, TAILINGS_ASH
from flotdose.settings.units import grams_per_hour

Ash = TypeVar("Ash", float, NDArray[np.float64])

LEAST_APART = 1.0
"""The formula has no meaning unless the ashes lie at least this many points apart."""


def clean_yield(feed: Any, clean: Any, tailings: Any) -> Any:
    """As a fraction of the feed. The ashes are numbers or arrays."""
    return np.clip((tailings - feed) / np.maximum(tailings - clean, LEAST_APART), 0, 1)


def yield_per_point(feed: float, clean: float, tailings: float) -> float:
    """What a point of tailings ash adds to the yield."""
    return max(feed - clean, LEAST_APART) / max(max(tailings, feed) - clean, LEAST_APART) ** 2


def at_target(tailings: Ash, clean: Ash, target: float, trade: float) -> Ash:
    """The tailings ash that would have come, had the doses put clean ash on `target`."""
    return tailings - trade * (clean - target)


def worth_per_point(
    values: Mapping[str, float], solids_tph: float | None, settings: Settings
) -> float | None:
    """What a point of tailings ash earns in an hour, where prices and tonnage are known."""
    target = settings.target
    if not (target and target.clean_coal_price_per_t and solids_tph and TAILINGS_ASH in values):
        return None
    feed = values.get(FEED_ASH, target.typical_feed_ash)
    per_point = yield_per_point(feed, target.clean_ash, values[TAILINGS_ASH])
    return per_point * solids_tph * target.clean_coal_price_per_t


def cost_per_hour(doses: Mapping[str, Any], settings: Settings) -> Any:
    """The reagent bill. A reagent without a price, or in an unknown unit, counts as free."""
    return sum(
        doses[name] * (grams_per_hour(reagent) or 0) / 1000 * (reagent.price_per_kg or 0)
        for name, reagent in settings.reagents.items()
    )
