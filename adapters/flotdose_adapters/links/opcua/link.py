"""The link finds its nodes again at each connection, and writes each in its own type."""

import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from flotdose.settings.tags import HEARTBEAT, Tag
from flotdose_adapters.links.base import BaseLink, Browsed
from flotdose_adapters.links.errors import LinkError
from flotdose_adapters.links.opcua import nodes
from flotdose_adapters.links.opcua.browse import browse
from flotdose_adapters.links.opcua.config import OpcUaConfig
from flotdose_adapters.links.opcua.nodes import OF_A_READ, translate, word
from flotdose_adapters.links.opcua.orphan import Orphan
from flotdose_adapters.links.opcua.reader import Reader
from flotdose_adapters.links.opcua.session import Session
from flotdose_adapters.translation import Text, text_of

SERVER_TIME = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_CurrentTime))


class OpcUaLink(BaseLink[OpcUaConfig]):
    """The link to the nodes of one server."""

    _session: Session
    _reader: Reader

    def __init__(
        self, name: str, config: OpcUaConfig, tags: Sequence[Tag], directory: Path | None
    ) -> None:
        super().__init__(name, config, tags, config.reread_s)
        self._addresses = {tag.name: nodes.Address(config.tags[tag.name].node) for tag in tags}
        self._orphan = Orphan(config.url, directory and directory / f"{name}.session")
        self._namespaces: list[str] = []
        self._nodes: dict[str, ua.NodeId] = {}
        self._types: dict[str, ua.VariantType] = {}
        self._unverified: set[str] = set()
        """Tags to write whose type and access must be read, or read again."""

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[None]:
        self._session = session = Session(self.config, self._orphan)
        async with session.opened():
            self.expiries = session.expiries
            self._namespaces = await session.client.get_namespace_array()
            self._nodes = found = self._resolve(self._namespaces)
            for name in self.tags - found.keys():
                self._lose(
                    name,
                    Text(
                        "its namespace is not among the server's: {namespaces}",
                        namespaces=self._namespaces,
                    ),
                )
            self._types, self._unverified = {}, self.writes.keys() & found.keys()
            heard = {n: node for n, node in found.items() if n in self.reads or n == HEARTBEAT}
            self._reader = Reader(session, heard, self._take, self.config.timeout_s)
            async with aclosing(self._reader):
                await self._reader.subscribe()
                yield

    def _resolve(self, namespaces: Sequence[str]) -> dict[str, ua.NodeId]:
        resolved = {name: address.resolve(namespaces) for name, address in self._addresses.items()}
        return {name: node for name, node in resolved.items() if node is not None}

    async def _poll(self) -> None:
        await self._reader.monitor()
        await self._reader.reread([SERVER_TIME, nodes.NAMESPACES], self._verify_server)
        for name in list(self._unverified):
            try:
                wanted = await nodes.writable_type(
                    self._session, self._nodes[name], self.writes[name]
                )
            except (ValueError, UaStatusCodeError) as error:
                self._types.pop(name, None)
                self._fail(name, text_of(error))
            else:
                self._types[name] = wanted
                self._unverified.discard(name)
                self.faults.pop(name, None)

    def _verify_server(self, values: list[ua.DataValue]) -> None:
        clock, array = values
        namespaces = array.to_python()
        if namespaces != self._namespaces and self._resolve(namespaces or []) != self._nodes:
            raise LinkError(Text("its namespaces have changed. Finding the tags again"))
        if isinstance(server_time := clock.to_python(), datetime):
            self.clock_skew_s = server_time.timestamp() - time.time()

    def _take(self, name: str, value: ua.DataValue) -> None:
        status = nodes.status(value)
        if name == HEARTBEAT:
            if status.is_good():
                self._overhear(value.to_python())
        elif status.is_good():
            self._deliver(name, value.to_python())
        elif status.name in OF_A_READ:
            self._fail(name, OF_A_READ[status.name])
        else:
            self._mark_bad(
                name, Text("its quality is {name}. Check the instrument", name=status.name)
            )

    def _encode(self, name: str, raw: float) -> ua.WriteValue:
        if name not in self._types:
            raise ValueError(self.faults.get(name, Text("not found yet")))
        # PLCs refuse a write that carries a status, and most one that carries a time.
        value = ua.DataValue(nodes.variant(raw, self._types[name]), StatusCode=None)
        if self.config.write_timestamps:
            value.SourceTimestamp = ua.DateTime.now(UTC)
        return ua.WriteValue(self._nodes[name], ua.AttributeIds.Value, Value=value)

    async def _send(self, encoded: Mapping[str, ua.WriteValue]) -> dict[str, str]:
        try:
            results = await self._session.write(list(encoded.values()))
        except UaStatusCodeError as fault:  # the server has answered, so nothing is under way
            results = [ua.StatusCode(fault.code)] * len(encoded)
        answers = zip(encoded, results, strict=True)
        refused = {name: word(status) for name, status in answers if not status.is_good()}
        self._unverified.update(refused)
        return refused

    def _abort(self) -> None:
        self._session.abort()

    def cautions(self) -> Iterable[str]:
        yield from super().cautions()
        if self.connected and (why := self._reader.unsubscribed):
            yield f"it refuses a subscription ({why}), so changes come only each reread_s"
        for name, node in self._nodes.items():
            if self.config.tags[name].node.startswith("ns="):
                better = nodes.spell(node, self._namespaces)
                yield f"{name}: a PLC download may shift its namespace index. Write {better!r}"

    def _translate(self, error: Exception) -> Exception:
        return translate(error)

    async def browse(self, under: str | None, listen_s: float) -> list[Browsed]:
        session = Session(self.config)
        async with session.opened():
            return await browse(session, under)
