"""Cells become stamps, each a date and a time of day, however they are spelt."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flotdose.errors import InputError
from flotdose_adapters.history.cells import Mask, changes, filled, renamed, sample, words
from flotdose_adapters.history.dates import DAY_S, is_date, lacks_year
from flotdose_adapters.history.numbers import is_number
from flotdose_adapters.history.series import Floats

# Both Python and polars read these patterns.
CLOCK = r"T?(?:(?:[上下]午|[早晚]上|凌晨)\s*)?\d{1,2}(?:[:：]\d\d|[时点點]).*"
_CLOCK_PARTS = (
    r"(?i)^T?(?P<cn>[上下]午|[早晚]上|凌晨)?\s*(?P<h>\d{1,2})[:：时点點](?P<m>\d\d?|半)?[分整钟]?"
    r"(?:[:：]?(?P<s>\d\d?)秒?(?:[.,:](?P<fraction>\d+))?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?:(?P<utc>Z|UTC|GMT)|[A-Z]{2,3}T|h|uhr)?"
    r"\s*(?:(?P<sign>[-+~～–—])\s*(?P<oh>\d{1,2})[:：时点]?(?P<om>\d\d)?(?: [A-Z]{3,4})?)?"
    r"\s*(?:[(\[（].*)?$"
)
DAY_ZERO = r"^(?:1899-12-3[01]|1900-01-01) "  # where a workbook puts a time that has no date
EXCEL_1970 = 25_569
LONGEST_VALUE = 60
Kind = Literal["number", "stamp", "clock", "text"]
_USUAL = r"^[^:]*[0-9][ T][0-9]{1,2}:[0-9:.]+(?:Z|[-+][0-9:]+| [AP]M)?$"
_RESPELLINGS = {  # rarer stamps, each into a form that we read
    r"^(?:L?DT|DATE_AND_TIME)#(.{10})-": "$1 ",  # IEC 61131-3
    r"^(\d{8})[T _-]?(\d\d)(\d\d)(\d\d)?(Z?)$": "$1 $2:$3:$4$5",
    r"^(\d\d?:[\d:.]+(?: ?[AP]M)?),? (\S*\d[-/.]\S+|.+ \d{4})$": "$2 $1",  # the time first
    r"^(.+) (\d\d:\d\d:\d\d(?: \w+)?) (\d{4})$": "$1 $3 $2",  # the year last
    r"^(.*\d.*\d日?)[ _T日](\d\d?)[-.h](\d\d)"
    r"(?:[-.](\d\d))?(\.\d+)?( ?[AP]M|Z)?$": "$1 $2:$3:$4$5$6",
    r"^(\d\d?)\.(\d\d)\s*[-~–]\s*(\d\d?)\.(\d\d)$": "$1:$2~$3:$4",
    r"^(\d\d?) ?h ?(\d\d)$": "$1:$2",
    r"(?i)(^|\d,? )(\d\d?) ?([ap]m|h|uhr)$": "$1$2:00 $3",
    r":(Z?| ?[AP]M)$": "$1",  # left over above, where there were no seconds
}


def is_stamp(cell: str) -> bool:
    """Alone, `1-2` may as well be a name as a date."""
    date = re.sub(CLOCK, "", cell)
    if is_date(date):
        return True
    return bool(re.search(r"[月日a-zA-Z]", date) or date != cell) and lacks_year(date)


def is_clock(cell: str) -> bool:
    return bool(re.match(_CLOCK_PARTS, re.sub(DAY_ZERO, "", cell)))


@lru_cache(maxsize=2**12)
def kind_of(cell: str) -> Kind:
    if len(cell) > LONGEST_VALUE:
        return "text"
    if is_number(cell):
        return "number"
    return "clock" if is_clock(cell) else "stamp" if is_stamp(cell) else "text"


def as_numbers(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)


def respelt(cells: pl.Series) -> pl.Series:
    rare = cells.filter(~cells.str.contains(_USUAL)).unique()
    usual = pl.col(cells.name)
    for pattern, spelling in _RESPELLINGS.items() if len(rare) else ():
        usual = usual.str.replace(pattern, spelling)
    return cells.replace(rare, rare.to_frame().select(usual).to_series()) if len(rare) else cells


def seconds_from_numbers(values: Floats) -> Floats | None:
    """Times of day from parts of a day, 0830, 083000, 8.30 or 8.75. None if they are none of
    these, or if 8.50 could be half past as well as ten to."""
    hundredths = np.round(values % 1 * 100)
    last = values.max()
    if values.min() < 0:
        return None
    if last <= 1 and np.any(values % 1):
        return np.round(values * DAY_S)
    if last > 24 and not hundredths.any():
        digits = values * 100 if last <= 2400 else values
        hours, minutes, seconds = digits // 10_000, digits // 100 % 100, digits % 100
        fits = hours.max() <= 24 and max(minutes.max(), seconds.max()) < 60
        return hours * 3600 + minutes * 60 + seconds if fits else None
    if last >= 25:
        return None
    if hundredths.any() and not np.any(hundredths % 25):
        return values * 3600 if 75 in hundredths else None
    minutes = np.where(hundredths < 60, hundredths, np.inf)
    return values // 1 * 3600 + minutes * 60 if np.isfinite(minutes).mean() > 0.9 else None


def stamps_from_numbers(numbers: pl.Series) -> pl.Series | None:
    """Spreadsheet serials, times since 1970 or 20270104080000, written out."""
    if not len(some := numbers.drop_nulls().to_numpy()):
        return None
    typical = np.median(some)
    if any(1980 < typical / 10**digits < 2100 for digits in (4, 8, 10)):  # a year, then the rest
        return numbers.cast(pl.Int64, strict=False).cast(pl.String)
    if EXCEL_1970 < np.quantile(some, 0.1) <= typical < 80_000:  # not seconds from 0
        seconds, zone = ((numbers - EXCEL_1970) * DAY_S).round(), ""
    elif per_s := next((10**n for n in (0, 3, 6, 9) if 5e8 < typical / 10**n < 5e9), None):
        seconds, zone = numbers / per_s, "Z"
    else:
        return None
    milliseconds = (seconds.clip(0, 1e10) * 1000).round().cast(pl.Int64)
    return milliseconds.cast(pl.Datetime("ms")).dt.to_string(f"%F %T%.f{zone}")


@dataclass(frozen=True)
class Stamps:
    """A time column's dates as they are spelt, and its times of day."""

    dates: pl.Series
    seconds: Floats  # Since midnight: NaN where a cell has none, and infinite if it is impossible.
    in_utc: Mask  # Where the cell gave an offset, which is taken off.
    zone_letters: str | None = None  # Such as CST, which is China's time and Chicago's.
    span_s: float = 0.0  # The usual length of a period such as 8:00-10:00, whose start counts.
    apart: bool = False  # Whether the dates stand in another column.

    @cached_property
    def has_dates(self) -> bool:
        """Not if they only head some of the times of day."""
        dated = filled(renamed(self.dates, lambda d: d if is_date(d) or lacks_year(d) else None))
        return bool(dated.sum() > np.sum(~dated & np.isfinite(self.seconds)) / 2)

    @cached_property
    def has_clocks(self) -> bool:
        """A workbook gives a bare date a time of day, which is always the same."""
        known = self.seconds[np.isfinite(self.seconds)]
        return bool(len(known) and known.min() < known.max())


