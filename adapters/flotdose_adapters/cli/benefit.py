"""`flotdose benefit` estimates what the service would earn, and plans the trial that proves it."""

import secrets
from datetime import date, datetime, timedelta
from pathlib import Path

import click
import numpy as np

from flotdose.errors import InputError
from flotdose.intake.readings import Frame
from flotdose.intake.view import views
from flotdose_adapters.benefit import plan
from flotdose_adapters.benefit.case import business_case
from flotdose_adapters.benefit.paired import LEAST_PAIRS, MOST_PAIRS
from flotdose_adapters.benefit.spread import spreads, surrogate_of
from flotdose_adapters.cli.options.common import FILE, check_output, config_argument, force_option
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.reader import read_configured
from flotdose_adapters.reports import benefit as shown
from flotdose_adapters.translation import locale_language, speaking


@click.command()
@config_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@click.option("--report", type=FILE, metavar="HTML", help="Write the case as one page.")
@force_option
@click.option("--plan", "planning", is_flag=True, help="Schedule shifts in auto and in manual.")
@click.option(
    "--pairs",
    type=click.IntRange(LEAST_PAIRS, MOST_PAIRS),
    help="For --plan: so many pairs, instead of what the history calls for.",
)
@click.option(
    "--start",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="For --plan: the first day, if not tomorrow.",
)
@click.option("--seed", type=click.IntRange(0), help="For --plan: draw the same lots again.")
def command(
    config_path: Path,
    as_json: bool,
    report: Path | None,
    force: bool,
    planning: bool,
    pairs: int | None,
    start: datetime | None,
    seed: int | None,
) -> None:
    """Estimate from the config's history what dosing in auto would earn.

    With --plan, schedule the trial that proves it. Text and page are in the locale's language.
    """
    if planning and report:
        raise click.UsageError("--report writes the business case. Leave out --plan.")
    if not planning and (pairs, start, seed) != (None, None, None):
        raise click.UsageError("--pairs, --start and --seed need --plan.")
    if start and not 2000 <= start.year <= 2200:
        raise click.UsageError("--start needs a year from 2000 to 2200.")
    config = load_config(config_path)
    if report:
        check_output(report, "--report", force, inputs=[config_path, *config.history.files])
    if not (config.history.files or pairs):
        raise InputError(f"{config_path}: history.files: name the plant's history to estimate from")
    recorded = _recorded(config) if config.history.files else []
    if planning:
        needed = None if pairs else _needed(recorded, config)
        first = start.date() if start else date.today() + timedelta(1)  # noqa: DTZ011
        seed = secrets.randbelow(10**6) if seed is None else seed
        running = np.array([view.now for view in views(recorded, config) if view.settled])
        shifts = plan.schedule(pairs or needed or 0, first, running, config, seed)
        with speaking(locale_language()):
            told = shown.plan_json if as_json else shown.plan_text
            click.echo(told(shifts, needed, seed))
        return
    case = business_case(surrogate_of(recorded, config))
    with speaking(locale_language()):
        click.echo(shown.case_json(case) if as_json else shown.case_text(case))
        if report:
            report.write_text(shown.case_page(config_path.stem, case), encoding="utf-8")
            click.echo(f"Wrote {report}.", err=True)


def _recorded(config: Config) -> list[Frame]:
    history = read_configured(config.history)
    if not history.timed:
        raise InputError(f"{config.history.files[0]}: the estimate needs a time for each row.")
    return list(frames(history, config.history, config, last_rows=config.learning.window_rows))


def _needed(recorded: list[Frame], config: Config) -> int:
    try:
        plant = surrogate_of(recorded, config)
    except InputError as error:
        raise InputError(f"{error} Or choose the trial's length with --pairs.") from None
    if not (pairs := plan.pairs_for(plant, spreads(plant, plant.sampling))):
        raise InputError(
            f"By this history, even {MOST_PAIRS} pairs of shifts may not show a difference. "
            "To run a trial anyway, choose its length with --pairs."
        )
    return pairs
