"""Options that choose a mock plant for `trial`, `simulate` and `mock`."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

import click

from flotdose_adapters.links.protocols import SECTIONS
from flotdose_adapters.simulation.plant.spec import (
    AshSource,
    Optics,
    PlantSpec,
    random_plant,
    with_ash_source,
)

protocol_option = click.option(
    "--protocol",
    type=click.Choice(["opcua", "mqtt", "sparkplug", "modbus", "both", "all"]),
    default="both",
    show_default=True,
    help="With both, the assays and the make-up water are on MQTT and the rest on OPC UA. "
    "With all, each of the four has some tags.",
)


def plant_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put it nearest the function, which then gets the plant as `spec`."""

    @click.option("--seed", default=0, help="Chooses the disturbances and the noise.")
    @click.option(
        "--random-plant",
        "is_random",
        is_flag=True,
        help="Let the seed also choose the plant: its size, kinetics, sampling and operators.",
    )
    @click.option(
        "--ash",
        type=click.Choice(get_args(AshSource)),
        default="analyser",
        show_default=True,
        help="What measures clean ash. With both, the analyser is biased.",
    )
    @click.option("--continuous", is_flag=True, help="Never stop. Otherwise it stands 8 h a day.")
    @click.option("--camera", is_flag=True, help="Add a froth camera, for the soft sensor.")
    @functools.wraps(command)
    def with_plant(
        seed: int, is_random: bool, ash: AshSource, continuous: bool, camera: bool, **arguments: Any
    ) -> None:
        spec = random_plant(seed, ash) if is_random else with_ash_source(PlantSpec(seed=seed), ash)
        spec = replace(spec, stop_h=0) if continuous else spec
        spec = replace(spec, camera=Optics()) if camera else spec
        command(spec=spec, **arguments)

    return with_plant


def port_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each mock server's port, and pass them on together as `ports`."""

    @functools.wraps(command)
    def with_ports(**arguments: Any) -> None:
        command(ports={name: arguments.pop(f"{name}_port") for name in SECTIONS}, **arguments)

    for name in reversed(SECTIONS):
        kind = click.IntRange(0, 65535)
        click.option(f"--{name}-port", type=kind, default=0, help="Without it, a free one.")(
            with_ports
        )
    return with_ports
