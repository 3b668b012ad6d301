"""Which time and which quality go with each column of values."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from flotdose_adapters.history.calendar import Calendar
from flotdose_adapters.history.column import Column
from flotdose_adapters.history.dates import DAY_S
from flotdose_adapters.history.long import by_tag, tag_and_values
from flotdose_adapters.history.names import SAMPLING_NAME, plain
from flotdose_adapters.history.quality import STATUS_NAME, bad_codes, owner
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.table import Table
from flotdose_adapters.history.track import Track
from flotdose_adapters.history.units import split_unit


def tracks(table: Table, calendar: Calendar, notes: list[str]) -> Iterator[Track]:
    tag, values = tag_and_values(table)
    tags = tag.cells if tag else None
    times = {column: calendar.utc_s(column.stamps, tags) for column in table.having("stamp")}
    sampling = [column for column in times if _is_sampling(column, times)]
    clocks = _clocks(table, values, [column for column in times if column not in sampling])
    qualities = _qualities(table, values, long=bool(tag) and len(values) == 1)
    siblings = [quality.cells for quality in dict.fromkeys(qualities.values())]
    bad = {each: bad_codes(each.name, each.cells, siblings) for each in set(qualities.values())}
    for column in values + sampling:
        track = Track(column.name, column.unit, column.cells, sampled=times.get(column))
        if clock := clocks.get(column):
            track = replace(track, times=times[clock], stamped_by=clock.name)
        if quality := qualities.get(column):
            track = replace(track, bad_quality=bad[quality])
        yield from by_tag(track, tag, table, alone=values == [column]) if tag else [track]
    if calendar.zone == "UTC":
        notes += [
            f"{table.place}: {zone} names no certain zone, so the times are taken as UTC. "
            "Give --time-zone, such as America/New_York."
            for column in times
            if (zone := column.stamps.zone_letters)
        ]
    used = {*values, *times, *bad}
    if not tag and (unused := [column.name for column in table.columns if column not in used]):
        notes.append(f"{table.place}: left out columns without measurements: {', '.join(unused)}.")


def _is_sampling(column: Column, times: dict[Column, Floats]) -> bool:
    """A time that trails another time column, row by row, says when an assay was sampled."""
    known = np.isfinite(times[column])
    for other in list(times)[:2]:  # the table's own time comes first, or second after this one
        age_s = (times[other] - times[column])[known]
        if other is column or np.sum((age_s >= 0) & (age_s < 2 * DAY_S)) <= 0.9 * len(age_s):
            continue
        if SAMPLING_NAME.search(column.name.lower()):
            return not SAMPLING_NAME.search(other.name.lower())
        return 2 * column.cells.n_unique() < other.cells.n_unique() and bool(np.any(age_s > 0))
    return False


def _clocks(table: Table, values: list[Column], clocks: list[Column]) -> dict[Column, Column]:
    """Each column takes the nearest time before it, or after it where the times come last."""
    if not clocks:
        return {}
    marks = [column for column in table.columns if column in values or column in clocks]
    columns = (
        table.columns[::-1] if marks[0] not in clocks and marks[-1] in clocks else table.columns
    )
    found, clock, in_run = {}, clocks[0], False
    for column in columns:
        if column in clocks and not in_run:  # of `start, end`, the first serves
            clock = column
        in_run = column in clocks or (in_run and column not in values)
        found[column] = clock
    return found


def _qualities(table: Table, values: list[Column], long: bool) -> dict[Column, Column]:
    """A column's quality is named after it, is the table's only one, or follows it."""
    qualities = table.having("quality")
    if long:
        qualities += [c for c in table.having("number") if STATUS_NAME.fullmatch(plain(c.name))]
    owned = {owner(quality.name): quality for quality in qualities}
    if qualities and (long or (len(qualities) == 1 and "" in owned)):
        return dict.fromkeys(values, qualities[0])
    found = {
        column: after
        for column, after in pairwise(table.columns)
        if column in values and after in qualities and owner(after.name) in plain(column.name)
    }
    for column in values:
        stem = plain(split_unit(column.name)[0]).removesuffix("value")
        if quality := owned.get(stem or "value") or owned.get(plain(column.name)):
            found[column] = quality
    return found
