"""Which columns hold times, how their dates are ordered, and when the plant's day starts."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.calendar import (
    ORDER_FIX,
    NoDate,
    Times,
    date_parts,
    dated_stamps,
    read_times,
    stamps_of,
    unreadable,
)
from flotdose_adapters.history.cells import Codes, sample, words
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.dates import (
    DAY_S,
    ORDERS,
    completed,
    first_ambiguous,
    is_date,
    lacks_year,
    possible_orders,
)
from flotdose_adapters.history.layout import DateOrder, Names
from flotdose_adapters.history.midnight import by_day
from flotdose_adapters.history.names import (
    DATE_NAME,
    SAMPLING_NAME,
    TIME_NAME,
    plain,
    without_twin_number,
)
from flotdose_adapters.history.numbers import is_number
from flotdose_adapters.history.series import iso
from flotdose_adapters.history.tables import Table
from flotdose_adapters.history.times import (
    Kind,
    as_numbers,
    kind_of,
    respelt,
    seconds_from_numbers,
    stamps_from_numbers,
)
from flotdose_adapters.history.values import DAY_FIX

BY_HAND_S = 600  # People take samples no more often than this.
_CLOCK_NAME = re.compile(
    r"(sampl(e|ing)|[采取]样|化验)?(time|hour|时间?|时刻|小时|点)(h|hh?mm(ss)?|ofday)?"
    r"|(uhr)?zeit|hora|heure|godzina|czas|время"
)


def time_columns(table: Table, kinds: Mapping[str, Kind], told: list[str]) -> list[Names]:
    """Each time column, after any columns that hold its date."""
    parts = (*date_parts(tuple(n for n in kinds if kinds[n] == "number")).values(),)
    has_stamps = "stamp" in kinds.values()
    parts = () if has_stamps and len(parts) < 3 else parts
    whole = (has_stamps or bool(parts)) and "clock" not in kinds.values()
    rest = [name for name in kinds if name not in parts]
    found = [parts] * bool(parts)
    found += [(n,) for n in rest if _spells_times(table.cells[n], kinds[n], n in told, whole)]
    stamps = {names: stamps_of(table, names) for names in found}
    if not (whole := any(each.has_dates and each.has_clocks for each in stamps.values())):
        dated = any(each.has_dates for each in stamps.values())
        for name in rest:
            if kinds[name] == "number" and _numbers_hours(table.cells[name], name in told, dated):
                stamps[name,] = stamps_of(table, (name,))
    for name in (name for name in rest if (name,) not in stamps):
        # Times that we cannot read must not pass for a table without times.
        named = not whole and kinds[name] == "text" and TIME_NAME.search(plain(name))
        if name in told or (named and re.search(r"\d\D+\d|\d{6}", sample(table.cells[name])[0])):
            raise unreadable(table, name)

    def at(names: Names) -> int:
        return table.cells.get_column_index(names[-1])

    clocks = [names for names, each in stamps.items() if not each.has_dates]
    days = [names for names, each in stamps.items() if each.has_dates and not each.has_clocks]
    pairs = {clock: min(days, key=lambda day: abs(at(day) - at(clock))) for clock in clocks if days}
    alone = [
        n for n in stamps if n not in pairs.values() and (n not in clocks or clocks == [*stamps])
    ]
    return sorted([*alone, *((*day, *clock) for clock, day in pairs.items())], key=at)


def _spells_times(cells: pl.Series, kind: Kind, told: bool, others_do: bool) -> bool:
    """Numbers are times under a name that says so. Beside real stamps, `Runtime` is a counter."""
    name, some = plain(cells.name), sample(cells)
    named = told or (TIME_NAME.search(name) and (not others_do or SAMPLING_NAME.search(name)))
    hours = _CLOCK_NAME.fullmatch(name)
    if kind in ("stamp", "clock"):
        return True
    if kind == "text" or (hours and some[0].endswith("h")):
        spelt = respelt(pl.Series(some)) if named or hours or not others_do else ()
        timed = (kind_of(c) in ("stamp", "clock") or (named and lacks_year(c)) for c in spelt)
        return 2 * sum(map(bool, timed)) > len(some)
    if not (named or (cells.name == "column 1" and as_numbers(cells).drop_nulls().is_sorted())):
        return False
    if stamps_from_numbers(as_numbers(pl.Series(some))) is not None:
        return True
    days = (is_date(cell) or lacks_year(cell) for cell in filter(is_number, some))
    return bool(DATE_NAME.fullmatch(name)) and all(days)


def _numbers_hours(cells: pl.Series, told: bool, dated: bool) -> bool:
    """Whether these are times of day that were typed as numbers, such as 8.30."""
    if not (told or _CLOCK_NAME.fullmatch(plain(without_twin_number(cells.name)))):
        return False
    numbers = as_numbers(cells).drop_nulls().to_numpy()
    return bool(len(numbers)) and (dated or seconds_from_numbers(numbers) is not None)


def dated(
    table: Table, columns: list[Names], options: ReadOptions, notes: list[str]
) -> tuple[dict[Names, Times], DateOrder | None]:
    """The times of the columns that have dates, and the order of those where it matters."""
    times, order = {}, options.date_order
    for names in columns:
        try:
            order = order or _date_order(table, names, options.year, notes)
            times[names] = read_times(table, names, order, options.year)
        except NoDate as missing:
            notes.append(str(missing))
    return times, order


def _date_order(table: Table, names: Names, year: int | None, notes: list[str]) -> DateOrder | None:
    """A file for each day is ambiguous alone, but not among the others of its kind."""
    dates = dated_stamps(table, names)[0].dates
    whole = [completed(date, 2000) for date in words(dates)]
    orders = possible_orders(whole) if first_ambiguous(whole, ORDERS) else []
    if len(orders) > 1 and first_ambiguous(whole, orders):
        orders = [o for o in orders if _runs_past_midnight(read_times(table, names, o, year))]
        if len(orders) == 1:
            notes.append(
                f"{table.place}: dates could be day first or month first. Read as {orders[0]}, the "
                f"only order in which the days follow on. If that is wrong, give {ORDER_FIX}."
            )
    return orders[0] if len(orders) == 1 else None


def _runs_past_midnight(times: Times) -> bool:
    """Whether some reading comes on a new date yet less than a day after the one before."""
    wall_s = np.unique(times.wall_s[np.isfinite(times.wall_s)])
    return bool(np.any((np.diff(wall_s // DAY_S) == 1) & (np.diff(wall_s) < DAY_S)))


def day_start(table: Table, name: str, times: Times, tags: Codes, told: str | None) -> str | None:
    """Whole stamps and a logger's rows count by the calendar, unless their order says not."""
    steps = np.abs(np.diff(times.wall_s[:10_000]))
    apart = times.stamps.apart or times.inherited.any()
    by_hand = not np.any(steps > 0) or np.median(steps[steps > 0]) >= BY_HAND_S
    if not (by_hand or apart):
        return None
    rows = by_day(times, tags, table.block_of)
    days = rows.group_by("day").agg(
        pl.first("opens", "closes", "turns", "row"), pl.sum("backs", "wraps"), rows=pl.len()
    )
    first = days["row"].to_numpy()
    dates = np.unique(np.c_[times.day_s[first], tags[first], table.block_of[first]], axis=0)
    # Where dates come again and again, the rows are in no order, and that tells nothing.
    turning = days.filter("turns").filter(len(dates) >= 0.8 * days.height)
    if told:
        return told if turning.height or (apart and by_hand) else None
    several = int((days["rows"] > (1 if apart else 2)).sum())
    if not turning["wraps"].sum():
        if apart and 2 * (turning["closes"] < turning["opens"]).sum() > several:
            row = rows.filter("turns", "backs")["row"][0]
            raise InputError(
                f"{table.place}: {name!r} steps back to {table.cells[name][row]!r} under the date "
                f"{iso(times.day_s[row])[:10]}. Is that the next day? Use the 24-hour clock, and "
                f"give {DAY_FIX}."
            )
        return None
    last_s = turning.filter(pl.col("wraps") > 0)["closes"].to_numpy().max()
    through = days.filter(
        pl.col("backs") == 0, pl.col("opens") <= last_s, pl.col("closes") > last_s
    )
    if turning.height <= (through["opens"] < turning["opens"].min()).sum() or (
        not apart and 2 * turning.height <= several
    ):
        return None
    # Half way between the night's last row and the morning's first leaves room for both to move.
    opens = days.filter(pl.col("turns") | (pl.col("opens") > last_s))["opens"].to_numpy().min()
    return iso(max(min((last_s + opens) / 2, opens), 60))[11:16]
