"""The soft sensor is studied alone: each later result is predicted from what was known by then."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flotdose.errors import InputError
from flotdose.learning.outcome import swarm_of
from flotdose.learning.soft import regression
from flotdose.learning.soft.regression import (
    MOST_LEVELS,
    Assays,
    Design,
    Dynamics,
    correlations,
    most_telling,
)
from flotdose.model import local
from flotdose.model.data import Array
from flotdose.model.local import Indices, Locality, LocalPls
from flotdose.model.search import MAX_COLUMNS, MIN_ROWS
from flotdose.model.swarm import Swarm
from flotdose.settings.schema import Learning
from flotdose.study.result import Comparison
from flotdose.study.table import StudyTable

STRETCHES = 12
"""The models are searched for again this many times over the second half."""
LEAST_DELAY_ROWS = 12
"""The delay is sought up to this, or twice the lateness if that is more."""
LOCAL_ROWS = 2500
"""The newest results, among which the local model finds its neighbours."""
SHOWN = 5

_LEARNING = Learning()


class AssayStudy(NamedTuple):
    """The predictions, and what the last search chose."""

    tested: Comparison
    late_rows: int
    dynamics: Dynamics
    components: int
    locality: Locality | None
    telling: list[str]
    """The indicators that move the estimate most."""


def study(
    table: StudyTable, late_rows: int, advance: Callable[[float], None] = lambda part: None
) -> AssayStudy:
    """`table.y` is the assay, known `late_rows` after its row. Any cell may be NaN."""
    assayed, first = np.flatnonzero(np.isfinite(table.y)), len(table) // 2
    tested = assayed[assayed >= first]
    known = np.count_nonzero((assayed >= assayed[0] + late_rows) & (assayed <= first - late_rows))
    if known < 2 * MIN_ROWS or not len(tested):
        raise InputError(
            f"The study needs {2 * MIN_ROWS} results of {table.outputs[0]!r} to learn from in the "
            f"first half of the rows, and some in the second. It has {known} and {len(tested)}. "
            "Give a longer history, or a smaller --late-rows."
        )
    swarm, dynamics, locality = swarm_of(_LEARNING), Dynamics(), None
    predicted: dict[str, list[Array]] = {"pls": [], "pso-pls": []}
    for design, learnt, later in stretches(table, tested, late_rows):
        x, y, last = design.table(Dynamics())
        predicted["pls"].append(last[later] + _plain(x, y, learnt)[later])
        longest = max(LEAST_DELAY_ROWS, 2 * late_rows)
        dynamics = regression.choose_dynamics(design, learnt, longest, swarm, dynamics)
        x, y, base = design.table(dynamics)
        found = regression.fit(x[:learnt], y[:learnt], swarm)
        # The swarm's recipe wins partly by luck, which the mean with plain PLS halves.
        linear = (found.predict(x) + _plain(x, y, learnt)) / 2
        correction, locality = _local(
            design, dynamics, found.inputs, y - linear, learnt, swarm, locality
        )
        predicted["pso-pls"].append((base + linear + correction)[later])
        advance(len(y[later]) / len(tested))

    count = len(table.inputs)
    effects = np.abs(found.coefficients(x.shape[1]) * x.std(axis=0))[: 2 * count]
    effects = effects.reshape(2, count).sum(axis=0)
    columns = {"last": table.y[assayed[np.searchsorted(assayed, tested - late_rows, "right") - 1]]}
    columns |= {model: np.hstack(parts)[:, None] for model, parts in predicted.items()}
    return AssayStudy(
        Comparison(table[tested], columns),
        late_rows,
        dynamics,
        found.model.recipe.components,
        locality,
        [table.inputs[i] for i in np.argsort(-effects)[:SHOWN] if effects[i]],
    )


def stretches(
    table: StudyTable, tested: Indices, late_rows: int
) -> Iterator[tuple[Design, int, slice]]:
    """For each stretch a design, how many of its rows may be fitted, and the rows to predict."""
    assayed = np.flatnonzero(np.isfinite(table.y))
    edges = np.unique(np.linspace(0, len(tested), STRETCHES + 1).astype(int))
    for start, stop in pairwise(edges):
        rows = np.arange(max(0, tested[start] - _LEARNING.window_rows), tested[stop - 1] + 1)
        at = np.intersect1d(rows, assayed).astype(float)
        known = int(np.searchsorted(at + late_rows, tested[start], "right"))
        [values] = regression.without_spikes(table.y[at.astype(int)].T, known)
        indicators = regression.without_spikes(table.x[rows].T, tested[start] - rows[0])
        assays = Assays(at, values, at + late_rows, 0 * at)
        design = Design(rows.astype(float), indicators, assays, alone=True)
        learnt = int(np.searchsorted(design.assays.reported, tested[start], "right"))
        yield design, learnt, slice(start - stop, None)


def _local(
    design: Design,
    dynamics: Dynamics,
    changes: Indices,
    misses: Array,
    learnt: int,
    swarm: Swarm,
    start: Locality | None,
) -> tuple[Array, Locality | None]:
    """What locally weighted PLS makes of `misses` after the `learnt` rows.

    `changes` are the columns of the design's table that it may use.
    """
    first = max(learnt - LOCAL_ROWS, 0)
    (x, y, base), (time, value, *_) = design.table(dynamics), design.assays
    levels = design.at(time, dynamics).T
    count = levels.shape[1]
    levels = levels[:, most_telling(levels[:learnt], value[:learnt], MOST_LEVELS)]
    # The groups are the changes, the trends, the past results, the levels and the time.
    inputs = np.c_[x[:, changes], base, levels, time]
    groups = np.r_[np.minimum(changes // count, 2), 2, [3] * levels.shape[1], 4]
    relevance = correlations(inputs[:learnt], y[:learnt])
    relevance[groups == 3] = correlations(levels[:learnt], value[:learnt])
    relevance[-1] = np.sqrt(np.mean(relevance**2))

    known = design.assays.known() - first
    reach = regression.wild_size(misses[:learnt])
    inputs, misses, known = inputs[first:], misses[first:].clip(-reach, reach), known[first:]
    split, correction = learnt - first, np.zeros(len(y))
    earlier = local.Rows(inputs[:split], misses[:split], known[:split])
    if locality := local.search(earlier, groups, relevance, swarm, start):
        model = LocalPls(locality=locality, x=inputs, y=misses)
        correction[learnt:] = model.predict(inputs[split:], known[split:])
    return correction, locality


def _plain(x: Array, y: Array, learnt: int) -> Array:
    return regression.plain(x[:learnt], y[:learnt], MAX_COLUMNS - 1).predict(x)
