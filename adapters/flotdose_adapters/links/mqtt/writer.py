"""A write is a template filled in, with its value spelt as the tag's type needs."""

import itertools
import json
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from string import Template

from flotdose.settings.tags import Tag
from flotdose_adapters.links.mqtt.config import PLACEHOLDERS, TopicWire
from flotdose_adapters.links.values import fit

Spelling = Callable[[float], object]
TYPE_NAMES = {"float": "float64", "integer": "int16"}
"""A gateway may wrap what does not fit, so an integer of no stated width has the narrowest."""


def _as(write_as: str) -> Spelling:
    return partial(fit, type_name=TYPE_NAMES.get(write_as, write_as))


def _spellings(wire: TopicWire, tag: Tag) -> list[Spelling]:
    """Finest first. Only a gateway that answers can have us try another, or check a range."""
    if wire.write_as:
        return [_as(wire.write_as)]
    if not wire.response_topic:
        return [float if tag.kind == "number" else _as("integer")]
    if tag.kind == "flag":
        return [_as("integer"), _as("boolean")]
    # Neuron takes only whole multiples of an integer tag's `decimal`.
    rounded = [partial(round, ndigits=digits) for digits in (3, 2, 1)]
    return [float, *rounded, round] if tag.kind == "number" else [round]


class PayloadWriter:
    """The writer that fills in one tag's template."""

    def __init__(self, wire: TopicWire, tag: Tag) -> None:
        wire = wire.expanded()
        self.topic, self.response_topic = wire.topic, wire.response_topic
        self._template = Template(wire.template)
        self.placeholders = self._template.get_identifiers()
        self._spellings, self._chosen = _spellings(wire, tag), 0
        self._sequence = itertools.count(1)
        marked = self._template.substitute(dict.fromkeys(PLACEHOLDERS, "\0"), value="\1")
        pattern = re.escape(marked).replace("\0", ".{1,40}?").replace("\1", r"([-+.\w]{1,40})")
        self._written = re.compile(pattern.encode())

    def spell(self, raw: float) -> str:
        """Raises ValueError if it does not fit."""
        return json.dumps(self._spellings[self._chosen](raw))

    def respell(self) -> bool:
        """Go on to the next spelling. After the last it returns False, and begins again."""
        self._chosen = (self._chosen + 1) % len(self._spellings)
        return self._chosen > 0

    def render(self, raw: float, uuid: str) -> str:
        return self._template.substitute(
            value=self.spell(raw),
            time="time" in self.placeholders and datetime.now(UTC).isoformat("T", "milliseconds"),
            time_ms=round(time.time() * 1000),
            sequence=next(self._sequence),
            uuid=uuid,
        )

    def value_in(self, payload: bytes | bytearray) -> str | None:
        """The value, if this is a write of this tag by us or by a service that is set up alike."""
        match = self._written.fullmatch(payload)
        return match[1].decode() if match else None
