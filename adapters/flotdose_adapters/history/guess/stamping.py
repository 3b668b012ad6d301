"""Where a table has several time columns, each column of values gets the one that stamps it."""

import re
from collections.abc import Mapping

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.calendar import Times
from flotdose_adapters.history.cells import changes, filled
from flotdose_adapters.history.dates import DAY_S
from flotdose_adapters.history.names import SAMPLING_NAME, VALUE_NAME, plain, split_unit
from flotdose_adapters.history.tables import Table, is_unnamed

FIX = "--time-column NAME, or a,b if each stamps what follows it"
_TIME_WORDS = re.compile(r"time|date|stamp|utc|local|时间戳?|日期|^ts?\d*$|\d+$")


def stamping(
    table: Table, times: Mapping[str, Times], numbers: list[str], told: list[str], notes: list[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The columns of numbers by their time column, the main one first, and the sampling times."""
    if len(times) < 2:
        return {next(iter(times), ""): numbers}, []
    held = [name for name in times if _is_held(name, times)]
    sampled = [name for name in times if name not in told and _is_sampling(name, times, held)]
    rest = [name for name in times if name not in sampled]
    told = [name for name in times if name in told]
    groups = _groups(table, told or [name for name in rest if name not in held] or rest, numbers)
    main = next(iter(groups))
    found = {
        clock: values if told or clock == main else _own_values(table, clock, values, main, times)
        for clock, values in groups.items()
    }
    others = {name for clock in found if clock != main for name in found[clock]}
    found[main] = [name for name in numbers if name not in others]
    found = {clock: values for clock, values in found.items() if values} or {main: []}
    if (unused := [name for name in rest if name not in found]) and not told:
        notes.append(
            f"{table.place}: the times come from {', '.join(map(repr, found))}, and not from "
            f"{', '.join(map(repr, unused))}. If that is wrong, give {FIX}."
        )
    return found, sampled


def _is_plain(name: str) -> bool:
    """Whether it is called just `Time`, or the like."""
    return not _TIME_WORDS.sub("", plain(name)) and plain(name) not in ("date", "日期")


def _is_held(name: str, times: Mapping[str, Times]) -> bool:
    """A time that stands while another moves is that of a range, an export or a sample."""
    known = np.isfinite(times[name].wall_s)
    moves = changes(times[name].wall_s[known]).sum()
    others = (other.wall_s[known] for other in times.values())
    if _is_plain(name) and moves > 1:
        return False
    return any(np.sum(changes(other) & np.isfinite(other)) >= 2 * moves for other in others)


def _is_sampling(name: str, times: Mapping[str, Times], held: list[str]) -> bool:
    """A time that trails the table's own, row by row, says when an assay was sampled."""
    ours, other = times[name], next(other for other in times if other != name)
    age_s = (times[other].wall_s - ours.wall_s)[np.isfinite(ours.wall_s)]
    if np.mean((age_s >= 0) & (age_s < 2 * DAY_S)) <= 0.9:
        return False
    if SAMPLING_NAME.search(name.lower()):
        return not SAMPLING_NAME.search(other.lower())
    return bool(name in held and ours.stamps.has_clocks and np.any(age_s > 0))


def _groups(table: Table, clocks: list[str], numbers: list[str]) -> dict[str, list[str]]:
    """Each time column with the values that follow it, or precede it where times come last."""
    columns = [name for name in table.cells.columns if name in {*clocks, *numbers}]
    if columns[0] not in clocks and columns[-1] in clocks:
        columns.reverse()
    groups: list[tuple[str, list[str]]] = []
    for name in columns:
        if name not in clocks:
            for _, values in groups[-1:]:
                values.append(name)
        elif not groups or groups[-1][1]:
            groups.append((name, []))
        elif _is_plain(name) and not _is_plain(groups[-1][0]):
            groups[-1] = (name, [])  # Otherwise, of `start, end`, the first serves.
    if len(plain_ones := [group for group in groups if _is_plain(group[0])]) == 1:
        groups.sort(key=lambda group: group is not plain_ones[0])
    return dict(groups)


def _own_values(
    table: Table, clock: str, values: list[str], main: str, times: Mapping[str, Times]
) -> list[str]:
    """A later time column stamps values only if its name, its place or their rows show it."""
    ours, first = (plain(name).rstrip("0123456789") for name in (clock, main))
    if not values or is_unnamed(clock) or ours == first or table.side(clock) != table.side(main):
        return values
    word = _TIME_WORDS.sub("", ours)
    stems = {name: plain(split_unit(name)[0]) for name in values}
    if named := [n for n, stem in stems.items() if word and (word in stem or stem in word)]:
        return named
    if all(VALUE_NAME.fullmatch(_TIME_WORDS.sub("", stem)) for stem in stems.values()):
        return values
    lags_s = times[clock].wall_s - times[main].wall_s
    known, main_known = np.isfinite(times[clock].wall_s), np.isfinite(times[main].wall_s)
    rows = {name: filled(table.cells[name]) for name in values}
    if any(np.sum(each & known & ~main_known) > 0.1 * each.sum() for each in rows.values()):
        return values
    if np.ptp(np.append(lags_s[known & main_known], 0)) < DAY_S:
        return []  # It keeps pace with the rows, so it is one more fact about each.
    own = [name for name in values if not np.any(rows[name] & ~known)]
    if own and np.array_equal(known, main_known):
        raise InputError(
            f"{table.place}: {own[0]!r} may be stamped by {main!r} or by {clock!r}. Give {FIX}."
        )
    return own
