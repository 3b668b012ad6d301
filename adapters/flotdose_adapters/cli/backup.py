"""`flotdose backup` writes a bank's config and state into one file."""

from pathlib import Path

import click

from flotdose_adapters.cli.options.common import FILE, check_output, config_argument, force_option
from flotdose_adapters.runtime.backup import STATE, back_up
from flotdose_adapters.runtime.directory import state_directory


@click.command()
@config_argument
@click.option("-o", "--output", type=FILE, required=True, help="The file, such as bank1.zip.")
@force_option
def command(config_path: Path, output: Path, force: bool) -> None:
    """Write CONFIG, its certificates and all that the service has stored into one zip file.

    The service may be running. Passwords and private keys are left out.
    """
    state = [state_directory(config_path) / name for name in STATE]
    check_output(output, "-o", force, inputs=[config_path, *state])
    notes = back_up(config_path, output)
    click.echo("\n".join([f"Wrote {output}. It holds no password or private key.", *notes]))
