"""The soft sensor's model is learnt from the window, and trusted as far as later results allow."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flotdose.intake.samples import Dating, Sample
from flotdose.intake.window import Rows, WindowCopy
from flotdose.learning.outcome import Outcome, swarm_of
from flotdose.learning.response.causes import Causes
from flotdose.learning.response.identification import response_of
from flotdose.learning.response.model import AshResponse, ResponseModel, gain_ratio
from flotdose.learning.series import (
    AssaySeries,
    Mask,
    Noise,
    Smoother,
    lead,
    measure_noise,
    without_outliers,
)
from flotdose.learning.soft import curve, regression
from flotdose.learning.soft.curve import Curve
from flotdose.learning.soft.regression import MEMORIES, Assays, Design, Dynamics
from flotdose.model.data import Array, PlainData, StoredArray, usable_scale
from flotdose.model.kernel import Components
from flotdose.model.monitor import Monitor
from flotdose.model.swarm import Swarm
from flotdose.reasons import Why
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH, TAILINGS_ASH
from flotdose.value import Ash

MIN_RESULTS = 48
"""With fewer, luck cannot be told from skill."""
LONGEST_DELAY_MIN = 90
USUAL = Dynamics(delay=16, smoothing=12, memory=3)
"""Until the swarm has chosen, these serve to find the lab's blunders."""
SETTLING_S = 1800.0
"""After a start, the froth is unlike that of steady running for this long."""
DOUBT_S = 1200.0
"""A sample may have been taken this much later than the response model puts it."""
APART_S = 600.0
"""Only estimates this far apart have independent errors."""
TREND_S = 2 * 3600.0
"""T² and SPE judge the indicators less their mean over this long, so that drift is no fault."""
JUMP = 3.0
"""Ash moves smoothly, so a step of this many times an indicator's largest usual one is a fault."""
LEAP = 2.2
"""The same for the estimate, whose steps are more nearly normal. That is 5.7 deviations."""
GAP_MARGIN = 4.0
"""Limits are this much wider after a stop, over which the indicators have drifted unseen."""
LEAST_SKILL = 0.1
"""It must remove this part of the squared error that the earlier results alone leave."""
SURE = 2.0
"""Standard errors by which a challenger must beat the results alone, and the incumbent."""
HARMFUL = 1.0
"""Good control leaves little to predict, so an incumbent goes only if it is this much worse."""
MOST_ERROR = 1.2
"""To steer, it may err this many times as much as the response model, which knows the doses."""
LEAST_RESPONSE = 0.25
"""An estimate that shows less of a true change than this is taken to show this much."""
LONGEST_MEMORY_S = 8 * 3600.0
"""However steady the bias has been, the results of about this span set it."""
CUTS = (1 / 2, 2 / 3, 5 / 6, 1)
"""Each stretch between these parts of the results is predicted by a fit on those before it."""


class Inference(PlainData):
    """The coefficients b of equation (11) for one assay, and the errors that they have shown."""

    coefficients: StoredArray
    response: float
    """The part of a true change that the estimate shows, since a regression shrinks."""
    noise: Noise
    """Of the estimate over its response: the scatter, and the drift of its bias."""
    error: float
    """The standard deviation of the estimate's own error on later results."""


class Envelope(PlainData):
    """The principal components of the indicators' changes, for T² and SPE."""

    scale: StoredArray
    loadings: StoredArray
    variances: StoredArray
    residuals: StoredArray
    rows: int

    @classmethod
    def of(cls, changes: Array) -> Self:
        scale = usable_scale(np.zeros(len(changes)), changes.std(axis=1))
        covariance = changes @ changes.T / changes.shape[1] / np.outer(scale, scale)
        variances, vectors = np.linalg.eigh(covariance)
        # A smaller component holds less than one indicator does.
        kept = variances >= min(1, variances[-1])
        loadings, variances = vectors[:, kept].T, variances[kept]
        residuals = np.maximum(covariance.diagonal() - variances @ loadings**2, 1e-3)
        rows = changes.shape[1]
        return cls(
            scale=scale, loadings=loadings, variances=variances, residuals=residuals, rows=rows
        )

    @cached_property
    def monitor(self) -> Monitor:
        loadings = self.loadings.reshape(-1, len(self.scale))
        covariance = loadings.T * self.variances @ loadings + np.diag(self.residuals)
        components = Components(*[loadings[..., None]] * 3)
        return Monitor(0 * self.scale, self.scale, covariance, components, self.rows)


