"""Learns the response model from the window, and guards what was learnt before."""

import numpy as np

from flotdose.control.outcome import Outcome
from flotdose.control.settings import Settings
from flotdose.control.signals import CLEAN_ASH, TAILINGS_ASH
from flotdose.control.target.evidence import Evidence, Series
from flotdose.control.target.model import AshResponse, ResponseModel
from flotdose.control.target.noise import measure_noise, shared_drift
from flotdose.control.target.regression import Fit, Regression, Timing, without_outliers
from flotdose.control.target.split import measure_split_slope
from flotdose.control.target.timing import LAGS_S, find_timing, longest_dead_s
from flotdose.control.window import Record
from flotdose.model.arrays import Array, usable_scale
from flotdose.model.fitted import PlsModel, Recipe
from flotdose.model.search import Search
from flotdose.model.swarm import Swarm

__all__ = ["ResponseModel", "optimise"]

MIN_RESULTS = 40
MAX_GAIN_ERROR = 1 / 3
LEAST_GAIN = 0.03
"""As a part of the ash. With less, doubling the doses would move it by a fiftieth."""
GAIN_AGEING_S = 30 * 86400.0
"""In this time, what was known of the gain loses half its weight."""
FIRST_MEMORY_S = 3600.0
SHORTEST_MEMORY = 0.5
"""As a part of the response time. A quicker filter would ring if gain or timing were off."""
CAUTION = 1.0
USE_PLS = True


def optimise(
    record: Record, settings: Settings, incumbent: ResponseModel | None
) -> Outcome[ResponseModel]:
    """Gain and timing are replaced only on better evidence. The rest is always brought up to date."""
    evidence = Evidence(record.rows, settings)
    if not evidence.inputs:
        return Outcome(None, "no feed signal is good for most of the window")
    clean = _usable(evidence, Series.of(CLEAN_ASH, record.results))
    if clean is None:
        return Outcome(None, f"fewer than {MIN_RESULTS} ash results follow steady, dosed feed")
    if incumbent and incumbent.reagents != evidence.reagents:
        incumbent = None
    learning = settings.learning
    swarm = Swarm(learning.particles, learning.iterations, learning.seed)

    regression, timing, fit = _identify(evidence, clean, swarm, incumbent)
    gain, now = fit.gains.sum(), evidence.time[-1]
    doubt = _doubt(fit, clean, now, incumbent)
    figures = {"results": len(clean.time), "fitted_gain": gain, "gain_error": fit.gain_error}
    if not doubt:
        gain_error, identified = fit.gain_error / gain, now
    elif incumbent:
        timing, gain_error, identified = (
            incumbent.timing,
            incumbent.gain_error,
            incumbent.identified,
        )
    else:
        return Outcome(None, doubt, figures)

    def learn(regression: Regression, before: AshResponse | None) -> tuple[AshResponse, Series]:
        return _learn(regression, timing, swarm, before, hold=bool(doubt))

    clean_response, clean_left = learn(regression, incumbent.clean if incumbent else None)
    tailings_response, shared, split_slope = None, 0.0, None
    if tailings := _usable(evidence, Series.of(TAILINGS_ASH, record.results)):
        before = incumbent.tailings if incumbent else None
        other = _screened(Regression(evidence, tailings, regression.memory_s), timing)
        tailings_response, left = learn(other, before)
        shared = shared_drift(clean_left, left, (clean_response.noise, tailings_response.noise))
        responses = (clean_response, tailings_response)
        split_slope = measure_split_slope((regression, other), responses, timing)

    model = ResponseModel(
        reagents=evidence.reagents,
        inputs=evidence.inputs,
        timing=timing,
        clean=clean_response,
        tailings=tailings_response,
        shared_drift_per_s=shared,
        period_s=clean.period_s,
        gain_error=gain_error,
        identified=identified,
        envelope=_envelope(evidence.feed, clean_response),
        split_slope=split_slope,
    )
    reason = f"kept gain and timing, as {doubt}" if doubt else "identified gain and timing"
    return Outcome(model, reason, figures | _summary(model))


def _usable(evidence: Evidence, series: Series) -> Series | None:
    if len(series.time) >= MIN_RESULTS:
        series = evidence.explained(series, longest_dead_s(series.period_s) + LAGS_S[-1])
    return series if len(series.time) >= MIN_RESULTS else None


