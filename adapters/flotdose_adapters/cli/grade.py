"""`flotdose grade` switches the running service to another grade."""

from pathlib import Path

import click

from flotdose_adapters.cli.options.common import config_argument
from flotdose_adapters.runtime.client import ask
from flotdose_adapters.runtime.locate import locate


@click.command()
@config_argument
@click.argument("name", required=False)
def command(config_path: Path, name: str | None) -> None:
    """Switch the running service to the grade NAME, and list the grades.

    The doses glide to the new target. The choice outlasts a reload and a restart.
    """
    answer = ask(locate(config_path).directory, "grade", name=name)
    for each, spec in answer["grades"].items():
        in_force = "  (in force)" * (each == answer["grade"])
        click.echo(f"{each}: {spec['clean_ash']:g} ± {spec['tolerance']:g}% ash{in_force}")
    if not answer["grade"]:
        click.echo("No grade is in force, so [target] holds.")
