"""Each row gets its date: from its cell, from above, or from its title, sheet or file."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.cells import Mask, changes, codes, filled, renamed, sample, words
from flotdose_adapters.history.dates import (
    DAY_S,
    ORDERS,
    completed,
    dates_in,
    first_ambiguous,
    is_date,
    lacks_year,
    midnight_s,
    month_in,
    possible_orders,
    year_in,
)
from flotdose_adapters.history.layout import DateOrder, Names
from flotdose_adapters.history.names import DATE_NAME, plain
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.tables import Block, Table, column_kind
from flotdose_adapters.history.times import Stamps, read_stamps

ORDER_FIX = "--date-order dmy, mdy or ymd (history.date_order in a config)"
HALF_YEAR_S = 183 * DAY_S
_OF_THE_PAPER = re.compile(
    r"(?i)(print|export|creat|generat|issued|revis|打印|导出|制表|填表)\D*\S*"
)
_PART_NAMES = {  # By the mark that follows each in a stamp that we read.
    "年": "year|年份?",
    "月": "month|月份?",
    "日": "day|日期?",
    "时": "hour|时",
    "分": "minute|分",
    "秒": "second|秒",
}


class NoDate(InputError):
    """Times of day have no date anywhere."""


@dataclass(frozen=True, eq=False)
class Times:
    """A column's times as they are written, in seconds since 1970."""

    stamps: Stamps  # With each row's date filled in.
    wall_s: Floats  # NaN where there is no such time.
    day_s: Floats
    inherited: Mask  # The rows that have no date of their own.
    note: str | None


def date_parts(names: Names) -> dict[str, str]:
    """The columns of month and day, and perhaps of year, hour, minute and second."""
    pairs = ((mark, name) for mark in _PART_NAMES for name in names)
    parts = {mark: name for mark, name in pairs if re.fullmatch(_PART_NAMES[mark], plain(name))}
    # An hour alone is a time of day like any other.
    marks = [*_PART_NAMES] if {"时", "分"} <= parts.keys() else "年月日"
    return {m: parts[m] for m in marks if m in parts} if {"月", "日"} <= parts.keys() else {}


def stamps_of(table: Table, names: Names, *, are_dates: bool = False) -> Stamps:
    """The last name is that of the time column, and the others hold its date."""
    if names not in table.stamps:
        cells, place = table.cells, f"{table.place}, {names[-1]!r}"
        if parts := date_parts(names):
            spelt = pl.concat_str(pl.lit(cells[n].forward_fill() + m) for m, n in parts.items())
            stamps = read_stamps(pl.select(spelt).to_series(), place, are_dates=True)
        elif names[1:]:
            stamps = stamps_of(table, names[:1], are_dates=True)
        else:
            are_dates |= bool(DATE_NAME.fullmatch(plain(names[0])))
            stamps = read_stamps(cells[names[0]], place, are_dates=are_dates)
        if names[1:] and names[-1] not in parts.values():
            stamps = replace(stamps_of(table, names[-1:]), dates=stamps.dates, apart=True)
        table.stamps[names] = stamps
    return table.stamps[names]


def dated_stamps(table: Table, names: Names) -> tuple[Stamps, Mask, str | None]:
    """With each row's date filled in, the rows that had none, and what to say of that."""
    stamps, name, note = stamps_of(table, names), names[-1], None
    dates, seconds, own = stamps.dates, stamps.seconds, filled(stamps.dates)
    if stamps.has_dates and not stamps.apart:  # A date alone is its midnight.
        bare = own & ~_closes_a_day(stamps) if stamps.has_clocks else own | _labelled(table, name)
        seconds = np.where(np.isnan(seconds) & bare, 0, seconds)
    if (inherited := ~own & np.isfinite(seconds)).any():
        above = renamed(dates, lambda date: date if re.search(r"\d", date) else None)
        rows = pl.DataFrame({"above": above, "section": _sections(table)})
        dates = dates.fill_null(
            rows.select(pl.col("above").forward_fill().over("section"))["above"]
        )
    if around := _dates_around(table, inherited & ~filled(dates)):
        by_block = pl.Series([around.get(index) for index in range(len(table.blocks))])
        dates = dates.fill_null(by_block.gather(table.block_of))
        note = (
            f"{table.place}: the times in {name!r} take their date from the title or the name of "
            f"the sheet or the file, such as {next(iter(around.values()))}."
        )
    if not dates.count():
        raise NoDate(
            f"{table.place}: {name!r} has times of day, but no date stands in a column, the "
            "title, or the name of the sheet or the file."
        )
    return replace(stamps, dates=dates, seconds=seconds), inherited, note


def read_times(table: Table, names: Names, order: DateOrder | None, year: int | None) -> Times:
    stamps, inherited, note = dated_stamps(table, names)
    day_s = _midnights(table, stamps.dates, order, year)
    wall_s = np.where(np.isinf(stamps.seconds), np.nan, day_s + stamps.seconds)
    if np.isnan(wall_s).all():
        raise unreadable(table, names[-1])
    return Times(stamps, wall_s, day_s, inherited, note)


def unreadable(table: Table, name: str) -> InputError:
    return InputError(
        f"{table.place}: cannot read {sample(table.cells[name])[0][:80]!r} in {name!r} as a time. "
        "Write times like 2027-01-31 08:00:00."
    )


def _closes_a_day(stamps: Stamps) -> Mask:
    """A date alone below that day's rising times is no midnight, but a total or a remark."""
    seconds, new = stamps.seconds, changes(codes(stamps.dates))
    closes = np.zeros(len(new), bool)
    closes[2:] = ~new[2:] & ~new[1:-1] & (seconds[1:-1] > seconds[:-2]) & np.append(new[3:], True)
    return closes


