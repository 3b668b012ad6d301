"""A connection to a broker never reconnects, so nothing that it has queued outlives it."""

import asyncio
import secrets
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from cryptography import x509
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from flotdose_adapters.links.errors import (
    Hangup,
    LinkError,
    discard_unsent_on_close,
    read_file,
    read_password,
)
from flotdose_adapters.links.mqtt.config import BrokerConfig
from flotdose_adapters.translation import Text

KEEP_ALIVE_S = 10
GOODBYE_S = 0.5
CONNECTED, CLOSED = 0, -1  # answers that, unlike the others, have no packet id
HEADER_BYTES = 1 << 17  # room for the topic and properties


class _Client(paho.Client):
    kept_bytes: int

    def _sock_recv(self, bufsize: int) -> bytes:
        """Keeps only the start of a huge packet, which paho would gather whole, up to 256 MB."""
        del self._in_packet["packet"][self.kept_bytes :]
        return super()._sock_recv(min(bufsize, self.kept_bytes))

    def _thread_main(self) -> None:
        """Frees what paho leaves to the garbage collector, too late at an attempt a second."""
        try:
            super()._thread_main()
        finally:
            self._reset_sockets()
            self._ssl_context = None


class Connection:
    """A paho client, whose thread hands what happens to the event loop."""

    def __init__(
        self, config: BrokerConfig, on_message: Callable[[paho.MQTTMessage], None], max_bytes: int
    ) -> None:
        """`on_message` runs on the network thread. A payload over `max_bytes` comes cut short."""
        self._config = config
        self._loop = asyncio.get_running_loop()
        self._awaited: dict[int, asyncio.Future[Any]] = {}
        self._end: BaseException | None = None
        self._was_accepted = False
        self.client = client = _Client(
            CallbackAPIVersion.VERSION2,
            config.client_id or f"flotdose{secrets.token_hex(6)}",
            protocol=paho.MQTTv5 if config.version == "5" else paho.MQTTv311,
            reconnect_on_failure=False,
        )
        client.connect_timeout, client.kept_bytes = config.timeout_s, max_bytes + HEADER_BYTES
        client.suppress_exceptions = True  # one from a callback would kill the thread unnoticed
        client.on_socket_open = self._on_socket_open
        client.on_connect_fail = self._on_connect_fail
        client.on_connect = lambda _c, _u, _flags, reason, _p: self._answer(CONNECTED, reason)
        client.on_subscribe = lambda _c, _u, packet, reasons, _p: self._answer(packet, reasons)
        client.on_unsubscribe = lambda _c, _u, packet, reasons, _p: self._answer(packet, reasons)
        client.on_disconnect = self._on_disconnect
        client.on_message = lambda _c, _u, message: None if self._end else on_message(message)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        client, config, url = self.client, self._config, urlsplit(self._config.url)
        if not config.plain_text:
            client.tls_set_context(await asyncio.to_thread(context, config))
        client.username_pw_set(config.username, read_password(config.password_file))
        if config.status_topic:
            client.will_set(config.status_topic, "offline", retain=True)
        client.connect_async(url.hostname or "", url.port or 0, KEEP_ALIVE_S)  # a clean start
        client.loop_start()
        try:
            if (reason := await self._wait_for(CONNECTED)).is_failure:
                raise LinkError(
                    Text(
                        "refused: {reason}. Check username, password_file and client_id",
                        reason=reason,
                    )
                )
            self._was_accepted = True
            self._announce("online")
            yield
        finally:
            try:
                if client.is_connected() and not self._end:
                    with suppress(Exception):
                        self._announce("offline")  # a clean goodbye cancels the will
                        client.disconnect()
                        await self._wait_for(CLOSED, GOODBYE_S)
            finally:
                self.abort()

    def _announce(self, status: str) -> None:
        if self._config.status_topic:
            self.client.publish(self._config.status_topic, status, retain=True)

    async def subscribe(self, topic: str) -> bool:
        """Whether the broker allows it."""
        _, packet = self.client.subscribe(topic)
        [reason] = await self._wait_for(packet)
        return not reason.is_failure

    async def round_trip(self) -> None:
        """A broker answers in order, so by then it has all that we published before, at QoS 0."""
        _, packet = self.client.unsubscribe("flotdose/ping")  # paho has no call for a ping
        await self._wait_for(packet)

    def abort(self, why: BaseException | None = None) -> None:
        self._end = self._end or why or ConnectionError()
        for answer in self._awaited.values():
            if not answer.done():
                answer.set_result(None)
        if isinstance(sock := self.client.socket(), socket.socket):
            discard_unsent_on_close(sock)
            with suppress(OSError):  # this wakes the network thread, which closes it and ends
                socket.socket.shutdown(sock, socket.SHUT_RDWR)

    async def _wait_for(self, packet: int | None, timeout_s: float | None = None) -> Any:
        if self._end or packet is None:
            raise self._end or ConnectionError()
        self._awaited[packet] = answer = self._loop.create_future()
        try:
            async with asyncio.timeout(timeout_s or self._config.timeout_s):
                result = await answer
        finally:
            del self._awaited[packet]
        if result is None:
            raise self._end or ConnectionError()
        return result

    # The rest runs on the network thread.

    def _answer(self, packet: int, result: object) -> None:
        def hand_over() -> None:
            if (answer := self._awaited.get(packet)) and not answer.done():
                answer.set_result(result)

        self._loop.call_soon_threadsafe(hand_over)

    def _on_socket_open(self, _client: paho.Client, _user: object, sock: Any) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._end:  # given up while it was connecting
            socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def _on_connect_fail(self, client: paho.Client, _user: object) -> None:
        client.loop_stop()
        self._loop.call_soon_threadsafe(self.abort, sys.exception())  # paho passes no cause

    def _on_disconnect(
        self, _c: object, _u: object, flags: paho.DisconnectFlags, reason: ReasonCode, _p: object
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            why = Text("the broker dropped us: {reason}", reason=reason)
        elif self._was_accepted:
            why = Text("the connection was closed. The broker's log may say why")
        else:
            why = Text(
                "it hung up on us. Check whether it wants mqtts://, a certificate or a version"
            )
        if self._was_accepted and (client_id := self._config.client_id):
            why = Text(
                "{why}. If this repeats, another client may be using the client_id {client_id}",
                why=why,
                client_id=client_id,
            )
        self._loop.call_soon_threadsafe(self.abort, Hangup(why))


def context(config: BrokerConfig) -> ssl.SSLContext:
    files = [
        path for path in (config.ca_certificate, config.certificate, config.private_key) if path
    ]
    for path in files:
        read_file(path)  # ssl would not say which one is missing
    try:
        tls = ssl.create_default_context(cafile=config.ca_certificate)
        # Python 3.13 would refuse an authority without a key usage, which is how most are made.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if config.certificate:
            tls.load_cert_chain(config.certificate, config.private_key, password="")
    except ssl.SSLError:
        raise LinkError(
            Text(
                "cannot use {value}. Each must be PEM, and the key must be the certificate's "
                "and have no passphrase",
                value=", ".join(map(str, files)),
            )
        ) from None
    return tls


def expiries(config: BrokerConfig, sock: object) -> dict[str, datetime]:
    certificates = {}
    if isinstance(sock, ssl.SSLSocket) and (der := sock.getpeercert(binary_form=True)):
        certificates[config.url] = x509.load_der_x509_certificate(der)
        if path := config.certificate:
            certificates[str(path)] = x509.load_pem_x509_certificate(read_file(path))
    return {whose: each.not_valid_after_utc for whose, each in certificates.items()}


def translate(error: Exception) -> Exception:
    if isinstance(error, ssl.SSLCertVerificationError):
        return LinkError(
            Text(
                "its certificate is refused: {value}. Set ca_certificate to the authority "
                "that signed it, and use the host name that it was made for",
                value=error.verify_message.rstrip("."),
            )
        )
    if isinstance(error, ssl.SSLError):
        kind = Hangup if isinstance(error, ssl.SSLEOFError) else LinkError
        return kind(
            Text(
                "TLS failed ({reason}). Check that this is the broker's TLS port",
                reason=error.reason,
            )
        )
    if isinstance(error, ConnectionResetError):  # what a plain port may do to a TLS greeting
        return Hangup(Text("the connection was reset. Check that mqtts:// leads to a TLS port"))
    return error
