"""Each row gets its date: from its cell, from above, or from its title, sheet or file."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.blocks import Block
from flotdose_adapters.history.cells import Coded, Mask, changes
from flotdose_adapters.history.config import DateOrder, ReadOptions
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
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.table import Column, Table
from flotdose_adapters.history.times import Stamps

ORDER_FIX = "--date-order dmy, mdy or ymd (history.date_order in a config)"
HALF_YEAR_S = 183 * DAY_S
_OF_THE_PAPER = re.compile(
    r"(?i)(print|export|creat|generat|issued|revis|打印|导出|制表|填表)\D*\S*"
)
Dates = dict[int, list[str]]  # those of each block, in their order


@dataclass(frozen=True, eq=False)
class Times:
    """These are a column's times as they are written, in seconds since 1970."""

    column: Column
    wall_s: Floats  # NaN where there is no such time
    in_utc: Mask
    inherited: Mask  # the rows that have no date of their own
    day_s: Floats | None  # the dates, if they stand apart and so may be those of production days
    span_s: float


def read_times(table: Table, options: ReadOptions, notes: list[str]) -> list[Times]:
    """Each time of day takes the nearest column of bare dates, which is then no time itself."""
    stamps = {column: column.stamps for column in table.columns if column.stamps}
    clocks = [column for column, each in stamps.items() if not each.has_dates]
    days = [c for c, each in stamps.items() if clocks and c not in clocks and not each.has_clocks]
    found, used = [], set()
    for column, each in stamps.items():
        dates = each.dates
        if column in clocks and days:
            at = table.columns.index
            used.add(nearest := min(days, key=lambda day: abs(at(day) - at(column))))
            dates = stamps[nearest].dates
        elif column in clocks and len(clocks) < len(stamps):
            continue
        if times := _times(table, column, each, dates, options, notes):
            found.append(times)
    return [times for times in found if times.column not in used]


def _times(
    table: Table,
    column: Column,
    stamps: Stamps,
    dates: Coded,
    options: ReadOptions,
    notes: list[str],
) -> Times | None:
    seconds, own = stamps.seconds, dates.codes > 0
    if dates is stamps.dates and stamps.has_dates:  # A date alone is its midnight.
        bare = (
            own & ~_closes_a_day(stamps)
            if stamps.has_clocks
            else own | _labelled(table, column.side)
        )
        seconds = np.where(np.isnan(seconds) & bare, 0, seconds)
    inherited = ~own & np.isfinite(seconds)
    if inherited.any():
        above = dates.renamed(lambda date: date if re.search(r"\d", date) else "")
        dates = dates.otherwise(above.filled_down(_sheet_starts(table)))
        if np.any(undated := inherited & (dates.codes == 0)):
            dates = dates.otherwise(_dates_around(table, undated, column, notes))
    if not dates.codes.any():
        notes.append(
            f"{table.place}: {column.name!r} has times of day, but no date stands in a column, "
            "the title, or the name of the sheet or the file."
        )
        return None
    day_s = _midnights(table, dates, seconds, options, notes)
    wall_s = day_s + seconds
    wall_s[np.isinf(wall_s)] = np.nan
    if np.isnan(wall_s).all():
        raise InputError(
            f"{table.place}: cannot read {column.cells.sample[0][:80]!r} in {column.name!r} as a "
            "time. Write times like 2027-01-31 08:00:00."
        )
    apart = dates is not stamps.dates
    return Times(column, wall_s, stamps.in_utc, inherited, day_s if apart else None, stamps.span_s)


def _closes_a_day(stamps: Stamps) -> Mask:
    """A date alone below that day's rising times is no midnight, but a total or a remark."""
    seconds, new = stamps.seconds, changes(stamps.dates.codes)
    closes = np.zeros(len(new), bool)
    closes[2:] = ~new[2:] & ~new[1:-1] & (seconds[1:-1] > seconds[:-2]) & np.append(new[3:], True)
    return closes