def _labelled(table: Table, time: str) -> Mask:
    """The rows with a text, such as a shift, beside which a blank date is a merged cell."""
    labelled = np.zeros(table.cells.height, bool)
    for cells in table.cells if table.cells[time].has_nulls() else ():
        if column_kind(cells) == "text" and table.side(cells.name) == table.side(time):
            labelled |= filled(cells)
    return labelled


def _sections(table: Table) -> pl.Series:
    """A date holds for the rows below it, as far as another sheet or a title with a date."""
    starts = [
        block.sheet is not before.sheet or bool(block.title and dates_in(block.title[0]))
        for before, block in pairwise(table.blocks)
    ]
    return pl.Series(np.cumsum([False, *starts])[table.block_of])


def _dates_around(table: Table, undated: Mask) -> dict[int, str]:
    counts = Counter(block.sheet for block in table.blocks)
    blocks = {index: table.blocks[index] for index in np.unique(table.block_of[undated]).tolist()}
    dates = {i: _date_of(block, counts[block.sheet] == 1) for i, block in blocks.items()}
    return {index: date for index, date in dates.items() if date}


def _date_of(block: Block, whole_sheet: bool) -> str:
    """A copied sheet may keep its old title, so a title and a name must agree."""
    titled = [dates for line in block.title if (dates := dates_in(_OF_THE_PAPER.sub("", line)))]
    name = block.sheet.name
    year, month = _year_and_month(block)
    named = dates_in(name) or ([name] if lacks_year(name) and (month or not name.isdigit()) else [])
    found = (
        [*(d for dates in titled for d in dates), *named] if whole_sheet else [*titled, named][0]
    )
    readings = [
        {midnight_s(completed(date, year or 2000, month), order) for order in ORDERS} - {None}
        for date in found
    ]
    if readings and not set.intersection(*readings):
        raise InputError(
            f"{block.sheet.place}: its times have no date of their own, and it names several: "
            f"{', '.join(dict.fromkeys(found))}. Leave one, or add a column of dates."
        )
    if found:
        return min(zip(readings, found, strict=True), key=lambda pair: len(pair[0]))[1]
    return next(iter(dates_in(block.sheet.path.stem)), "")


@lru_cache(maxsize=64)
def _year_and_month(block: Block) -> tuple[int | None, int | None]:
    titles = [_OF_THE_PAPER.sub("", line) for line in block.title]
    texts = [*titles, block.sheet.name, block.sheet.path.stem]
    year, month = (next(filter(None, map(find, texts)), None) for find in (year_in, month_in))
    return year, month


def _midnights(table: Table, dates: pl.Series, order: DateOrder | None, year: int | None) -> Floats:
    """The start of each row's date. Each block's distinct dates are read once."""
    spelt, code_of = ["", *words(dates)], codes(dates)
    starts = np.flatnonzero(changes(code_of, table.block_of))
    keys = table.block_of[starts] * np.int64(len(spelt)) + code_of[starts]
    distinct, first, places = np.unique(keys, return_index=True, return_inverse=True)
    in_order = distinct[np.argsort(first)].tolist()
    written = defaultdict(list)
    for key in in_order:
        written[key // len(spelt)].append(spelt[key % len(spelt)])
    orders = {index: _order_of(table, each, order) for index, each in written.items()}
    days = np.array(_days(table, written, orders, year), float)
    return np.repeat(days[np.argsort(in_order)][places], np.diff(starts, append=len(dates)))


def _order_of(table: Table, dates: list[str], given: DateOrder | None) -> DateOrder:
    """A block's own dates come first."""
    whole = [completed(date, 2000) for date in dates]
    if given in (possible := possible_orders(whole)):
        return given
    if example := first_ambiguous(whole, possible):
        raise InputError(
            f"{table.place}: the date {dates[whole.index(example)]!r} is ambiguous, and so are all "
            f"the others: day first or month first? Give {ORDER_FIX}."
        )
    return possible[0]


def _days(
    table: Table,
    written: dict[int, list[str]],
    orders: dict[int, DateOrder],
    given_year: int | None,
) -> list[float | None]:
    """A date without a year lies within half a year of the one before, or of its title's month."""
    days: list[float | None] = []
    last: dict[tuple[int, int | None], float] = {}
    for index, dates in written.items():
        block, order = table.blocks[index], orders[index]
        whole = next(filter(is_date, dates), "")
        for date in dates:
            if not lacks_year(date):
                days.append(midnight_s(date, order))
                continue
            year, month = _year_and_month(block)
            year = given_year or year or year_in(whole)
            if not year or not is_date(completed(date, 2000, month)):
                if whole:
                    days.append(None)
                    continue
                raise _incomplete(block, date, month)
            middle = datetime(year, month, 15, tzinfo=UTC).timestamp() if month else None
            near = last.get((year, month), None if given_year else middle)
            years = [year] if near is None else range(_year(near) - 1, _year(near) + 2)
            options = [midnight_s(completed(date, each, month), order) for each in years]
            close = [
                d for d in options if d and (not near or -HALF_YEAR_S < d - near <= HALF_YEAR_S)
            ]
            days.append(close[0] if close else None)
            if close:
                last[year, month] = close[0]
    return days


def _year(time_s: float) -> int:
    return datetime.fromtimestamp(time_s, UTC).year


def _incomplete(block: Block, date: str, month: int | None) -> InputError:
    if is_date(completed(date, 2000, month)):
        fix = "no year, and no title or name gives one. Give --year (history.year in a config)"
    else:
        fix = "no month. Put it in the title or the sheet's name, like 2027-03"
    return InputError(f"{block.sheet.place}: the date {date!r} has {fix}.")
