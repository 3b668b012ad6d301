"""The service is put together here, for `run`, `step-test` and `simulate` alike."""

import asyncio
import signal
from collections.abc import AsyncIterator, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from flotdose.control.step import Controller
from flotdose.errors import ConfigError
from flotdose.learning.learner import Runner
from flotdose.model.monitor import f_quantile
from flotdose.ports import Clock, Link, Observer
from flotdose.service import Service
from flotdose.strategies.base import Strategy
from flotdose_adapters.clock import SystemClock
from flotdose_adapters.config.schema import Config
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.journal.recall import recall
from flotdose_adapters.journal.recorder import recording
from flotdose_adapters.links.protocols import new_link
from flotdose_adapters.logs.events import DoseLog, EventLog, HealthLog
from flotdose_adapters.runtime.console import Console
from flotdose_adapters.runtime.directory import only_instance, state_directory
from flotdose_adapters.runtime.follower import Follower
from flotdose_adapters.runtime.locate import request_repair
from flotdose_adapters.runtime.reload import Reloader
from flotdose_adapters.runtime.repair import serving_with_repair
from flotdose_adapters.runtime.systemd import Notifier
from flotdose_adapters.runtime.warm_start import WarmStart


def links_of(path: Path, config: Config) -> list[Link]:
    if missing := config.unwired():
        raise ConfigError(
            f"{path}: no tag for {', '.join(missing)}. Add them to a link's tags, such as "
            "[opcua.tags]; `flotdose browse` lists lines to paste"
        )
    directory, sections = state_directory(path), config.link_sections().items()
    return [new_link(name, each, config.tags_of(each), directory) for name, each in sections]


def usual_logs() -> list[Observer]:
    return [EventLog(), DoseLog(), HealthLog()]


@asynccontextmanager
async def assembled(
    path: Path,
    config: Config,
    links: Sequence[Link],
    observers: Sequence[Observer],
    *,
    clock: Clock | None = None,
    runner: Runner | None = None,
    strategy: Strategy | None = None,
    systemd: Notifier | None = None,
) -> AsyncIterator[Service]:
    """The one service on this config, with its journal and console, and all that it had learnt.

    Only the service that reports to `systemd` is the lasting one, which reloads its config.
    """
    f_quantile(1, 1)  # Its first call imports scipy, which would hold up a cycle for seconds.
    clock = clock or SystemClock()
    directory = state_directory(path)
    async with AsyncExitStack() as stack:
        request_repair(directory)  # a service whose directory was deleted locks a new one
        stack.enter_context(only_instance(directory))
        runner = runner or stack.enter_context(ThreadPoolExecutor(1, "search"))
        wired = {tag for link in links for tag in link.tags}
        controller = Controller(config, wired, runner, strategy)
        warm_start, scales = WarmStart(path, config), config.scales()
        history = await warm_start.before_the_start()
        follower = Follower(Ledger(directory, config), controller, clock)
        rescaled = recall(controller, directory, clock.now(), history, scales)
        journal = stack.enter_context(
            recording(controller, directory, config.journal.retention_days, scales, rescaled)
        )
        reloader = None
        if systemd:
            reloader = Reloader(path, config, controller, systemd)
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reloader.on_signal)
            observers = [*observers, systemd, reloader]
        console = Console(controller, reloader, follower)
        await stack.enter_async_context(follower.following())
        await stack.enter_async_context(serving_with_repair(console, directory))
        await stack.enter_async_context(warm_start.beside(controller, clock))
        yield Service(
            controller, links, clock, [*observers, journal, follower, warm_start, console]
        )


async def until_stopped(work: Coroutine[None, None, None]) -> None:
    """Do the work until it ends, or until SIGTERM or Ctrl-C cancels it."""
    task = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGINT):
        # Once only: a second signal must not cut the disconnects short.
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: task.cancelling() or task.cancel()
        )
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
