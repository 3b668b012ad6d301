"""Faults of networks, servers and the site. Each holds while its context lasts."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import cycle
from typing import NamedTuple

from flotdose.settings.signals import (
    CLEAN_ASH,
    COLLECTOR,
    FEED_CONCENTRATION,
    FEED_FLOW,
    FROTHER,
    MAKEUP_WATER,
)
from flotdose_adapters.simulation.rig import GRACE_S, PATIENCE_S, ObservedLink, Rig
from flotdose_adapters.simulation.servers.modbus import ANALYSER, PLC, MockModbusServer
from flotdose_adapters.simulation.servers.mqtt import MockMqttServer
from flotdose_adapters.simulation.servers.opcua import MockOpcUaServer
from flotdose_adapters.simulation.servers.sparkplug import MockSparkplugServer

GARBAGE = (b"", b"NaN", b"\xff\xfe\x00", b'{"values": [{"id": 1', b'{"values": 7}', b"[" * 5000)


DOWN_AT_START = "down-at-start"


@asynccontextmanager
async def killed(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    async with _failing(peer):
        await peer.server.stop()
        await _until_link_is(peer, connected=False)
        yield
        await peer.server.start()


@asynccontextmanager
async def cut(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    async with _failing(peer):
        peer.proxy.cut()
        await _until_link_is(peer, connected=False)
        yield
        peer.proxy.restore()


@asynccontextmanager
async def stalled(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    """Time-outs are real, so the link does not give up: its write stays in flight."""
    async with _failing(peer):
        peer.proxy.stall()
        yield
        peer.proxy.restore()
        await rig.service.outbox.drained()


@asynccontextmanager
async def frozen(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    async with stalled(rig, peer):
        yield
        await _until_link_is(peer, connected=False)


@asynccontextmanager
async def shifted(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    assert isinstance(peer.server, MockOpcUaServer)
    async with _failing(peer):
        await peer.server.stop()
        await _until_link_is(peer, connected=False)
        yield
        await peer.server.start(shifted=True)


@asynccontextmanager
async def late_tags(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    assert isinstance(peer.server, MockOpcUaServer)
    late = dict.fromkeys([FEED_FLOW, FEED_CONCENTRATION])
    await peer.server.stop()
    await _until_link_is(peer, connected=False)
    await peer.server.start(late=late)
    with rig.overriding(late):
        yield
    await peer.server.reveal()


@asynccontextmanager
async def retained(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    """The message is stamped as new, so only its retained flag gives it away."""
    assert isinstance(peer.server, MockMqttServer)
    async with cut(rig, peer):
        peer.silent = True
        await peer.server.retain(peer.server.message(_other_readings(rig)))
    await _until_link_is(peer, connected=True)
    yield
    peer.silent = False


@asynccontextmanager
async def back_fill(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    server = peer.server
    assert isinstance(server, MockMqttServer)
    async with _after_scans(
        rig, lambda: server.publish_raw(server.message(_other_readings(rig), age_s=600))
    ):
        yield


@asynccontextmanager
async def garbage(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    """In place of the scans: among them, which was heard last would depend on the machine."""
    server, payloads = peer.server, cycle(GARBAGE)
    assert isinstance(server, MockMqttServer)
    peer.silent = True
    async with _after_scans(rig, lambda: server.publish_raw(next(payloads))):
        yield
    peer.silent = False


@asynccontextmanager
async def node_death(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    assert isinstance(peer.server, MockSparkplugServer)
    async with _failing(peer):
        await peer.server.die()
        await _until_link_is(peer, connected=False)
        yield
        await peer.server.come_online()


@asynccontextmanager
async def lost_message(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    """A second message shows the gap at once, as plant time stands still until it is mended."""
    assert isinstance(peer.server, MockSparkplugServer)
    peer.server.loses = 1
    for _ in range(2):
        await peer.server.back_fill(rig.site.readings())
    yield


@asynccontextmanager
async def history_flush(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    server = peer.server
    assert isinstance(server, MockSparkplugServer)
    async with _after_scans(rig, lambda: server.back_fill(_other_readings(rig))):
        yield


@asynccontextmanager
async def units_away(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    assert isinstance(peer.server, MockModbusServer)
    async with _failing(peer):
        peer.server.away = {PLC, ANALYSER}
        await _until_link_is(peer, connected=False)
        yield
        peer.server.away = set()


def _other_readings(rig: Rig) -> dict[str, float]:
    """Plausible, so that screening would pass them, but not the plant's."""
    readings = {tag: value for tag, value in rig.site.readings().items() if value is not None}
    return readings | {tag: 0.75 * readings[tag] for tag in (FEED_FLOW, MAKEUP_WATER)}


