"""A study on the terminal. It ends with the verdict."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from flotdose.study.result import Study
from flotdose.study.verdict import verdict
from flotdose_adapters.reports import study_text
from flotdose_adapters.reports.page import cell


def show(study: Study) -> None:
    width = None if Console().is_terminal else 10_000  # into a file or a pipe, wrap no line
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    console.print(study_text.summary(study))
    if study.fitted:
        for section in study_text.structure(study):
            _show(console, section)
        for model, lines in study_text.equations(study).items():
            console.print(f"\n{model}", style="bold")
            console.print(*lines, sep="\n")
    for section in study_text.errors(study):
        _show(console, section)
    answer, reasons = verdict(study)
    console.print("", *reasons, sep="\n")
    console.print(f"Verdict: {answer}", style="bold")


def _show(console: Console, section: study_text.Section) -> None:
    first, *others = section.header
    columns = [Column(title, justify="right", no_wrap=True) for title in others]
    table = Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in section.rows:
        table.add_row(*map(cell, row))
    console.print(f"\n{section.title}", style="bold")
    console.print(section.note, style="dim")
    console.print(table)
