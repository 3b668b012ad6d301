"""`flotdose step-test`."""

import asyncio
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

import click
import structlog

from flotdose.control.alarms import Condition
from flotdose.control.target import response
from flotdose.control.target.step_test import StepTest, plan
from flotdose.errors import ConfigError
from flotdose.ports import Cycle
from flotdose_adapters.cli.ranges import Between
from flotdose_adapters.cli.wiring import assembled, links_of, until_stopped, usual_logs
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.logs.events import rounded
from flotdose_adapters.logs.output import logging_to

log = structlog.get_logger()


@click.command(context_settings={"show_default": True})
@click.argument("path", metavar="CONFIG", type=Path)
@click.option("--size", type=click.IntRange(1, 30), default=10, help="Each step, in % of the dose.")
@click.option("--hold", type=click.IntRange(1, 480), default=60, help="Minutes at each step.")
@click.option("--rounds", type=click.IntRange(1, 20), default=2, help="Six steps make a round.")
@click.option(
    "--band",
    type=Between(0.1, 5),
    default=1.5,
    help="Stop when clean ash is this many points from its target.",
)
def command(path: Path, size: int, hold: int, rounds: int, band: float) -> None:
    """Step the doses around those in use, to learn the plant's response.

    Stop the service first. The test begins when the operator enables auto. It goes back to the
    first g/t and ends early, with status 1, on Ctrl-C, when its terminal closes, when ash leaves
    its band or is lost, or when the feed stops. Its rows go into the journal, where the service
    learns from them.
    """
    config = load_config(path)
    if config.target is None or "clean_ash" not in config.signals:
        raise ConfigError(f"{path}: a step test needs [signals.clean_ash] and target.clean_ash")
    if not config.control.write:
        raise ConfigError(f"{path}: a step test moves the pumps, so it needs control.write = true")
    steps = plan(list(config.reagents), size / 100, rounds)
    test = StepTest(steps, 60 * hold, band)
    with logging_to(sys.stdout):
        asyncio.run(until_stopped(_serve(path, config, test, hours=len(steps) * hold / 60)))
    sys.exit(1 if test.stopped_by else 0)


async def _serve(path: Path, config: Config, test: StepTest, hours: float) -> None:
    # To die with a dropped ssh session would leave the PLC dosing at the stepped g/t.
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, test.stop, "it got a SIGHUP")
    end = End(test)
    links, observers = links_of(path, config), [*usual_logs(), end]
    async with assembled(path, config, links, observers, strategy=test) as service:
        log.info("started", strategy="step test", hours=round(hours, 1))
        async with asyncio.TaskGroup() as tasks:
            dosing = tasks.create_task(service.run())
            await end.wait()
            dosing.cancel()
        record = service.controller.learner.window.record()
    found = response.optimise(record, config, None)
    ending = {"stopped_by": test.stopped_by} if test.stopped_by else {}
    log.info("summary", **ending, response=found.reason, **rounded(found.figures) or {})


class End:
    """Waits for the test's last cycle, which a signal only brings closer."""

    def __init__(self, test: StepTest) -> None:
        self._test, self._reached = test, asyncio.Event()

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        if self._test.finished:
            self._reached.set()
        return ()

    async def wait(self) -> None:
        try:
            await self._reached.wait()
        except asyncio.CancelledError:
            self._test.stop("it was interrupted")
            await self._reached.wait()
