"""PSO-PLS infers a late assay from signals that are known at once.

    ŷ(t) = ȳ + b · (x(t) − x̄),  x(t) = S[indicators](t − θ)                                (11)

S is a first-order filter and θ a delay. ȳ and x̄ are running means over the samples whose results
were known by t. So each result corrects the bias ȳ − b · x̄, and b is learnt from changes, which a
drifting camera cannot fake. One swarm chooses θ, S and the memory of those means. A second chooses
the components, weights, shrinkage and forgetting of the PLS model that gives b. A third chooses the
locality of a locally weighted PLS model of what b misses, or none.
"""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from flotdose.learning.series import Mask, Smoother
from flotdose.model.data import Array, usable_scale
from flotdose.model.pls import PlsModel
from flotdose.model.search import Search
from flotdose.model.swarm import Swarm

DELAYS = (0, 2, 4, 7, 11, 16, 23, 32, 45, 64, 90)
SMOOTHINGS = (0, 2, 5, 12, 25, 50)
"""Both are in the design's unit of time: a minute, or a table's row."""
LIVE_SMOOTHING = 12
"""This removes the noise. Any more stands for a tank before the sampler, and is not waited for."""
PARTS = (np.arange(8) - 3.5) / 8
"""A composite is taken as the mean of these moments, as parts of its span from its middle."""
MEMORIES = (0, 1, 3, 10, 40)
"""In results. With none, the last result alone sets the bias."""
PAST_MEMORIES = (3, 12, 48)
"""In results. Means over these tell a model that stands alone where the assay tends to return."""
MOST_INPUTS, TIMING_INPUTS = 40, 16
"""Time grows with the square of the inputs, so each swarm gets only the most telling."""
TIMING_RESULTS = 1500
"""The newest results, from which the dynamics are chosen."""
TIMING_ITERATIONS = 6
"""There are only three coordinates, and each has few values."""
MOST_LEVELS = 20
"""The indicators whose levels, and not only their changes, say which rows are alike."""
WILD = 6.0
"""A wild change is this many times what nine in ten stay within: 10 normal deviations."""


class Dynamics(NamedTuple):
    """How the indicators are lined up with a sample."""

    delay: int = 0
    smoothing: int = 0
    memory: int = 0

    def live(self) -> "Dynamics":
        """For the running sensor, where a delay takes the place of a tank."""
        smoothing = min(self.smoothing, LIVE_SMOOTHING)
        return Dynamics(self.delay + self.smoothing - smoothing, smoothing, self.memory)


class Assays(NamedTuple):
    """Results in the order sampled."""

    time: Array
    """The middle of each sample."""
    value: Array
    reported: Array
    span: Array

    def where(self, keep: Mask) -> "Assays":
        return Assays(*(column[keep] for column in self))

    def known(self) -> NDArray[np.intp]:
        """How many of the first results had been reported when each sample was taken."""
        reported = np.searchsorted(np.maximum.accumulate(self.reported), self.time, "right")
        return np.minimum(reported, np.arange(len(reported)))


class Table(NamedTuple):
    """A row for each result: the inputs of equation (11), y − ȳ, and ȳ."""

    x: Array
    y: Array
    base: Array