def _identify(
    evidence: Evidence, clean: Series, swarm: Swarm, incumbent: ResponseModel | None
) -> tuple[Regression, Timing, Fit]:
    """Outliers and noise are judged by a first timing; then the swarm searches without them."""
    regression = Regression(evidence, clean, max(FIRST_MEMORY_S, clean.period_s))
    timing = incumbent.timing if incumbent else find_timing(regression, swarm, None)
    regression = _screened(regression, timing)
    timing = find_timing(regression, swarm, timing)
    return regression, timing, regression.solve(timing)


def _screened(regression: Regression, timing: Timing) -> Regression:
    fit = regression.solve(timing)
    left = regression.unexplained(timing, fit.gains, fit.slopes)
    keep = without_outliers(left)
    memory_s = measure_noise(left.where(keep), left.period_s / 2).memory_s(left.period_s)
    return Regression(regression.evidence, regression.series.where(keep), memory_s)


def _doubt(fit: Fit, clean: Series, now: float, incumbent: ResponseModel | None) -> str:
    """Why a fitted gain must not be used, or nothing."""
    gain = fit.gains.sum()
    if fit.gain_error > MAX_GAIN_ERROR * abs(gain):
        return "the doses have moved too little, apart from feed and ash, to show their gain"
    if gain < LEAST_GAIN * clean.value.mean():
        return "the fit denies that more reagent raises the ash"
    if incumbent:
        aged = incumbent.gain_error * (1 + abs(now - incumbent.identified) / GAIN_AGEING_S) ** 0.5
        known = aged * incumbent.clean.gain
        contradicts = abs(gain - incumbent.clean.gain) > 3 * np.hypot(known, fit.gain_error)
        if fit.gain_error / gain > aged and not (contradicts and gain > incumbent.clean.gain):
            return "the window shows them less well than earlier rows did"
    return ""


def _learn(
    regression: Regression, timing: Timing, swarm: Swarm, before: AshResponse | None, *, hold: bool
) -> tuple[AshResponse, Series]:
    """The gains by least squares, since shrinking them would quicken the loop; the feed by PLS."""
    prior = np.array(before.gains) if before else None
    fit = regression.solve(timing, prior, hold=hold and before is not None)
    gains = fit.gains
    if CAUTION and not hold:
        fit = regression.solve(timing, gains + CAUTION * fit.gain_error / len(gains), hold=True)
        gains = fit.gains
    doses, feed = regression.design(timing)
    search = Search(feed.T, regression.surprises - gains @ doses)
    pls = search.run(swarm, before.recipe if before else None).model
    if USE_PLS == 2:
        pls = search.fit(pls.recipe.model_copy(update={"shrinkage": [1.0], "half_life_rows": None}))
    slopes = np.ravel(pls.coefficients) if USE_PLS else fit.slopes
    left = regression.unexplained(timing, gains, slopes)
    noise = measure_noise(left, SHORTEST_MEMORY * (timing.dead_s + timing.lag_s))
    return AshResponse(
        gains=gains.tolist(), slopes=slopes.tolist(), noise=noise, recipe=pls.recipe
    ), left


def _envelope(feed: Array, clean: AshResponse) -> PlsModel:
    """The slopes were fitted on surprises, but what is usual is a matter of levels."""
    table = np.vstack([feed, np.array(clean.slopes) @ feed])
    mean = table.mean(axis=1)
    scale = usable_scale(mean, table.std(axis=1))
    covariance = np.cov(table / scale[:, None]) + 1e-9 * np.eye(len(table))
    recipe = Recipe(
        components=max(1, len(feed) - 1),
        weights=[1.0] * len(table),
        shrinkage=[1.0],
        half_life_rows=None,
        design={},
    )
    return PlsModel.fit(recipe, mean, scale, covariance, feed.shape[1])


def _summary(model: ResponseModel) -> dict[str, float]:
    timing, clean = model.timing, model.clean
    return {
        "gain": clean.gain,
        "dead_min": timing.dead_s / 60,
        "feed_dead_min": timing.feed_dead_s / 60,
        "lag_min": timing.lag_s / 60,
        "noise_sd": clean.noise.variance**0.5,
        "filter_min": clean.noise.memory_s(model.period_s) / 60,
        "components": clean.recipe.components,
    }
