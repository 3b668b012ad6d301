"""The MQTT link. Writes go at QoS 0 and unretained, so that nobody can deliver them late."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager

from paho.mqtt.client import MQTTMessage

from flotdose.control.alarms import Alarm, Condition
from flotdose.control.tags import Tag
from flotdose_adapters.links.base import BaseLink, Found
from flotdose_adapters.mqtt import payloads, tls
from flotdose_adapters.mqtt.browse import browse
from flotdose_adapters.mqtt.config import MqttConfig
from flotdose_adapters.mqtt.connection import Connection
from flotdose_adapters.mqtt.guards import Liveness, Throttle

TEND_S = 1.0
RETAINED = "only a retained message came, which may be of any age. Publish every few seconds"


class MqttLink(BaseLink[MqttConfig]):
    name = "mqtt"
    _connection: Connection

    def __init__(self, config: MqttConfig, tags: Sequence[Tag]) -> None:
        super().__init__(config, tags, TEND_S)
        self._readers: dict[str, dict[str, payloads.Reader]] = defaultdict(dict)
        for name in self.reads:
            self._readers[config.tags[name].topic][name] = payloads.Reader(config.tags[name])
        self._throttles = {topic: Throttle(config.max_messages_per_s) for topic in self._readers}
        self._liveness = Liveness(config.max_age_s)
        self._unsubscribed: set[str] = set()
        self._writers = {n: payloads.Writer(config.tags[n], tag) for n, tag in self.writes.items()}

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[None]:
        self._connection = connection = Connection(self.config, self._on_message)
        self._unsubscribed = set(self._readers)
        async with connection.opened():
            self.expiries = tls.expiries(self.config, connection.client.socket())
            yield

    async def _tend(self) -> None:
        for topic in list(self._unsubscribed):
            self._unsubscribed.discard(topic)
            if not await self._connection.subscribe(topic):
                self._unsubscribed.add(topic)
                for name in self._readers[topic]:
                    self._fail(name, f"the broker denies us {topic}. Check its access list")
        await self._connection.round_trip()

    def _on_message(self, message: MQTTMessage) -> None:
        topic = message.topic
        if topic not in self._readers or topic in self._unsubscribed:
            return
        if message.retain:
            self.remarks.update(dict.fromkeys(self._readers[topic], RETAINED))
        elif self._throttles[topic].admit(len(message.payload)):
            self._read(topic, message.payload)
        else:
            # Until the next tending the broker drops the excess, so other topics do not queue.
            self._connection.client.unsubscribe(topic)
            self._unsubscribed.add(topic)

    def _read(self, topic: str, payload: bytes | bytearray) -> None:
        try:
            document = payloads.decode(payload)
        except ValueError as error:
            for name in self._readers[topic]:
                self._fail(name, str(error))
            return
        for name, reader in self._readers[topic].items():
            try:
                self._take(name, reader.read(document))
            except (ValueError, TypeError) as error:  # JMESPath raises both
                self._fail(name, f"{error!s:.200}")

    def _take(self, name: str, sample: payloads.Sample | None) -> None:
        if sample is None:
            self.remarks.setdefault(name, "its topic is live, but holds nothing at its path")
        elif not sample.good:
            self._mark_bad(name, "its quality is not Good. Check the instrument, and `quality`")
        elif sample.utc_s is None or self._is_live(name, sample.utc_s):
            self._deliver(name, sample.raw)

    def _is_live(self, name: str, utc_s: float) -> bool:
        self.clock_skew_s = utc_s - time.time()
        try:
            return self._liveness.admit(name, utc_s)
        except ValueError as error:  # not put as Bad: live readings may come in between
            self.faults[name] = str(error)
            return False

    def _encode(self, name: str, raw: float) -> str:
        return self._writers[name].render(raw)

    async def _send(self, encoded: Mapping[str, str]) -> dict[str, str]:
        for name, payload in encoded.items():
            self._connection.client.publish(self.config.tags[name].topic, payload)
        await self._connection.round_trip()
        return {}  # a broker drops a denied publish in silence: only the read-back shows it

    def _abort(self) -> None:
        self._connection.abort()

    def explain(self, error: Exception) -> str:
        return super().explain(error if self.config.plain_text else tls.translate(error))

    def cautions(self) -> Iterable[str]:
        yield from super().cautions()
        if self.writes:
            yield "a broker drops a denied write in silence, so only the read-back can show one"
        if untimed := [name for name in self.reads if not self.config.tags[name].time]:
            yield f"a back-fill would pass for live data, as no `time` is set: {', '.join(untimed)}"

    def conditions(self) -> Iterable[Condition]:
        yield from super().conditions()
        for topic, throttle in self._throttles.items():
            if throttle.flooded:
                limits = f"over {self.config.max_messages_per_s} messages or 1 MiB a second"
                yield Condition(Alarm.FLOOD, topic, limits)

    async def browse(self, under: str | None, listen_s: float) -> list[Found]:
        return await browse(self.config, under or "#", listen_s)
