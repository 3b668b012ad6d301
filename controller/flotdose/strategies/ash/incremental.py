"""Incremental ash is the ash of the last tonne that more reagent floats. It is advice only.

With yield Y, clean ash A, tailings ash T, and t the ratio of their gains in the response model,

    d(Y A) / dY = A + Y (T − A) / (Y + t (1 − Y))                                           (13)

A plant yields the most at a given blended ash when all its circuits have the same incremental ash.
"""

import math

from flotdose.learning.response.identification import GAIN_RATIO_SD
from flotdose.learning.response.model import GAIN_VARIATION, AshResponse, ResponseModel, gain_ratio
from flotdose.value import Estimate


def incremental_ash(
    model: ResponseModel | None, fraction: Estimate, clean: float, tailings: float
) -> Estimate | None:
    """The range is for two standard errors of t, and the yield's. Both gains must be learnt."""
    if not (model and model.tailings and model.tailings.timed and model.tailings_gain > 0):
        return None
    if not (tailings > clean and 0 < fraction.best < 1):
        return None

    def at(y: float, t: float) -> float:
        return clean + y * (tailings - clean) / (y + t * (1 - y))  # (13)

    # Both gains are fitted to the same doses, so their errors differ as their results do.
    t = gain_ratio(model)
    of_tailings = model.gain_error * _noise(model.tailings) / _noise(model.clean) / t
    factor = math.exp(
        2 * math.hypot(model.gain_error, min(of_tailings, GAIN_RATIO_SD), GAIN_VARIATION)
    )
    return Estimate(
        at(fraction.best, t), at(fraction.low, t * factor), at(fraction.high, t / factor)
    )


def _noise(ash: AshResponse) -> float:
    """In proportion to the error of a gain that is fitted to a fixed time of these results."""
    return math.sqrt((ash.noise.variance + ash.noise.drift_per_s * ash.period_s) * ash.period_s)
