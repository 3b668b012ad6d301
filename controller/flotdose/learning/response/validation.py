"""A fitted gain must pass these tests. The law divides by it, so too low a one is the danger."""

import math
from collections.abc import Sequence

import numpy as np

from flotdose.intake.window import GAP_S, Rows
from flotdose.learning.response.causes import Causes, covered
from flotdose.learning.response.model import GAIN_VARIATION, ResponseModel, Timing, move_weights
from flotdose.learning.response.regression import Fit, Regression
from flotdose.learning.series import AssaySeries, lead
from flotdose.model.data import Array
from flotdose.reasons import Reason, Why
from flotdose.settings.schema import Settings

CLEAR, WEAK = 3.0, 1.5
"""A gain must stand this many standard errors above zero: WEAK only if the doses moved enough."""
SMALL_ERROR = 0.05
"""A standard error this small, as a part of the ash, shows that the doses have moved enough."""
KNOWN_TIMING = 30.0
"""No search among timings gains this much deviance by luck."""
LEAST_GAIN = 0.03
"""As a part of the ash. With less, doubling the doses would move it by a fiftieth."""
AGEING_S = 30 * 86400.0
"""In this time, what was known of the gain loses half its weight."""
FEEDBACK_BIAS = 0.25
"""In auto the doses answer more than the clean ash shows, so a fit may be this part too low."""
HELD_OUT, HELD_OUT_AGAINST_INCUMBENT = 1 / 3, 1 / 8
"""A gain is tested on this newest part of the results, which its fit has not seen."""
HELPS = 15.0
"""An input of unknown role must gain this deviance. One useless input in 10,000 does by luck."""
LOOP_GAIN = 0.1
"""At most this share of a change of dose may come back through all such inputs together."""
SAMPLE_S = 600.0
"""Such an input is read this often for the test, so that its readings are nearly independent."""


def gain_and_error(fit: Fit) -> tuple[float, float]:
    """For the doses moved as the law would move them."""
    weights = np.array(move_weights(fit.gains.tolist()))
    return float(weights @ fit.gains), fit.error(weights)


def doubt(fit: Fit, clean: Regression) -> float:
    """The error of a positive gain, as a part of it."""
    gain, error = gain_and_error(fit)
    return math.hypot(error / gain, FEEDBACK_BIAS * (1 - clean.causes.manual_share))


def refutation(
    fit: Fit, clean: Regression, timing: Timing, incumbent: ResponseModel | None
) -> Reason | None:
    """Why no response model may be used on this plant for now, if there is such a reason."""
    if fit.gains.sum() < -CLEAR * fit.error() and _cause_comes_first(clean, timing):
        return Why.GAIN_NEGATIVE(gain=float(fit.gains.sum()), error=fit.error())
    if incumbent:
        ash, later = incumbent.clean, _later(clean, HELD_OUT_AGAINST_INCUMBENT)
        left = clean.unexplained(timing, np.array(ash.gains), _slopes_of(incumbent, clean))
        if lead(np.diff(clean.series.value)[later], clean.forecast_misses(left)[later]) > CLEAR:
            return Why.WORSE_THAN_LAST_RESULT()
    return None


def rejection(
    fit: Fit, clean: Regression, timing: Timing, incumbent: ResponseModel | None
) -> Reason | None:
    """Why these gains are not to be taken, if there is such a reason."""
    (gain, error), ash = gain_and_error(fit), clean.series.value.mean()
    if not _cause_comes_first(clean, timing):
        return Why.CAUSE_NOT_FIRST()
    # A plant that answers weakly never shows a clear gain, though its feed may show the timing.
    timed = clean.deviance(*clean.design(timing)) < clean.deviance() - KNOWN_TIMING
    if abs(gain) < CLEAR * error and not (timed and error < SMALL_ERROR * ash):
        return Why.DOSES_TOO_STILL()
    if gain < max(WEAK * error, LEAST_GAIN * ash):
        return Why.GAIN_TOO_SMALL()
    if not incumbent:
        return None if _wins_later(clean, timing, 0 * fit.gains, HELD_OUT) else Why.NO_SKILL()
    age_s, known = abs(clean.causes.time[-1] - incumbent.identified), incumbent.gain
    known_error = incumbent.gain_error * math.sqrt(1 + age_s / AGEING_S)
    # Feedback biases a fit downwards, so only a fall is doubted on that account.
    doubted = doubt(fit, clean)
    error = error if gain > known else max(error, known * doubted)
    changed = abs(gain - known) > CLEAR * math.hypot(
        error, known * max(known_error, GAIN_VARIATION)
    )
    if doubted > known_error and not changed:
        return Why.KNOWN_BETTER()
    wins = _wins_later(clean, timing, np.array(incumbent.clean.gains), HELD_OUT_AGAINST_INCUMBENT)
    return None if wins else Why.NO_BETTER_LATER()


