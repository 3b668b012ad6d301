"""The `flotdose` command. Each subcommand is the `command` of its own module."""

import importlib
import io
import os
import sys
from pathlib import Path

import click

from flotdose.errors import InputError

# Summaries stand here so that `--help` imports no command, and a command only what it runs.
COMMANDS = {
    "Try it": {
        "simulate": "Run the service against a mock plant, faster than real time.",
        "trial": "Compare strategies and baselines on the same disturbances.",
        "mock": "Serve the mock plant alone, and print a config for it.",
    },
    "Study your history": {
        "example": "Write a simulated history file to try these commands on.",
        "inspect": "Show what was read from history files.",
        "evaluate": "Find out whether a history shows how ash answers the doses.",
        "init": "Propose a config, from history files if you have them.",
        "replay": "Advise over recorded data, or in lockstep with another program.",
        "benefit": "Estimate what auto would earn, and plan the trial that proves it.",
    },
    "Commission": {
        "browse": "List a server's nodes or a broker's topics as config lines.",
        "certificate": "Make the OPC UA client certificate.",
        "trust": "Pin the OPC UA server's certificate by its fingerprint.",
        "check": "Test a config against the plant, writing nothing.",
        "step-test": "Step the doses within bounds, to learn the plant's response.",
        "tags": "List the tags to make in the PLC and the SCADA, as CSV.",
        "texts": "Write the alarm and mode texts as CSV, for a SCADA.",
    },
    "Operate": {
        "run": "Run the dosing service.",
        "status": "Show what the running service is doing.",
        "dashboard": "Serve a live page for the control room, and metrics.",
        "user": "Say who may enter assays on the dashboard.",
        "reload": "Apply a changed config to the running service.",
        "grade": "Switch the running service to another grade.",
        "lab": "Enter, correct or import the lab's results.",
        "report": "Write an HTML report of a shift or any period.",
        "export": "Write the journal as a CSV history.",
        "backup": "Write the config and all state into one file.",
        "restore": "Unpack a backup, on this computer or another.",
    },
}


class Commands(click.Group):
    """A group that imports a subcommand only to run it, and prints errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in COMMANDS.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{__package__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, group in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl(list(group.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(error.exit_code)
        except MemoryError:
            raise click.ClickException(
                "Out of memory. Use a shorter period, or allow more."
            ) from None
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="flotdose")
def main() -> None:
    """Dose frother and collector in coal slime flotation."""
    # A closed stream's descriptor would go to the next socket or database that is opened.
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("r+", encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may be Chinese, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Our matrices are small: BLAS threads would only spin and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
