"""The spread of true ash, by hand and in auto, comes from runs on the surrogate plant.

Each figure is an array of equally likely values. Values in one place belong together, so what is
worked out from them has its range too.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from flotdose.errors import InputError
from flotdose.intake.readings import Frame
from flotdose.intake.view import digest
from flotdose.intake.window import Window
from flotdose.learning.response.causes import STEP_S
from flotdose.learning.response.identification import optimise
from flotdose.model.data import Array
from flotdose.reasons import Why
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH
from flotdose_adapters.benefit.surrogate import Sampling, Surrogate
from flotdose_adapters.wording import words

RUNS, RESAMPLES = 4, 500
BLOCK_S = 8 * 3600
"""Ash wanders for hours, so running time is resampled in blocks of this length."""
LEAST_S = 3 * BLOCK_S
MOST_GAIN_ERROR = 0.5
"""With a larger standard error, as a part of the gain, the doses might do nothing."""
UNMODELLED, UNMODELLED_DOUBT = 0.27, 0.6
"""On the surrogate the service's model is nearly exact. On a plant, start-ups, curvature, sticking
pumps and probing add about this part of the manual spread, in quadrature. The doubt is the
standard deviation of its logarithm. Both were measured on mock plants."""
OTHER_COAL = 0.12
"""Other weeks bring other coal, which scales both spreads by about this part."""


class Spreads(NamedTuple):
    """Standard deviations of true ash about its mean, in points, and what they came from."""

    manual: Array
    auto: Array
    offset: float
    """How far above the target the operators' mean ash was."""
    errors: Array
    """The ash less its mean, by hand and in auto, in each run, at each step that was manual."""


def surrogate_of(recorded: Iterable[Frame], settings: Settings) -> Surrogate:
    """By the service's own identification. Where that finds no gain, nothing is claimed."""
    if not (settings.target and CLEAN_ASH in settings.signals):
        raise InputError(f"The estimate needs [signals.{CLEAN_ASH}] and a [target]. Add them.")
    frames = list(recorded)
    rows, results = digest(frames, settings)
    if not rows:
        raise InputError("The history has too few rows. `flotdose inspect` shows what was read.")
    record = Window.of(settings, rows, results).record()
    found = optimise(record, settings, None)
    if not found.model or found.model.gain_error > MOST_GAIN_ERROR:
        why = "its error is over half of it" if found.model else words(found.reason)
        cure = "`flotdose step-test` measures it"
        raise InputError(
            f"Nothing can be claimed, since the gain from doses to ash is not known: {why}. "
            f"{'Give a longer history' if found.reason.code is Why.FEW_RESULTS else cure}."
        )
    plant = Surrogate(frames, record, settings, found.model)
    if (manual_s := STEP_S * plant.manual.sum()) < LEAST_S:
        raise InputError(
            f"The history ends with {manual_s / 3600:.0f} h of steady manual dosing, and the "
            f"estimate needs {LEAST_S // 3600} h. Give a longer one, from before auto."
        )
    return plant


def spreads(plant: Surrogate, sampling: Sampling) -> Spreads:
    """Every call meets the same coal and doubts, so two samplings differ only by themselves."""
    coals, noise, doubts = np.random.default_rng(plant.settings.learning.seed).spawn(3)
    runs = []
    for quantile in (np.arange(RUNS) + 0.5) / RUNS:
        coal = plant.draw(coals, np.exp(plant.model.gain_error * ndtri(quantile)))
        doses = plant.log_doses, plant.controlled(coal, sampling, noise)
        runs.append([plant.ash_error(coal, each)[plant.manual] for each in doses])
    errors = np.swapaxes(runs, 0, 1)
    offset = float(errors[0].mean())
    errors -= errors.mean(axis=-1, keepdims=True)

    count = round(errors.shape[-1] * STEP_S / BLOCK_S)
    blocks = np.stack([each.mean(axis=-1) for each in np.array_split(errors**2, count, -1)], -1)
    resampled = blocks[..., doubts.integers(count, size=(RESAMPLES, count))].mean(axis=-1)
    manual, auto = np.sqrt(resampled).reshape(2, -1)
    auto = np.hypot(auto, manual * UNMODELLED * doubts.lognormal(0, UNMODELLED_DOUBT, len(auto)))
    scale = doubts.lognormal(0, OTHER_COAL, len(auto))
    return Spreads(scale * manual, scale * auto, offset, errors)
