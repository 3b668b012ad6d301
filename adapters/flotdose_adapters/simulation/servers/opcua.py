"""An OPC UA server that is as particular about writes as a PLC's."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.address_space import AddressSpace, AttributeService

from flotdose.settings.tags import Tag
from flotdose_adapters.simulation.servers.base import LOOPBACK, MockServer

NAMESPACE = "urn:flotdose:mock"
Type = ua.VariantType
BY_KIND = {"number": Type.Float, "integer": Type.Int32, "flag": Type.Boolean, "time": Type.DateTime}
BY_NAME = {
    "feed_concentration": (Type.Double, 1),
    "makeup_water": (Type.Int32, 0.01),
    "collector_setpoint": (Type.Int32, 0.001),
    "heartbeat": (Type.Int16, 1),
    "status": (Type.UInt16, 1),
}
"""Types and scales, mixed as they are in a plant."""

logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


class MockOpcUaServer(MockServer):
    """A server with one typed node for each tag."""

    _server: Server | None = None
    _namespace_index = 0
    misdirected = 0
    """Writes that went to the namespace which took our index in a shift."""

    async def start(self, *, shifted: bool = False, late: Collection[str] = ()) -> None:
        """`shifted` gives our old index to a look-alike. `late` tags wait for `reveal`."""
        self._server = server = Server()
        await server.init()
        server.set_endpoint(f"opc.tcp://{LOOPBACK}:{self.port}")
        server.set_server_name("flotdose mock PLC")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        server.allow_remote_admin(False)
        server.disable_clock()  # its task would hold each stop up for a second
        server.set_attribute_value_callback(
            ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_CurrentTime)),
            lambda *_: ua.DataValue(ua.Variant(datetime.now(UTC))),
        )
        server.iserver.attribute_service = _StrictWrites(server.iserver.aspace, self._written)
        if shifted:
            await self._add(server, await server.register_namespace("urn:other"), self.tags)
        self._namespace_index = await server.register_namespace(NAMESPACE)
        self._late = set(late)
        await self._add(server, self._namespace_index, [n for n in self.tags if n not in late])
        await server.start()
        self.port = server.bserver.port if server.bserver else self.port

    async def reveal(self) -> None:
        if self._server:
            await self._add(self._server, self._namespace_index, self._late)
            self._late = set()

    async def stop(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.stop()
            for session in list(server.iserver._external_sessions.values()):
                await session.close_session()  # asyncua leaves each a task, to time it out
            for task in asyncio.all_tasks():  # and loses one where a channel has had two sessions
                if getattr(task.get_coro(), "__name__", "") == "_session_watchdog_loop":
                    task.cancel()
                    await asyncio.wait([task])

    async def publish(self, values: Mapping[str, float | None]) -> None:
        for name, value in values.items():
            if self._server and name in self.tags:
                node = ua.NodeId(ua.String(name), ua.Int16(self._namespace_index))
                await self._server.write_attribute_value(node, _data_value(self.tags[name], value))

    def section(self, port: int | None = None) -> dict[str, Any]:
        tags = {}
        for name, tag in self.tags.items():
            node, (_, scale) = f"nsu={NAMESPACE};s={name}", _type_and_scale(tag)
            tags[name] = node if scale == 1 else {"node": node, "scale": scale}
        return {
            "url": f"opc.tcp://{LOOPBACK}:{port or self.port}",
            "plain_text": True,
            "tags": tags,
        }

    async def _add(self, server: Server, index: int, names: Collection[str]) -> None:
        for name in names:
            tag, node = self.tags[name], ua.NodeId(ua.String(name), ua.Int16(index))
            zero = _data_value(tag, 0).Value
            variable = await server.nodes.objects.add_variable(node, f"{index}:{name}", zero)
            if tag.direction == "write":
                await variable.set_writable()
            else:
                await server.write_attribute_value(node, _data_value(tag, None))

    def _written(self, node: ua.NodeId, raw: float) -> None:
        if node.NamespaceIndex != self._namespace_index:
            self.misdirected += 1
            return
        tag = self.tags[str(node.Identifier)]
        self._on_write(tag.name, float(raw) * _type_and_scale(tag)[1])


class _StrictWrites(AttributeService):
    """asyncua checks type and access, but takes times and statuses, as PLCs do not."""

    def __init__(self, space: AddressSpace, written: Callable[[ua.NodeId, Any], None]) -> None:
        super().__init__(space)
        self._written = written

    async def write(
        self, params: ua.WriteParameters, user: User | None = None
    ) -> list[ua.StatusCode]:
        if user is None or user.role is UserRole.Admin:  # the server itself
            return await super().write(params)
        return [await self._write_one(each, user) for each in params.NodesToWrite]

    async def _write_one(self, write: ua.WriteValue, user: User) -> ua.StatusCode:
        value = write.Value
        if value.SourceTimestamp or value.ServerTimestamp or value.StatusCode != ua.StatusCode():
            return ua.StatusCode(ua.UInt32(ua.StatusCodes.BadWriteNotSupported))
        [status] = await super().write(ua.WriteParameters([write]), user)
        if status.is_good():
            self._written(write.NodeId, value.to_python())
        return status


def _type_and_scale(tag: Tag) -> tuple[Type, float]:
    return BY_NAME.get(tag.name, (BY_KIND[tag.kind], 1))


def _data_value(tag: Tag, value: float | None) -> ua.DataValue:
    if value is None:
        return ua.DataValue(StatusCode=ua.StatusCode(ua.UInt32(ua.StatusCodes.BadSensorFailure)))
    kind, scale = _type_and_scale(tag)
    convert: dict[Type, Callable[[float], object]] = {
        Type.Float: float,
        Type.Double: float,
        Type.Boolean: bool,
        Type.DateTime: lambda seconds: datetime.fromtimestamp(seconds, UTC),
    }
    return ua.DataValue(ua.Variant(convert.get(kind, round)(value / scale), kind))
