"""In the strict study, each row of the second half is predicted from earlier rows only."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from flotdose.learning.forecast import DosedRows, search
from flotdose.learning.learner import is_due
from flotdose.learning.outcome import swarm_of
from flotdose.model.data import Array
from flotdose.model.search import MIN_ROWS as SEARCH_ROWS
from flotdose.model.search import Search, SearchResult
from flotdose.settings.schema import Learning
from flotdose.study import baselines
from flotdose.study.baselines import eigenvalues
from flotdose.study.result import Comparison, Equation, Study
from flotdose.study.table import StudyTable

MIN_ROWS = 2 * SEARCH_ROWS
STRETCHES_ALONE = 20

_LEARNING = Learning()
_SWARM = swarm_of(_LEARNING)


def study(table: StudyTable, advance: Callable[[float], None] = lambda part: None) -> Study:
    """`advance` is told of each part of the work done. The parts add up to 1."""
    table.require(MIN_ROWS)
    first, plain = len(table) // 2, table.unlagged()
    predicted = {
        "last": table.y[first - 1 : -1],
        **_on_the_same_terms(table, first, lambda part: advance(0.2 * part)),
        "pso-pls": _as_the_service(table, first, lambda part: advance(0.8 * part)),
    }
    alone, found = _from_inputs_alone(plain, first)
    model = found.model
    coefficients = np.array(model.coefficients)
    intercepts = model.y_mean - model.x_mean @ coefficients
    return Study(
        plain,
        tested=Comparison(table[first:], predicted),
        inputs_alone=alone,
        eigenvalues=eigenvalues(_correlation(plain)),
        equations={"pso-pls": Equation(model.recipe.components, intercepts, coefficients)},
        fitness=found.fitness,
    )


def _on_the_same_terms(
    table: StudyTable, first: int, advance: Callable[[float], None]
) -> dict[str, Array]:
    """The baselines, on all that the dose model has of the row before."""
    rows = _dosed(table)
    terms, changes = rows.changes(np.arange(len(table) - 1), rows.trend())
    predicted = baselines.predict(replace(table[1:], x=terms, y=changes), first - 1, advance)
    # The dose model is bounded too. A short memory of an input that stood still can give any value.
    reach = 2 * np.maximum.accumulate(np.abs(changes))[first - 2 : -1]
    last = table.y[first - 1 : -1]
    return {model: last + change.clip(-reach, reach) for model, change in predicted.items()}


def _as_the_service(table: StudyTable, first: int, advance: Callable[[float], None]) -> Array:
    """The dose model, with the service's default window and schedule."""
    forecast, _ = search(_window(table, first), _SWARM, None)
    predicted, searched_at = np.empty_like(table.y), first
    for i, time in enumerate(table.times[first:].tolist(), first):
        if is_due(i, i - searched_at, _LEARNING, table.row_s, drifted=forecast.drifted):
            forecast, _ = search(_window(table, i), _SWARM, forecast)
            advance((i - searched_at) / (len(table) - first))
            searched_at = i
        predicted[i] = forecast.predict(time, table.x[i])
        forecast = forecast.learn(time, table.x[i], table.y[i])
    return predicted[first:]


def _from_inputs_alone(table: StudyTable, first: int) -> tuple[Comparison, SearchResult]:
    """The regression as it works in auto, seeing no dose for a long stretch; and its last fit."""
    edges = np.unique(np.linspace(first, len(table), STRETCHES_ALONE + 1).astype(int))
    predicted, means, recipe = [], [], None
    for start, stop in pairwise(edges):
        window = _window(table, start)
        found = Search(window.x, window.y).run(_SWARM, recipe)
        recipe = found.model.recipe
        predicted.append(found.model.predict_bounded(table.x[start:stop]))
        means.append(np.tile(found.model.y_mean, (stop - start, 1)))
    alone = {"mean": np.vstack(means), "pso-pls": np.vstack(predicted)}
    return Comparison(table[first:], alone), found


def _window(table: StudyTable, stop: int) -> DosedRows:
    return _dosed(table[max(0, stop - _LEARNING.window_rows) : stop])


def _dosed(rows: StudyTable) -> DosedRows:
    return DosedRows(rows.times, rows.x, rows.y, rows.row_s, len(rows.inputs))


def _correlation(table: StudyTable) -> Array:
    mean, scale = (moment[: len(table.inputs)] for moment in table.moments())
    standardised = (table.x - mean) / scale
    return np.asarray(standardised.T @ standardised / (len(table) - 1))
