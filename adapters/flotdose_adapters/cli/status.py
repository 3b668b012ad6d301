"""`flotdose status` shows what the running service is doing."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from flotdose_adapters.cli.options.common import config_argument
from flotdose_adapters.runtime.client import NotLive, ask
from flotdose_adapters.runtime.locate import OutOfReach, locate
from flotdose_adapters.runtime.screen import screen
from flotdose_adapters.translation import ENGLISH, locale_language, speaking, tr

WATCH_S = 1.0
_EXIT_CODES = {"info": 0, "warning": 1, "error": 2}


@click.command()
@config_argument
@click.option("--watch", is_flag=True, help="Refresh it each second, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
def command(config_path: Path, watch: bool, as_json: bool) -> None:
    """Show the mode, inputs, doses and why, and alarms, in the locale's language.

    The exit code is 0 if all is well, 1 with a warning alarm, 2 with an error alarm, and 3 if no
    service is dosing or advising on this config.
    """
    click.get_current_context().with_resource(speaking(ENGLISH if as_json else locale_language()))
    if not watch:
        status = _fetch(config_path)
        _show(status, as_json)
        sys.exit(_exit_code(status))
    with suppress(KeyboardInterrupt):
        while True:
            status = _fetch(config_path)
            if not as_json:
                click.clear()
            _show(status, as_json)
            time.sleep(WATCH_S)


def _fetch(config_path: Path) -> Any:
    """Only the service itself is asked, so nothing that a dead one has left can look live."""
    try:
        directory, gone = locate(config_path)
        status = {"live": True, **ask(directory, "status")}
    except NotLive as silence:
        return {"live": False, "why": str(silence)}
    except OutOfReach as trouble:
        return {"live": True, "why": str(trouble)}
    if gone:
        status["why"] = tr(
            "this service was started on {config}, which is gone. It can neither reload nor "
            "restart until that file has its name back",
            config=gone,
        )
    return status


def _show(status: dict[str, Any], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(status))
        return
    if "mode" in status or not status["live"]:
        click.echo(screen(status))
    if status["live"] and "why" in status:
        click.secho(tr("WARNING: {why}", why=status["why"]), fg="yellow", bold=True)


def _exit_code(status: dict[str, Any]) -> int:
    if not status["live"]:
        return NotLive.exit_code
    if "alarms" not in status:
        return OutOfReach.exit_code
    least = _EXIT_CODES["warning" if "why" in status else "info"]
    return max([least, *(_EXIT_CODES[alarm["severity"]] for alarm in status["alarms"])])
