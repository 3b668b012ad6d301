"""The OPC UA link: changes come by subscription, and a periodic read vouches for the rest."""

import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from flotdose.control.tags import Tag
from flotdose_adapters.links.base import BaseLink, Found
from flotdose_adapters.links.trouble import LinkError
from flotdose_adapters.opcua import nodes, refusals
from flotdose_adapters.opcua.browse import browse
from flotdose_adapters.opcua.config import OpcUaConfig
from flotdose_adapters.opcua.session import Session

SERVER_TIME = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_CurrentTime))


class OpcUaLink(BaseLink[OpcUaConfig]):
    name = "opcua"
    _session: Session

    def __init__(self, config: OpcUaConfig, tags: Sequence[Tag]) -> None:
        super().__init__(config, tags, config.reread_s)
        self._addresses = {tag.name: nodes.Address(config.tags[tag.name].node) for tag in tags}
        self._by_handle = dict(enumerate(self.reads, start=1))
        self._namespaces: list[str] = []
        self._nodes: dict[str, ua.NodeId] = {}
        self._unmonitored: dict[int, ua.NodeId] = {}
        self._notified: set[str] = set()
        self._types: dict[str, ua.VariantType] = {}
        self._in_doubt: set[str] = set()
        """Tags to write whose type and access must be read, or read again."""

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[None]:
        self._session = session = Session(self.config)
        async with session.opened():
            self.expiries = session.expiries
            self._namespaces = await session.client.get_namespace_array()
            self._nodes = found = self._resolve(self._namespaces)
            for name in self.tags - found.keys():
                self._fail(name, f"its namespace is not among the server's: {self._namespaces}")
            self._types, self._in_doubt = {}, self.writes.keys() & found.keys()
            self._unmonitored = {h: found[n] for h, n in self._by_handle.items() if n in found}
            if self._unmonitored:
                await session.subscribe(self._on_change)
            yield

    def _resolve(self, namespaces: Sequence[str]) -> dict[str, ua.NodeId]:
        resolved = {name: address.resolve(namespaces) for name, address in self._addresses.items()}
        return {name: node for name, node in resolved.items() if node is not None}

    async def _tend(self) -> None:
        await self._reread()
        for handle in await self._session.monitor(self._unmonitored):
            del self._unmonitored[handle]
        for name in list(self._in_doubt):
            try:
                wanted = await nodes.writable_type(
                    self._session, self._nodes[name], self.writes[name]
                )
            except ValueError as error:
                self._types.pop(name, None)
                self._fail(name, str(error))
            else:
                self._types[name] = wanted
                self._in_doubt.discard(name)
                self.faults.pop(name, None)

    async def _reread(self) -> None:
        wired = {name: node for name, node in self._nodes.items() if name in self.reads}
        self._notified.clear()
        *values, clock, array = await self._session.read(
            [*wired.values(), SERVER_TIME, nodes.NAMESPACES]
        )
        namespaces = array.to_python()
        if namespaces != self._namespaces and self._resolve(namespaces or []) != self._nodes:
            raise LinkError("its namespaces have changed. Finding the tags anew")
        if isinstance(server_time := clock.to_python(), datetime):
            self.clock_skew_s = server_time.timestamp() - time.time()
        for name, value in zip(wired, values, strict=True):
            if name not in self._notified:  # which may be newer than this
                self._take(name, value)

    def _on_change(self, handle: int, value: ua.DataValue) -> None:
        name = self._by_handle[handle]
        self._notified.add(name)
        self._take(name, value)

    def _take(self, name: str, value: ua.DataValue) -> None:
        status = nodes.status(value)
        if status.is_good():
            self._deliver(name, value.to_python())
        elif status.name in refusals.OF_A_READ:
            self._fail(name, refusals.OF_A_READ[status.name])
        else:
            self._mark_bad(name, f"its quality is {status.name}. Check the instrument")

    def _encode(self, name: str, raw: float) -> ua.WriteValue:
        if name not in self._types:
            raise ValueError(self.faults.get(name, "not found yet"))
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
        refused = {name: refusals.word(status) for name, status in answers if not status.is_good()}
        self._in_doubt.update(refused)
        return refused

    def _abort(self) -> None:
        self._session.abort()

    def cautions(self) -> Iterable[str]:
        yield from super().cautions()
        for name, node in self._nodes.items():
            if self.config.tags[name].node.startswith("ns="):
                better = nodes.spell(node, self._namespaces)
                yield f"{name}: a PLC download may shift its namespace index. Write {better!r}"

    def explain(self, error: Exception) -> str:
        return super().explain(refusals.translate(error))

    async def browse(self, under: str | None, listen_s: float) -> list[Found]:
        session = Session(self.config)
        async with session.opened():
            return await browse(session, under)
