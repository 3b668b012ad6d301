"""A session never reconnects, as asyncua's own way loses tags and mixes up namespaces."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

from asyncua import Client, ua
from asyncua.ua.ua_binary import struct_from_binary
from asyncua.ua.uaerrors import UaError

from flotdose_adapters.links.errors import LinkError, discard_unsent_on_close, read_password
from flotdose_adapters.links.opcua import security
from flotdose_adapters.links.opcua.config import OpcUaConfig
from flotdose_adapters.links.opcua.orphan import Orphan, Ticket
from flotdose_adapters.translation import Text

SESSION_S = 15  # a PLC keeps a lost client's session for this long
SECURE_HANDSHAKE_S = 30  # a small PLC may need many seconds for its RSA
KEEP_ALIVE_S = 2
GOODBYE_S = 0.5
MAX_AGE_S = 2
"""A gateway may answer from a cache this old. With 0, each read would go out to the instrument."""
READ_LIMIT, WRITE_LIMIT, MONITOR_LIMIT = (ua.NodeId(ua.Int32(i)) for i in (11705, 11707, 11714))
AT_MOST_PER_REQUEST = 500
MAX_MESSAGE_BYTES = 16 << 20
NEVER = ua.DateTime(9000, 1, 1, tzinfo=UTC)

Result = TypeVar("Result")

# Its log repeats our alarms at every retry, with tracebacks, and its debug lines hold passwords.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


class _Client(Client):
    async def open_secure_channel(self, renew: bool = False) -> None:
        """asyncua ends a token by the server's clock against ours. Its keys end by a steady one."""
        await super().open_secure_channel(renew)
        if protocol := self.uaclient.protocol:
            channel = protocol._connection
            channel.security_token.CreatedAt = channel.next_security_token.CreatedAt = NEVER


