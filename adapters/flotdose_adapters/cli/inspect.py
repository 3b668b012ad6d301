"""`flotdose inspect` shows what was read from history files."""

import json
from pathlib import Path

import click

from flotdose_adapters.cli.options.history import HISTORY_FILE, read_aloud, reading_options
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.reports.history import describe, show


@click.command()
@click.argument("files", metavar="HISTORY...", nargs=-1, required=True, type=HISTORY_FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@reading_options
def command(files: tuple[Path, ...], as_json: bool, options: ReadOptions) -> None:
    """Show what was read from history files (CSV, TSV or xlsx), and what was left out."""
    history = read_aloud(files, options)
    signals = describe(history)
    if as_json:
        read = {"signals": signals, "time_zone": history.zone, "notes": history.notes}
        click.echo(json.dumps(read | {"layout": history.layout.as_data()}, indent=2))
    else:
        from flotdose_adapters.config.render import render_layout  # It loads every link's config.

        show(signals)
        click.echo(f"\nThe files were read by this layout:\n{render_layout(history.layout)}")
