"""The mock plant is set up as an engineer would: export its history, run `init`, wire the tags."""

import asyncio
import math
import os
import signal
import socket
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Literal

import click
import structlog

from flotdose.control.modes import Mode
from flotdose.ports import Observer
from flotdose.settings import signals, tags
from flotdose_adapters.clock import SystemClock
from flotdose_adapters.commissioning.proposal import propose
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.render import document, render_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.reader import read_history
from flotdose_adapters.runtime.assembly import assembled, links_of
from flotdose_adapters.simulation.plant.camera import feature_names
from flotdose_adapters.simulation.plant.instruments import spans_s, write_history
from flotdose_adapters.simulation.plant.site import Site
from flotdose_adapters.simulation.rehearsals import Rehearsal
from flotdose_adapters.simulation.rig import ObservedLink, Rig
from flotdose_adapters.simulation.servers.base import LOOPBACK, FaultProxy, MockServer
from flotdose_adapters.simulation.servers.modbus import MockModbusServer
from flotdose_adapters.simulation.servers.mqtt import MockMqttServer
from flotdose_adapters.simulation.servers.opcua import MockOpcUaServer
from flotdose_adapters.simulation.servers.sparkplug import MockSparkplugServer

Protocol = Literal["opcua", "mqtt", "sparkplug", "modbus", "both", "all"]

SERVERS: dict[str, type[MockServer]] = {
    "opcua": MockOpcUaServer,
    "mqtt": MockMqttServer,
    "sparkplug": MockSparkplugServer,
    "modbus": MockModbusServer,
}
MIXES: dict[str, dict[str, tuple[str, ...]]] = {
    "both": {
        "mqtt": (signals.MAKEUP_WATER, signals.CLEAN_ASH, signals.TAILINGS_ASH, tags.PREDICTED_ASH)
    },
    "all": {
        "mqtt": (signals.TAILINGS_ASH, tags.SOFT_ASH),
        "sparkplug": (signals.MAKEUP_WATER, tags.PREDICTED_ASH),
        "modbus": (signals.CLEAN_ASH,),
    },
}
"""In a mix of protocols, tags whose names start so are on these, and the rest on OPC UA."""
# An exchange takes milliseconds, and every tag must be heard again in each.
HURRIED: dict[str, dict[str, Any]] = {
    "opcua": {"publishing_interval_s": 0, "reread_s": 0.003},
    "mqtt": {"max_messages_per_s": 100_000},
    "sparkplug": {"max_messages_per_s": 100_000, "refresh_s": 0.003},
    "modbus": {"poll_s": 0.003},
}
SCAN_S = 0.5
OPERATOR_WAITS_S = 5
FIRST_CHANGE_S, CHANGE_EVERY_S = 120, 3600
HEADING = "For the running `flotdose mock`. It is unencrypted and writes: never use it on a plant."

log = structlog.get_logger()


def proposed(site: Site, folder: Path, rehearsal: Rehearsal | None = None) -> Config:
    history_file = folder / "history.csv"
    write_history(history_file, site.history, site.start_utc)
    history, camera = read_history([history_file]), feature_names(len(site.plant.panel.camera))
    source = HistoryConfig.model_validate(
        {"files": [history_file], "layout": history.layout.as_data()}
    )
    spans = defaultdict(float, spans_s(site.plant.spec))
    config = propose(
        history, site.plant.target_ash, indicators=camera, source=source, ask_span=spans.__getitem__
    )
    return rehearsal.prepare(site, config) if rehearsal else config


def servers_for(
    site: Site, config: Config, protocol: Protocol, ports: Mapping[str, int]
) -> dict[str, MockServer]:
    """A server for each protocol in use, not yet started, by the name of its config section."""
    shown, homes = site.readings(), dict[str, list[tags.Tag]]()
    for tag in tags.tag_list(config):
        if tag.direction == "write" or tag.name in shown:
            homes.setdefault(_home(tag, protocol), []).append(tag)
    return {
        name: SERVERS[name](own, site.receive, ports.get(name, 0)) for name, own in homes.items()
    }


def _home(tag: tags.Tag, protocol: Protocol) -> str:
    if protocol not in MIXES:
        return protocol
    homes = (name for name, starts in MIXES[protocol].items() if tag.name.startswith(starts))
    return next(homes, "opcua")


