"""What a plant holds becomes our floats here, and our floats become what it can hold."""

import math
import reprlib
from datetime import datetime

from flotdose.settings.signals import SENTINELS
from flotdose.settings.tags import Tag
from flotdose_adapters.links.config import Wire
from flotdose_adapters.translation import Text

MILLISECONDS_FROM = 1e11
"""As seconds since 1970 this is the year 5138; as milliseconds, 1973."""
FLAG_WORDS = {"true": True, "false": False, "on": True, "off": False}
RANGES: dict[str, tuple[float, float]] = {
    "boolean": (0, 1),
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    "float32": (-3.4e38, 3.4e38),
    "float64": (-1.7e308, 1.7e308),
}


def from_plant(raw: object, tag: Tag, wire: Wire) -> float:
    """Raises ValueError, with the reason, if `raw` is no value for this tag."""
    if isinstance(raw, str):
        raw = FLAG_WORDS.get(raw.strip().lower(), raw)
    if isinstance(raw, bool) and tag.kind in ("flag", "integer"):  # a heartbeat may be a bit
        raw = int(raw)
    value = utc_seconds(raw) if tag.kind == "time" else _number(raw)
    # Screening would no longer know an analogue card's 32767 once it is scaled.
    if tag.kind == "number" and (wire.scale, wire.offset) != (1, 0) and value in SENTINELS:
        raise ValueError(
            Text("holds {value:g}, which instruments send in place of a value", value=value)
        )
    return value * wire.scale + wire.offset


def to_plant(value: float, wire: Wire) -> float:
    raw = (value - wire.offset) / wire.scale
    if not math.isfinite(raw):
        raise ValueError(Text("{raw} is not a value to write", raw=raw))
    return raw


def fit(raw: float, type_name: str) -> float | int | bool:
    """The nearest value of one of the types in `RANGES`. An integer must never wrap round."""
    value = raw if type_name.startswith("float") else round(raw)
    low, high = RANGES[type_name]
    if not low <= value <= high:
        raise ValueError(
            Text(
                "{raw:g} does not fit its {type_name}. Change the scale or the type",
                raw=raw,
                type_name=type_name,
            )
        )
    return bool(value) if type_name == "boolean" else value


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
            Text(
                "holds {value}, which is no time. Send ISO 8601, or seconds or milliseconds "
                "since 1970",
                value=reprlib.repr(raw),
            )
        ) from None
    return count / 1000 if count > MILLISECONDS_FROM else count


def _number(raw: object) -> float:
    is_numeric = isinstance(raw, int | float | str) and not isinstance(raw, bool)
    try:
        if is_numeric and math.isfinite(number := float(str(raw))):
            return number
    except ValueError:
        pass
    raise ValueError(Text("holds {value}, which is not a number", value=reprlib.repr(raw)))
