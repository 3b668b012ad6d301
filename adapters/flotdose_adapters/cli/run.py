"""`flotdose run`."""

import asyncio
import signal
import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import click
import structlog

from flotdose.control.alarms import Alarm, Condition
from flotdose.control.step import Controller
from flotdose.errors import ConfigError
from flotdose.ports import Cycle
from flotdose_adapters.cli.wiring import assembled, links_of, until_stopped, usual_logs
from flotdose_adapters.config.changes import changes
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.systemd import Notifier, notifying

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
    reloader = Reloader(path, config, systemd)
    observers = [*usual_logs(), systemd, reloader]
    async with assembled(path, config, links_of(path, config), observers) as service:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, reloader.reload, service.controller)
        control = config.control
        log.info(
            "started", version=version("flotdose"), strategy=control.strategy, write=control.write
        )
        await service.run()


class Reloader:
    """Applies a changed config between two cycles, or keeps an alarm up while it is refused."""

    def __init__(self, path: Path, config: Config, systemd: Notifier) -> None:
        self._path, self._config, self._systemd = path, config, systemd
        self._refusal: list[Condition] = []

    def reload(self, controller: Controller) -> None:
        with self._systemd.reloading():
            try:
                config = load_config(self._path)
                changed = changes(self._path, self._config, config)
            except ConfigError as error:
                log.warning("reload_refused", why=str(error))
                self._refusal = [Condition(Alarm.CONFIG_REFUSED, "", str(error))]
                return
            self._config, self._refusal = config, []
            controller.reconfigure(config)
            log.info("reloaded", changed=changed)

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        return self._refusal
