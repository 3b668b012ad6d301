"""Readings are averaged into rows, and the window keeps the latest for learning."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from flotdose.intake.readings import Result
from flotdose.intake.samples import Sample, Samples
from flotdose.settings.schema import Settings

GAP_S = 600.0
"""Steps further apart than this, and than a cycle, have a gap between them."""


class Row(NamedTuple):
    """A row holds the means over one interval, which starts at `time`."""

    time: float
    values: Mapping[str, float]
    """Signals and doses in use. One that was never good is absent. Assays are as last reported."""
    manual: bool
    """A person set the doses throughout."""
    settled: bool
    """The feed ran steadily throughout, no pump was primed or off, and no coal was being lost."""


class Rows(NamedTuple):
    """Rows as arrays, oldest first. NaN is no value. Gaps show in `time`."""

    columns: tuple[str, ...]
    time: NDArray[np.float64]
    values: NDArray[np.float64]
    manual: NDArray[np.bool_]
    settled: NDArray[np.bool_]

    def first(self, count: int) -> "Rows":
        return Rows(
            self.columns,
            self.time[:count],
            self.values[:count],
            self.manual[:count],
            self.settled[:count],
        )

    def matrix(self, names: Sequence[str]) -> NDArray[np.float64]:
        return self.values[:, [self.columns.index(name) for name in names]]

    def column(self, name: str) -> NDArray[np.float64]:
        return self.values[:, self.columns.index(name)]

    def reach_s(self) -> NDArray[np.float64]:
        """How long after each row the next may come without a gap. A history may be coarse."""
        steps = np.diff(self.time) if len(self.time) > 1 else np.zeros(1)
        around = sliding_window_view(np.pad(steps, (2, 3), mode="reflect"), 5)
        return np.maximum(GAP_S, 1.5 * np.sort(around)[: len(self.time), 2])


class WindowCopy(NamedTuple):
    """A copy of the window, on which a search works while the cycle goes on."""

    rows: Rows
    manual_rows: Rows
    """Settled rows that people dosed, however long ago."""
    samples: tuple[Sample, ...]
    packed: tuple[bytes, ...] = ()
    """The indicators of each of `rows`. They are many, so the cycle shares them and copies none."""

    def indicators(self) -> NDArray[np.float64]:
        return np.frombuffer(b"".join(self.packed)).reshape(len(self.packed), -1)


class RowBuilder:
    """The averaging of steps into rows."""

    def __init__(self) -> None:
        self._steps: list[Row] = []

    def add(self, step: Row, row_s: float) -> list[Row]:
        """Take one step's good values, and return the rows that it closes."""
        closed = []
        before = self._steps[-1].time if self._steps else step.time
        if (first := math.floor(before / row_s)) < (index := math.floor(step.time / row_s)):
            # Steps slower than the rows stand for the rows between them, short of a gap.
            spans_gap = step.time - before > GAP_S
            closed = self._close(range(first, first + 1 if spans_gap else index), row_s)
        self._steps.append(step)
        return closed

    def _close(self, indices: range, row_s: float) -> list[Row]:
        steps, self._steps = self._steps, []
        _, means, manual, settled = steps[0]
        if len(steps) > 1:
            series: dict[str, list[float]] = {}
            for step in steps:
                for name, value in step.values.items():
                    series.setdefault(name, []).append(value)
            means = {name: math.fsum(values) / len(values) for name, values in series.items()}
            manual = all(step.manual for step in steps)
            settled = all(step.settled for step in steps)
        return [Row(index * row_s, means, manual, settled) for index in indices]


class _Ring:
    def __init__(self, columns: tuple[str, ...], capacity: int) -> None:
        self._columns = columns
        self._table = np.empty((capacity, 3 + len(columns)))
        self.count = 0

    def add(self, row: Row) -> None:
        values = [row.values.get(name, math.nan) for name in self._columns]
        self._table[self.count % len(self._table)] = [row.time, row.manual, row.settled, *values]
        self.count += 1

    @property
    def forgotten_before(self) -> float:
        """The time of the oldest row, once rows have begun to be overwritten."""
        is_full = self.count >= len(self._table)
        return float(self._table[self.count % len(self._table), 0]) if is_full else -math.inf

    def merge(self, other: "_Ring") -> NDArray[np.intp]:
        """Returns which rows it has kept, counting its own first."""
        table, capacity = np.concatenate([self._in_order(), other._in_order()]), len(self._table)
        kept = np.unique(table[:, 0], return_index=True)[1][-capacity:]
        self.count = max(self.count, len(kept))
        self._table[np.arange(self.count - len(kept), self.count) % capacity] = table[kept]
        return kept

    def _in_order(self) -> NDArray[np.float64]:
        return np.roll(self._table[: self.count], -self.count, axis=0)

    def copy(self) -> Rows:
        table = self._in_order()
        return Rows(self._columns, table[:, 0], table[:, 3:], table[:, 1] > 0, table[:, 2] > 0)


class Window:
    """The rolling window. It is bounded, however fast readings come or long the service runs."""

    def __init__(
        self, columns: tuple[str, ...], capacity: int, indicators: Sequence[str] = ()
    ) -> None:
        columns = tuple(name for name in columns if name not in indicators)
        self._indicators, self._packed = indicators, deque[bytes](maxlen=capacity)
        self._rows = _Ring(columns, capacity)
        self._manual_rows = _Ring(columns, capacity)
        self.newest = self.newest_manual = -math.inf
        self.samples = Samples(capacity)

    @classmethod
    def of(
        cls, settings: Settings, rows: Iterable[Row] = (), results: Iterable[Result] = ()
    ) -> "Window":
        window = cls(settings.columns, settings.learning.window_rows, settings.indicators)
        for row in rows:
            window.add(row)
        window.samples.extend(results)
        return window

    @property
    def rows_seen(self) -> int:
        return self._rows.count

    def add(self, row: Row) -> None:
        if row.time <= self.newest:  # a restart within a row, or on a clock that was set back
            return
        self.newest = row.time
        self._rows.add(row)
        if self._indicators:
            values = [row.values.get(name, math.nan) for name in self._indicators]
            self._packed.append(np.array(values, float).tobytes())
        if row.manual and row.settled:
            self._manual_rows.add(row)
            self.newest_manual = row.time
        self.samples.forget(self._rows.forgotten_before)

    def merge(self, other: "Window") -> None:
        """Take the other's rows and results wherever this one has none of its own."""
        kept, packed = self._rows.merge(other._rows), [*self._packed, *other._packed]
        self._packed.clear()
        self._packed.extend(packed[at] for at in kept if packed)
        self._manual_rows.merge(other._manual_rows)
        self.newest = max(self.newest, other.newest)
        self.newest_manual = max(self.newest_manual, other.newest_manual)
        other.samples.extend(self.samples.results())
        self.samples = other.samples

    def since(self, time: float) -> Iterator[Row]:
        rows = self._rows.copy()
        for at in np.flatnonzero(rows.time >= time):
            named = zip(rows.columns, rows.values[at].tolist(), strict=True)
            values = {name: value for name, value in named if not math.isnan(value)}
            yield Row(float(rows.time[at]), values, bool(rows.manual[at]), bool(rows.settled[at]))

    def record(self) -> WindowCopy:
        rows, manual_rows = self._rows.copy(), self._manual_rows.copy()
        return WindowCopy(rows, manual_rows, tuple(self.samples), tuple(self._packed))
