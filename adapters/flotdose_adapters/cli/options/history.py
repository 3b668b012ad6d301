"""Every command on history files takes these options."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import click
from pydantic import ValidationError

from flotdose_adapters.history.config import DateOrder, DecimalMark, ReadOptions
from flotdose_adapters.history.names import listed
from flotdose_adapters.history.series import History

HISTORY_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_KINDS: dict[str, Any] = {
    "date_order": click.Choice(get_args(DateOrder)),
    "decimal": click.Choice(get_args(DecimalMark)),
    "year": click.INT,
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each field of `ReadOptions`, and pass them on together as `options`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in ReadOptions.model_fields}
        try:
            options = ReadOptions(**{name: value for name, value in given.items() if value})
        except ValidationError as error:
            problem = error.errors()[0]
            flag = _flag(str(problem["loc"][0]))
            raise click.BadParameter(str(problem["ctx"]["error"]), param_hint=flag) from None
        command(options=options, **arguments)

    for name, field in reversed(ReadOptions.model_fields.items()):
        click.option(_flag(name), type=_KINDS.get(name), help=field.description)(with_options)
    return with_options


def read_aloud(paths: Iterable[Path], options: ReadOptions) -> History:
    """Read the files, and say on stderr what was left out or assumed."""
    from flotdose_adapters.history.reader import read_history  # `lab` seldom needs it.

    history = read_history(paths, options)
    for note in (*history.notes, *history.assumed()):
        click.echo(f"Note: {note}", err=True)
    return history


def names(ctx: click.Context, param: click.Parameter, value: str | None) -> list[str]:
    """The callback of an option such as `--inputs a,b`."""
    return listed(value)


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")
