"""`flotdose step-test` steps the doses to learn the plant's response."""

import asyncio
import sys
from pathlib import Path

import click

from flotdose.errors import ConfigError
from flotdose.strategies.step_test import StepTest, plan
from flotdose_adapters.cli.options.common import Between
from flotdose_adapters.commissioning.step_test import run_step_test
from flotdose_adapters.config.load import load_config
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.runtime.assembly import until_stopped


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
    first g/t and ends early, with status 1, on Ctrl-C, when its terminal closes, or when ash leaves
    its band or is lost. A stop of the feed only pauses it. Its rows go into the journal, where the
    service learns from them.
    """
    config = load_config(path)
    if config.target is None or "clean_ash" not in config.signals:
        raise ConfigError(f"{path}: a step test needs [signals.clean_ash] and target.clean_ash")
    if not config.control.write:
        raise ConfigError(f"{path}: a step test moves the pumps, so it needs control.write = true")
    steps = plan(list(config.reagents), size / 100, rounds)
    test = StepTest(steps, 60 * hold, band)
    with logging_to(sys.stdout):
        asyncio.run(until_stopped(run_step_test(path, config, test, hours=len(steps) * hold / 60)))
    sys.exit(1 if test.stopped_by else 0)
