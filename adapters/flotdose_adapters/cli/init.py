"""`flotdose init` proposes a config from history."""

import sys
from functools import partial
from pathlib import Path

import click

from flotdose.settings.signals import LONGEST_SPAN_S
from flotdose_adapters.cli.options.common import FILE, Between, check_output, force_option
from flotdose_adapters.cli.options.history import HISTORY_FILE, names, read_aloud, reading_options
from flotdose_adapters.commissioning.plausibility import check_workable
from flotdose_adapters.commissioning.proposal import propose
from flotdose_adapters.commissioning.remarks import remarks
from flotdose_adapters.config.render import render_config
from flotdose_adapters.history.config import HINTS, HistoryConfig, ReadOptions

SPAN = Between(0, LONGEST_SPAN_S / 60)


@click.command()
@click.argument("files", metavar="[HISTORY]...", nargs=-1, type=HISTORY_FILE)
@click.option("--clean-ash", type=float, help="The clean coal ash to hold, in %.")
@click.option("-o", "--output", type=FILE, help="The config to write. Without it, it is printed.")
@click.option(
    "--strategy",
    type=click.Choice(["target", "paper"]),
    default="target",
    show_default=True,
    help="`target` holds clean ash on target. `paper` imitates the operators.",
)
@click.option("--inputs", callback=names, help="Input columns: a,b or feed_flow=FT101,b.")
@click.option("--outputs", callback=names, help="Dose columns: c,d or frother=FC201,d.")
@click.option(
    "--indicators",
    callback=names,
    help="Columns measured after the pumps, for the soft sensor: a,b or 'froth_*'.",
)
@click.option(
    "--span",
    type=SPAN,
    metavar="MINUTES",
    help="How long each lab sample is gathered: 0 for spot samples. On a terminal it asks.",
)
@force_option
@reading_options
def command(
    files: tuple[Path, ...],
    clean_ash: float | None,
    output: Path | None,
    strategy: str,
    inputs: list[str],
    outputs: list[str],
    indicators: list[str],
    span: float | None,
    force: bool,
    options: ReadOptions,
) -> None:
    """Propose a config, with ranges, limits and timing from history files if you have them."""
    if clean_ash is None and strategy == "target":
        raise click.UsageError("Give the ash to hold, as --clean-ash 10.5, or --strategy paper.")
    if clean_ash is not None and not 1 <= clean_ash <= 50:
        raise click.UsageError("Give --clean-ash in %, between 1 and 50, such as 10.5.")
    if (inputs or outputs or indicators) and not files:
        raise click.UsageError("Options that name columns need a HISTORY file.")
    if output:
        check_output(output, "-o", force, inputs=files)

    history = read_aloud(files, options) if files else None
    paths = tuple(_seen_from(output, file) for file in files)
    stored = options.model_dump(exclude_unset=True, exclude=HINTS)
    stored |= {"time_zone": history.zone} if history and history.zone else {}
    stored |= {"layout": history.layout.as_data()} if history else {}
    source = HistoryConfig(files=paths, **stored)
    config = propose(
        history,
        clean_ash,
        strategy=strategy,
        inputs=inputs,
        outputs=outputs,
        indicators=indicators,
        source=source,
        ask_span=partial(_span_s, span),
    )
    if history:
        check_workable(config, history)
    said = "\n".join(remarks(config, history))
    text = render_config(config, f"Proposed by `flotdose init`.\n{said}")
    if output:
        output.write_text(text, encoding="utf-8")
        click.echo(f"{said}\nWrote {output}.")
    else:
        click.echo(text, nl=False)


def _span_s(minutes: float | None, assay: str) -> float:
    if minutes is None and sys.stdin.isatty():
        question = f"Over how many minutes is a sample for {assay} gathered? 0 is a spot sample"
        minutes = click.prompt(question, default=0, type=SPAN, err=True)
    return 60 * (minutes or 0)


def _seen_from(config: Path | None, file: Path) -> Path:
    """Relative within the config's folder, so that the two can move together; else absolute."""
    file = file.resolve()
    folder = config and config.parent.resolve()
    return file.relative_to(folder) if folder and file.is_relative_to(folder) else file
