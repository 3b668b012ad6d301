"""The files that commands are given, and the care that they take before writing one."""

from collections.abc import Iterable
from pathlib import Path

import click

from flotdose.errors import InputError

FILE = click.Path(dir_okay=False, path_type=Path)

config_argument = click.argument("config_path", metavar="CONFIG", type=FILE)
force_option = click.option("--force", is_flag=True, help="Replace the output file if it exists.")


def check_folder(path: Path, option: str) -> None:
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. Make it, or give {option} another.")


def check_output(path: Path, option: str, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Not even `force` replaces one of the command's own `inputs`."""
    check_folder(path, option)
    if not path.exists():
        return
    if any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path} is what this command reads. Give {option} another name.")
    if not force:
        raise InputError(f"{path} exists. Give {option} another name, or --force to replace it.")