def read_stamps(cells: pl.Series, place: str, *, are_dates: bool) -> Stamps:
    """Small numbers are times of day or, where the cells `are_dates`, days such as 15 or 3.15."""
    lengths, distinct = cells.rle().struct.unnest()  # A long table repeats whole stamps.
    rows = np.repeat(np.arange(len(distinct)), lengths.to_numpy())
    numbers = as_numbers(distinct)
    if (spelt := stamps_from_numbers(numbers)) is not None:
        return _parsed(spelt.zip_with(spelt.is_not_null(), distinct), rows)
    stamps, typed = _parsed(distinct, rows), filled(numbers)[rows]
    if are_dates:
        _check_zeros(cells.filter(typed), place)
    if are_dates or not typed.any() or 2 * sum(map(is_stamp, some := sample(cells))) > len(some):
        return stamps
    if (seconds := seconds_from_numbers(numbers.to_numpy()[rows][typed])) is None:
        longest = max(words(cells.filter(typed)), key=len)
        raise InputError(f"{place}: {longest!r} is no certain time of day. Write times like 08:30.")
    stamps.seconds[typed] = seconds
    return replace(stamps, dates=stamps.dates.set(pl.Series(typed), None))


def _check_zeros(dates: pl.Series, place: str) -> None:
    """A spreadsheet shows 3.10 as 3.1, after 3.9."""
    for before, date in pairwise(dates.filter(changes(dates.rle_id().to_numpy()))):
        month, _, day = date.partition(".")
        earlier = before.removeprefix(f"{month}.")
        if day in ("1", "2", "3") and earlier.isdecimal() and 5 < int(earlier) < 10 * int(day):
            raise InputError(
                f"{place}: {date!r} may be {date}0 without its zero. Write dates like 2027-01-31."
            )


