"""Reads values out of payloads, and writes them into templates."""

import json
import math
import uuid
from datetime import UTC, datetime
from string import Template
from typing import Any, NamedTuple

import jmespath

from flotdose.control.tags import Tag
from flotdose_adapters.links.values import utc_seconds
from flotdose_adapters.mqtt.config import TopicWire

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
GOOD = ("true", "1", "192", "good")  # 192 is OPC Classic's
WHOLE_PAYLOAD = "@"


def decode(payload: bytes | bytearray) -> Any:
    """The JSON in a payload, or else its text. Raises ValueError past a limit."""
    if len(payload) > MAX_BYTES:
        raise ValueError(f"a payload is over {MAX_BYTES // 1024} KiB. Publish fewer tags at a time")
    text = payload.decode("utf-8-sig", errors="replace")
    try:
        return _nulls_to_nan(json.loads(text), MAX_DEPTH)
    except json.JSONDecodeError:
        return text
    except RecursionError:
        raise ValueError(f"a payload is nested over {MAX_DEPTH} deep") from None


def _nulls_to_nan(value: Any, depth_left: int) -> Any:
    """JMESPath finds null both for a value that is null, which is Bad, and for no news at all."""
    if not isinstance(value, dict | list):
        return math.nan if value is None else value
    if depth_left == 0:
        raise RecursionError
    if isinstance(value, list):
        return [_nulls_to_nan(item, depth_left - 1) for item in value]
    return {key: _nulls_to_nan(item, depth_left - 1) for key, item in value.items()}


class Sample(NamedTuple):
    raw: object
    good: bool
    utc_s: float | None


class Reader:
    """Finds one tag in decoded payloads."""

    def __init__(self, wire: TopicWire) -> None:
        self._path = jmespath.compile(wire.path)
        self._quality = jmespath.compile(wire.quality) if wire.quality else None
        self._time = jmespath.compile(wire.time) if wire.time else None

    def read(self, document: Any) -> Sample | None:
        """None if the payload says nothing of this tag. Raises ValueError if it makes no sense."""
        if self._path.expression != WHOLE_PAYLOAD and not isinstance(document, dict | list):
            raise ValueError("a payload is not the JSON that its path expects")
        raw = self._path.search(document)
        quality = self._quality.search(document) if self._quality else None
        good = self._quality is None or str(quality).lower() in GOOD
        # A value that is left out is Bad only if its quality says more than an empty payload's.
        if raw is None and (good or (self._quality and quality == self._quality.search({}))):
            return None
        stamp = utc_seconds(self._time.search(document)) if self._time and good else None
        return Sample(raw, good, stamp)


def render(raw: float, tag: Tag, wire: TopicWire, sequence: int) -> str:
    now = datetime.now(UTC)
    spelling = wire.write_as or ("float" if tag.kind == "number" else "integer")
    value = {"float": float(raw), "integer": round(raw), "boolean": bool(raw)}[spelling]
    return Template(wire.template).substitute(
        value=json.dumps(value),
        time=now.isoformat(timespec="milliseconds"),
        time_ms=round(now.timestamp() * 1000),
        sequence=sequence,
        uuid=uuid.uuid4() if "uuid" in wire.template else "",
    )
