"""Identification learns the response model from the window, and guards what was learnt before."""

import math

import numpy as np

from flotdose.intake.window import WindowCopy
from flotdose.learning.outcome import Outcome, Refutation, swarm_of
from flotdose.learning.response import validation
from flotdose.learning.response.causes import Causes
from flotdose.learning.response.model import (
    GAIN_VARIATION,
    AshResponse,
    ResponseModel,
    Timing,
    gain_ratio,
)
from flotdose.learning.response.regression import Regression
from flotdose.learning.response.timing import USUAL_LAG_S, find_timing, usual_timing
from flotdose.learning.series import AssaySeries, Noise, measure_noise, variogram
from flotdose.model.data import Array, usable_scale
from flotdose.model.pls import PlsModel, Recipe
from flotdose.model.search import Search
from flotdose.model.swarm import Swarm
from flotdose.reasons import Reason, Why
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH, LAB_DELAY_S, LAB_PERIOD_S, TAILINGS_ASH

MIN_RESULTS = 40
"""With fewer, the gain cannot be told from the coal's drift."""
FIRST_MEMORY_S = 3600.0
"""The innovations are taken from a mean over this long, until the noise has been measured."""
START_UP_S = 3600.0
"""A sample that began sooner than this after a start shows the start, and not the doses."""
FRESH = 0.2
"""A timing is searched again once this part of the results is new."""
GAIN_RATIO_SD = 0.4
"""Before any evidence, the gain of tailings ash is known to this part."""
TAILINGS_NOISE = Noise(1.0, 0.5 / 3600)
"""This serves where tailings results are too few to measure their own."""
MAX_CORRELATION = 0.9
"""Tailings ash may inform the clean level, but never stand in for it."""
CLEAR_WIN = 4.0
"""In deviance on the held-out rows: about two standard errors."""
HELD_OUT = 1 / 12
"""The search tests its recipe on this part of the rows."""


def optimise(
    record: WindowCopy, settings: Settings, incumbent: ResponseModel | None
) -> Outcome[ResponseModel]:
    """The gains yield only to better evidence. The rest is always brought up to date."""
    swarm = swarm_of(settings.learning)
    clean, timing, left_out = _with_upstream_inputs(record, settings, swarm, incumbent)
    if clean is None or timing is None:
        return Outcome(None, Why.FEW_RESULTS(results=MIN_RESULTS), left_out=left_out)

    causes = clean.causes
    timing, timed = _timed(clean, swarm, timing, incumbent.clean if incumbent else None)
    fit = clean.solve(timing, np.array(incumbent.clean.gains) if incumbent else None)
    gain, error = validation.gain_and_error(fit)
    figures = {"results": len(clean.innovations), "fitted_gain": gain, "gain_error": error}
    rejection = validation.rejection(fit, clean, timing, incumbent)
    if refuted := validation.refutation(fit, clean, timing, incumbent if rejection else None):
        negative = tuple(name for name, k in zip(causes.reagents, fit.gains, strict=True) if k < 0)
        negative = negative if refuted.code is Why.GAIN_NEGATIVE else ()
        return Outcome(None, refuted, figures, left_out, Refutation(refuted, negative))
    if not rejection:
        gains, gain_error, identified = fit.gains, validation.doubt(fit, clean), causes.time[-1]
    elif incumbent:
        gains, gain_error = np.array(incumbent.clean.gains), incumbent.gain_error
        identified = incumbent.identified
    else:
        return Outcome(None, rejection, figures, left_out)

    response, left = _learn(clean, timing, timed, swarm, clean.solve(timing, gains, 0).gains)
    tailings, shared = _tailings(record, causes, swarm, response, left, incumbent)
    model = ResponseModel(
        reagents=causes.reagents,
        inputs=causes.inputs,
        clean=response,
        tailings=tailings,
        shared_drift_per_s=shared,
        gain_error=gain_error,
        identified=identified,
        envelope=envelope(causes.feed, np.array(response.slopes)),
    )
    reason = Why.KEPT_GAIN(cause=rejection) if rejection else Why.IDENTIFIED()
    return Outcome(model, reason, figures | model.summary(), left_out)


def _with_upstream_inputs(
    record: WindowCopy, settings: Settings, swarm: Swarm, incumbent: ResponseModel | None
) -> tuple[Regression | None, Timing | None, dict[str, Reason]]:
    """Clean ash against the inputs that may drive feed-forward, and why others may not."""
    rows, series = record.rows, AssaySeries.of(CLEAN_ASH, record.samples)
    upstream, unknown = settings.inputs("upstream"), settings.inputs(None)
    clean = _regression(Causes(rows, settings, upstream), series)
    if clean is None:
        return None, None, dict.fromkeys(unknown, Why.INPUT_UNJUDGED())
    if incumbent:
        timing = incumbent.clean.timing
    else:
        timing = find_timing(clean, swarm, usual_timing(series.period_s))
    gains = np.array(incumbent.clean.gains) if incumbent else None
    clean, left_out = clean.refined(timing, gains).refined(timing), dict[str, Reason]()
    if unknown:
        taken, left_out = validation.screen_inputs(rows, settings, clean, timing, unknown)
        if taken:
            wider = _regression(Causes(rows, settings, upstream + taken), series)
            clean = wider.refined(timing) if wider else clean
    return clean if clean.causes.inputs else None, timing, left_out