def _cause_comes_first(clean: Regression, timing: Timing) -> bool:
    """Within a long row, people answer the ash. The earlier doses must tell clearly more."""
    causes, reported = clean.causes, clean.series.reported
    if np.median(causes.row_s(reported)) <= GAP_S:
        return True
    own = clean.whiten(causes.own_row(reported))
    own_doses, own_feed = clean.per_tonne(own, own)
    doses, feed = clean.design(timing)
    answering = clean.deviance(own_doses, feed, own_feed)
    return clean.deviance(doses, feed, own_feed) < answering - KNOWN_TIMING


def _wins_later(clean: Regression, timing: Timing, rival_gains: Array, share: float) -> bool:
    """Whether gains fitted on the earlier results predict the later ones better than a rival's."""
    later = _later(clean, share)
    fits = (clean.solve(timing, rival_gains, sd, slice(later.start)) for sd in (np.inf, 0))
    ours, theirs = (clean.misses(timing, fit)[later] for fit in fits)
    return lead(ours, theirs) > 0


def _later(regression: Regression, share: float) -> slice:
    return slice(round(len(regression.innovations) * (1 - share)), None)


def _slopes_of(model: ResponseModel, regression: Regression) -> Array:
    slopes = dict(zip(model.inputs, model.clean.slopes, strict=True))
    return np.array([slopes.get(name, 0.0) for name in regression.causes.inputs])


def screen_inputs(
    rows: Rows, settings: Settings, known: Regression, timing: Timing, unknown: Sequence[str]
) -> tuple[list[str], dict[str, Reason]]:
    """The inputs to add to those of the `known` regression, and why each other is left out.

    A signal downstream of the pumps, such as a froth camera's, foretells the ash well. But it also
    answers the doses, so a model that dosed by it would feed back on itself.
    """
    gain = known.solve(timing).gains.sum()
    measured = covered(rows)
    left_out = {name: Why.INPUT_SPARSE() for name in unknown if name not in measured}
    responses = {n: _dose_response(rows, known, timing, n) for n in unknown if n in measured}

    taken: list[str] = []
    deviance = known.deviance(*known.design(timing))
    for name in responses:
        trial = known.of(Causes(rows, settings, [*known.causes.inputs, *taken, name]))
        slopes = dict(zip(trial.causes.inputs, trial.solve(timing).slopes, strict=True))
        if (with_it := trial.deviance(*trial.design(timing))) > deviance - HELPS:
            left_out[name] = Why.INPUT_USELESS()
        elif sum(abs(slopes[n]) * responses[n] for n in (*taken, name)) > LOOP_GAIN * gain:
            left_out[name] = Why.INPUT_DOWNSTREAM()
        else:
            taken, deviance = [*taken, name], with_it
    return taken, left_out


def _dose_response(rows: Rows, known: Regression, timing: Timing, name: str) -> float:
    """The most that the input may move for a unit of log dose, at any delay up to the ash's."""
    causes, values, none = known.causes, rows.column(name), np.zeros(len(rows.time), np.intp)
    sampled = np.diff(rows.time // SAMPLE_S, prepend=-1) > 0
    series = AssaySeries(rows.time, values, rows.time, np.zeros(len(none)), none)
    series = causes.explained(series.where(sampled & np.isfinite(values)), timing.dead_s)
    if len(series.time) < len(causes.inputs) + 10:
        return np.inf
    regression, lag_s = Regression(causes, series, SAMPLE_S), min(timing.lag_s, SAMPLE_S / 2)
    delays_s = np.linspace(0, timing.dead_s, 4)
    fits = [regression.solve(Timing(delay_s, lag_s, delay_s, (0.0,))) for delay_s in delays_s]
    return max(abs(float(fit.gains.sum())) + fit.error() for fit in fits)
