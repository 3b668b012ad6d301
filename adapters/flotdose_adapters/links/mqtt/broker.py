"""A link over a broker keeps up its subscriptions, whatever its payloads are."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import ClassVar, TypeVar

from paho.mqtt.client import MQTTMessage

from flotdose.alarms import Alarm, Condition
from flotdose.settings.tags import Tag
from flotdose_adapters.links.base import BaseLink
from flotdose_adapters.links.mqtt.admission import Throttle
from flotdose_adapters.links.mqtt.config import BrokerConfig
from flotdose_adapters.links.mqtt.connection import Connection, expiries, translate
from flotdose_adapters.translation import Text

RETAINED = Text("only a retained message came, which may be of any age. Publish every few seconds")

BrokerT = TypeVar("BrokerT", bound=BrokerConfig)


class BrokerLink(BaseLink[BrokerT]):
    """A link that passes on live messages, and has the broker drop a flood."""

    max_bytes: ClassVar[int]
    """The size of the largest payload. Four of that size a second are a flood."""
    _connection: Connection

    def __init__(
        self,
        name: str,
        config: BrokerT,
        tags: Sequence[Tag],
        poll_s: float,
        filters: Mapping[str, Collection[str]],
        max_messages_per_s: int,
    ) -> None:
        """`filters` has the tags that need each topic filter. One that none needs is optional."""
        super().__init__(name, config, tags, poll_s)
        self._filters = filters
        self._throttles = {f: Throttle(max_messages_per_s, 4 * self.max_bytes) for f in filters}
        self._unsubscribed: set[str] = set()
        self._forgone: set[str] = set()
        """Optional filters that the broker has denied us, or has hung up on."""

    @abstractmethod
    def _filter_of(self, topic: str) -> str:
        """The filter by which a message on this topic came."""

    @abstractmethod
    def _receive(self, topic: str, payload: bytes | bytearray) -> None:
        """Take a live message. It runs on the network thread."""

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[None]:
        self._connection = connection = Connection(self.config, self._on_message, self.max_bytes)
        async with connection.opened():
            self._unsubscribed, self._forgone = self._filters.keys() - self._forgone, set()
            self.expiries = expiries(self.config, connection.client.socket())
            yield

    async def _poll(self) -> None:
        for each in list(self._unsubscribed):
            self._unsubscribed.discard(each)
            if self._filters[each]:
                await self._subscribe(each)
            else:
                self._forgone.add(each)
                if await self._connection.subscribe(each):
                    self._forgone.discard(each)
        await self._connection.round_trip()

    async def _subscribe(self, topic_filter: str) -> None:
        denial = Text(
            "the broker denies us {topic_filter}. Check its access list", topic_filter=topic_filter
        )
        allowed = await self._connection.subscribe(topic_filter)
        for name in self._filters[topic_filter]:
            if not allowed:
                self._unsubscribed.add(topic_filter)
                self._lose(name, denial)
            elif self.faults.get(name) == denial:
                self.faults.pop(name, None)

    def _on_message(self, message: MQTTMessage) -> None:
        topic_filter = self._filter_of(topic := message.topic)
        if topic_filter not in self._filters or topic_filter in self._unsubscribed:
            return
        if message.retain:
            names = self.reads.keys() & self._filters[topic_filter]
            self.remarks.update(dict.fromkeys(names, RETAINED))
        elif self._throttles[topic_filter].admit(len(message.payload)):
            self._receive(topic, message.payload)
        else:
            # Until the next poll the broker drops the excess, so other topics do not queue.
            self._connection.client.unsubscribe(topic_filter)
            self._unsubscribed.add(topic_filter)

    def _abort(self) -> None:
        self._connection.abort()

    def _translate(self, error: Exception) -> Exception:
        return error if self.config.plain_text else translate(error)

    def conditions(self) -> Iterable[Condition]:
        yield from super().conditions()
        for topic_filter, throttle in self._throttles.items():
            if throttle.flooded and self._filters[topic_filter]:
                yield Condition(Alarm.FLOOD, topic_filter, str(throttle))
