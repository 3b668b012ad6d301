from importlib import import_module
from typing import NamedTuple


class Figure(NamedTuple):
    """One row of the table that `make bench` prints."""

    work: str
    ours: str
    beside: str
    ratio: str
    reach: str


def print_figures(topic):
    for figure in import_module(f"tests.benchmarks.{topic}").measure():
        print_row(figure)


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)