class Design:
    """The builder of tables from rows of indicators. No row of a table sees its future."""

    def __init__(self, time: Array, indicators: Array, assays: Assays, *, alone: bool) -> None:
        """`indicators` has one in each row, without gaps.

        A model that stands `alone` also gets the last results and the indicators' trends. In the
        service the estimator supplies what those would.
        """
        self._time, self._indicators, self._alone = time, indicators, alone
        self.sampled = assays
        anchor = assays.known() - 1
        self._has_anchor, self._anchor = anchor >= 0, anchor[anchor >= 0]
        self.assays = assays.where(self._has_anchor)
        """Those that have a row: all but the first."""
        self.smoothed = cache(self._smoothed)

    def table(self, dynamics: Dynamics, rows: slice = slice(None)) -> Table:
        anchor, own = self._anchor[rows], np.flatnonzero(self._has_anchor)[rows]
        x, y = self.in_samples(dynamics), self.sampled.value
        base = _running_mean(y, dynamics.memory)[anchor]
        inputs = [x[:, own] - _running_mean(x, dynamics.memory)[:, anchor]]
        if self._alone:
            age = float(np.median(self.assays.time - self.sampled.time[self._anchor]))
            trend = self.at(self.sampled.time[own], dynamics._replace(smoothing=round(2 * age) + 1))
            past = [y[np.maximum(anchor - 1, 0)], base]
            past += [_running_mean(y, memory)[anchor] for memory in PAST_MEMORIES]
            inputs += [x[:, own] - trend, y[anchor] - np.array(past)]
        return Table(np.vstack(inputs).T, y[own] - base, base)

    def changes(self, memory: int, values: Array | None = None) -> Array:
        """y − ȳ, which is what the earlier results alone miss, or the same for other `values`."""
        values = self.sampled.value if values is None else values
        base: Array = _running_mean(values, memory)[self._anchor]
        return values[self._has_anchor] - base

    def of(self, assays: Assays) -> "Design":
        """For another assay, without smoothing the indicators again."""
        other = Design(self._time, self._indicators, assays, alone=self._alone)
        other.smoothed = self.smoothed
        return other

    def at(self, times: Array, dynamics: Dynamics) -> Array:
        """x of equation (11), with a column for each time."""
        rows = np.searchsorted(self._time, times - dynamics.delay, "right") - 1
        at: Array = self.smoothed(dynamics.smoothing)[:, rows.clip(min=0)]
        return at

    def in_samples(self, dynamics: Dynamics) -> Array:
        """x for each sample. A composite has the mean over its span."""
        time, _, reported, span = self.sampled
        parts = PARTS if span.any() else [0]
        seen = (self.at(np.minimum(time + part * span, reported), dynamics) for part in parts)
        return reduce(np.add, seen) / len(parts)

    def _smoothed(self, smoothing: int) -> Array:
        return Smoother(self._time, smoothing)(self._indicators) if smoothing else self._indicators


def _running_mean(values: Array, memory: int) -> Array:
    if not memory:
        return values
    return Smoother(np.arange(float(values.shape[-1])), memory)(values)


def held(values: Array) -> Array:
    """Each row's gaps take the value before them. A gap at the start takes the first."""
    missing = np.isnan(values)
    filled = values.copy()
    for row in np.flatnonzero(missing.any(axis=1)):
        known = np.flatnonzero(~missing[row])
        last = np.searchsorted(known, np.arange(values.shape[1]), "right") - 1
        filled[row] = values[row, known[last.clip(min=0)]] if len(known) else 0
    return filled


def without_spikes(values: Array, learnt: int) -> Array:
    """Each row's spikes take the value before them, as gaps do.

    A spike is far outside all that has lasted in the first `learnt` columns. If it lasts to a third
    column, it is real.
    """
    filled = held(values)
    early = np.pad(filled[:, :learnt], ((0, 0), (2, 2)), "reflect")
    lasting = np.sort(sliding_window_view(early, 5, axis=1))[..., 2]
    low, high = np.quantile(lasting, [0.005, 0.995], axis=1, keepdims=True)
    outside = (np.abs(filled - (low + high) / 2) > 1.5 * (high - low)) & (high > low)
    outside[:, 2:] &= ~(outside[:, 1:-1] & outside[:, :-2])
    return held(np.where(outside, np.nan, values))


class Fit(NamedTuple):
    """A PLS model of some of a table's inputs."""

    inputs: NDArray[np.intp]
    model: PlsModel

    def predict(self, x: Array) -> Array:
        return self.model.predict_bounded(x[:, self.inputs])[:, 0]

    def coefficients(self, width: int) -> Array:
        """Zero for the inputs that were dropped."""
        coefficients = np.zeros(width)
        coefficients[self.inputs] = np.ravel(self.model.coefficients)
        return coefficients


