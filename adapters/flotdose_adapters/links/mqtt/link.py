"""MQTT writes go at QoS 0 and unretained, so that nobody can deliver them late."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from uuid import uuid4

from flotdose.settings.tags import HEARTBEAT, Tag
from flotdose_adapters.links.base import Browsed
from flotdose_adapters.links.mqtt import payloads
from flotdose_adapters.links.mqtt.admission import Liveness
from flotdose_adapters.links.mqtt.broker import BrokerLink
from flotdose_adapters.links.mqtt.browse import browse
from flotdose_adapters.links.mqtt.config import MqttConfig
from flotdose_adapters.links.mqtt.writer import PayloadWriter
from flotdose_adapters.translation import Text, text_of

POLL_S = 1.0
TYPE_MISMATCH = 3007  # Neuron's code for a value that is not of the tag's type


class MqttLink(BrokerLink[MqttConfig]):
    """The link that reads tags from payloads, and writes them into templates."""

    max_bytes = payloads.MAX_BYTES

    def __init__(self, name: str, config: MqttConfig, tags: Sequence[Tag]) -> None:
        self._readers: dict[str, dict[str, payloads.PayloadReader]] = defaultdict(dict)
        self._writers: dict[str, PayloadWriter] = {}
        filters: dict[str, list[str]] = defaultdict(list)
        for tag in tags:
            wire = config.tags[tag.name]
            if tag.direction == "read":
                self._readers[wire.topic][tag.name] = payloads.PayloadReader(wire)
                filters[wire.topic].append(tag.name)
            else:
                self._writers[tag.name] = writer = PayloadWriter(wire, tag)
                if writer.response_topic:
                    filters[writer.response_topic].append(tag.name)
        self._heartbeat = self._writers.get(HEARTBEAT)
        if self._heartbeat:
            filters.setdefault(self._heartbeat.topic, [])
        super().__init__(name, config, tags, POLL_S, dict(filters), config.max_messages_per_s)
        self._liveness = Liveness(config.max_age_s)
        self._awaited: dict[str, Future[object]] = {}
        """The error code of each write that is to be answered, by its uuid."""

    def _filter_of(self, topic: str) -> str:
        return topic

    def _receive(self, topic: str, payload: bytes | bytearray) -> None:
        if self._heartbeat and topic == self._heartbeat.topic:
            if value := self._heartbeat.value_in(payload):
                self._overhear(value)
            return
        readers = self._readers.get(topic, {})
        try:
            document = payloads.decode(payload)
        except ValueError as error:
            for name in readers:
                self._fail(name, text_of(error))
            return
        match document:
            case {"uuid": str(uuid), "error": code} if answer := self._awaited.get(uuid):
                with suppress(InvalidStateError):  # a repeat, or too late
                    answer.set_result(code)
                return
        for name, reader in readers.items():
            try:
                self._take(name, reader.read(document))
            except (ValueError, TypeError) as error:  # JMESPath raises both
                self._fail(name, why if len(why := text_of(error)) <= 200 else why[:200])

    def _take(self, name: str, sample: payloads.Sample | None) -> None:
        if sample is None:
            self.remarks.setdefault(name, Text("its topic is live, but holds nothing at its path"))
        elif not sample.good:
            self._mark_bad(
                name, Text("its quality is not Good. Check the instrument, and `quality`")
            )
        elif sample.utc_s is None or self._is_live(name, sample.utc_s, sample.published_s):
            self._deliver(name, sample.raw)

    def _is_live(self, name: str, utc_s: float, published_s: float | None) -> bool:
        self.clock_skew_s = (published_s or utc_s) - time.time()
        try:
            return self._liveness.admit(name, self._liveness.dated(name, utc_s, published_s))
        except ValueError as error:  # not put as Bad: live readings may come in between
            self.faults[name] = text_of(error)
            return False

    def _encode(self, name: str, raw: float) -> float:
        self._writers[name].spell(raw)
        return raw

    async def _send(self, encoded: Mapping[str, float]) -> dict[str, str]:
        """A write that is refused for its spelling has changed nothing, so the next is tried."""
        failures, deadline = {}, time.monotonic() + self.config.timeout_s
        while encoded:
            codes, again = await self._publish(encoded, deadline), {}
            for name, code in codes.items():
                if code == TYPE_MISMATCH and self._writers[name].respell():
                    again[name] = encoded[name]
                elif code != 0:
                    failures[name] = _refusal(code, self._writers[name])
            encoded = again
        return failures

    async def _publish(self, values: Mapping[str, float], deadline: float) -> dict[str, object]:
        """The error code for each tag whose gateway answers writes, or None if it did not."""
        answers: dict[str, asyncio.Future[object]] = {}
        try:
            for name, raw in values.items():
                writer = self._writers[name]
                uuid = str(uuid4()) if "uuid" in writer.placeholders else ""
                if writer.response_topic:
                    self._awaited[uuid] = answer = Future[object]()
                    answers[name] = asyncio.wrap_future(answer)
                self._connection.client.publish(writer.topic, writer.render(raw, uuid))
            await self._connection.round_trip()
            if answers:
                await asyncio.wait(answers.values(), timeout=deadline - time.monotonic())
            return {name: each.result() if each.done() else None for name, each in answers.items()}
        finally:
            self._awaited.clear()

    def cautions(self) -> Iterable[str]:
        yield from super().cautions()
        if blind := [name for name, writer in self._writers.items() if not writer.response_topic]:
            neuron = any(self.config.tags[name].preset == "neuron" for name in blind)
            fix = ". Set response_topic, where Neuron answers" if neuron else ""
            yield f"a write may be refused in silence, so only the read-back can show one{fix}"
        if untimed := [name for name in self.reads if not self.config.tags[name].expanded().time]:
            yield f"a back-fill would pass for live data, as no `time` is set: {', '.join(untimed)}"
        for topic in self._forgone:
            yield f"the broker denies us {topic}, so a second service would go unnoticed"

    async def browse(self, under: str | None, listen_s: float) -> list[Browsed]:
        return await browse(self.config, under or "#", listen_s)


def _refusal(code: object, writer: PayloadWriter) -> str:
    if code is None:
        return Text(
            "no answer on {response_topic}. Check the gateway, and that we may read that",
            response_topic=writer.response_topic,
        )
    if code == TYPE_MISMATCH:
        return Text(
            "the gateway refuses the value's type (error {code}). Leave write_as out, and "
            "give the tag there no `decimal` other than 0.1, 0.01 or 0.001",
            code=code,
        )
    return Text(
        "the gateway refuses it with error {code!r:.20}. Its manual lists the codes", code=code
    )
