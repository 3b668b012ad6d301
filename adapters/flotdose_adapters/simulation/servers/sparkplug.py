"""An edge node with one device, which sends only what has changed, by alias and without types."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from flotdose.settings.tags import Tag
from flotdose_adapters.links.sparkplug import payloads
from flotdose_adapters.links.sparkplug.config import Source
from flotdose_adapters.simulation.servers.broker import MockBroker

DEVICE = Source("Mock", "Edge", "Bank1")
NODE, FOLDER = DEVICE.edge_node, "Dosing/"
TYPE = {kind.name: code for code, kind in payloads.TYPES.items()}
BY_KIND = {
    "number": ("Float", 1.0),
    "integer": ("Int32", 1.0),
    "flag": ("Boolean", 1.0),
    "time": ("DateTime", 1.0),
}
BY_NAME = {
    "feed_concentration": ("Double", 1.0),
    "makeup_water": ("Int32", -0.01),
    "collector_setpoint": ("UInt32", 0.001),
    "heartbeat": ("Int16", 1.0),
}
"""Types and scales, mixed as they are in a plant. The negative scale gives a signed value."""
BAD = 0


class MockSparkplugServer(MockBroker):
    """An edge node whose every birth has new aliases, as the specification allows."""

    def __init__(
        self, tags: Sequence[Tag], on_write: Callable[[str, float], None], port: int = 0
    ) -> None:
        super().__init__(tags, on_write, port)
        self.births = 0
        self.loses = 0
        """How many of the next data messages the network loses."""
        self._values = {tag.name: 0.0 if tag.direction == "write" else None for tag in tags}
        self._aliases: dict[str, int] = {}
        self._is_online, self._seq, self._bd_seq = False, 0, 0

    async def start(self) -> None:
        await super().start()
        await self.come_online()

    async def come_online(self) -> None:
        self._is_online, self._bd_seq = True, (self._bd_seq + 1) % 256
        await self._be_born()

    async def die(self) -> None:
        """The broker publishes the node's will."""
        self._is_online, will = False, payloads.new_payload()
        will.metrics.add(name=payloads.BD_SEQ, datatype=TYPE["Int64"], long_value=self._bd_seq)
        await self.broadcast(NODE.topic("DEATH"), will.SerializeToString())

    async def publish(self, values: Mapping[str, float | None]) -> None:
        changed = {n: v for n, v in values.items() if n in self.tags and v != self._values[n]}
        self._values |= changed
        await self._report(changed, is_historical=False)

    async def back_fill(self, values: Mapping[str, float | None]) -> None:
        await self._report({n: v for n, v in values.items() if n in self.tags}, is_historical=True)

    def section(self, port: int | None = None) -> dict[str, Any]:
        tags = {}
        for name, tag in self.tags.items():
            metric, (_, scale) = FOLDER + name, _type_and_scale(tag)
            tags[name] = metric if scale == 1 else {"metric": metric, "scale": scale}
        return self._address(port) | {"source": str(DEVICE), "tags": tags}

    async def _be_born(self) -> None:
        self.births, self._seq = self.births + 1, 0
        numbers = random.Random(self.births).sample(range(len(self.tags)), len(self.tags))
        self._aliases = dict(zip(self.tags, numbers, strict=True))
        node, device = payloads.new_payload(), payloads.new_payload()
        node.metrics.add(name=payloads.BD_SEQ, datatype=TYPE["Int64"], long_value=self._bd_seq)
        node.metrics.add(name=payloads.REBIRTH, datatype=payloads.BOOLEAN, boolean_value=False)
        for name, value in self._values.items():
            metric = self._add(device, name, value)
            metric.name, metric.datatype = FOLDER + name, _type_and_scale(self.tags[name])[0]
        await self._send(NODE.topic("BIRTH"), node)
        await self._send(DEVICE.topic("BIRTH"), device)

    async def _report(self, values: Mapping[str, float | None], *, is_historical: bool) -> None:
        if values and self._is_online:
            payload = payloads.new_payload()
            for name, value in values.items():
                self._add(payload, name, value).is_historical = is_historical
            if self.loses:
                self.loses, self._seq = self.loses - 1, (self._seq + 1) % 256
            else:
                await self._send(DEVICE.topic("DATA"), payload)

    def _add(self, payload: Any, name: str, value: float | None) -> Any:
        """A Bad metric still has a value, as Ignition's have."""
        datatype, scale = _type_and_scale(self.tags[name])
        metric = payload.metrics.add(alias=self._aliases[name], timestamp=payload.timestamp)
        field, raw = payloads.TYPES[datatype].field, (value or 0) / scale
        if datatype == TYPE["DateTime"]:
            metric.long_value = round(1000 * raw)
        else:
            setattr(metric, field, payloads.on_the_wire(raw, datatype, field))
        if value is None:
            metric.properties.keys.append("Quality")
            metric.properties.values.add(type=TYPE["Int32"], int_value=BAD)
        return metric

    async def _send(self, topic: str, payload: Any) -> None:
        payload.seq, self._seq = self._seq, (self._seq + 1) % 256
        await self.broadcast(topic, payload.SerializeToString())

    async def _hear(self, topic: str, payload: bytes) -> None:
        with suppress(ValueError):  # a node drops what it cannot read
            metrics = payloads.decode(payload).metrics if self._is_online else ()
            if topic == DEVICE.topic("CMD"):
                await self.publish(self._written(metrics))
            elif topic == NODE.topic("CMD") and any(
                metric.name == payloads.REBIRTH and metric.boolean_value for metric in metrics
            ):
                await self._be_born()

    def _written(self, metrics: Sequence[Any]) -> dict[str, float]:
        """It takes a value only in the metric's own type."""
        written = {}
        for metric in metrics:
            tag = self.tags.get(metric.name.removeprefix(FOLDER))
            if tag and tag.direction == "write":
                datatype, scale = _type_and_scale(tag)
                if metric.datatype == datatype and metric.HasField(payloads.TYPES[datatype].field):
                    written[tag.name] = payloads.value_of(metric, datatype) * scale
                    self._on_write(tag.name, written[tag.name])
        return written


def _type_and_scale(tag: Tag) -> tuple[int, float]:
    name, scale = BY_NAME.get(tag.name, BY_KIND[tag.kind])
    return TYPE[name], scale