class SoftModel(PlainData):
    """With no inference, the indicators have shown no skill."""

    indicators: tuple[str, ...] = ()
    """Those that an inference uses."""
    dynamics: Dynamics = Dynamics()
    clean: Inference | None = None
    tailings: Inference | None = None
    """Of tailings ash less `gain_ratio` times clean ash, which is what the split can change."""
    gain_ratio: float = 0.0
    """The ratio of the two ashes' gains."""
    curve: Curve | None = None
    """What locally weighted PLS adds to the estimate of clean ash."""
    envelope: Envelope | None = None
    leap: float | None = None
    """A larger change of the estimate from one row to the next is a fault."""
    answer: AshResponse | None = None
    """How the estimate of clean ash answers the doses and the feed. Without it, it never steers."""


class Tested(NamedTuple):
    """Coefficients, and how much they erred on the later results."""

    dynamics: Dynamics
    coefficients: Array
    misses: Array
    added: Array | None = None
    """What a curve adds to the estimate for each sample."""


def optimise(
    record: WindowCopy, settings: Settings, response: ResponseModel | None, incumbent: SoftModel
) -> Outcome[SoftModel]:
    """In closed loop ash hardly varies, so the coefficients yield only to better ones."""
    names, rows, swarm = settings.indicators, record.rows, swarm_of(settings.learning)
    upset = np.maximum.accumulate(np.where(rows.settled, -np.inf, rows.time))
    table = record.indicators()
    seen = (rows.time - upset > SETTLING_S) & (2 * np.isnan(table).sum(axis=1) <= len(names))
    clean = _seen(AssaySeries.of(CLEAN_ASH, record.samples), rows, seen, response)
    if len(clean.time) < MIN_RESULTS:
        return Outcome(None, Why.SOFT_FEW_RESULTS(results=MIN_RESULTS))

    time = rows.time[seen] / 60
    indicators = _without_jumps(regression.held(table[seen].T), np.diff(np.flatnonzero(seen)) > 1)
    design = Design(time, indicators, clean, alone=False)
    design = _without_blunders(design, incumbent.dynamics if incumbent.clean else USUAL)
    results = len(design.assays.time)
    dynamics = regression.choose_dynamics(
        design, results, LONGEST_DELAY_MIN, swarm, incumbent.dynamics
    )
    tested, kept = _best(design, dynamics, swarm, names, incumbent, incumbent.clean)
    dynamics, (skill, ahead) = tested.dynamics, _skill(design, tested)
    figures = {"results": results, "skill": skill, "later_error": _rms(tested.misses)}
    if not (kept or _proven(skill, ahead)):
        return Outcome(SoftModel() if incumbent.clean else None, Why.SOFT_USELESS(), figures)
    lab_noise = response.clean.noise.variance if response else 0.0
    found = {}

    ratio = incumbent.gain_ratio if incumbent.tailings else gain_ratio(response)
    tailings = _seen(_at_equal_ash(record.samples, ratio), rows, seen, response)
    if len(tailings.time) >= MIN_RESULTS:
        other = _without_blunders(design.of(tailings), dynamics)
        rival = incumbent.tailings if dynamics == incumbent.dynamics else None
        its, same = _best(other, dynamics, swarm, names, incumbent, rival)
        figures["tailings_skill"], ahead = _skill(other, its)
        if same or _proven(figures["tailings_skill"], ahead):
            own = response.tailings.noise.variance if response and response.tailings else 0.0
            noise = own + ratio**2 * lab_noise
            found["tailings"] = _inference(other, its, noise, rival if same else None)

    used = np.any([tested.coefficients, *(each.coefficients for each in found.values())], 0)
    bent, tested = _curved(design, tested, used, swarm, incumbent.curve)
    found["clean"] = _inference(design, tested, lab_noise, incumbent.clean if kept else None)
    smoothed = design.smoothed(dynamics.live().smoothing)[used]
    answer = None
    if response and ((kept and incumbent.answer) or _adds_to(response, tested)):
        at = np.flatnonzero(np.diff(time // (APART_S / 60), prepend=-1))
        ends = rows.time[seen][at] + settings.control.row_s
        estimates = found["clean"].coefficients[used] @ smoothed[:, at]
        estimates += bent(smoothed[:, at]) if bent else 0
        series = AssaySeries(ends, estimates, ends, 0 * ends, np.full(len(at), Dating.LIVE_DATED))
        answer = response_of(series, Causes(rows, settings, response.inputs), swarm, response.clean)
    model = SoftModel(
        answer=answer,
        indicators=tuple(np.array(names)[used].tolist()),
        dynamics=dynamics,
        gain_ratio=ratio,
        curve=bent,
        leap=LEAP * _usual_step(np.diff(tested.coefficients @ indicators)),
        envelope=Envelope.of(Smoother(time, TREND_S / 60).innovations(smoothed)),
        **{
            name: each.model_copy(update={"coefficients": each.coefficients[used]})
            for name, each in found.items()
        },
    )
    figures |= {"indicators": len(model.indicators), "memory": dynamics.memory}
    figures |= {"delay_min": dynamics.delay, "smoothing_min": dynamics.smoothing}
    if bent:
        figures |= {"skill": _skill(design, tested)[0], "later_error": _rms(tested.misses)}
        figures["locality"] = bent.model.locality.width
    return Outcome(model, Why.SOFT_KEPT() if kept else Why.SOFT_LEARNT(), figures)


def _without_jumps(indicators: Array, after_gap: NDArray[np.bool_]) -> Array:
    """A wiped lens or a new lamp would spoil every fit until it had left the window."""
    margin = np.where(after_gap, GAP_MARGIN, 1)
    for values in indicators:
        steps = np.diff(values)
        if (jumps := np.abs(steps) > JUMP * _usual_step(steps) * margin).any():
            values[:-1] += (steps * jumps)[::-1].cumsum()[::-1]  # The newest stay as they are.
    return indicators


def _without_blunders(design: Design, dynamics: Dynamics) -> Design:
    """A few wrong results would hide the skill, and pass for ash that the indicators miss."""
    x, y, _ = design.table(dynamics)
    coefficients = regression.plain(x, y, regression.MOST_INPUTS).coefficients(x.shape[1])
    left = design.sampled.value - coefficients @ design.in_samples(dynamics)
    return design.of(design.sampled.where(without_outliers(left)))


def _usual_step(steps: Array) -> float:
    """The largest, but for one in a hundred."""
    moves = np.abs(steps[steps != 0])
    if not len(moves):
        return 0.0
    return float(np.quantile(moves[:: len(moves) // 2000 + 1], 0.99, method="lower"))


def _seen(
    series: AssaySeries, rows: Rows, seen: NDArray[np.bool_], response: ResponseModel | None
) -> Assays:
    """In minutes, and only those whose sample the indicators saw."""
    time = latest_sight(series.time, series.span_s, series.dating, series.reported, response)
    order = np.argsort(time, kind="stable")
    at = np.searchsorted(rows.time, time[order], "right") - 1
    keep = order[(at >= 0) & seen[at] & (time[order] - rows.time[at] < rows.reach_s()[at])]
    return Assays(
        time[keep] / 60, series.value[keep], series.reported[keep] / 60, series.span_s[keep] / 60
    )


def latest_sight(
    stamp: Ash, span_s: Ash, dating: Any, reported: Ash, response: ResponseModel | None
) -> Ash:
    """The latest time at which indicators can have seen the middle of a sample."""
    offset_s = np.take(response.clean.timing.offsets_s, dating) - DOUBT_S if response else 0
    time: Ash = np.minimum(stamp - offset_s - span_s / 2, reported)
    return time


def _at_equal_ash(samples: Iterable[Sample], ratio: float) -> AssaySeries:
    both = [sample for sample in samples if sample.has_both_ashes]
    clean, tailings = (AssaySeries.of(name, both) for name in (CLEAN_ASH, TAILINGS_ASH))
    return tailings._replace(value=tailings.value - ratio * clean.value)


def _best(
    design: Design,
    dynamics: Dynamics,
    swarm: Swarm,
    names: list[str],
    incumbent: SoftModel,
    rival: Inference | None,
) -> tuple[Tested, bool]:
    """The challenger or the rival, and whether it is the rival."""
    x, y, _ = design.table(dynamics)
    found, cuts = regression.fit(x, y, swarm), [round(cut * len(y)) for cut in CUTS]
    later = [
        x[start:stop] @ regression.refit(found, x[:start], y[:start]).coefficients(len(names))
        for start, stop in pairwise(cuts)
    ]
    challenger = Tested(dynamics, found.coefficients(len(names)), y[cuts[0] :] - np.hstack(later))
    if not rival or not {*incumbent.indicators} <= {*names}:
        return challenger, False
    by_name: Mapping[str, float] = dict(zip(incumbent.indicators, rival.coefficients, strict=True))
    coefficients = np.array([by_name.get(name, 0.0) for name in names])
    x, y, _ = design.table(incumbent.dynamics, slice(cuts[0], None))
    kept = Tested(incumbent.dynamics, coefficients, y - x @ coefficients)
    wins = lead(challenger.misses, kept.misses) > SURE or _skill(design, kept)[1] < -HARMFUL
    return (challenger, False) if wins else (kept, True)


def _curved(
    design: Design, tested: Tested, used: Mask, swarm: Swarm, incumbent: Curve | None
) -> tuple[Curve | None, Tested]:
    """A curve is taken only if it clearly predicts the later results better."""
    dynamics, coefficients, misses, _ = tested
    if found := curve.learn(design, dynamics, coefficients, used, swarm, incumbent):
        left = misses - design.changes(dynamics.memory, found.at_samples)[-len(misses) :]
        if lead(left, misses) > SURE:
            return found.curve, Tested(dynamics, coefficients, left, found.at_samples)
    return None, tested


def _skill(design: Design, tested: Tested) -> tuple[float, float]:
    """The part of the squared error that the indicators remove, and the same in standard errors."""
    later = slice(-len(tested.misses), None)
    without = min((design.changes(memory)[later] for memory in MEMORIES), key=_rms)
    return 1 - (_rms(tested.misses) / _rms(without)) ** 2, lead(tested.misses, without)


def _proven(skill: float, ahead: float) -> bool:
    return skill >= LEAST_SKILL and ahead > SURE


def _adds_to(response: ResponseModel, tested: Tested) -> bool:
    """Indicators that only echo the feed have skill too, but add nothing to the model of it."""
    noise, drift_per_s = response.clean.noise
    drift = drift_per_s * response.clean.period_s
    return _rms(tested.misses) < MOST_ERROR * math.sqrt(noise + math.sqrt(noise * drift) + drift)


def _inference(
    design: Design, tested: Tested, lab_noise: float, kept: Inference | None
) -> Inference:
    dynamics, coefficients, misses, added = tested
    added = np.zeros(len(design.sampled.time)) if added is None else added
    x, y, _ = design.table(dynamics)
    estimated = x @ coefficients + design.changes(dynamics.memory, added)
    later = slice(-len(misses), None)
    # The lab's noise is in y twice: in the result, and averaged in ȳ.
    share = math.tanh(0.5 / dynamics.memory) if dynamics.memory else 1
    true = max(y.var() - (1 + share) * lab_noise, estimated.var())
    response = kept.response if kept else max(float(estimated.var() / true), LEAST_RESPONSE)

    time, value, *_ = design.sampled
    bias = value - (coefficients @ design.in_samples(dynamics) + added) / response
    variance, drift_per_s = measure_noise(60 * time[later], bias[later], 1, LONGEST_MEMORY_S)
    optimism = max(_rms(misses) / _rms((y - estimated)[later]), 1) ** 2
    return Inference(
        coefficients=coefficients,
        response=response,
        noise=Noise(_own(optimism * variance, lab_noise), optimism * drift_per_s),
        error=_own(_rms(misses) ** 2, lab_noise) ** 0.5,
    )


def _own(variance: float, lab_noise: float) -> float:
    """Neither is known well, so the lab is never blamed for more than three quarters."""
    return max(variance - lab_noise, variance / 4)


def _rms(values: Array) -> float:
    return max(float(np.sqrt(np.mean(values**2))), 1e-9)
