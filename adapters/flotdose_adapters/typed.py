"""People type numbers and times in several ways, on the command line and on the dashboard."""

import re
import time
import unicodedata
from datetime import datetime, timedelta

from flotdose_adapters.times import local
from flotdose_adapters.translation import tr

_UNIT_S = {"m": 60, "min": 60, "h": 3600, "d": 86400, "分钟": 60, "小时": 3600, "天": 86400}
_LENGTH, _AGO = rf"(\d{{1,5}}(?:\.\d+)?) ?({'|'.join(_UNIT_S)})", "(?:前| ago)?"
_NOW = ("now", "现在")
LISTED = "%m-%d %H:%M"
"""Lists show a time so, and it can be typed so."""
SLIP_S = 6 * 3600.0


def number(text: str) -> float:
    try:
        return float(re.sub("[,。]", ".", _narrow(text)).removesuffix("%"))
    except ValueError:
        raise ValueError(tr("{text!r} is not a number like 10.7", text=text)) from None


def span(text: str) -> float:
    """Seconds, from a length of time such as 2h."""
    if length := re.fullmatch(_LENGTH, _narrow(text).lower()):
        return float(length[1]) * _UNIT_S[length[2]]
    if _narrow(text) == "0":
        return 0.0
    raise ValueError(tr("{text!r} is not a length of time like 2h or 90m", text=text))


def is_relative(text: str) -> bool:
    text = _narrow(text).lower()
    return text in _NOW or bool(re.fullmatch(_LENGTH + _AGO, text))


def sampling_time(text: str, now: float) -> float:
    """A time of day that is a little ahead is a slip, and not yesterday's."""
    return moment(text, now, ahead_s=SLIP_S)


def moment(text: str, now: float | None = None, ahead_s: float = 0) -> float:
    """UTC seconds. Without an offset it is this computer's time, and 07:15 is the last 07:15."""
    text, now = _narrow(text), now or time.time()
    if is_relative(text):
        return now - (0 if text.lower() in _NOW else span(re.sub(f"{_AGO}$", "", text.lower())))
    try:
        typed = _date_and_time(text, now + ahead_s)
        first, second = (typed.replace(fold=fold).timestamp() for fold in (0, 1))
    except ValueError:
        raise ValueError(
            tr(
                "{text!r} is not a time. Give 07:15, '2027-01-04 07:15', 2027-01-04T07:15Z, now, "
                "or how long ago: 45m, 8h, 7d",
                text=text,
            )
        ) from None
    if first != second:
        raise ValueError(
            tr("the clocks changed at {text}. Give the date and an offset like +01:00", text=text)
        )
    return first


def _narrow(text: str) -> str:
    """A Chinese input method types wide digits and signs."""
    return unicodedata.normalize("NFKC", text).strip()


def _date_and_time(text: str, now: float) -> datetime:
    text = re.sub(r"(^|[ T])(\d:)", r"\g<1>0\2", text)
    if re.fullmatch(r"\d\d-\d\d \d\d:\d\d", text):
        year = int(local(now + 86400, "%Y"))
        text = f"{year - (text[:5] > local(now + 86400, '%m-%d'))}-{text}"
    if not re.fullmatch(r"\d\d:\d\d(:\d\d)?", text):
        return datetime.fromisoformat(text)
    today = datetime.fromisoformat(f"{local(now, '%Y-%m-%d')} {text}")
    return today if today.timestamp() <= now else today - timedelta(days=1)
