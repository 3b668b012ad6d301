"""Whether a fitted gain may be used. The law divides by it, so too low a one is the danger."""

import math

from flotdose.control.target.model import ResponseModel
from flotdose.control.target.regression import Fit, Regression, Timing
from flotdose.model.arrays import Array

CLEAR, WEAK = 3.0, 1.5
"""How many standard errors a gain must stand above zero."""
SMALL_ERROR = 0.05
"""As a part of the ash. An error this small shows that the doses have moved enough."""
KNOWN_TIMING = 30.0
"""The deviance that no search among timings gains by luck."""
LEAST = 0.03
"""As a part of the ash. With less, doubling the doses would move it by a fiftieth."""
AGEING_S = 30 * 86400.0
"""In this time, what was known of the gain loses half its weight."""
VARIES = 0.1
"""By about this part, with coal and dose, while the plant stays the same."""


def why_not(fit: Fit, clean: Regression, timing: Timing, incumbent: ResponseModel | None) -> str:
    """The reason not to use it, or nothing."""
    gain, error, ash = fit.gains.sum(), fit.gain_error, clean.series.value.mean()
    # A plant that answers weakly never shows a clear gain, though its feed may show the timing.
    well_tried = error < SMALL_ERROR * ash and clean.deviance(timing) < -KNOWN_TIMING
    if not well_tried and abs(gain) < CLEAR * error:
        return "the doses have moved too little, apart from feed and ash, to show their gain"
    if gain < max(WEAK * error, LEAST * ash):
        return "the fit denies that more reagent raises the ash"
    if incumbent:
        age_s, known = abs(clean.evidence.time[-1] - incumbent.identified), incumbent.clean.gain
        known_error = incumbent.gain_error * math.sqrt(1 + age_s / AGEING_S)
        changed = abs(gain - known) > CLEAR * math.hypot(error, known * max(known_error, VARIES))
        if error / gain > known_error and not changed:
            return "earlier rows showed them better"
    return ""


def cautious(fit: Fit) -> Array:
    """The gains, raised by one standard error of their sum, and by more if it is not clear."""
    margin = fit.gain_error + max(CLEAR * fit.gain_error - float(fit.gains.sum()), 0)
    return fit.gains + margin / len(fit.gains)