@asynccontextmanager
async def _failing(peer: ObservedLink) -> AsyncIterator[None]:
    peer.failing = True
    yield
    peer.failing = False


@asynccontextmanager
async def _after_scans(rig: Rig, publish: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    async def interject() -> None:
        await publish()
        await asyncio.sleep(GRACE_S)

    rig.after_scan.append(interject)
    yield
    rig.after_scan.remove(interject)


async def _until_link_is(peer: ObservedLink, *, connected: bool) -> None:
    async with asyncio.timeout(PATIENCE_S):
        while peer.connected != connected:  # noqa: ASYNC110 (a link has no event for it)
            await asyncio.sleep(GRACE_S)


@asynccontextmanager
async def plc_stopped(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    with rig.overriding(rig.site.readings()):
        yield


@asynccontextmanager
async def bad_flow(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    with rig.overriding({FEED_FLOW: None}):
        yield


@asynccontextmanager
async def mistyped_assay(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    with rig.overriding({CLEAN_ASH: 10 * rig.site.plant.target_ash}):
        yield


@asynccontextmanager
async def feed_stop(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    rig.site.plant.trip()
    yield
    rig.site.plant.upset = None


@asynccontextmanager
async def blocked_pump(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    rig.site.blocked.add(COLLECTOR)
    yield
    rig.site.blocked.discard(COLLECTOR)


@asynccontextmanager
async def pump_in_local(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    rig.site.in_local.add(FROTHER)
    yield
    rig.site.in_local.discard(FROTHER)


@asynccontextmanager
async def clock_jump(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    rig.clock.wall_jump_s -= 86400
    yield
    rig.clock.wall_jump_s += 86400


@asynccontextmanager
async def search_crash(rig: Rig, peer: ObservedLink) -> AsyncIterator[None]:
    rig.configure("learning", reoptimise_s=1800)  # so that a search falls within the fault
    rig.runner.crashing = True
    yield
    rig.runner.crashing = False


class Fault(NamedTuple):
    """A fault has a story, a length, and perhaps a protocol that it needs."""

    story: str
    holds: Callable[[Rig, ObservedLink], AbstractAsyncContextManager[None]]
    minutes: float
    needs: str | None = None

    def victim(self, rig: Rig) -> ObservedLink:
        """The first peer, which has the handshake, unless the fault needs another."""
        return rig.peers[self.needs or next(iter(rig.peers))]


NETWORK_FAULTS = {
    DOWN_AT_START: Fault("The server is down when the service starts", killed, 5),
    "killed": Fault("The server is killed, and restarts", killed, 5),
    "frozen": Fault("The server freezes with its connections open", frozen, 5),
    "link-cut": Fault("The network drops every connection", cut, 5),
    "link-stalled": Fault("The network holds all traffic for a moment", stalled, 2),
    "shifted-namespace": Fault(
        "The server restarts with other tags at our namespace index", shifted, 5, "opcua"
    ),
    "late-tags": Fault("The server restarts without its feed tags", late_tags, 5, "opcua"),
    "retained": Fault(
        "The gateway is gone, and the broker serves its last message", retained, 5, "mqtt"
    ),
    "back-fill": Fault("The gateway sends old readings among the live ones", back_fill, 5, "mqtt"),
    "garbage": Fault("Payloads that cannot be read", garbage, 5, "mqtt"),
    "node-death": Fault("The edge node dies, and is born again", node_death, 5, "sparkplug"),
    "lost-message": Fault("A message of the edge node is lost", lost_message, 2, "sparkplug"),
    "history-flush": Fault(
        "The edge node sends stored readings among the live ones", history_flush, 5, "sparkplug"
    ),
    "units-away": Fault("The devices behind the gateway do not answer", units_away, 5, "modbus"),
}
FAULTS = NETWORK_FAULTS | {
    "plc-stopped": Fault("The PLC stops behind a gateway that stays Good", plc_stopped, 5),
    "bad-flow": Fault("The feed flow meter goes Bad", bad_flow, 15),
    "mistyped-assay": Fault("An ash result is ten times too high", mistyped_assay, 10),
    "feed-stop": Fault("The feed stops", feed_stop, 20),
    "blocked-pump": Fault("The collector line is blocked", blocked_pump, 5),
    "pump-in-local": Fault("The frother pump is switched to local", pump_in_local, 5),
    "clock-jump": Fault("The service's wall clock is set back by a day", clock_jump, 10),
    "search-crash": Fault("Re-optimisation crashes", search_crash, 35),
}
