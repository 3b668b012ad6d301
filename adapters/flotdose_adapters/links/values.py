"""Between what a plant's tag holds and the plain float that the service works with."""

import math
import reprlib
from datetime import datetime

from flotdose.control.signals import Signal
from flotdose.control.tags import Tag
from flotdose_adapters.links.config import Wire

MILLISECONDS_FROM = 1e11
"""As seconds since 1970 this is the year 5138; as milliseconds, 1973."""
SENTINELS = Signal().sentinels
FLAG_WORDS = {"true": True, "false": False, "on": True, "off": False}


def from_plant(raw: object, tag: Tag, wire: Wire) -> float:
    """Raises ValueError, with the reason, if `raw` is no value for this tag."""
    if isinstance(raw, str):
        raw = FLAG_WORDS.get(raw.strip().lower(), raw)
    if isinstance(raw, bool) and tag.kind in ("flag", "integer"):  # a heartbeat may be a bit
        raw = int(raw)
    value = utc_seconds(raw) if tag.kind == "time" else _number(raw)
    # Screening would no longer know an analogue card's 32767 once it is scaled.
    if tag.kind == "number" and (wire.scale, wire.offset) != (1, 0) and value in SENTINELS:
        raise ValueError(f"holds {value:g}, which instruments send in place of a value")
    return value * wire.scale + wire.offset


def to_plant(value: float, wire: Wire) -> float:
    raw = (value - wire.offset) / wire.scale
    if not math.isfinite(raw):
        raise ValueError(f"{raw} is not a value to write")
    return raw


def utc_seconds(raw: object) -> float:
    """A date, seconds or milliseconds since 1970, or ISO text, which without a zone is local."""
    try:
        if isinstance(raw, str) and ":" in raw:
            raw = datetime.fromisoformat(raw.strip())
        if isinstance(raw, datetime):
            return raw.timestamp()
        count = _number(raw)
    except (ValueError, OverflowError):
        raise ValueError(
            f"holds {reprlib.repr(raw)}, which is no time. "
            "Send ISO 8601, or seconds or milliseconds since 1970"
        ) from None
    return count / 1000 if count > MILLISECONDS_FROM else count


def _number(raw: object) -> float:
    is_numeric = isinstance(raw, int | float | str) and not isinstance(raw, bool)
    try:
        if is_numeric and math.isfinite(number := float(str(raw))):
            return number
    except ValueError:
        pass
    raise ValueError(f"holds {reprlib.repr(raw)}, which is not a number")
