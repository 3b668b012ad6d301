"""The date of a stamp, and the order of day and month in it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import get_args

from flotdose_adapters.history.config import DateOrder

ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
DAY_S = 86_400

_PLAIN = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(星期|周).")


@lru_cache(maxsize=2**15)
def midnight_s(date: str, order: DateOrder) -> float | None:
    """The start of this date in seconds since 1970, if it is a date when read in this order."""
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKC", date).lower()).strip()
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    parts = re.split(r"[-/.,\s年月日]+", text.strip(" ,.日"))
    if len(parts) != 3:
        return None
    words = " ".join(part[:3] if part.isalpha() else part for part in parts)
    for pattern in _PLAIN + _BY_ORDER[order]:
        try:
            day = datetime.strptime(words, pattern).replace(tzinfo=UTC)
        except ValueError:
            continue
        return day.timestamp() if 1971 <= day.year <= 2200 else None
    return None


def is_date(text: str) -> bool:
    return any(midnight_s(text, order) for order in ORDERS)


def possible_orders(dates: Sequence[str]) -> list[DateOrder]:
    """The orders in which the most of these dates exist."""
    counts = {order: sum(bool(midnight_s(date, order)) for date in dates) for order in ORDERS}
    return [order for order in ORDERS if counts[order] == max(counts.values())]


def first_ambiguous(dates: Iterable[str], orders: Sequence[DateOrder]) -> str | None:
    return next((d for d in dates if len({midnight_s(d, order) for order in orders}) > 1), None)
