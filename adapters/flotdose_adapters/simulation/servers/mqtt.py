"""An MQTT broker with a gateway that speaks as Kepware's does."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from flotdose_adapters.simulation.servers.broker import MockBroker

READ_TOPIC, WRITE_TOPIC = "mock/values", "mock/write"
DEVICE = "Bank1.PLC."


class MockMqttServer(MockBroker):
    """All readings share one topic, and all writes another."""

    @cached_property
    def _changes(self) -> dict[str, tuple[float | None, int]]:
        return {}

    async def publish(self, values: Mapping[str, float | None]) -> None:
        await self.publish_raw(self.message(values))

    def message(self, values: Mapping[str, float | None], age_s: float = 0) -> bytes:
        """One scan. With an age, it is what a gateway back-fills after an outage."""
        now_ms = time.time() * 1000
        entries = []
        for name in filter(self.tags.__contains__, values):
            value, stamp = values[name], round(now_ms - 1000 * age_s)
            if not age_s:  # a constant keeps the time of its last change
                last = self._changes.get(name)
                _, stamp = self._changes[name] = (
                    last if last and last[0] == value else (value, stamp)
                )
            entries.append(
                {"id": DEVICE + name, "v": value or 0, "q": value is not None, "t": stamp}
            )
        return json.dumps({"timestamp": round(now_ms), "values": entries}).encode()

    async def publish_raw(self, payload: bytes) -> None:
        """Put anything on the topic that all readings share."""
        await self.broadcast(READ_TOPIC, payload)

    async def retain(self, payload: bytes) -> None:
        """Leave a message for whoever subscribes next."""
        if self._broker:
            await self._broker.retain_message(None, READ_TOPIC, payload, 0)

    def section(self, port: int | None = None) -> dict[str, Any]:
        topics = {"read": READ_TOPIC, "write": WRITE_TOPIC}
        tags = {
            name: {"topic": topics[tag.direction], "preset": "kepware", "id": DEVICE + name}
            for name, tag in self.tags.items()
        }
        return self._address(port) | {"tags": tags}

    async def _hear(self, topic: str, payload: bytes) -> None:
        with suppress(ValueError, TypeError, KeyError):  # a gateway drops what it cannot read
            for entry in json.loads(payload) if topic == WRITE_TOPIC else ():
                tag = self.tags[str(entry["id"]).removeprefix(DEVICE)]
                if tag.direction == "write":
                    self._on_write(tag.name, float(entry["v"]))
