"""Values are read out of payloads here."""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jmespath
from jmespath.functions import Functions, signature

from flotdose_adapters.links.mqtt.config import TopicWire
from flotdose_adapters.links.values import utc_seconds
from flotdose_adapters.translation import Text

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
GOOD = ("true", "1", "192", "good")  # 192 is OPC Classic's
WHOLE_PAYLOAD = "@"


def decode(payload: bytes | bytearray) -> Any:
    """The JSON in a payload, or else its text. Raises ValueError past a limit."""
    if len(payload) > MAX_BYTES:
        raise ValueError(
            Text(
                "a payload is over {value} KiB. Publish fewer tags at a time",
                value=MAX_BYTES // 1024,
            )
        )
    text = payload.decode("utf-8-sig", errors="replace")
    try:
        return _nulls_to_nan(json.loads(text), MAX_DEPTH)
    except json.JSONDecodeError:
        return text
    except RecursionError:
        raise ValueError(
            Text("a payload is nested over {max_depth} deep", max_depth=MAX_DEPTH)
        ) from None


def _nulls_to_nan(value: Any, depth_left: int) -> Any:
    """JMESPath finds null both for a value that is null, which is Bad, and for no news at all."""
    if not isinstance(value, dict | list):
        return math.nan if value is None else value
    if depth_left == 0:
        raise RecursionError
    if isinstance(value, list):
        return [_nulls_to_nan(item, depth_left - 1) for item in value]
    return {key: _nulls_to_nan(item, depth_left - 1) for key, item in value.items()}


class _Functions(Functions):
    @signature({"types": []}, {"types": ["string"]}, {"types": []})
    def _func_last_with(self, records: Any, key: str, wanted: Any) -> Any:
        """`records[?key == wanted] | [-1]`, without interpreting a filter for every record."""
        newest_first = reversed(records) if isinstance(records, list) else ()
        return next((r for r in newest_first if isinstance(r, dict) and r.get(key) == wanted), None)


def _compile(path: str) -> Callable[[Any], Any]:
    return partial(
        jmespath.compile(path).search, options=jmespath.Options(custom_functions=_Functions())
    )


class Sample(NamedTuple):
    """A sample is one value in a payload."""

    raw: object
    good: bool
    utc_s: float | None
    published_s: float | None = None


class PayloadReader:
    """The reader of one tag in decoded payloads."""

    def __init__(self, wire: TopicWire) -> None:
        wire = wire.expanded()
        self._needs_json = wire.path != WHOLE_PAYLOAD
        self._path = _compile(wire.path)
        self._quality = _compile(wire.quality) if wire.quality else None
        self._time = _compile(wire.time) if wire.time else None
        self._published = _compile(wire.published) if wire.published else None

    def read(self, document: Any) -> Sample | None:
        """None if the payload says nothing of this tag. Raises ValueError if it makes no sense."""
        if self._needs_json and not isinstance(document, dict | list):
            raise ValueError(Text("a payload is not the JSON that its path expects"))
        raw = self._path(document)
        quality = self._quality(document) if self._quality else None
        good = self._quality is None or str(quality).lower() in GOOD
        # A value that is left out is Bad only if its quality says more than an empty payload's.
        if raw is None and (good or (self._quality and quality == self._quality({}))):
            return None
        stamp = utc_seconds(self._time(document)) if self._time and good else None
        published = self._published and self._published(document)
        return Sample(raw, good, stamp, utc_seconds(published) if published else None)