def _parsed(stamps: pl.Series, rows: NDArray[np.intp]) -> Stamps:
    """Dates and times of day repeat, so each is read only once."""
    stamps = respelt(stamps)
    clocks = stamps.str.extract(CLOCK, 0)
    dates = stamps.str.strip_suffix(clocks.fill_null(""))
    dates = renamed(dates, lambda date: None if re.match(DAY_ZERO, date) else date.strip())
    distinct = clocks.unique()
    places = clocks.replace_strict(distinct, np.arange(len(distinct))).to_numpy()[rows]
    seconds, in_utc, span_s = _read_clocks(distinct, dated=bool(dates.count()))
    letters = re.search(r"\d (?:[AP]M )?(?!GMT)([A-Z]{2,3}T)$", clocks[-1] or "")
    zone = letters[1] if letters and not in_utc[places[-1]] else None
    return Stamps(dates.gather(rows), seconds[places], in_utc[places], zone, span_s)


def _read_clocks(clocks: pl.Series, dated: bool) -> tuple[Floats, Mask, float]:
    parts = clocks.str.extract_groups(_CLOCK_PARTS).struct.unnest()

    def number(name: str) -> Floats:
        return parts[name].cast(pl.Float64, strict=False).fill_null(0).to_numpy()

    def among(name: str, *words: str) -> Mask:
        return parts[name].is_in(words).fill_null(False).to_numpy()

    def given(name: str) -> Mask:
        return parts[name].is_not_null().to_numpy()

    hour, minute = number("h"), number("m") + 30 * among("m", "半")
    late = among("half", "p", "P") | among("cn", "下午", "晚上")
    hour = np.where(given("half") | given("cn"), hour % 12 + 12 * late, hour)
    hour[among("cn", "晚上") & (hour == 12)] = 24
    fraction = ("0." + parts["fraction"]).cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    seconds = hour * 3600 + minute * 60 + number("s") + fraction
    exists = given("h") & (seconds <= DAY_S) & (minute < 60) & (number("s") <= 60)
    # In `8:00-10:00` the tail is the end of a period. An offset moves by an hour at most.
    tails = number("oh")[given("oh")]
    periods = len(tails) > 0 and (not dated or np.ptp(tails) > 1 or tails.max() > 14)
    in_utc = given("utc") | among("sign", "+") | (among("sign", "-") & (given("s") | (not periods)))
    tail_s = number("oh") * 3600 + number("om") * 60
    spans_s = ((tail_s - seconds) % DAY_S)[exists & given("oh") & ~in_utc]
    span_s = float(np.median(spans_s)) if 2 * len(spans_s) > exists.sum() else 0.0
    offset = np.where(among("sign", "-"), -1, 1) * tail_s
    seconds = np.where(exists, seconds - offset * in_utc, np.inf)
    return np.where(clocks.is_null().to_numpy(), np.nan, seconds), in_utc, span_s