def _regression(causes: Causes, series: AssaySeries) -> Regression | None:
    if len(series.time) < MIN_RESULTS:
        return None
    series = causes.explained(series, START_UP_S + LAB_DELAY_S * (series.period_s > LAB_PERIOD_S))
    if len(series.time) < MIN_RESULTS:
        return None
    return Regression(causes, series, max(FIRST_MEMORY_S, series.period_s))


def _tailings(
    record: WindowCopy,
    causes: Causes,
    swarm: Swarm,
    clean: AshResponse,
    clean_left: AssaySeries,
    incumbent: ResponseModel | None,
) -> tuple[AshResponse | None, float]:
    """Its response, and the drift that it shares. Few results leave it like that of clean ash."""
    series, ratio = AssaySeries.of(TAILINGS_ASH, record.samples), gain_ratio(incumbent)
    if len(series.time) < 2:
        return None, 0.0
    if incumbent and incumbent.tailings:
        timing = incumbent.tailings.timing
    elif 2 * sum(sample.has_both_ashes for sample in record.samples) > len(series.time):
        timing = clean.timing._replace(lag_s=USUAL_LAG_S)
    else:
        timing = usual_timing(series.period_s, clean.timing.dead_s)
    gains = ratio * np.array(clean.gains)
    if not (regression := _regression(causes, series)):
        like_clean = {"gains": (*gains.tolist(),), "slopes": (*(ratio * b for b in clean.slopes),)}
        own = {"timing": timing, "timed": 0, "period_s": series.period_s, "noise": TAILINGS_NOISE}
        return clean.model_copy(update=like_clean | own), 0.0
    regression = regression.refined(timing)
    timing, timed = _timed(regression, swarm, timing, incumbent.tailings if incumbent else None)
    fit = regression.solve(timing, gains, GAIN_RATIO_SD * np.abs(gains).sum())
    response, left = _learn(regression, timing, timed, swarm, fit.gains)
    most = MAX_CORRELATION * (clean.noise.drift_per_s * response.noise.drift_per_s) ** 0.5
    return response, float(
        np.clip(_shared_drift(clean_left, left, clean.timing.lag_s), -most, most)
    )


def response_of(
    series: AssaySeries, causes: Causes, swarm: Swarm, like: AshResponse
) -> AshResponse | None:
    """Equation (1) for a signal that shows the ash at once, with a timing of its own."""
    if not (regression := _regression(causes, series)):
        return None
    timing = find_timing(regression, swarm, usual_timing(series.period_s, like.timing.dead_s))
    regression = regression.refined(timing)
    timing = find_timing(regression, swarm, timing)
    return _learn(regression, timing, series.time[-1], swarm, regression.solve(timing).gains)[0]


def _shared_drift(clean: AssaySeries, tailings: AssaySeries, lag_s: float) -> float:
    """The covariance that the two levels gain in a second, at the times of the rarer assay."""
    rarer, other = sorted((clean, tailings), key=lambda series: len(series.time))
    return variogram(
        rarer.time, rarer.value, np.interp(rarer.time, other.time, other.value), lag_s / 2
    )[1]


def _timed(
    regression: Regression, swarm: Swarm, guess: Timing, known: AshResponse | None
) -> tuple[Timing, float]:
    """The timing and when it was searched: now, unless few results of today's dating are new."""
    time, dating = regression.series.time, regression.series.dating
    if known and np.mean(time[dating == dating[-1]] > known.timed) < FRESH:
        return known.timing, known.timed
    if known:  # Its gain is held, unless the results plainly contradict it.
        timing = find_timing(regression, swarm, guess, gain := sum(known.gains))
        fit = regression.solve(timing)
        if abs(fit.gains.sum() - gain) < validation.CLEAR * (fit.error() + GAIN_VARIATION * gain):
            return timing, time[-1]
    return find_timing(regression, swarm, guess), time[-1]


def _learn(
    regression: Regression, timing: Timing, timed: float, swarm: Swarm, gains: Array
) -> tuple[AshResponse, AssaySeries]:
    """Everything but the gains, which PLS must not shrink. Also what is left of each result."""
    doses, feed = regression.design(timing)
    pls = fit_feed(feed, regression.innovations - gains @ doses, swarm)
    slopes = np.ravel(pls.coefficients)
    left = regression.unexplained(timing, gains, slopes)
    response = AshResponse(
        gains=gains.tolist(),
        slopes=slopes.tolist(),
        timing=timing,
        timed=timed,
        period_s=left.period_s,
        noise=measure_noise(left.time, left.value, timing.lag_s),
        components=pls.recipe.components,
    )
    return response, left


def fit_feed(feed: Array, ash: Array, swarm: Swarm) -> PlsModel:
    """Ash is so noisy that recipes win by luck. The swarm's must clearly beat the plain one."""
    search, plain = Search(feed.T, ash), Recipe.plain(len(feed), 1, components=len(feed))
    found = search.run(swarm, plain)
    luck = math.exp(-CLEAR_WIN / (2 * HELD_OUT * len(ash)))
    return (
        found.model if found.challenger_error < luck * found.incumbent_error else search.fit(plain)
    )


def envelope(feed: Array, slopes: Array) -> PlsModel:
    """For T² and SPE: the slopes come from innovations, but what is usual is a matter of levels."""
    table = np.vstack([feed, slopes @ feed])
    mean = table.mean(axis=1)
    scale = usable_scale(mean, table.std(axis=1))
    covariance = np.cov(table) / np.outer(scale, scale) + 1e-9 * np.eye(len(table))
    recipe = Recipe.plain(len(feed), 1, components=max(1, len(feed) - 1))
    return PlsModel.fit(recipe, mean, scale, covariance, feed.shape[1])
