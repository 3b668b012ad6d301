"""A history has one series for each column or tag, which can be aligned into rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flotdose_adapters.history.layout import Layout

Floats = NDArray[np.float64]


SHORTEST_ROW_S = 60.0
LONGEST_WAIT_ROWS = 1440  # a longer wait is a gap, however sparse the readings
HELD_SHARE = 0.4  # a series that repeats itself more often than this is a held tag
AHEAD_S = 600  # a historian's clock may lead ours by this much
TOGETHER_S = 120  # a result and its sampling time are logged at about the same time


@dataclass(frozen=True)
class Series:
    """One signal's good values, in time order. Times are seconds since 1970 in UTC."""

    times: Floats
    values: Floats
    unit: str | None = None
    bad_times: Floats = field(default_factory=lambda: np.empty(0))  # of the readings left out
    left_out: Counter[str] = field(default_factory=Counter)  # how many, by reason
    stamped_by: str = ""  # the name of its time column
    span_s: float = 0.0  # where its times are the starts of periods, their length


@dataclass(frozen=True)
class History:
    """All that was read, under the files' own names."""

    series: dict[str, Series]
    # Columns that tell when the assay on their row was sampled. Their values are times.
    sampling_times: dict[str, Series] = field(default_factory=dict)
    timed: bool = True  # rows without times stand a minute apart, from time 0
    notes: tuple[str, ...] = ()  # what else was left out or assumed, and why
    zone: str | None = None  # of the stamps that have no offset, if there are any
    is_zone_given: bool = False
    layout: Layout = field(default_factory=Layout)  # as it was given or guessed

    def assumed(self) -> list[str]:
        if not self.zone or self.is_zone_given:
            return []
        return [
            f"Times without an offset are taken as {self.zone}, this computer's zone. If the "
            "plant has another, give --time-zone (history.time_zone in a config)."
        ]


def misdated(history: History, now: float) -> str | None:
    """Rows from the future show a wrong zone, a wrong order of dates, or a wrong clock."""
    newest = max(series.times[-1] for series in history.series.values())
    if newest <= now + AHEAD_S:
        return None
    return (
        f"the history has rows in the future, up to {iso(newest)}, with its times read as "
        f"{history.zone or 'their offsets say'}. Check history.time_zone and this computer's clock"
    )


