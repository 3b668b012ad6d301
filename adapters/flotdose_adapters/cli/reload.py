"""`flotdose reload` makes the running service read its config again."""

import json
from pathlib import Path

import click

from flotdose_adapters.cli.options.common import config_argument
from flotdose_adapters.runtime.client import ask
from flotdose_adapters.runtime.locate import locate


@click.command()
@config_argument
@click.option("--quiet", is_flag=True, help="Print nothing, unless the config is refused.")
def command(config_path: Path, quiet: bool) -> None:
    """Apply a changed CONFIG to the running service, and show what changed.

    If the file is refused, the service runs on with the config that it had.
    """
    changed = ask(locate(config_path).directory, "reload")["changed"]
    if quiet:
        return
    for key, values in changed.items():
        before, after = (
            "unset" if v is None else json.dumps(v, ensure_ascii=False) for v in values
        )
        click.echo(f"{key}: {before} -> {after}")
    click.echo("Reloaded." if changed else "Reloaded. Nothing had changed.")