def protocols_in(protocol: Protocol) -> list[str]:
    return ["opcua", *MIXES[protocol]] if protocol in MIXES else [protocol]


def wired(config: Config, sections: Mapping[str, Any]) -> Config:
    """The proposal with these link sections, confirmed and allowed to write."""
    keys = document(config) | dict(sections)
    keys["control"] |= {"write": True, "limits_confirmed": True}
    return Config.model_validate(keys)


@asynccontextmanager
async def simulated(
    site: Site,
    proposal: Config,
    path: Path,
    protocol: Protocol,
    speed: float,
    observers: Sequence[Observer],
    ports: Mapping[str, int] = {},
) -> AsyncIterator[Rig]:
    """The servers, and the service as `flotdose run` assembles it from the config at `path`."""
    async with AsyncExitStack() as stack:
        servers, proxies, sections = servers_for(site, proposal, protocol, ports), {}, {}
        for name, server in servers.items():
            await _start(server, stack)
            proxies[name] = proxy = FaultProxy(server.port)
            sections[name] = server.section(await proxy.start()) | HURRIED[name]
            stack.push_async_callback(proxy.stop)
        await asyncio.to_thread(path.write_text, render_config(wired(proposal, sections)), "utf-8")

        config = load_config(path)
        links = links_of(path, config)
        peers = {
            link.name: ObservedLink(servers[link.name], proxies[link.name], link) for link in links
        }
        rig = Rig(site, peers, speed)
        service = await stack.enter_async_context(
            assembled(
                path, config, [*peers.values()], observers, clock=rig.clock, runner=rig.runner
            )
        )
        async with rig.driving(service):
            yield rig


async def _start(server: MockServer, stack: AsyncExitStack) -> None:
    # This gives a plain error if the port is taken.
    socket.create_server((LOOPBACK, server.port)).close()
    await server.start()
    stack.push_async_callback(server.stop)


async def serve_alone(
    site: Site,
    folder: Path,
    protocol: Protocol,
    ports: dict[str, int],
    rehearsal: Rehearsal | None = None,
) -> None:
    """Serve the plant in real time, and print a config for it."""
    proposal = proposed(site, folder, rehearsal)
    servers = servers_for(site, proposal, protocol, ports)
    for number, button in ((signal.SIGUSR1, True), (signal.SIGUSR2, False)):
        asyncio.get_running_loop().add_signal_handler(number, site.press, button)
    async with AsyncExitStack() as stack:
        for server in servers.values():
            await _start(server, stack)
            await server.publish(site.readings())
        sections = {name: server.section() for name, server in servers.items()}
        copy = folder / "mock.toml"
        copy.write_text(render_config(wired(proposal, sections), HEADING), encoding="utf-8")
        click.echo(copy.read_bytes(), nl=False)
        urls = {name: section["url"] for name, section in sections.items()}
        log.info("serving", **urls, to_dose=f"flotdose run {copy}")
        await _scan(site, list(servers.values()), rehearsal)


async def _scan(site: Site, servers: list[MockServer], rehearsal: Rehearsal | None) -> None:
    clock, was = SystemClock(), site.handshake.state
    wait_s: float = OPERATOR_WAITS_S
    first_change, changed = site.now_utc + FIRST_CHANGE_S, False
    while True:
        await clock.sleep_until(site.now_utc + SCAN_S)
        if site.received.get(tags.STATUS, 0) // 100 == Mode.READY and site.handshake.alive:
            wait_s -= SCAN_S
        if wait_s <= 0:
            site.press(on=True)
        if rehearsal and changed != ((site.now_utc - first_change) // CHANGE_EVERY_S % 2 == 0):
            rehearsal.select(site, changed=(changed := not changed))
            log.info("scada", **site.selections)
        site.scan(SCAN_S)
        for server in servers:
            await server.publish(site.readings())
        if (state := site.handshake.state) != was:
            was, wait_s = state, math.inf  # from now on, only a signal presses a button
            hint = {} if site.handshake.enable else {"to_enable": f"kill -USR1 {os.getpid()}"}
            log.info("plc", state=state, **hint)