def iso(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat().replace("+00:00", "Z")


@dataclass(frozen=True)
class AlignedRows:
    """A row is the mean over the interval that ends at its time. A gap has no rows."""

    times: Floats
    values: Floats  # a column for each name, NaN where it has no value
    interval_s: float


def align(history: History, columns: Sequence[str]) -> AlignedRows:
    """A series is held between its readings, but not over a gap, a bad reading or a silence."""
    chosen = [history.series[column] for column in columns]
    interval_s = row_interval_s(chosen)
    times = row_times(chosen, interval_s)
    filled = [held(series, times, interval_s) for series in chosen]
    return AlignedRows(times, np.column_stack(filled), interval_s)


def step_s(times: Floats, quantile: float = 0.5) -> float:
    steps = np.diff(times)
    return float(np.quantile(steps[steps > 0], quantile, method="lower")) if steps.any() else 0.0


def row_interval_s(chosen: Sequence[Series]) -> float:
    """A minute, or the step of the fastest series if that is longer."""
    step = min(filter(None, (step_s(series.times) for series in chosen)), default=0)
    minutes = round(step / 60) * 60
    return max(SHORTEST_ROW_S, minutes if abs(step - minutes) < 0.05 * step else round(step))


def silence_s(times: Floats, interval_s: float) -> float:
    """The longest wait for a reading that is still ordinary for these times."""
    return 3 * max(step_s(times, 0.9), interval_s)


def row_times(chosen: Sequence[Series], interval_s: float) -> Floats:
    """The ends of the intervals that hold a reading, and of those in short waits between."""
    fastest = max(chosen, key=lambda series: len(series.times)).times
    origin = 0.0
    if step_s(fastest) > 0.9 * interval_s:  # keep the file's own stamps, or just past their jitter
        late = (fastest - fastest[0] + interval_s / 2) % interval_s - interval_s / 2
        origin = np.ceil(fastest[0] + np.quantile(late, 0.99))
    stamps = [each for series in chosen for each in (series.times, series.bad_times)]
    ends = (np.ceil((each - origin) / interval_s) for each in stamps)
    ticks = _distinct(np.sort(np.concatenate([_distinct(each) for each in ends])))
    waits = np.diff(ticks, append=ticks[-1] + 1).astype(int)
    waits[waits > min(silence_s(ticks, 1), LONGEST_WAIT_ROWS)] = 1
    within = np.arange(waits.sum()) - np.repeat(np.cumsum(waits) - waits, waits)
    times: Floats = origin + (np.repeat(ticks, waits) + within) * interval_s
    return times


def _distinct(rising: Floats) -> Floats:
    return rising.compress(np.diff(rising, prepend=-np.inf) != 0)


def means(series: Series, times: Floats) -> Floats:
    """The mean of the readings in each row, NaN where it has none."""
    row = np.searchsorted(times, series.times)
    sums, counts = (np.bincount(row, w, len(times))[: len(times)] for w in (series.values, None))
    mean: Floats = sums / np.where(counts > 0, counts, np.nan)
    return mean


def held(series: Series, times: Floats, interval_s: float) -> Floats:
    """Each row's mean, or else the last reading while that still stands."""
    last = np.searchsorted(series.times, times, side="right") - 1
    read_at = series.times[last]
    resumed = times[np.diff(times, prepend=-np.inf) > 1.5 * interval_s] - interval_s
    breaks = np.sort(np.concatenate([resumed, faults(series)]))
    broken_at = breaks[np.searchsorted(breaks, times, side="right") - 1]
    stands = (last >= 0) & (read_at >= broken_at)
    stands &= times - read_at <= silence_s(series.times, interval_s)
    fresh = means(series, times)
    return np.where(np.isnan(fresh) & stands, series.values[last], fresh)


def faults(series: Series) -> Floats:
    """The times of bad readings, unless they only fill the rows between a slow assay's results."""
    fillers = step_s(series.times) > 1.5 * step_s(series.bad_times) > 0
    many = len(series.bad_times) >= len(series.times)
    return series.bad_times[:0] if fillers and many else series.bad_times


def in_auto(switch: Series, times: Floats) -> NDArray[np.bool_]:
    """A switch is logged only when it moves. A row is manual only if it was so throughout."""
    last = np.searchsorted(switch.times, times, side="right") - 1
    at_end: NDArray[np.bool_] = (last >= 0) & (switch.values[last] > 0)
    return at_end | (means(switch, times) > 0)


class Results(NamedTuple):
    """An assay's separate results."""

    stamps: Floats
    values: Floats
    sampled: Floats  # NaN where no column tells


def results(series: Series, sampling: Series | None = None) -> Results:
    """A result is new when its sampling time changes or, failing that, its value.

    A sample that was gathered over a period counts at the period's end.
    """
    sampled = np.full(len(series.times), np.nan)
    if sampling is not None:
        at = np.searchsorted(sampling.times, series.times, side="right") - 1
        told = (at >= 0) & (series.times - sampling.times[at] <= TOGETHER_S)
        sampled = np.where(told, sampling.values[at] + sampling.span_s, np.nan)
    new = (np.diff(series.values, prepend=np.nan) != 0) | (np.diff(sampled, prepend=0) > 0)
    if sampling is None:
        is_held = new.mean() < 1 - HELD_SHARE
        new = _without_blends(new, series.values) if is_held else np.ones_like(new)
    return Results(series.times[new] + series.span_s, series.values[new], sampled[new])


def _without_blends(new: NDArray[np.bool_], values: Floats) -> NDArray[np.bool_]:
    """In a file of means, the row in which a held tag changes lies between two results."""
    steps = np.diff(values)
    between = np.zeros_like(new)
    between[1:-1] = steps[:-1] * steps[1:] > 0
    return new & ~between
