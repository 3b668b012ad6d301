"""The link renews a node's values while no message is lost, and writes by command."""

import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from flotdose.settings.tags import HEARTBEAT, Tag
from flotdose_adapters.links.base import Browsed
from flotdose_adapters.links.errors import at
from flotdose_adapters.links.mqtt.broker import BrokerLink
from flotdose_adapters.links.sparkplug import payloads
from flotdose_adapters.links.sparkplug.browse import browse
from flotdose_adapters.links.sparkplug.config import Source, SparkplugConfig, parse_topic
from flotdose_adapters.links.sparkplug.node import UNHEARD, EdgeNode, Metric
from flotdose_adapters.translation import Text, text_of

BIRTH_S = 3.0
"""How long a birth that is due may take, before its tags are Bad. Any host may cause a rebirth."""


class SparkplugLink(BrokerLink[SparkplugConfig]):
    """The Sparkplug link, which is up while any node or device that it needs is online."""

    max_bytes = payloads.MAX_BYTES

    def __init__(self, name: str, config: SparkplugConfig, tags: Sequence[Tag]) -> None:
        self._places = {
            t.name: (config.source_of(t.name), config.tags[t.name].metric) for t in tags
        }
        self._sources: dict[Source, dict[str, list[str]]] = defaultdict(dict)
        """The tags that are wired to each metric."""
        filters: dict[str, list[str]] = defaultdict(list)
        for tag, (source, metric) in self._places.items():
            self._sources[source].setdefault(metric, []).append(tag)
            filters[source.topic_filter].append(tag)
        super().__init__(
            name, config, tags, config.refresh_s, dict(filters), config.max_messages_per_s
        )
        self._nodes = {
            node: EdgeNode(
                {s.device: names for s, names in self._sources.items() if s.edge_node == node},
                config.reorder_s,
                config.max_age_s,
            )
            for node in {source.edge_node for source in self._sources}
        }
        self._known_at: dict[Source, float] = {}
        """When each was last known to be online, unless its tags have been given up since."""
        self._lock = threading.Lock()  # or a poll might renew a value that has just been replaced

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[None]:
        for node in self._nodes.values():
            node.reset()
        self._cut_off("" if self._sources else None)
        async with super()._open():
            self._known_at = dict.fromkeys(self._sources, time.monotonic())
            yield

    async def _subscribe(self, topic_filter: str) -> None:
        with self._lock:  # After a flood, even a death may have been missed.
            for name, node in self._nodes.items():
                if name.topic_filter == topic_filter:
                    node.forget(UNHEARD)
        await super()._subscribe(topic_filter)

    async def _poll(self) -> None:
        await super()._poll()
        with self._lock:
            for name in self._nodes:
                self._ask_if_needed(name)
            for source, metrics in self._sources.items():
                self._review(source, metrics)

    def _ask_if_needed(self, name: Source) -> None:
        is_heard = name.topic_filter not in self._unsubscribed
        if is_heard and self._nodes[name].needs_asking(time.monotonic()):
            self._connection.client.publish(name.topic("CMD"), payloads.rebirth_request())

    def _filter_of(self, topic: str) -> str:
        parsed = parse_topic(topic)
        return parsed[0].topic_filter if parsed else ""

    def _receive(self, topic: str, payload: bytes | bytearray) -> None:
        if not (parsed := parse_topic(topic)):
            return
        source, verb = parsed
        node = self._nodes[source.edge_node]
        try:
            message = payloads.decode(payload)
        except ValueError as error:
            if verb != "CMD":
                with self._lock:
                    node.forget(text_of(error))
            return
        with self._lock:
            if verb == "CMD":
                self._overhear_command(source, message)
                return
            if message.timestamp and verb == "BIRTH":
                self.clock_skew_s = message.timestamp / 1000 - time.time()
            news = node.receive(source, verb, message, time.monotonic())
            for each, metrics in self._sources.items():
                if each.edge_node != source.edge_node:
                    continue
                if (
                    verb == "DEATH"
                    and each.device not in node.devices
                    and (source.device or node.is_dead)
                ):
                    self._known_at.pop(each, None)
                changed = [name for name in metrics if (each.device, name) in news]
                self._review(each, changed if verb == "DATA" else metrics)

    def _overhear_command(self, source: Source, command: Any) -> None:
        its_source, wanted = self._places.get(HEARTBEAT, (None, ""))
        node = self._nodes[source.edge_node]
        if source == its_source and (metric := node.devices.get(source.device, {}).get(wanted)):
            for name, message in node.named(source.device, command):
                if name == wanted:
                    self._overhear(payloads.value_of(message, metric.datatype))

    def _review(self, source: Source, names: Iterable[str]) -> None:
        """Pass on these metrics of a source or, if it has been gone for too long, give it up."""
        node, now = self._nodes[source.edge_node], time.monotonic()
        if source.topic_filter in self._unsubscribed:
            node.forget(
                Text("its topics are denied to us, or flooded. Check the broker's access list")
            )
        metrics = node.devices.get(source.device)
        if metrics is not None:
            self._known_at[source] = now
            self._cut_off(None)
            for name in names if node.in_step else ():
                for tag in self._sources[source][name]:
                    self._take(tag, metrics.get(name))
        elif now - self._known_at.get(source, now - BIRTH_S) >= BIRTH_S:
            self._known_at.pop(source, None)
            why = at(
                source, node.trouble or Text("its node is online, but has no such device online")
            )
            if not self._known_at:
                self._cut_off(why)
            for tags in self._sources[source].values():
                for tag in tags:
                    self._lose(tag, why)

    def _take(self, name: str, metric: Metric | None) -> None:
        if why := self._unfit(name, metric):
            self._fail(name, why)
        elif metric is None or name in self.writes:
            self.faults.pop(name, None)
            if metric and name == HEARTBEAT:
                self._overhear(metric.value)
        elif metric.quality not in (None, payloads.GOOD):
            self._mark_bad(
                name,
                Text(
                    "its Quality is {quality}, not 192. Check the instrument",
                    quality=metric.quality,
                ),
            )
        elif metric.value is None:
            self._mark_bad(
                name, Text("it is null, or has only historical values. Check the instrument")
            )
        else:
            self._deliver(name, metric.value)

    def _unfit(self, name: str, metric: Metric | None) -> str | None:
        if metric is None:
            source = self._places[name][0]
            if source.device in self._nodes[source.edge_node].nameless:
                return Text(
                    "the birth of {source} has metrics without names, as Node-RED's sparkplug-plus "
                    "sends on a rebirth. Turn its aliases off",
                    source=source,
                )
            return Text(
                "{source} has no such metric. `flotdose browse` lists those that it has",
                source=source,
            )
        if (kind := payloads.TYPES.get(metric.datatype)) is None:
            return Text(
                "its datatype is {datatype}. Use a metric that holds one number",
                datatype=metric.datatype,
            )
        if tag := self.writes.get(name):
            if kind.range is None or (kind.range == "boolean" and tag.kind != "flag"):
                return Text(
                    "its type is {name}. Use a metric that holds one number", name=kind.name
                )
            if metric.is_member:
                return Text(
                    "a UDT's member cannot be written. Have the node convert UDTs to metrics"
                )
            if metric.read_only:
                return Text("it is read-only. Allow writes on the node")
        return None

    def _encode(self, name: str, raw: float) -> dict[str, Any]:
        source, wanted = self._places[name]
        node = self._nodes[source.edge_node]
        metrics = node.devices.get(source.device)
        if metrics is None or not node.in_step:  # its aliases and types may have changed
            raise ValueError(
                self.faults.get(name, Text("waiting for a birth of {source}", source=source))
            )
        if why := self._unfit(name, metrics.get(wanted)):
            raise ValueError(why)
        metric = metrics[wanted]
        value = payloads.on_the_wire(raw, metric.datatype, metric.field)
        # The specification asks for the alias alone in one place, and for the name in another.
        keys = {"name": wanted, "alias": metric.alias, "datatype": metric.datatype}
        return keys | {metric.field: value}

    async def _send(self, encoded: Mapping[str, dict[str, Any]]) -> dict[str, str]:
        commands: dict[Source, Any] = defaultdict(payloads.new_payload)
        for name, fields in encoded.items():
            command = commands[self._places[name][0]]
            command.metrics.add(timestamp=command.timestamp, **fields)
        for source, command in commands.items():
            self._connection.client.publish(source.topic("CMD"), command.SerializeToString())
        await self._connection.round_trip()
        return {}

    def cautions(self) -> Iterable[str]:
        yield from super().cautions()
        if self.writes:
            yield "a command is never answered, so only the read-back can show one that is refused"

    async def browse(self, under: str | None, listen_s: float) -> list[Browsed]:
        return await browse(self.config, under, listen_s)
