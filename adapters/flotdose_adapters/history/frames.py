"""A history becomes the frames that the control step takes, one a row."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flotdose.errors import InputError
from flotdose.intake.readings import Frame, Reading
from flotdose.settings import units
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH, KNOWN_SIGNALS
from flotdose.settings.tags import ASH_TARGET, SAMPLED
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.names import find_column, matching
from flotdose_adapters.history.series import (
    SHORTEST_ROW_S,
    Floats,
    History,
    Series,
    faults,
    held,
    in_auto,
    results,
    row_interval_s,
    row_times,
)

BATCH_ROWS = 4096  # Python's floats take four times the room of numpy's


class News(NamedTuple):
    """What each row tells of one signal."""

    values: Floats  # NaN where it has none
    sampled: Floats
    reported: Floats  # A result may have come some time before its row.
    bad: NDArray[np.bool_]


def frames(
    history: History,
    section: HistoryConfig,
    settings: Settings,
    *,
    before: float = math.inf,
    last_rows: int | None = None,
) -> Iterator[Frame]:
    """No frame shows a value before it was reported. A missing column is refused at once."""
    series = recorded(history, section, settings)
    assays = [name for name in series if name in settings.signals and settings.signals[name].assay]
    gauges = [each for name, each in series.items() if name not in assays]
    row_s, interval_s = settings.control.row_s, row_interval_s(gauges)
    if interval_s > max(row_s, SHORTEST_ROW_S):  # A coarse file keeps its own rows.
        row_s = interval_s
    times = row_times(gauges, row_s)
    news, undated = {}, np.full(len(times), np.nan)
    for name, each in series.items():
        if name in assays:
            values, sampled, reported = _reported(name, each, times, history, section, settings)
        else:
            values, sampled, reported = held(each, times, row_s), undated, times
        bad = np.isin(np.arange(len(times)), np.searchsorted(times, faults(each)))
        news[name] = News(values, sampled, reported, bad)
    if column := column_of(ASH_TARGET, section.columns.get(ASH_TARGET), history.series):
        target = in_percent(CLEAN_ASH, history.series[column])
        at = np.searchsorted(target.times, times, "right") - 1  # A target stands until the next.
        values = np.where(at < 0, np.nan, target.values[at])
        news[ASH_TARGET] = News(values, undated, times, np.zeros(len(times), bool))
    column = column_of("auto", section.auto, history.series)
    auto = in_auto(history.series[column], times) if column else np.zeros(len(times), bool)
    stop = int(np.searchsorted(times, before))
    return _frames(times, auto, news, range(max(0, stop - (last_rows or stop)), stop))


def _reported(
    name: str,
    series: Series,
    times: Floats,
    history: History,
    section: HistoryConfig,
    settings: Settings,
) -> Floats:
    """Each result, its sampling time and its report's, in the first row at or after its report."""
    column = column_of(name + SAMPLED, section.sampled.get(name), history.sampling_times)
    found = results(series, history.sampling_times[column] if column else None)
    delay_s = settings.signals[name].delay_s
    reported = found.stamps + (delay_s if section.stamps.get(name) == "sampled" else 0)
    table = np.full((3, len(times) + 1), np.nan)  # the last place takes those reported too late
    sampled = np.where(np.isnan(found.sampled), reported - delay_s, found.sampled)
    table[:, np.searchsorted(times, reported)] = found.values, sampled, reported
    table[2] = np.where(np.isnan(table[2]), [*times, 0], table[2])
    return table[:, :-1]


def _frames(
    times: Floats, auto: NDArray[np.bool_], news: dict[str, News], rows: range
) -> Iterator[Frame]:
    for start in rows[::BATCH_ROWS]:
        batch = slice(start, min(start + BATCH_ROWS, rows.stop))
        stamps = times[batch].tolist()
        readings: list[dict[str, Reading]] = [{} for _ in stamps]
        for name, each in news.items():
            columns = (column[batch].tolist() for column in each)
            for row, value, sampled, time, bad in zip(readings, *columns, strict=True):
                if not math.isnan(value):
                    row[name] = Reading(value, time, None if math.isnan(sampled) else sampled)
                elif bad:
                    row[name] = Reading(None, time)
        yield from map(Frame, stamps, readings, auto[batch].tolist())


def recorded(history: History, section: HistoryConfig, settings: Settings) -> dict[str, Series]:
    """The series of each name. Only an input that is not essential may be absent."""
    found = {}
    for name, entry in (settings.signals | settings.reagents).items():
        optional = name in settings.signals and not settings.signals[name].essential
        if column := column_of(name, section.columns.get(name), history.series, optional):
            _check_unit(column, history.series[column].unit, name, entry.unit)
            found[name] = in_percent(name, history.series[column])
    return found


def column_of(
    name: str, listed: str | None, columns: dict[str, Series], optional: bool = True
) -> str | None:
    """The listed column or else one of that name, as in a file that `flotdose export` wrote."""
    wanted = next((each for each in (listed, name) if each and matching(each, columns)), listed)
    return None if wanted is None and optional else find_column(wanted or name, columns)


def in_percent(name: str, series: Series) -> Series:
    """A spreadsheet holds 10.5% as 0.105, and no coal has so little ash."""
    is_ash = KNOWN_SIGNALS.get(name, {}).get("unit") == "%"
    if is_ash and 0 < np.quantile(series.values, 0.9) < 1:
        return replace(series, values=series.values * 100)
    return series


def _check_unit(column: str, found: str | None, name: str, configured: str) -> None:
    if found and configured and not units.same(found, configured):
        raise InputError(
            f"The column {column!r} is in {found}, but the config has {name} in {configured}. "
            "Export it in that unit, or run `flotdose init` on this history."
        )
