"""The reader turns files into a history, and says what it left out or assumed."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.blocks import read_bodies
from flotdose_adapters.history.calendar import read_times
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.dates import DAY_S
from flotdose_adapters.history.files import read_sheets
from flotdose_adapters.history.joining import joined
from flotdose_adapters.history.layout import Layout, lay_out
from flotdose_adapters.history.names import SPELLINGS, listed, spelling_each
from flotdose_adapters.history.readings import NO_TIME
from flotdose_adapters.history.series import Floats, History, Series, iso
from flotdose_adapters.history.table import Table, read_table

AUTUMN_MONTHS = (3, 4, 9, 10, 11)  # in either hemisphere


def read_history(paths: Iterable[Path], options: ReadOptions | None = None) -> History:
    paths, options = list(paths), options or ReadOptions()
    notes: list[str] = []
    try:
        layouts, timed = _layouts(paths, options, notes)
        found = [piece for layout in layouts for piece in layout.pieces()]
        signals, sampling_times = (
            joined([p for p in found if p.sampling is sampling], timed, options.tag_column, notes)
            for sampling in (False, True)
        )
        notes += _remarks(signals, options)
    except MemoryError:
        raise InputError(
            f"{paths[0]}: there is not enough memory to read this history. Allow more, or export "
            "fewer tags or a shorter period."
        ) from None
    signals, sampling_times = _with_values(signals), _with_values(sampling_times)
    if not signals:
        raise InputError("\n".join([f"{paths[0]}: no good values in it.", *notes]))
    if not timed:
        notes.append("No column holds dates, so the rows are taken in file order.")
    zone = next((layout.zone for layout in layouts if layout.zone), None)
    told = bool(options.time_zone)
    return History(signals, sampling_times, timed, tuple(dict.fromkeys(notes)), zone, told)


def _layouts(
    paths: list[Path], options: ReadOptions, notes: list[str]
) -> tuple[list[Layout], bool]:
    bodies = read_bodies(read_sheets(paths, options), notes)
    tables = [read_table(body, options.time_column, notes) for body in bodies]
    if not tables:
        raise InputError(f"{paths[0]}: no rows of numbers below a header. Export it again.")
    _check_named(tables, "--time-column", listed(options.time_column))
    if options.tag_column not in ("none", "sheet"):
        _check_named(tables, "--tag-column", listed(options.tag_column))
    times = [read_times(table, options, notes) for table in tables]
    found = []
    for table, own in zip(tables, times, strict=True):
        if own or not any(times):
            found.append(lay_out(table, own, options, notes))
        else:
            notes.append(f"{table.place}: left out, because it has no times and others do.")
    return found, any(times)


def _check_named(tables: list[Table], flag: str, names: list[str]) -> None:
    for name in names:
        if not any(table.chosen(name) for table in tables):
            columns = ", ".join(column.name for column in tables[0].columns)
            raise InputError(
                f"{tables[0].place}: no column {name!r} for {flag}. It has: {columns}."
            )


def _with_values(series: dict[str, Series]) -> dict[str, Series]:
    return {name: each for name, each in series.items() if len(each.values)}


def _remarks(signals: dict[str, Series], options: ReadOptions) -> Iterator[str]:
    for name, each in signals.items():
        if not len(each.values):
            yield f"Left out {name!r}: no good values ({', '.join(each.left_out)})."
    good = _with_values(signals)
    for reason, what in (
        (NO_TIME, "have no valid time"),
        ("a total", "are totals"),
        ("bad", "have a bad quality"),
    ):
        counts = {
            n: sum(v for k, v in s.left_out.items() if k.startswith(reason))
            for n, s in good.items()
        }
        if any(counts.values()):
            name = max(counts, key=lambda name: counts[name])
            yield f"Left out rows that {what}, such as {counts[name]:,} of {name!r}."
    for signal, columns in spelling_each(good).items():
        if len(columns) > 1 and signal in SPELLINGS:
            yield f"{signal} could be {' or '.join(map(repr, columns[:5]))}, so none has that role."
    shared = {name: s.times[1:][s.times[1:] == s.times[:-1]] for name, s in good.items()}
    if names := [name for name, times in shared.items() if len(times)]:
        times = shared[names[0]]
        yield (
            f"{len(names)} signal(s), such as {names[0]!r}, have different values at one stamp, "
            f"first at {iso(times[0])}. All are kept, and a row takes their mean. "
            + _why_shared(times, good[names[0]].times, options)
        )


def _why_shared(shared: Floats, times: Floats, options: ReadOptions) -> str:
    if not np.any((times - times[0]) % DAY_S):
        return "The stamps have no time of day. If a column holds it, give --time-column."
    nights = np.split(shared, np.flatnonzero(np.diff(shared) > 300 * DAY_S) + 1)
    if options.zone() == "UTC" and all(map(_is_autumn_hour, nights)):
        return "That may be the hour that daylight saving repeats: give --time-zone."
    return "If a column tells them apart, give --tag-column."


def _is_autumn_hour(times: Floats) -> bool:
    start = datetime.fromtimestamp(times[0], UTC)
    weekend_night = start.weekday() >= 5 and (start.hour < 4 or start.hour == 23)
    return weekend_night and start.month in AUTUMN_MONTHS and bool(np.ptp(times) <= 3600)
