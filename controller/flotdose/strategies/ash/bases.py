"""Each basis gives a feed-forward, and a model for the feedback. The best that there is serves."""

from functools import lru_cache
from typing import NamedTuple

from flotdose.intake.samples import Dating
from flotdose.learning.dose_model import DoseModel
from flotdose.learning.response.model import (
    AshResponse,
    ResponseModel,
    Timing,
    as_input,
    dot,
    trust,
)
from flotdose.learning.series import Noise, log
from flotdose.reasons import Reason, Why
from flotdose.settings.signals import ASHES, FEED_METERS
from flotdose.strategies.ash import tuning
from flotdose.strategies.base import Basis, Situation

_KNOWN, _UNKNOWN, _NONE = Why.RESPONSE_KNOWN(), Why.RESPONSE_UNKNOWN(), Why.NO_MODEL()


class Forward(NamedTuple):
    """What a basis makes of the present feed."""

    basis: Basis
    reason: Reason
    model: ResponseModel
    extras: list[float]
    """How much more than their usual log g/t of each reagent the operators would dose."""
    effect: float = 0.0
    """f of equation (8): points of clean ash, at constant g/t."""
    t2: float = 0.0
    spe: float = 0.0
    culprit: str | None = None
    drifted: bool = False
    may_raise: bool = True
    """False where every reagent has been found to lower the ash."""

    @property
    def is_learnt(self) -> bool:
        """Whether the model is this plant's, and not an assumed one."""
        return self.basis is Basis.RESPONSE_MODEL


def choose(situation: Situation) -> Forward:
    view, models, settings = situation.view, situation.models, situation.settings
    extras = [0.0] * len(settings.reagents)
    if model := models.response:
        values, inputs = view.values, zip(model.inputs, model.means, strict=True)
        row = [as_input(name, values[name]) if name in values else mean for name, mean in inputs]
        unusual, (t2, spe, at) = model.unusual(row)
        culprit = None if at is None or not view.settled else model.inputs[at]
        effect = dot(model.clean.slopes, unusual)
        return Forward(
            Basis.RESPONSE_MODEL, _KNOWN, model, extras, effect, t2, spe, culprit, bool(culprit)
        )

    assert settings.target
    negative = models.refutation.negative if models.refutation else ()
    may_raise = len(negative) < len(extras)
    model = _assumed((*settings.reagents,), negative * may_raise, settings.target.clean_ash)
    recipe = Forward(Basis.RECIPE, _NONE, model, extras, may_raise=may_raise)
    return _imitating(situation, models.dose, recipe) if models.dose else recipe


def _imitating(situation: Situation, model: DoseModel, recipe: Forward) -> Forward:
    view, usual = situation.view, model.forecast.regression
    # Its ash coefficients record how people react, not how the plant does.
    _, t2, spe, culprit = model.predict(view.values, view.now, fixed=ASHES)
    # People follow only a part of a change of tonnage, so the g/t ratio keeps that job.
    doses = model.predict(view.values, view.now, fixed=(*ASHES, *FEED_METERS)).doses
    trusted, pairs = trust(t2, spe) * view.settled, zip(doses.values(), usual.y_mean, strict=True)
    return recipe._replace(
        basis=Basis.DOSE_MODEL_WITH_TRIM,
        reason=_UNKNOWN,
        extras=[trusted * (log(dose) - log(mean)) for dose, mean in pairs],
        t2=t2,
        spe=spe,
        culprit=culprit,
        drifted=model.drifted,
    )


@lru_cache
def _assumed(reagents: tuple[str, ...], negative: tuple[str, ...], ash: float) -> ResponseModel:
    """A strong, slow and noisy plant. Feedback that suits it is a slow trim, safe on any other."""
    gain, delay_s = tuning.ASSUMED_GAIN * ash / len(reagents), tuning.ASSUMED_DELAY_S
    variance = tuning.LEVEL_SD**2
    clean = AshResponse(
        gains=tuple(0 if name in negative else gain for name in reagents),
        slopes=(),
        timing=Timing(delay_s, delay_s / 2, delay_s, (0.0,) * len(Dating)),
        period_s=tuning.HOUR,
        noise=Noise(variance, variance * tuning.HOUR / tuning.ASSUMED_MEMORY_S**2),
        components=0,
    )
    return ResponseModel(
        reagents=reagents,
        inputs=(),
        clean=clean,
        tailings=None,
        shared_drift_per_s=0,
        gain_error=0,
        identified=0,
        envelope=None,
    )
