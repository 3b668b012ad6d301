"""Where a table has several time columns, each column of values gets the one that stamps it."""

import re
from typing import NamedTuple

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.calendar import Times
from flotdose_adapters.history.cells import changes
from flotdose_adapters.history.dates import DAY_S
from flotdose_adapters.history.names import SAMPLING_NAME, VALUE_NAME, plain, split_unit
from flotdose_adapters.history.series import step_s
from flotdose_adapters.history.table import Column, Table

FIX = "--time-column NAME, or a,b if each stamps what follows it (history.time_column in a config)"
_TIME_WORDS = re.compile(r"time|date|stamp|utc|local|时间戳?|日期|^ts?\d*$|\d+$")


class Stamping(NamedTuple):
    """It says what each time column is for."""

    clocks: dict[Column, Times]  # for each column of numbers
    sampling: list[Times]  # these say when an assay was sampled


def stamping(table: Table, times: list[Times], option: str | None, notes: list[str]) -> Stamping:
    if len(times) < 2:
        return Stamping(dict.fromkeys(table.columns, times[0]) if times else {}, [])
    told = [each for each in times if each.column in table.chosen(option)]
    held = [each for each in times if _is_held(each, times)]
    sampling = [each for each in times if each not in told and _is_sampling(each, times, held)]
    rest = [each for each in times if each not in sampling]
    groups = _groups(table, told or [each for each in rest if each not in held] or rest)
    main, clocks = groups[0][0], dict[Column, Times]()
    for clock, values in groups:
        own = values if told or clock is main else _own_values(clock, values, main, table.place)
        clocks |= {column: clock if column in own else main for column in values}
    unused = [each.column.name for each in rest if each not in clocks.values()]
    if unused and not told:
        used = dict.fromkeys(repr(each.column.name) for each in [*clocks.values()] or [main])
        notes.append(
            f"{table.place}: the times come from {', '.join(used)}, and not from "
            f"{', '.join(map(repr, unused))}. If that is wrong, give {FIX}."
        )
    return Stamping(dict.fromkeys(table.columns, main) | clocks, sampling)


def _is_plain(times: Times) -> bool:
    """Whether it is called just `Time`, or the like."""
    name = plain(times.column.name)
    return not _TIME_WORDS.sub("", name) and name not in ("date", "日期")


def _is_held(times: Times, others: list[Times]) -> bool:
    """A time that stands while another moves is that of a range, an export or a sample."""
    known = np.isfinite(times.wall_s)
    moves = changes(times.wall_s[known]).sum()
    if _is_plain(times) and moves > 1:
        return False
    return any(
        np.sum(changes(other.wall_s[known]) & np.isfinite(other.wall_s[known])) >= 2 * moves
        for other in others
    )


def _is_sampling(times: Times, others: list[Times], held: list[Times]) -> bool:
    """A time that trails another time column, row by row, says when an assay was sampled."""
    known = np.isfinite(times.wall_s)
    for other in others[:2]:  # the table's own time comes first, or second after this one
        age_s = (other.wall_s - times.wall_s)[known]
        if other is times or np.sum((age_s >= 0) & (age_s < 2 * DAY_S)) <= 0.9 * len(age_s):
            continue
        if SAMPLING_NAME.search(times.column.name.lower()):
            return not SAMPLING_NAME.search(other.column.name.lower())
        clocked = times.column.stamps and times.column.stamps.has_clocks
        return bool(times in held and clocked and np.any(age_s > 0))
    return False


def _groups(table: Table, times: list[Times]) -> list[tuple[Times, list[Column]]]:
    """Each time column with the values that follow it, or precede it where times come last."""
    clocks = {each.column: each for each in times}
    columns = [c for c in table.columns if c in clocks or c.role == "number"]
    if columns[0] not in clocks and columns[-1] in clocks:
        columns.reverse()
    groups: list[tuple[Times, list[Column]]] = []
    for column in columns:
        if column not in clocks:
            for _, values in groups[-1:]:
                values.append(column)
        elif not groups or groups[-1][1]:
            groups.append((clocks[column], []))
        elif _is_plain(clocks[column]) and not _is_plain(groups[-1][0]):
            groups[-1] = (clocks[column], [])  # Otherwise, of `start, end`, the first serves.
    if len(groups) > 1 and not _is_plain(groups[0][0]):
        plain_ones = [group for group in groups if _is_plain(group[0]) and group[0].column.named]
        if len(plain_ones) == 1 and groups[0][0].column.named:
            groups.sort(key=lambda group: group is not plain_ones[0])
    return groups


def _own_values(clock: Times, values: list[Column], main: Times, place: str) -> list[Column]:
    """A later time column stamps values only if its name, its place or their rows show it."""
    ours, first = (plain(each.column.name).rstrip("0123456789") for each in (clock, main))
    if (
        not (values and clock.column.named)
        or ours == first
        or clock.column.side != main.column.side
    ):
        return values
    name = _TIME_WORDS.sub("", ours)
    stems = {column: plain(split_unit(column.name)[0]) for column in values}
    if named := [c for c, stem in stems.items() if name and (name in stem or stem in name)]:
        return named
    if all(VALUE_NAME.fullmatch(_TIME_WORDS.sub("", stem)) for stem in stems.values()):
        return values
    known, main_known = np.isfinite(clock.wall_s), np.isfinite(main.wall_s)
    filled = {column: column.cells.matching(".") for column in values}
    if any(np.sum(rows & known & ~main_known) > 0.1 * rows.sum() for rows in filled.values()):
        return values
    lags = (clock.wall_s - main.wall_s)[known & main_known]
    main_s = np.sort(main.wall_s[main_known])
    if len(lags) and np.ptp(np.quantile(lags, [0.1, 0.9])) <= max(
        2 * step_s(main_s), np.ptp(main_s) / 10
    ):
        return []  # It keeps pace with the rows, so it is one more fact about each.
    own = [column for column, rows in filled.items() if not np.any(rows & ~known)]
    if own and np.array_equal(known, main_known):
        raise InputError(
            f"{place}: {own[0].name!r} may be stamped by {main.column.name!r} or by "
            f"{clock.column.name!r}. Give {FIX}."
        )
    return own
