"""The reader turns files into a history, and says what it left out or assumed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.config import HistoryConfig, ReadOptions
from flotdose_adapters.history.dates import DAY_S
from flotdose_adapters.history.guess.apart import parting
from flotdose_adapters.history.guess.columns import check_named, describe
from flotdose_adapters.history.guess.header import HeaderGuess
from flotdose_adapters.history.joining import Piece, by_name, joined
from flotdose_adapters.history.layout import Layout, TableLayout
from flotdose_adapters.history.names import SPELLINGS, spelling_each
from flotdose_adapters.history.series import Floats, History, Series, iso
from flotdose_adapters.history.sheets import read_sheets
from flotdose_adapters.history.tables import Header, Table, described_header, read_tables
from flotdose_adapters.history.values import BAD, NO_TIME, TOTAL, TableReader

AUTUMN_MONTHS = (3, 4, 9, 10, 11)  # In either hemisphere.
TO_STORE = "Put into the config the layout that `flotdose inspect` shows for the files"


def read_history(
    paths: Iterable[Path], options: ReadOptions | None = None, *, may_guess: bool = True
) -> History:
    """The options' layout is followed. What it does not describe is guessed, or else refused."""
    paths, options, notes = list(paths), options or ReadOptions(), list[str]()
    given, apart = [*options.layout.tables.values()], dict(options.layout.apart)
    tables = _tables(paths, options, notes, may_guess)
    layouts = [t.layout if t.layout in given else describe(t, options, notes) for t in tables]
    guesses = any(table.layout not in given for table in tables)
    timed = any(any(layout.values) for layout in layouts)
    pieces, zone = _pieces(tables, layouts, timed, options, notes)
    signals, sampling_times = dict[str, Series](), dict[str, Series]()
    for sampling, found in enumerate((signals, sampling_times)):
        for name, same in by_name([piece for piece in pieces if piece.sampling == sampling]):
            if guesses and (naming := parting(name, same, options.tag_column, timed, notes)):
                apart[name] = naming
            found |= joined(name, same, apart.get(name), timed)
    notes += _remarks(signals, options)
    signals, sampling_times = _with_values(signals), _with_values(sampling_times)
    if not signals:
        raise InputError("\n".join([f"{paths[0]}: no good values in it.", *notes]))
    if not timed:
        notes.append("No column holds dates, so the rows are taken in file order.")
    layout = Layout(tables={str(i): each for i, each in enumerate(layouts, 1)}, apart=apart)
    told = bool(options.time_zone)
    return History(signals, sampling_times, timed, tuple(dict.fromkeys(notes)), zone, told, layout)


def read_configured(section: HistoryConfig, others: Sequence[Path] = ()) -> History:
    """A config's own files, of which nothing is guessed where it has a layout, or else others."""
    is_described = bool(section.layout.tables)
    may_guess = bool(others) or not is_described
    try:
        history = read_history(others or section.files, section, may_guess=may_guess)
    except InputError as error:
        if " --" in str(error) and "in a config" not in str(error):
            raise InputError(f"{error} {TO_STORE}, with that option.") from None
        raise
    if others or is_described:
        return history
    guessed = f"The config has no history.layout, so that was guessed. {TO_STORE}."
    return replace(history, notes=(*history.notes, guessed))


def _tables(
    paths: list[Path], options: ReadOptions, notes: list[str], may_guess: bool
) -> list[Table]:
    guess, given = HeaderGuess(options.header_row, notes), options.layout.tables.values()

    def find(rows: pl.DataFrame, place: str, is_first: bool) -> Header | None:
        if header := given and described_header(given, rows):
            return header
        if (header := guess.find(rows, place, is_first)) and not may_guess:
            raise InputError(f"{place}: history.layout has no table with this header. {TO_STORE}.")
        return header

    if not (tables := read_tables(read_sheets(paths, options), find, notes)):
        raise InputError(f"{paths[0]}: no rows of numbers below a header. Export it again.")
    check_named(tables, options)
    return tables


def _pieces(
    tables: list[Table],
    layouts: list[TableLayout],
    timed: bool,
    options: ReadOptions,
    notes: list[str],
) -> tuple[list[Piece], str | None]:
    """Each table is let go once it has been read."""
    pieces, zone = list[Piece](), None
    for layout in layouts:
        table = tables.pop(0)
        if timed and "" in layout.values:
            notes.append(f"{table.place}: left out, because it has no times and others do.")
            continue
        reader = TableReader(table, layout, options)
        pieces += reader.pieces()
        notes += reader.notes
        zone = zone or reader.zone
    return pieces, zone


def _with_values(series: dict[str, Series]) -> dict[str, Series]:
    return {name: each for name, each in series.items() if len(each.values)}


def _remarks(signals: dict[str, Series], options: ReadOptions) -> Iterator[str]:
    for name, each in signals.items():
        if not len(each.values):
            yield f"Left out {name!r}: no good values ({', '.join(each.left_out)})."
    good = _with_values(signals)
    for reason, what in (
        (NO_TIME, "have no valid time"),
        (TOTAL, "are totals"),
        (BAD, "have a bad quality"),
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
