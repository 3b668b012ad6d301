"""The mock's MQTT broker has a gateway of some kind built in."""

import logging
import socket
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from amqtt.broker import Broker, BrokerContext
from amqtt.mqtt.publish import PublishPacket
from amqtt.plugins.base import BasePlugin

from flotdose_adapters.simulation.servers.base import LOOPBACK, MockServer

for noisy in ("amqtt", "transitions"):
    logging.getLogger(noisy).setLevel(logging.CRITICAL + 1)


class Tap(BasePlugin[BrokerContext]):
    """A plugin that hears publishes in their order of arrival, which the broker's queues lose."""

    hear: Callable[[str, bytes], Awaitable[None]]

    async def on_mqtt_packet_received(self, *, packet: object, **_: object) -> None:
        if isinstance(packet, PublishPacket):
            await self.hear(packet.topic_name or "", bytes(packet.data or b""))


class MockBroker(MockServer):
    """The broker and the gateway together."""

    _broker: Broker | None = None

    @abstractmethod
    async def _hear(self, topic: str, payload: bytes) -> None:
        """A client has published this."""

    async def start(self) -> None:
        if not self.port:  # amqtt does not tell which port it took
            with socket.create_server((LOOPBACK, 0)) as probe:
                self.port = probe.getsockname()[1]
        plugins = {
            "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True},
            f"{__name__}.Tap": {},
        }
        listeners = {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{self.port}"}}
        broker = Broker({"listeners": listeners, "plugins": plugins})
        for plugin in broker.plugins_manager.plugins:
            if isinstance(plugin, Tap):
                plugin.hear = self._hear
        await broker.start()
        self._broker = broker

    async def stop(self) -> None:
        broker, self._broker = self._broker, None
        if broker:
            # amqtt's cancellation of a busy client's reader can get lost, and it waits for ever.
            for _, handler in list(broker.sessions.values()):
                if handler and handler.writer:
                    with suppress(OSError):
                        await handler.writer.close()
            await broker.shutdown()

    async def broadcast(self, topic: str, payload: bytes) -> None:
        if self._broker:
            await self._broker.internal_message_broadcast(topic, payload, 0)

    def _address(self, port: int | None) -> dict[str, Any]:
        return {"url": f"mqtt://{LOOPBACK}:{port or self.port}", "plain_text": True}
