"""The options of every command that reads history files."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import click
from pydantic import ValidationError

from flotdose.errors import InputError
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.layout import DateOrder, DecimalMark
from flotdose_adapters.history.names import listed
from flotdose_adapters.history.series import History

HISTORY_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LAYOUT_HELP = "A config, or any TOML file, with a layout to follow as `inspect` shows it."
_KINDS: dict[str, Any] = {
    "date_order": click.Choice(get_args(DateOrder)),
    "decimal": click.Choice(get_args(DecimalMark)),
    "year": click.INT,
    "header_row": click.IntRange(0),
    "layout": HISTORY_FILE,
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each field of `ReadOptions`, and pass them on together as `options`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in ReadOptions.model_fields}
        given = {name: value for name, value in given.items() if value not in (None, "")}
        try:
            given |= {"layout": _layout_in(given["layout"])} if "layout" in given else {}
            options = ReadOptions(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            option, *inner = map(str, problem["loc"] or ["layout"])
            cause = " ".join([".".join(inner), problem["msg"].removeprefix("Value error, ")])
            raise click.BadParameter(cause.strip(), param_hint=_flag(option)) from None
        command(options=options, **arguments)

    for name, field in reversed(ReadOptions.model_fields.items()):
        text = LAYOUT_HELP if name == "layout" else field.description
        click.option(_flag(name), type=_KINDS.get(name), help=text)(with_options)
    return with_options


def _layout_in(path: Path) -> object:
    from flotdose_adapters.config.document import read_document

    history = read_document(path).get("history")
    if not (isinstance(history, dict) and "layout" in history):
        raise InputError(f"{path}: no [history.layout] in it. Copy the one that `inspect` shows.")
    return history["layout"]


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
