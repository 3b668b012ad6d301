"""`flotdose run` is the dosing service."""

import asyncio
import signal
import sys
from importlib.metadata import version
from pathlib import Path

import click
import structlog

from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.runtime.assembly import assembled, links_of, until_stopped, usual_logs
from flotdose_adapters.runtime.systemd import Notifier, notifying

SWITCH_INTERVAL_S = 0.0005
"""How long a search may keep the interpreter from the cycle. Python's default is 5 ms."""

log = structlog.get_logger()


@click.command()
@click.argument("path", metavar="CONFIG", type=Path)
def command(path: Path) -> None:
    """Run the dosing service until SIGTERM or Ctrl-C. SIGHUP reloads CONFIG."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a controller to reload
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    config = load_config(path)
    with logging_to(sys.stdout), notifying() as systemd:
        asyncio.run(until_stopped(_serve(path, config, systemd)))
        log.info("stopped")


async def _serve(path: Path, config: Config, systemd: Notifier) -> None:
    links = links_of(path, config)
    async with assembled(path, config, links, usual_logs(), systemd=systemd) as service:
        control = config.control
        log.info(
            "started", version=version("flotdose"), strategy=control.strategy, write=control.write
        )
        await service.run()
