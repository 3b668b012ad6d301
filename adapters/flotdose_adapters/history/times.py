"""Cells become stamps, each a date and a time of day, however they are spelt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from flotdose_adapters.history.cells import Coded, Mask
from flotdose_adapters.history.dates import DAY_S, is_date, lacks_year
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


def stamps_from_numbers(values: Floats, some: Floats) -> pl.Series | None:
    """Spreadsheet serials, times since 1970 or 20270104080000, as `some` show, written out."""
    numbers, typical = pl.Series(values).fill_nan(None), np.median(some)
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
    """It holds a time column's dates as they are spelt, and its times of day."""

    dates: Coded
    seconds: Floats  # since midnight: NaN where a cell has none, and infinite if it is impossible
    in_utc: Mask  # where the cell gave an offset, which is taken off
    zone_letters: str | None = None  # such as CST, which is China's time and Chicago's
    span_s: float = 0.0  # the usual length of a period such as 8:00-10:00, whose start counts

    @staticmethod
    def of(parts: Iterable[pl.Series]) -> "Stamps":
        read = [_read_part(part) for part in parts]
        return Stamps(
            Coded.joined(each.dates for each in read),
            np.concatenate([each.seconds for each in read]),
            np.concatenate([each.in_utc for each in read]),
            read[-1].zone_letters,
            read[-1].span_s,
        )

    @property
    def has_dates(self) -> bool:
        """Not if they only head some of the times of day."""
        dated = self.dates.each(lambda date: is_date(date) or lacks_year(date))
        return bool(dated.sum() > np.sum(~dated & np.isfinite(self.seconds)) / 2)

    @property
    def has_clocks(self) -> bool:
        """A workbook gives a bare date a time of day, which is always the same."""
        known = self.seconds[np.isfinite(self.seconds)]
        return bool(len(known) and known.min() < known.max())


def _read_part(cells: pl.Series) -> Stamps:
    """Dates and times of day repeat, so each is read only once."""
    lengths, stamps = cells.rle().struct.unnest()  # a long table repeats whole stamps
    stamps = respelt(stamps)
    clocks = stamps.str.extract(CLOCK, 0)
    dates = Coded.of(stamps.str.strip_suffix(clocks.fill_null("")))
    dates = dates.renamed(lambda date: "" if re.match(DAY_ZERO, date) else date.strip())
    distinct = clocks.unique()
    rows = np.repeat(np.arange(len(stamps)), lengths.to_numpy())
    places = clocks.replace_strict(distinct, np.arange(len(distinct))).to_numpy()[rows]
    seconds, in_utc, span_s = _read_clocks(distinct, dated=bool(dates.codes.any()))
    letters = re.search(r"\d (?:[AP]M )?(?!GMT)([A-Z]{2,3}T)$", clocks[-1] or "")
    zone = letters[1] if letters and not in_utc[places[-1]] else None
    return Stamps(dates[rows], seconds[places], in_utc[places], zone, span_s)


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
