"""`flotdose mock`: the mock plant alone, in real time, for `run` or any other client."""

import asyncio
import math
import os
import signal
import socket
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import structlog

from flotdose.control import tags
from flotdose.control.modes import Mode
from flotdose_adapters.cli.plant_options import plant_options, protocol_option
from flotdose_adapters.cli.wiring import until_stopped
from flotdose_adapters.clock import SystemClock
from flotdose_adapters.config.render import render_config
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.mock.commissioning import Protocol, fronts_for, proposed, wired
from flotdose_adapters.mock.servers.front import LOOPBACK, Front
from flotdose_adapters.mock.site import Site
from flotdose_adapters.mock.spec import PlantSpec

SCAN_S = 0.5
OPERATOR_WAITS_S = 5
HEADING = "For the running `flotdose mock`. It is unencrypted and writes: never use it on a plant."
PORT = click.IntRange(0, 65535)

log = structlog.get_logger()


@click.command()
@protocol_option
@click.option("--opcua-port", type=PORT, default=0, help="Without it, a free one.")
@click.option("--mqtt-port", type=PORT, default=0, help="Without it, a free one.")
@plant_options
def command(spec: PlantSpec, protocol: Protocol, opcua_port: int, mqtt_port: int) -> None:
    """Serve the mock plant on loopback until Ctrl-C, and print a config for it.

    \b
      flotdose mock > mock.toml
      flotdose run mock.toml       # in another terminal

    The operator enables the service once, when it is first ready. After that, SIGUSR1 presses
    the enable button and SIGUSR2 the disable button.
    """
    site = Site(spec, time.time() // 1, spec.history_min)
    ports = {"opcua": opcua_port, "mqtt": mqtt_port}
    with logging_to(sys.stderr), TemporaryDirectory(prefix="flotdose-") as folder:
        asyncio.run(until_stopped(_serve(site, Path(folder), protocol, ports)))


async def _serve(site: Site, folder: Path, protocol: Protocol, ports: dict[str, int]) -> None:
    proposal = proposed(site, folder)
    fronts = fronts_for(site, proposal, protocol, ports)
    for number, button in ((signal.SIGUSR1, True), (signal.SIGUSR2, False)):
        asyncio.get_running_loop().add_signal_handler(number, site.press, button)
    async with AsyncExitStack() as stack:
        for front in fronts.values():
            socket.create_server((LOOPBACK, front.port)).close()  # a plain error if it is taken
            await front.start()
            stack.push_async_callback(front.stop)
            await front.publish(site.readings())
        sections = {name: front.section() for name, front in fronts.items()}
        copy = folder / "mock.toml"
        copy.write_text(render_config(wired(proposal, sections), HEADING), encoding="utf-8")
        click.echo(copy.read_bytes(), nl=False)
        urls = {name: section["url"] for name, section in sections.items()}
        log.info("serving", **urls, to_dose=f"flotdose run {copy}")
        await _scan(site, list(fronts.values()))


async def _scan(site: Site, fronts: list[Front]) -> None:
    clock, was = SystemClock(), site.handshake.state
    wait_s: float = OPERATOR_WAITS_S
    while True:
        await clock.sleep_until(site.now_utc + SCAN_S)
        if site.received.get(tags.STATUS, 0) // 100 == Mode.READY and site.handshake.alive:
            wait_s -= SCAN_S
        if wait_s <= 0:
            site.press(on=True)
        site.scan(SCAN_S)
        for front in fronts:
            await front.publish(site.readings())
        if (state := site.handshake.state) != was:
            was, wait_s = state, math.inf  # from now on, only a signal presses a button
            hint = {} if site.handshake.enable else {"to_enable": f"kill -USR1 {os.getpid()}"}
            log.info("plc", state=state, **hint)