class Session:
    """One session. It is closed where the server still answers, and else by the next."""

    def __init__(self, config: OpcUaConfig, orphan: Orphan | None = None) -> None:
        patience_s = config.timeout_s if config.plain_text else SECURE_HANDSHAKE_S
        self.client = _Client(config.url, patience_s)
        self.client.name = self.client.description = "flotdose"
        self._idle_s = max(SESSION_S, 2 * (config.reread_s + config.timeout_s))
        self.client.session_timeout = round(1000 * self._idle_s)
        self.client.max_messagesize = MAX_MESSAGE_BYTES
        self.expiries: dict[str, datetime] = {}
        self._config, self._orphan = config, orphan or Orphan()
        self._limits: dict[ua.NodeId, int] = {}
        self._transport: asyncio.Transport | None = None
        self._is_active = False
        self._subscription_id = ua.IntegerId(0)
        self._published_at, self._publishes_within_s = -math.inf, 0.0

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        try:
            if not self._config.plain_text:
                self.expiries = await security.secure(self.client, self._config)
            await self._connect()
            for node in (READ_LIMIT, WRITE_LIMIT, MONITOR_LIMIT):  # singly: the limit may be 1
                [limit] = await self.read([node])
                self._limits[node] = limit.to_python() or AT_MOST_PER_REQUEST
            yield
        finally:
            impatience = asyncio.get_running_loop().call_later(GOODBYE_S, self.abort)
            with suppress(Exception):
                await self.client.close_session()
                if self._is_active and self._transport and not self._transport.is_closing():
                    self._orphan.keep(None)
            await self.client.disconnect()
            impatience.cancel()

    async def _connect(self) -> None:
        """asyncua's `connect`, without its watchdog, which gives up on a short pause."""
        client, password = self.client, read_password(self._config.password_file) or ""
        await client.connect_socket()
        if (protocol := client.uaclient.protocol) is None:
            raise ConnectionError
        self._protocol, self._transport = protocol, protocol.transport
        try:
            await client.send_hello()
            await client.open_secure_channel()
            if ticket := self._orphan.ticket:
                self._orphan.keep(None)  # one try, as a server may hang up on it
                with suppress(UaError, ValueError):
                    await self._close_orphan(ticket, password)
            await client.create_session()
            activated = await client.activate_session(self._config.username, password)
        except ConnectionError:
            if self._config.plain_text:
                raise
            # It answered a moment ago, and some give a stranger no reason.
            raise LinkError(
                Text("it hung up on our certificate. {trust_us}", trust_us=security.TRUST_US)
            ) from None
        token = client.uaclient.session.authentication_token.to_string()
        self._orphan.keep(Ticket(token, (activated.ServerNonce or b"").hex()))
        self._is_active, protocol.timeout = True, self._config.timeout_s
        client._start_renew_loop()

    async def _close_orphan(self, ticket: Ticket, password: str) -> None:
        """Activating it needs what CreateSession would have told."""
        client, policy = self.client, self.client.security_policy
        endpoint = client.find_endpoint(await client.get_endpoints(), policy.Mode, policy.URI)
        client._policy_ids = endpoint.UserIdentityTokens
        client._server_nonce = bytes.fromhex(ticket.nonce)  # type: ignore[assignment]
        policy.peer_certificate = (
            policy.peer_certificate or security.own_certificate(endpoint) or None
        )
        try:
            client.uaclient.session.restore_authentication_token(
                ua.NodeId.from_string(ticket.token)
            )
            await client.activate_session(self._config.username, password)
            await client.uaclient.close_session(True)
        finally:
            client.uaclient.session.reset_authentication_token()

    def abort(self) -> None:
        if self._transport:  # which asyncua forgets when it sees a loss
            discard_unsent_on_close(self._transport.get_extra_info("socket"))
            self._transport.abort()
        self.client.disconnect_socket()

    async def read(
        self,
        nodes: Sequence[ua.NodeId],
        attribute: ua.AttributeIds = ua.AttributeIds.Value,
        timeout_s: float | None = None,
    ) -> list[ua.DataValue]:
        async def read(chunk: list[ua.NodeId]) -> list[ua.DataValue]:
            wanted = [ua.ReadValueId(node, attribute) for node in chunk]
            request = ua.ReadRequest()
            request.Parameters = ua.ReadParameters(MaxAge=1000 * MAX_AGE_S, NodesToRead=wanted)
            answer = await self._protocol.send_request(request, timeout_s)
            response = struct_from_binary(ua.ReadResponse, answer)
            response.ResponseHeader.ServiceResult.check()
            return response.Results

        return await self._in_chunks(READ_LIMIT, nodes, read)

    async def write(self, values: Sequence[ua.WriteValue]) -> list[ua.StatusCode]:
        write = self.client.uaclient.write
        return await self._in_chunks(WRITE_LIMIT, values, lambda c: write(ua.WriteParameters(c)))

    @property
    def subscribed(self) -> bool:
        """Whether there is a subscription, and it still sends news or keep-alives."""
        return time.monotonic() - self._published_at < self._publishes_within_s

    async def subscribe(self, on_change: Callable[[int, ua.DataValue], None]) -> None:
        """`on_change` gets the handle given to `monitor`. It must only store."""

        def on_publish(result: ua.PublishResult) -> None:
            self._published_at = time.monotonic()
            for notification in result.NotificationMessage.NotificationData or ():
                if isinstance(notification, ua.DataChangeNotification):
                    for item in notification.MonitoredItems:
                        on_change(item.ClientHandle, item.Value)
                elif isinstance(notification, ua.StatusChangeNotification):  # it has ended
                    self._published_at = -math.inf

        interval_s = max(self._config.publishing_interval_s, 0.05)
        wish = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=self._config.publishing_interval_s * 1000,
            RequestedMaxKeepAliveCount=math.ceil(KEEP_ALIVE_S / interval_s),
            RequestedLifetimeCount=math.ceil(self._idle_s / interval_s),
            PublishingEnabled=True,
        )
        granted = await self.client.uaclient.create_subscription(wish, on_publish)
        keep_alive_s = granted.RevisedPublishingInterval * granted.RevisedMaxKeepAliveCount / 1000
        self._subscription_id, self._published_at = granted.SubscriptionId, time.monotonic()
        self._publishes_within_s = 2 * max(keep_alive_s, KEEP_ALIVE_S)

    async def monitor(self, nodes: Mapping[int, ua.NodeId]) -> set[int]:
        """Returns the handles that the server accepted: it refuses the others without raising."""
        sampling_ms = self._config.publishing_interval_s * 1000
        items = [
            ua.MonitoredItemCreateRequest(
                ua.ReadValueId(node, ua.AttributeIds.Value),
                ua.MonitoringMode.Reporting,
                ua.MonitoringParameters(handle, sampling_ms, QueueSize=1, DiscardOldest=True),
            )
            for handle, node in nodes.items()
        ]
        results = await self._in_chunks(
            MONITOR_LIMIT,
            items,
            lambda chunk: self.client.uaclient.create_monitored_items(
                ua.CreateMonitoredItemsParameters(self._subscription_id, ItemsToCreate=chunk)
            ),
        )
        return {h for h, result in zip(nodes, results, strict=True) if result.StatusCode.is_good()}

    async def _in_chunks(
        self,
        limit: ua.NodeId,
        items: Sequence[Any],
        request: Callable[[list[Any]], Awaitable[list[Result]]],
    ) -> list[Result]:
        size, results = self._limits.get(limit, 1), []
        for start in range(0, len(items), size):
            results += await request(list(items[start : start + size]))
        return results
