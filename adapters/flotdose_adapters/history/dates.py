"""A date is read however it is spelt, in a cell or in the text of a title or a name."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import get_args

from flotdose_adapters.history.layout import DateOrder

ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
DAY_S = 86_400

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)(?![a-z])"
)
_ORNAMENT = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(星期|周).|(?<=\d)(st|nd|rd|th)\b|[()]"
)
_YEAR = r"(?<!\d)(?:19[89]|20\d)\d"
_DAY = r"(?<!\d)\d\d?(?:st|nd|rd|th)?(?![\d:])"
_DATE = re.compile(
    rf"{_YEAR}(?:[-/._年] *\d\d? *[-/._月] *\d\d?[日号]?|[01]\d[0-3]\d)(?!\d)"
    r"|(?<![\d.])\d\d?([-/._])\d\d?\1(?:\d{4}|\d\d)(?!\d)|\d\d?月 *\d\d?[日号]?"
    rf"|(?:{_DAY}[-. ]*{_MONTH}|{_MONTH}[-. ]*{_DAY})(?:[-, ]+{_YEAR}|-\d\d(?!\d))?",
    re.IGNORECASE,
)
_SPAN = re.compile(  # longer than a day. A year alone may be an instrument's number.
    rf"(?<![a-z]){_YEAR}[-/._]?(?P<number>0[1-9]|1[0-2])(?!\d)|(?P<chinese>\d\d?)月份?|{_YEAR}年"
    rf"|(?P<name>{_MONTH})(?:[-_ ]*{_YEAR})?|(?<![a-z])(?:week|wk|kw|day)[ _]?\d+"
    r"|第.{1,2}周|[一二三四五六七八九十]+月",
    re.IGNORECASE,
)


def _parts(date: str) -> list[str]:
    text = _ORNAMENT.sub("", unicodedata.normalize("NFKC", date).lower()).strip()
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    text = re.sub(_MONTH, r" \g<0> ", text)
    return re.findall(r"[^-/._,\s年月日号]+", text)


@lru_cache(maxsize=2**15)
def midnight_s(date: str, order: DateOrder) -> float | None:
    """The start of this date in seconds since 1970, if it is a date when read in this order."""
    parts, fields = _parts(date), str(order)
    if len(parts) != 3:
        return None
    if len(parts[0]) == 4 and parts[0].isdigit():
        fields = "ymd"
    elif parts[0].isalpha() or parts[1].isalpha():
        fields = "mdy" if parts[0].isalpha() else "dmy"
    year, month, day = (parts[fields.index(field)] for field in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        start = datetime(century + int(year), number, int(day), tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return start.timestamp() if 1971 <= start.year <= 2200 else None


def is_date(text: str) -> bool:
    return any(midnight_s(text, order) for order in ORDERS)


def completed(date: str, year: int, month: int | None = None) -> str:
    """A date that lacks its year, or its month too, takes these."""
    parts = _parts(date)
    if len(parts) == 1 and month and parts[0].isdigit():
        return f"{year}-{month}-{parts[0]}"
    if len(parts) == 2:
        return f"{year}年{date}" if "月" in date else f"{date} {year}"
    return date


@lru_cache(maxsize=2**15)
def lacks_year(date: str) -> bool:
    return not is_date(date) and is_date(completed(date, 2000, 1))


def possible_orders(dates: Collection[str]) -> list[DateOrder]:
    """The orders in which the most of these dates exist."""
    counts = {order: sum(bool(midnight_s(date, order)) for date in dates) for order in ORDERS}
    return [order for order in ORDERS if counts[order] == max(counts.values())]


def first_ambiguous(dates: Iterable[str], orders: Sequence[DateOrder]) -> str | None:
    return next((d for d in dates if len({midnight_s(d, order) for order in orders}) > 1), None)


def dates_in(text: str) -> list[str]:
    """With or without their year."""
    return [m[0] for m in _DATE.finditer(text) if is_date(m[0]) or lacks_year(m[0])]


def year_in(text: str) -> int | None:
    match = re.search(rf"({_YEAR})(?:[01]\d(?:[0-3]\d)?)?(?!\d)", text)
    return int(match[1]) if match else None


def month_in(text: str) -> int | None:
    for match in _SPAN.finditer(text):
        if match["name"]:
            return _MONTHS.index(match["name"][:3].lower()) + 1
        if 1 <= (month := int(match["number"] or match["chinese"] or 0)) <= 12:
            return month
    return None


@lru_cache(maxsize=2**12)
def undated(name: str) -> str:
    """`bank1_2027-03-15` and `bank1 March` are both `bank1`."""
    return _SPAN.sub("", _DATE.sub("", name)).strip(" -_.,:：")
