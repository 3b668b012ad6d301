"""`flotdose tags` lists a config's tags, for whoever sets up the PLC and the SCADA."""

import csv
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from flotdose_adapters.cli.options.common import FILE, check_output, config_argument, force_option
from flotdose_adapters.commissioning.tag_sheet import tag_sheet
from flotdose_adapters.config.load import load_config


@click.command()
@config_argument
@click.option("-o", "--output", type=FILE, help="The CSV file. Without it, it is printed.")
@force_option
def command(config_path: Path, output: Path | None, force: bool) -> None:
    """List every tag that CONFIG may wire, with its type, unit, meaning and address."""
    lines = tag_sheet(load_config(config_path))
    if output:
        check_output(output, "-o", force, inputs=[config_path])
    with output.open("w", encoding="utf-8-sig") if output else nullcontext(sys.stdout) as file:
        writer = csv.DictWriter(file, list(lines[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(lines)
    if output:
        click.echo(f"Wrote {output}.")
