"""`flotdose report`: a shift, or any period, as an HTML page."""

import time
from pathlib import Path

import click

from flotdose.control.settings import Settings
from flotdose_adapters.cli import shift_options as options
from flotdose_adapters.config.load import load_config
from flotdose_adapters.journal.directory import state_directory
from flotdose_adapters.journal.period import period_of
from flotdose_adapters.reports.shift import shift_page

SHIFT_S = 8 * 3600


@click.command()
@options.config_argument
@click.option(
    "-o", "--output", type=options.FILE, help="The page. Without it, NAME-DATE-TIME.html."
)
@options.period_to_file
def command(
    config_path: Path, output: Path | None, since: float | None, until: float | None, force: bool
) -> None:
    """Write a report of the journal's last 8 hours, or of the period that you give."""
    config = load_config(config_path)
    output = output or Path(f"{config_path.stem}-{time.strftime('%Y%m%d-%H%M%S')}.html")
    options.refuse_to_replace(output, force)
    with period_of(state_directory(config_path), config, since, until, SHIFT_S) as period:
        output.write_text(shift_page(config_path.stem, period), encoding="utf-8")
    click.echo(f"Wrote {output}.")


def write_report(
    settings: Settings, directory: Path, output: Path, name: str = "simulated bank"
) -> None:
    """A report of the whole journal."""
    with period_of(directory, settings, None, None) as period:
        output.write_text(shift_page(name, period), encoding="utf-8")
