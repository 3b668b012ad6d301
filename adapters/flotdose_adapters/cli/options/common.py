"""Options for files and times, and the check on a file before it is written."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click

from flotdose.errors import InputError
from flotdose_adapters.typed import moment

FILE = click.Path(dir_okay=False, path_type=Path)

config_argument = click.argument("config_path", metavar="CONFIG", type=FILE)
force_option = click.option("--force", is_flag=True, help="Replace the output file if it exists.")
listen_option = click.option(
    "--listen",
    "address",
    metavar="HOST:PORT",
    default="127.0.0.1:8470",
    show_default=True,
    help="Where the dashboard listens.",
)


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


class Between(click.FloatRange):
    """A range that also refuses NaN, which no comparison does."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def period_options(command: Callable[..., None]) -> Callable[..., None]:
    option = partial(click.option, type=moment, metavar="TIME")
    since = option("--since", help="The start: 06:00, 2027-01-04, 7d.")
    until = option("--until", help="The end, if not the journal's.")
    return since(until(command))
