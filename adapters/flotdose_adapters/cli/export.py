"""`flotdose export` writes the journal as a history file."""

import csv
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from flotdose_adapters.cli.options.common import (
    FILE,
    check_output,
    config_argument,
    force_option,
    period_options,
)
from flotdose_adapters.config.load import load_config
from flotdose_adapters.history.names import is_unit
from flotdose_adapters.journal.database import JOURNAL
from flotdose_adapters.journal.period import export_columns, export_lines, period_of
from flotdose_adapters.runtime.directory import state_directory


@click.command()
@config_argument
@click.option("-o", "--output", type=FILE, help="The CSV file. Without it, it is printed.")
@period_options
@force_option
def command(
    config_path: Path, output: Path | None, since: float | None, until: float | None, force: bool
) -> None:
    """Write the journal, or a period of it, as a CSV file that `evaluate` and `init` read."""
    config, directory = load_config(config_path), state_directory(config_path)
    if output:
        check_output(output, "-o", force, inputs=[config_path, directory / JOURNAL])
    # A name is letters and digits, and a unit is shown only if it is one: no cell is a formula.
    sections = (config.assays | config.signals | config.reagents).items()
    headings = {name: f"{name} ({each.unit})" for name, each in sections if is_unit(each.unit)}
    with (
        period_of(directory, config, since, until) as period,
        # Excel reads UTF-8 only after a byte order mark.
        output.open("w", encoding="utf-8-sig") if output else nullcontext(sys.stdout) as file,
    ):
        columns = export_columns(period)
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writerow({name: headings.get(name, name) for name in columns})
        writer.writerows(export_lines(period))
    if output:
        click.echo(f"Wrote {output}.")
