"""`flotdose lab` enters, corrects, withdraws, lists and imports the lab's results."""

import os
import pwd
import sys
from pathlib import Path
from typing import Any

import click

from flotdose.errors import InputError
from flotdose.settings.signals import FEED_ASH, TAILINGS_ASH
from flotdose_adapters import typed
from flotdose_adapters.cli.options.common import config_argument
from flotdose_adapters.cli.options.history import read_aloud, reading_options
from flotdose_adapters.history.config import HistoryConfig, ReadOptions
from flotdose_adapters.lab import receipts
from flotdose_adapters.lab.desk import Desk, Entry, Outlier, desk_of
from flotdose_adapters.runtime.locate import locate
from flotdose_adapters.times import duration, local
from flotdose_adapters.translation import locale_language, speaking, term, tr

LISTED_S = 7 * 86400


@click.command()
@config_argument
@click.argument("value", type=typed.number, required=False)
@click.option(
    "--sampled",
    metavar="TIME",
    help="When the sample was taken, or a composite ended: 07:15, '01-04 07:15', or 45m ago.",
)
@click.option("--tailings", type=typed.number, metavar="ASH", help="The sample's tailings ash.")
@click.option("--feed", type=typed.number, metavar="ASH", help="The sample's feed ash.")
@click.option(
    "--span", type=typed.span, metavar="TIME", help="How long a composite was gathered: 2h."
)
@click.option("--assay", metavar="NAME", help="Which assay VALUE is, if not the lab's clean ash.")
@click.option("--confirm", is_flag=True, help="Take a value that is far from the nearest result.")
@click.option("--list", "lists", is_flag=True, help="List the last week's samples.")
@click.option(
    "--correct", metavar="SAMPLE", help="Give this sample of the list other values or another time."
)
@click.option("--withdraw", metavar="SAMPLE", help="Take this sample back, or only its --assay.")
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Enter a workbook or CSV file.",
)
@reading_options
def command(
    config_path: Path, lists: bool, file: Path | None, options: ReadOptions, **given: Any
) -> None:
    """Enter a sample, such as 10.7 for 10.7% clean ash. The service need not be running.

    \b
      flotdose lab bank1.toml 10.7 --tailings 61.5 --sampled 07:15
      flotdose lab bank1.toml --list
      flotdose lab bank1.toml 10.1 --correct 12
      flotdose lab bank1.toml --file today.xlsx

    The options after --file say how to read it, as they do for `inspect`.
    """
    typing = any(given[key] is not None for key in given if key != "confirm")
    if lists + bool(file) + typing != 1:
        raise click.UsageError(
            "Give a value with --sampled, or one of --list, --correct, --withdraw and --file."
        )
    with speaking(locale_language()):
        directory = locate(config_path).directory
        desk, now = desk_of(config_path, directory), receipts.time_at(directory)
        if lists:
            _list(desk, now)
        elif file:
            _import(desk, directory, file, options, now, confirmed=given["confirm"])
        else:
            try:
                click.echo(
                    receipts.entered(desk, directory, _entry(desk, now, **given), _user(), now)
                )
            except Outlier as outlier:
                raise Outlier(
                    tr("{refusal}. If it is right, add --confirm", refusal=outlier)
                ) from None


def _entry(
    desk: Desk,
    now: float,
    assay: str | None,
    withdraw: str | None,
    correct: str | None,
    sampled: str | None,
    **given: Any,
) -> Entry:
    values = {assay or desk.clean_ash: given["value"]}
    values = {TAILINGS_ASH: given["tailings"], FEED_ASH: given["feed"]} | values
    values = {name: value for name, value in sorted(values.items()) if value is not None}
    if withdraw:
        if values or correct or sampled:
            raise click.UsageError("--withdraw takes no value, and no time.")
        names = [assay] if assay else desk.find(withdraw).results
        return Entry(dict.fromkeys(names), sample=withdraw)
    if not (correct or (values and sampled)):
        raise click.UsageError("Give a value and --sampled, such as: 10.7 --sampled 07:15")
    entry = Entry(values, None, given["span"], correct or "", confirmed=given["confirm"])
    if sampled is None:
        return entry
    try:
        return entry._replace(
            sampled=typed.sampling_time(sampled, now), is_relative=typed.is_relative(sampled)
        )
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--sampled") from None


def _list(desk: Desk, now: float) -> None:
    for sample in reversed(desk.listed(now - LISTED_S)):
        results = [f"{term(name)} {each.value:g}" for name, each in sample.results.items()]
        if span_s := sample.last.span_s:
            results.append(tr("over {span}", span=duration(span_s)))
        if sample.struck:
            old = (
                f"{term(e.signal)} {e.value:g} {local(e.sampled, typed.LISTED)}"
                for e in sample.struck
            )
            results.append(tr("struck out: {results}", results=tr(", ").join(old)))
        when, who = local(sample.sampled, typed.LISTED), sample.last.by or tr("by tag")
        click.echo(f"{sample.id:>11}  {when}  {'  '.join(results)}  ({who})")


def _import(
    desk: Desk, directory: Path, file: Path, options: ReadOptions, now: float, *, confirmed: bool
) -> None:
    from flotdose_adapters.lab import sheet  # Only a file needs the reader, which is slow to load.

    names = getattr(desk.ledger.settings, "history", HistoryConfig())
    entries = sheet.entries_of(file, read := read_aloud([file], options), desk, names)
    entered, known, refusals, has_outliers = sheet.import_entries(
        desk, entries, _user(), now, confirmed=confirmed
    )
    click.echo(
        tr(
            "Results entered: {entered}. Known already: {known}. Refused: {refused}.",
            entered=entered,
            known=known,
            refused=len(refusals),
        )
    )
    if entered and (waiting := receipts.passed_on(directory)):
        click.echo(waiting)
    for refusal in (*sheet.unread(read, desk, names), *refusals):
        click.echo(f"{file}: {refusal}", err=True)
    if has_outliers:
        click.echo(tr("If the far values are right, import it again with --confirm."), err=True)
    if refusals:
        sys.exit(InputError.exit_code)


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"
