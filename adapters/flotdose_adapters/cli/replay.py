"""`flotdose replay` advises over recorded data, or in lockstep with another program."""

import sys
from pathlib import Path

import click

from flotdose_adapters.cli.options.common import FILE, check_output, force_option
from flotdose_adapters.config.load import load_config
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.reports.replay import ReplayPage
from flotdose_adapters.runtime.replay import answer_lines, replay_files


@click.command()
@click.argument("config_path", metavar="CONFIG", type=Path)
@click.argument("files", metavar="FILE...|-", type=Path, nargs=-1, required=True)
@click.option("--auto", is_flag=True, help="In lockstep: enabled, with the setpoints applied.")
@click.option("--report", type=FILE, metavar="HTML", help="Draw the advice and the ash on a page.")
@force_option
def command(
    config_path: Path, files: tuple[Path, ...], auto: bool, report: Path | None, force: bool
) -> None:
    """Print what the service would have advised over FILE, one JSON line a row.

    With - for FILE, answer each JSON line on stdin with one line, in lockstep with another
    program. Logs and the summary go to stderr. The service's stored state is left alone.
    """
    in_lockstep = files == (Path("-"),)
    if auto and not in_lockstep:
        raise click.UsageError("--auto needs - for FILE: recorded ash cannot answer new doses.")
    if report and in_lockstep:
        raise click.UsageError("--report needs a FILE: in lockstep nothing is recorded.")
    config = load_config(config_path)
    if report:
        check_output(report, "--report", force, inputs=[config_path, *files, *config.history.files])
    with logging_to(sys.stderr):
        if in_lockstep:
            answer_lines(config, auto)
        elif not report:
            replay_files(config, files, None)
        else:
            page = ReplayPage(config)
            replay_files(config, files, page.add)
            report.write_text(page.render([file.name for file in files]), encoding="utf-8")