def _labelled(table: Table, side: int) -> Mask:
    """The rows with a text, such as a shift, beside which a blank date is a merged cell."""
    labelled = np.zeros(table.rows, bool)
    for column in table.having("text"):
        if column.side == side:
            labelled |= column.cells.matching(".")
    return labelled


def _sheet_starts(table: Table) -> list[int]:
    """A date holds for the rows below it, as far as another sheet or a title with a date."""
    return [
        block.start
        for before, block in zip(table.blocks, table.blocks[1:], strict=False)
        if block.sheet is not before.sheet or (block.title and dates_in(block.title[0]))
    ]


def _dates_around(table: Table, undated: Mask, column: Column, notes: list[str]) -> Coded:
    dates = {}
    counts = Counter(block.sheet for block in table.blocks)
    for index in np.unique(table.block_of[undated]):
        block = table.blocks[index]
        if date := _date_of(block, whole_sheet=counts[block.sheet] == 1):
            dates[index] = date
    if dates:
        notes.append(
            f"{table.place}: the times in {column.name!r} take their date from the title or the "
            f"name of the sheet or the file, such as {next(iter(dates.values()))}."
        )
    return Coded.joined(
        [Coded([dates.get(i, "") for i in range(len(table.blocks))], table.block_of)]
    )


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


def _midnights(
    table: Table, dates: Coded, seconds: Floats, options: ReadOptions, notes: list[str]
) -> Floats:
    """The start of each row's date. Each block's distinct dates are read once."""
    starts = np.flatnonzero(changes(dates.codes, table.block_of))
    width = len(dates.words)
    keys = table.block_of[starts] * np.int64(width) + dates.codes[starts]
    distinct, first, places = np.unique(keys, return_index=True, return_inverse=True)
    in_order = distinct[np.argsort(first)].tolist()
    written: Dates = defaultdict(list)
    for key in in_order:
        written[key // width].append(dates.words[key % width])
    lengths = np.diff(starts, append=table.rows)

    def by_row(orders: dict[int, DateOrder]) -> Floats:
        days = np.array(_days(table, written, orders, options.year), float)
        return np.repeat(days[np.argsort(in_order)][places], lengths)

    whole = {index: [completed(date, 2000) for date in each] for index, each in written.items()}
    possible = {index: possible_orders(each) for index, each in whole.items()}
    orders = {index: each[0] for index, each in possible.items()}
    unsure = [index for index in whole if first_ambiguous(whole[index], possible[index])]
    if not unsure:
        return by_row(orders)
    left = [order for order in ORDERS if all(order in possible[index] for index in unsure)]
    if options.date_order in left:
        return by_row(orders | dict.fromkeys(unsure, options.date_order))
    # A file for each day is ambiguous alone, but not among the others of its kind.
    together = possible_orders({date for each in whole.values() for date in each})
    left = [order for order in left if order in together]
    if len(left) != 1:
        walls = {order: by_row(orders | dict.fromkeys(unsure, order)) + seconds for order in left}
        left = [order for order in left if _runs_past_midnight(walls[order])]
    if len(left) != 1:
        example = first_ambiguous(whole[unsure[0]], possible[unsure[0]]) or ""
        raise InputError(
            f"{table.place}: the date {written[unsure[0]][whole[unsure[0]].index(example)]!r} is "
            f"ambiguous, and so are all the others: day first or month first? Give {ORDER_FIX}."
        )
    notes.append(
        f"{table.place}: dates could be day first or month first. Read as {left[0]}, the only "
        f"order in which the days follow on. If that is wrong, give {ORDER_FIX}."
    )
    return by_row(orders | dict.fromkeys(unsure, left[0]))


def _days(
    table: Table, written: Dates, orders: dict[int, DateOrder], given_year: int | None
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


def _runs_past_midnight(wall_s: Floats) -> bool:
    """Whether some reading comes on a new date yet less than a day after the one before."""
    wall_s = np.unique(wall_s[np.isfinite(wall_s)])
    return bool(np.any((np.diff(wall_s // DAY_S) == 1) & (np.diff(wall_s) < DAY_S)))
