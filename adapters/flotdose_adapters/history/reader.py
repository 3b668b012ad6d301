"""The one way in: files, to sheets, to tables, to tracks, to series."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.calendar import Calendar, date_order
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.layout import tracks
from flotdose_adapters.history.merge import Piece, merged
from flotdose_adapters.history.names import VALUE_NAME, plain
from flotdose_adapters.history.series import History, Series
from flotdose_adapters.history.sheets import read_sheets
from flotdose_adapters.history.table import Table, read_table
from flotdose_adapters.history.track import Track
from flotdose_adapters.history.values import decimal_marks, read_series


def read_history(paths: Iterable[Path], options: ReadOptions | None = None) -> History:
    options = options or ReadOptions()
    notes: list[str] = []
    tables = _tables(list(paths), options, notes)
    timed = any(table.stamps for table in tables)
    pieces: dict[str, list[Piece]] = defaultdict(list)
    for table in tables:
        if timed and not table.stamps:
            notes.append(f"{table.place}: left out, because it has no times and others do.")
            continue
        calendar = Calendar(date_order(table, tables, options.date_order, notes), options.time_zone)
        found = _named_apart(list(tracks(table, calendar, notes)), table, several=len(tables) > 1)
        marks = decimal_marks(found, options.decimal, table.place)
        for track, mark in zip(found, marks, strict=True):
            earlier = pieces[unicodedata.normalize("NFKC", track.name)]
            series = read_series(track, mark, first_row=sum(piece.rows for piece in earlier))
            earlier.append(Piece(track.name, len(track.cells), track.sampled is not None, series))
    signals, sampling_times = (
        _with_values(
            dict(merged(each) for each in pieces.values() if each[0].sampling is kind), notes
        )
        for kind in (False, True)
    )
    if not signals:
        raise InputError("\n".join([f"{tables[0].place}: no good values in it.", *notes]))
    if not timed:
        notes.append("No column holds dates, so the rows are taken in file order.")
    return History(signals, sampling_times, timed, tuple(dict.fromkeys(notes)))


def _tables(paths: list[Path], options: ReadOptions, notes: list[str]) -> list[Table]:
    tables: list[Table] = []
    for path in paths:
        for sheet in read_sheets(path, options):
            if table := read_table(sheet, notes):
                tables.append(table)
            else:
                notes.append(f"{sheet.place}: left out, because it has no rows of numbers.")
    if not tables:
        raise InputError(f"{paths[0]}: no rows of numbers below a header. Export it again.")
    return tables


def _named_apart(found: list[Track], table: Table, several: bool) -> list[Track]:
    """Equal names in a table get numbers, and a bare `Value` is called after its file."""
    seen: Counter[str] = Counter()
    named = []
    for track in found:
        name = table.name if several and VALUE_NAME.fullmatch(plain(track.name)) else track.name
        seen[name] += 1
        named.append(replace(track, name=name if seen[name] == 1 else f"{name} #{seen[name]}"))
    return named


def _with_values(series: dict[str, Series], notes: list[str]) -> dict[str, Series]:
    for name, each in series.items():
        if not len(each.values) and each.left_out:
            notes.append(f"Left out {name!r}: no good values ({', '.join(each.left_out)}).")
    if shared := [name for name, each in series.items() if np.any(np.diff(each.times) == 0)]:
        notes.append(
            f"{len(shared)} signal(s), such as {shared[0]!r}, have different values at one stamp; "
            "all are kept. If the stamps are local time with daylight saving, give --time-zone."
        )
    return {name: each for name, each in series.items() if len(each.values)}
