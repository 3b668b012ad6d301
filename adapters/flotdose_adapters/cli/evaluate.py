"""`flotdose evaluate` finds out from a plant's history whether the service would work there."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import click
from rich.console import Console
from rich.progress import Progress

from flotdose.errors import InputError
from flotdose.settings.schema import Learning
from flotdose.study import assay as assay_study
from flotdose.study import forward, paper
from flotdose.study.assay import AssayStudy
from flotdose.study.result import Comparison
from flotdose_adapters.cli.options.common import check_folder
from flotdose_adapters.cli.options.history import HISTORY_FILE, names, read_aloud, reading_options
from flotdose_adapters.commissioning.outlook import outlook
from flotdose_adapters.commissioning.study_rows import assay_rows, manual_rows
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.series import History
from flotdose_adapters.reports.study import (
    ASSAY_TITLE,
    CSV_HEADER,
    OUTLOOK_TITLE,
    TITLE,
    assay_json,
    show,
    show_assay,
    show_outlook,
    study_json,
    write_predictions,
)

Found = TypeVar("Found")

NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


class Wanted(NamedTuple):
    """The forms in which a study is to be given."""

    as_json: bool
    predictions: Path | None
    report: Path | None
    sources: list[str]


@click.command()
@click.argument("files", metavar="HISTORY...", nargs=-1, required=True, type=HISTORY_FILE)
@click.option(
    "--inputs",
    callback=names,
    metavar="A,B",
    help="Or feed_flow=FT101,B. Default: the paper's five.",
)
@click.option(
    "--outputs",
    callback=names,
    metavar="C,D",
    help="Also predict these doses, as operators set them.",
)
@click.option(
    "--indicators", callback=names, metavar="E,F", help="For the soft sensor, or 'froth_*'."
)
@click.option("--assay", metavar="COLUMN", help="Study the soft sensor alone, for this column.")
@click.option(
    "--late-rows",
    type=click.IntRange(min=1),
    metavar="N",
    help="The assay is known this many rows after its own.",
)
@click.option(
    "--lags",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Give every model the inputs and doses of the previous N rows.",
)
@click.option("--paper", "as_paper", is_flag=True, help="Follow the paper's method to the letter.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@click.option("--predictions", type=NEW_FILE, metavar="CSV", help="Write every prediction.")
@click.option("--report", type=NEW_FILE, metavar="HTML", help="Write a page with the figures.")
@reading_options
def command(
    files: tuple[Path, ...],
    inputs: list[str],
    outputs: list[str],
    indicators: list[str],
    assay: str | None,
    late_rows: int | None,
    lags: int,
    as_paper: bool,
    as_json: bool,
    predictions: Path | None,
    report: Path | None,
    options: ReadOptions,
) -> None:
    """Find out whether the service would work on your plant.

    It says how ash answers the doses, and what is missing. With --outputs or --paper it predicts
    the operators' doses. With --assay it studies the soft sensor alone.
    """
    if assay and (inputs or outputs or lags or as_paper):
        raise click.UsageError("With --assay, name the signals with --indicators alone.")
    if bool(assay) != bool(late_rows):
        raise click.UsageError("--assay and --late-rows go together.")
    titles = [ASSAY_TITLE] if assay else [OUTLOOK_TITLE, TITLE]
    _check_target(predictions, "--predictions", CSV_HEADER)
    _check_target(report, "--report", *(f"<title>{title}</title>" for title in titles))
    if predictions and report and predictions.resolve() == report.resolve():
        raise InputError(f"--predictions and --report both name {report}. Give two names.")

    history = read_aloud(files, options)
    wanted = Wanted(as_json, predictions, report, [file.name for file in files])
    if assay and late_rows:
        table = assay_rows(history, assay, indicators)
        _give_assay(_with_progress(partial(assay_study.study, table, late_rows)), history, wanted)
    else:
        _give_study(history, inputs, outputs, indicators, lags, wanted, as_paper=as_paper)


def _give_study(
    history: History,
    inputs: list[str],
    outputs: list[str],
    indicators: list[str],
    lags: int,
    wanted: Wanted,
    *,
    as_paper: bool,
) -> None:
    ahead, study, as_json = None, None, wanted.as_json
    if not as_paper:
        ahead = _with_progress(partial(outlook, history, inputs, outputs, indicators))
    of_doses = bool(as_paper or outputs or lags or wanted.predictions)
    if ahead and not as_json:
        show_outlook(ahead, alone=not of_doses)
    if of_doses or as_json:
        # The JSON always has `models`. Unless doses were asked for, it need not wait for a year.
        newest = None if of_doses else Learning().window_rows
        table, notes = manual_rows(history, inputs, outputs, as_recorded=as_paper, newest=newest)
        for note in notes:
            click.echo(f"Note: {note}", err=True)
        table, history = table.lagged(lags), replace(history, notes=(*history.notes, *notes))
        study = paper.study(table) if as_paper else _with_progress(partial(forward.study, table))
        _save_predictions(study.headline, history, wanted.predictions)
    if wanted.report:
        from flotdose_adapters.reports.study_page import render  # Matplotlib is slow to import.

        page = render(study if of_doses else None, ahead, wanted.sources, history.notes)
        _save_page(page, wanted.report)
    if study and as_json:
        click.echo(study_json(study, ahead))
    elif study:
        show(study, aside=bool(ahead))


def _give_assay(study: AssayStudy, history: History, wanted: Wanted) -> None:
    _save_predictions(study.tested, history, wanted.predictions)
    if wanted.report:
        from flotdose_adapters.reports.study_page import render_assay

        _save_page(render_assay(study, wanted.sources, history.notes), wanted.report)
    if wanted.as_json:
        click.echo(assay_json(study))
    else:
        show_assay(study)


def _save_predictions(comparison: Comparison, history: History, path: Path | None) -> None:
    if path:
        write_predictions(comparison, path, timed=history.timed)
        click.echo(f"Wrote {path}.", err=True)


def _save_page(page: str, path: Path) -> None:
    path.write_text(page, encoding="utf-8")
    click.echo(f"Wrote {path}.", err=True)


def _check_target(path: Path | None, option: str, *marks: str) -> None:
    """Only an earlier output of the same option, known by one of its `marks`, may be replaced."""
    if path is None:
        return
    if str(path) == "-":
        raise InputError(f"{option} writes a file. Give it a name.")
    check_folder(path, option)
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1000)
        if start and not any(mark.encode() in start for mark in marks):
            raise InputError(f"{path} exists and holds something else. Give {option} another name.")


def _with_progress(work: Callable[[Callable[[float], None]], Found]) -> Found:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Studying", total=1)
        return work(lambda part: progress.advance(task, part))
