"""`flotdose mock` serves the mock plant in real time, for `run` or any other client."""

import asyncio
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from flotdose_adapters.cli.options.plant import plant_options, port_options, protocol_option
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.runtime.assembly import until_stopped
from flotdose_adapters.simulation.plant.site import Site
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.rehearsals import REHEARSALS
from flotdose_adapters.simulation.serving import Protocol, serve_alone


@click.command()
@protocol_option
@click.option(
    "--scenario",
    type=click.Choice(list(REHEARSALS)),
    help="Serve that tag too. It changes after 2 min, and then back and forth every hour.",
)
@port_options
@plant_options
def command(
    spec: PlantSpec, protocol: Protocol, ports: dict[str, int], scenario: str | None
) -> None:
    """Serve the mock plant on loopback until Ctrl-C, and print a config for it.

    \b
      flotdose mock > mock.toml
      flotdose run mock.toml       # in another terminal

    The operator enables the service once, when it is first ready. After that, SIGUSR1 presses
    the enable button and SIGUSR2 the disable button.
    """
    site = Site(spec, time.time() // 1, spec.history_min)
    with logging_to(sys.stderr), TemporaryDirectory(prefix="flotdose-") as folder:
        rehearsal = REHEARSALS.get(scenario or "")
        asyncio.run(until_stopped(serve_alone(site, Path(folder), protocol, ports, rehearsal)))
