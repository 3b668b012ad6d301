"""A production day runs past midnight, so its last rows belong to the date after their own."""

import numpy as np
from numpy.typing import NDArray

from flotdose.errors import InputError
from flotdose_adapters.history.calendar import Times
from flotdose_adapters.history.cells import Coded, Mask, changes
from flotdose_adapters.history.dates import DAY_S
from flotdose_adapters.history.series import Floats, iso
from flotdose_adapters.history.table import Table

HOUR_S = 3600  # a step back by no more than this is a slip, or daylight saving
BY_HAND_S = 600  # People take samples no more often than this.
DISORDER = 0.2  # Where more of the rows are out of order, their order tells nothing.
FIX = "--day-start 08:00, or 00:00 for dates as written (history.day_start in a config)"
Counts = NDArray[np.intp]


def past_midnight(
    times: Times, table: Table, tags: Coded, day_start: str | None, notes: list[str]
) -> Floats:
    """The times on the wall. Whole stamps and a logger's rows count by the calendar, unless their
    order shows otherwise."""
    steps = np.abs(np.diff(times.wall_s[:10_000]))
    by_hand = not np.any(steps > 0) or np.median(steps[steps > 0]) >= BY_HAND_S
    if not by_hand and times.day_s is None:
        return times.wall_s
    apart = times.day_s is not None
    day_s = times.wall_s // DAY_S * DAY_S if times.day_s is None else times.day_s
    days = _Days(times, day_s, table, tags)
    passes = days.in_order and (later := days.later(apart)).any()
    row = days.unclear_row() if days.in_order and not passes else None
    if day_start and (passes or row is not None or (apart and by_hand)):
        hour, minute = map(int, day_start.split(":"))
        return times.wall_s + DAY_S * (times.wall_s - day_s < hour * HOUR_S + minute * 60)
    if apart and row is not None:
        raise InputError(
            f"{table.place}: {times.column.name!r} steps back to {times.column.cells.at(row)!r} "
            f"under the date {iso(day_s[row])[:10]}. Is that the next day? Use the 24-hour clock, "
            f"and give {FIX}."
        )
    if not passes:
        return times.wall_s
    wall_s = times.wall_s.copy()
    wall_s[days.rows] += DAY_S * later
    notes.append(
        f"{table.place}: the times in {times.column.name!r} run past midnight under one date, "
        f"so {np.count_nonzero(later):,} row(s) count for the next day, such as "
        f"{iso(wall_s[days.rows[later > 0][0]])[:16]}. If that is wrong, give {FIX}."
    )
    return wall_s


class _Days:
    """It holds the rows, oldest first. A day is a run of one tag's rows under one date."""

    def __init__(self, times: Times, day_s: Floats, table: Table, tags: Coded) -> None:
        rows = np.flatnonzero(np.isfinite(times.wall_s) & ~times.in_utc).astype(np.uint32)
        rows = rows[np.argsort(tags.codes[rows], kind="stable")]
        keys = (day_s, tags.codes, table.block_of)
        first = changes(*(key[rows] for key in keys))
        steps = np.diff(times.wall_s[rows])[~first[1:]]
        self.in_order = bool(np.any(np.abs(steps) > HOUR_S))  # Otherwise there is nothing to do.
        if not self.in_order:
            return
        self._inherited = times.inherited[rows]
        # Samples over twelve hours apart seem to run backwards, so the dates have a say too.
        onward = np.sum(np.sign(steps) * np.sign(DAY_S / 2 - np.abs(steps)))
        dates_onward = np.sign(np.diff(day_s[rows])).sum()
        if onward <= 0 and (dates_onward < 0 or (dates_onward == 0 and onward < -1)):
            rows, self._inherited = rows[::-1], np.zeros(len(rows), bool)
            first = changes(*(key[rows] for key in keys))
        self.rows, self._clock = rows, (times.wall_s - day_s)[rows]
        self._starts, self._day = np.flatnonzero(first), np.cumsum(first, dtype=np.uint32) - 1
        self._opens = self._clock[self._starts]
        self._closes = self._clock[np.append(self._starts[1:], len(rows)) - 1]
        steps = np.where(first, 0, np.diff(self._clock, prepend=0))
        self._backs, self._wraps = steps < -HOUR_S, steps <= -DAY_S / 2
        days = np.unique(np.column_stack([key[rows[self._starts]] for key in keys]), axis=0)
        slips = np.maximum(self._count(self._backs) - 1, 0).sum()
        scattered = len(days) < (1 - DISORDER) * len(self._starts)
        self.in_order = not scattered and slips <= DISORDER * np.sum(~first)

    def _count(self, rows: Mask) -> Counts:
        """How many of these rows each day has."""
        return np.bincount(self._day[rows], minlength=len(self._starts))

    def later(self, apart: bool) -> Counts:
        """By how many days each row lies after its date. A date that is typed on its row gives
        way only to the habit of the table, and one in a whole stamp only to that of most days."""
        closed = (self._count(self._wraps) == 1) & (self._closes <= self._opens + HOUR_S)
        passes = self._count(self._wraps & self._inherited) > 0
        early = self._clock <= self._opens[closed | passes].min(initial=DAY_S) - HOUR_S
        starts_early = early[self._starts] & (self._count(~early) > 0)
        long = np.bincount(self._day) > 2
        if closed.sum() > starts_early.sum() and (apart or 2 * np.sum(closed & long) > long.sum()):
            passes |= closed
        wraps = np.cumsum(self._wraps)
        later: Counts = np.where(passes[self._day], wraps - wraps[self._starts][self._day], 0)
        if later.max() == 1:  # A day with gaps then ends in the small hours too.
            stepped = self._rotated()[self._day] & (self._clock < self._opens[self._day])
            later[early & (stepped | (not starts_early.any()))] = 1
        return later

    def _rotated(self) -> Mask:
        """The days that step back once, and end before they began."""
        rotated: Mask = (self._count(self._backs) == 1) & (self._closes < self._opens)
        return rotated

    def unclear_row(self) -> int | None:
        """After 8:00 and 12:00, 2:00 is the afternoon or the next morning. On a few days only,
        it is a late entry."""
        overrun = self._count(self._wraps & (self._clock < self._opens[self._day])) > 0
        unclear = self._rotated() | overrun
        if 2 * unclear.sum() <= np.sum(np.bincount(self._day) > 1):
            return None
        return int(self.rows[np.flatnonzero(unclear[self._day] & self._backs)[0]])
