"""The one way in: files, to sheets, to tables, to tracks, to series."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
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
        found = list(tracks(table, calendar, notes))
        marks = decimal_marks(found, options.decimal, table.place)
        for track, mark in zip(found, marks, strict=True):
            bare = len(tables) > 1 and VALUE_NAME.fullmatch(plain(track.name))
            name = table.name if bare else track.name  # one file a tag, each with a `Value`
            earlier = pieces[unicodedata.normalize("NFKC", name)]
            series = read_series(track, mark, first_row=sum(piece.rows for piece in earlier))
            earlier.append(Piece(name, len(track.cells), track.sampled is not None, series))
    signals = _with_values([each for each in pieces.values() if not each[0].sampling], notes)
    sampling_times = _with_values([each for each in pieces.values() if each[0].sampling], notes)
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


def _with_values(pieces: list[list[Piece]], notes: list[str]) -> dict[str, Series]:
    series = dict(map(merged, pieces))
    for name, each in series.items():
        if not len(each.values) and each.left_out:
            notes.append(f"Left out {name!r}: no good values ({', '.join(each.left_out)}).")
    if shared := [name for name, each in series.items() if np.any(np.diff(each.times) == 0)]:
        notes.append(
            f"{len(shared)} signal(s), such as {shared[0]!r}, have different values at one stamp; "
            "all are kept, and a row takes their mean. If the stamps are local time with daylight "
            "saving, give --time-zone."
        )
    return {name: each for name, each in series.items() if len(each.values)}
