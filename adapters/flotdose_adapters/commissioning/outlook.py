"""The outlook says in plain words whether the service could hold ash on a plant."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from flotdose.errors import InputError
from flotdose.intake.view import digest
from flotdose.intake.window import Window
from flotdose.learning.response.model import ResponseModel
from flotdose.reasons import Why
from flotdose.settings.signals import CLEAN_ASH, FEED_METERS, LAB_PERIOD_S, TAILINGS_ASH
from flotdose.study import response
from flotdose.study.response import ResponseStudy
from flotdose_adapters.commissioning.proposal import name_columns, propose
from flotdose_adapters.config.schema import Config
from flotdose_adapters.explaining import SETTLED_LAGS, TEN_PERCENT
from flotdose_adapters.history.frames import frames, in_percent
from flotdose_adapters.history.series import History
from flotdose_adapters.wording import words

WELL_KNOWN = 0.15
"""A standard error of this part of the gain changes the control little."""


class Outlook(NamedTuple):
    """An answer, its reasons, and their figures."""

    answer: str
    reasons: list[str]
    missing: list[str]
    figures: Mapping[str, Any]


def outlook(
    history: History,
    inputs: Sequence[str],
    outputs: Sequence[str],
    indicators: Sequence[str],
    advance: Callable[[float], None] = lambda part: None,
) -> Outlook:
    """From the newest rows, as many as the service's window holds. `advance` hears the progress."""
    signals, _ = name_columns(history, inputs, outputs, needs_ash=True)
    lacking = {
        "times for the rows": not history.timed,
        f"clean ash. List {CLEAN_ASH}=COLUMN among --inputs": CLEAN_ASH not in signals,
    }
    if missing := [what for what, lacks in lacking.items() if lacks]:
        return Outlook("This history cannot show how ash answers the doses.", [], missing, {})
    ash = in_percent(CLEAN_ASH, history.series[signals[CLEAN_ASH]]).values
    try:
        config = propose(
            history, float(np.median(ash)), inputs=inputs, outputs=outputs, indicators=indicators
        )
        advance(1 / 3)
        record = _window(history, config).record()
        advance(1 / 3)
        found = response.study(record, config)
    except InputError as error:
        return Outlook("The service could not run on this history.", [str(error)], [], {})

    model, missing = found.response.model, list(_missing(config, found))
    if not model:
        answer = "The response of ash is not known yet, so control would start with a slow trim."
        return Outlook(
            answer, [f"Why: {words(found.response.reason)}.", *_soft(found)], missing, {}
        )
    figures = _figures(found, model)
    answer = "The service can control this plant's ash from the first day."
    return Outlook(answer, [*_reasons(found, figures), *_soft(found)], missing, figures)


def _window(history: History, config: Config) -> Window:
    capacity = config.learning.window_rows
    rows, results = digest(frames(history, config.history, config, last_rows=capacity), config)
    if not rows:
        raise InputError("It has too few rows.")
    return Window.of(config, rows, results)


def _figures(found: ResponseStudy, model: ResponseModel) -> dict[str, Any]:
    fitted = found.response.figures
    figures = {
        "ash_for_10_pct": TEN_PERCENT * float(fitted["fitted_gain"]),
        "margin": 2 * TEN_PERCENT * float(fitted["gain_error"]),
        "dead_min": model.clean.timing.dead_s / 60,
        "lag_min": model.clean.timing.lag_s / 60,
        "results": fitted["results"],
    }
    if found.errors:
        figures |= {"rmse": found.errors.model, "rmse_of_last_result": found.errors.last}
    return figures | ({"soft_sensor": dict(found.soft.figures)} if found.soft else {})


def _reasons(found: ResponseStudy, figures: Mapping[str, Any]) -> Iterator[str]:
    gain, margin, dead_min = figures["ash_for_10_pct"], figures["margin"], figures["dead_min"]
    yield (
        f"10% more reagent gives {gain:+.2f} points of clean ash. It shows after {dead_min:.0f} "
        f"min, and has settled after {dead_min + SETTLED_LAGS * figures['lag_min']:.0f} min."
    )
    known = "well known" if margin < 2 * WELL_KNOWN * gain else "only roughly known"
    yield (
        f"That is {known}: between {gain - margin:+.2f} and {gain + margin:+.2f} with 95% "
        f"confidence, from {figures['results']:,} results."
    )
    if errors := found.errors:
        yield (
            f"Learnt on the first half, it predicts the next {errors.results:,} results to "
            f"{errors.model:.2f} points (RMS). The last result alone gives {errors.last:.2f}."
        )
    else:
        yield "Half of the history is too little to learn from, so no prediction was tested."


def _soft(found: ResponseStudy) -> Iterator[str]:
    if found.soft and found.soft.model:
        skill = found.soft.figures["skill"]
        yield f"The soft sensor removes {skill:.0%} of the squared error of the results alone."
    elif found.soft:
        yield f"There is no soft sensor: {words(found.soft.reason)}."


def _missing(config: Config, found: ResponseStudy) -> Iterator[str]:
    model = found.response.model
    for meter in (name for name in FEED_METERS if name not in config.signals):
        yield f"{meter}, without which the doses cannot follow it"
    if TAILINGS_ASH not in config.signals:
        yield f"{TAILINGS_ASH}, without which it cannot seek yield or see a loss of coal"
    if found.response.reason.code is Why.FEW_RESULTS:
        yield "a longer history"
    elif not model or model.gain_error > WELL_KNOWN:
        yield "more movement of the doses, which `flotdose step-test` gives"
    if model and model.clean.period_s > LAB_PERIOD_S and not config.indicators:
        yield "anything that shows ash between lab results: name such signals with --indicators"