def choose_dynamics(
    design: Design, results: int, longest: float, swarm: Swarm, start: Dynamics
) -> Dynamics:
    """By the error of plain PLS on later results, of the design's first `results`."""
    grids = *([t for t in times if t <= longest] for times in (DELAYS, SMOOTHINGS)), MEMORIES

    def dynamics(position: Array) -> Dynamics:
        """Smoothing delays too. The swarm chooses their sum, so that it can vary either alone."""
        late, smoothing, memory = (
            grid[round(at)] for grid, at in zip(grids, position, strict=True)
        )
        return Dynamics(max(late - smoothing, 0), smoothing, memory)

    @cache
    def error(dynamics: Dynamics) -> float:
        x, y = tame(*design.table(dynamics, slice(max(results - TIMING_RESULTS, 0), results))[:2])
        search = Search(x[:, most_telling(x, y, TIMING_INPUTS)], y)
        return float(search.errors(search.space.plain()[0]).min() * y.std(ddof=1))

    def errors(positions: Array) -> Array:
        return np.array([error(dynamics(position)) for position in positions])

    start = start._replace(delay=start.delay + start.smoothing)
    known = [np.abs(np.subtract(grid, at)).argmin() for grid, at in zip(grids, start, strict=True)]
    # The error has a narrow valley at the true delay, so the other particles start all along it.
    spread = np.linspace(0, len(grids[0]) - 1, swarm.particles - 1)
    starts = np.array([known, *([delay, 1, 1 + i % 2] for i, delay in enumerate(spread))])
    high = np.array([len(grid) - 0.51 for grid in grids])
    short = Swarm(swarm.particles, min(swarm.iterations, TIMING_ITERATIONS), swarm.seed)
    return dynamics(short.minimise(errors, np.full(3, -0.49), high, starts).best)


def fit(x: Array, y: Array, swarm: Swarm) -> Fit:
    x, y = tame(x, y)
    inputs = most_telling(x, y, MOST_INPUTS)
    return Fit(inputs, Search(x[:, inputs], y).run(swarm).model)


def plain(x: Array, y: Array, most_inputs: int) -> Fit:
    """Textbook PLS, with cross-validated components."""
    x, y = tame(x, y)
    inputs = most_telling(x, y, most_inputs)
    search = Search(x[:, inputs], y)
    return Fit(inputs, search.fit(search.space.recipe(search.plain()[0])))


def refit(found: Fit, x: Array, y: Array) -> Fit:
    """The same recipe on other rows, which also choose the inputs."""
    x, y = tame(x, y)
    inputs = most_telling(x, y, len(found.inputs))
    recipe = found.model.recipe
    weights = dict(zip(found.inputs.tolist(), recipe.weights, strict=False))
    kept = [*(weights.get(i, 1.0) for i in inputs.tolist()), recipe.weights[-1]]
    return Fit(inputs, Search(x[:, inputs], y).fit(recipe.model_copy(update={"weights": kept})))


def tame(x: Array, y: Array) -> tuple[Array, Array]:
    """With each wild row scaled down until it is not, since squares would let it decide a fit.

    Such a row is a slip, or the leap across a stop. Scaling keeps whatever slope it shows.
    """
    rows = np.c_[x, y]
    excess = np.maximum((np.abs(rows) / wild_size(rows)).max(axis=1), 1)
    return x / excess[:, None], y / excess


def wild_size(changes: Array) -> Array:
    """For each column. One that hardly ever changes has none."""
    sample = np.sort(np.abs(changes[:: len(changes) // 200 + 1]), axis=0)
    usual = sample[int(0.9 * (len(sample) - 1))]
    return np.where(usual > 1e-9 * sample[-1], WILD * usual, np.inf)


def correlations(x: Array, y: Array) -> Array:
    """The size of each input's with `y`."""
    x_scale, y_scale = (usable_scale(each.mean(axis=0), each.std(axis=0)) for each in (x, y))
    sizes: Array = np.abs((y - y.mean()) @ x) / (len(y) * x_scale * y_scale)
    return sizes


def most_telling(x: Array, y: Array, count: int) -> NDArray[np.intp]:
    """The inputs that correlate most with `y`, in their own order."""
    return np.sort(np.argsort(-correlations(x, y), kind="stable")[:count])
