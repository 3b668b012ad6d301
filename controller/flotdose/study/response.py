"""The service's own identification shows whether it could control a plant."""

from typing import NamedTuple

import numpy as np

from flotdose.intake.window import WindowCopy
from flotdose.learning.outcome import Outcome
from flotdose.learning.response.causes import Causes
from flotdose.learning.response.identification import optimise
from flotdose.learning.response.model import ResponseModel
from flotdose.learning.response.regression import Regression
from flotdose.learning.series import AssaySeries, Smoother
from flotdose.learning.soft import model as soft
from flotdose.learning.soft.model import SoftModel
from flotdose.model.data import Array
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH

LEAST_TESTED = 10


class AshErrors(NamedTuple):
    """RMS errors on the later half of the results, from what was known by then."""

    results: int
    model: float
    last: float


class ResponseStudy(NamedTuple):
    """What the service would learn from a history."""

    response: Outcome[ResponseModel]
    errors: AshErrors | None
    soft: Outcome[SoftModel] | None


def study(record: WindowCopy, settings: Settings) -> ResponseStudy:
    found = optimise(record, settings, None)
    inferred = soft.optimise(record, settings, found.model, SoftModel()) if record.packed else None
    return ResponseStudy(found, _later_errors(record, settings) if found.model else None, inferred)


def _later_errors(record: WindowCopy, settings: Settings) -> AshErrors | None:
    rows, half = record.rows, len(record.rows.time) // 2
    known = tuple(sample for sample in record.samples if sample.reported <= rows.time[half])
    earlier = record._replace(rows=rows.first(half), samples=known)
    if not (model := optimise(earlier, settings, None).model):
        return None
    causes, clean = Causes(rows, settings, model.inputs), model.clean
    series = causes.explained(AssaySeries.of(CLEAN_ASH, record.samples), clean.timing.dead_s)
    later = np.flatnonzero(series.time > rows.time[half])
    if causes.inputs != model.inputs or len(later) < LEAST_TESTED:
        return None
    memory_s = clean.noise.memory_s(clean.period_s)
    gains, slopes = np.array(clean.gains), np.array(clean.slopes)
    level = Regression(causes, series, memory_s).unexplained(clean.timing, gains, slopes).value
    reported = np.searchsorted(np.maximum.accumulate(series.reported), series.time[later], "right")
    newest = np.minimum(reported, later) - 1

    def error(values: Array, forecasts: Array) -> float:
        return float(np.sqrt(np.mean((values[later] - forecasts[newest]) ** 2)))

    filtered = Smoother(series.time, memory_s)(level)
    return AshErrors(len(later), error(level, filtered), error(series.value, series.value))
