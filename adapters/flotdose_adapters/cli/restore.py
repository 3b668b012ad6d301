"""`flotdose restore` unpacks a backup."""

from pathlib import Path

import click

from flotdose_adapters.runtime.backup import restore


@click.command()
@click.argument(
    "backup", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def command(backup: Path, folder: Path) -> None:
    """Put a backup's config and state into FOLDER, ready for `flotdose run`.

    It overwrites nothing. To run it under systemd, give FILE to install.py instead.
    """
    path, to_do = restore(backup, folder)
    click.echo("\n".join([f"Restored {path}.", *to_do]))
