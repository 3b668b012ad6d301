"""Scores on the mock plant, a row for each contender."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table

from flotdose_adapters.trial.run import SPEC_BAND, Score

COLUMNS = {
    "rms_ash_error": ("RMS ash error", ".3f"),
    "mean_ash": ("mean ash %", ".2f"),
    "in_spec_pct": ("in spec %", ".1f"),
    "yield_pct": ("yield %", ".2f"),
    "frother_g_t": ("frother g/t", ".0f"),
    "collector_g_t": ("collector g/t", ".0f"),
    "movement_per_day": ("pump movement", ".1f"),
}
HEADER = ["", *(heading for heading, _ in COLUMNS.values())]
LEGEND = (
    f"In spec is the time within {SPEC_BAND} points of the target. Yield rises with ash, so "
    "compare it only at equal mean ash. Pump movement is a day's changes over the mean rate."
)


def score_rows(scores: Mapping[str, Score]) -> list[list[str]]:
    return [
        [name, *(format(getattr(score, field), form) for field, (_, form) in COLUMNS.items())]
        for name, score in scores.items()
    ]


def print_scores(title: str, scores: Mapping[str, Score]) -> None:
    numbers = (Column("\n".join(heading.rsplit(" ", 1)), justify="right") for heading in HEADER[1:])
    table = Table(Column(no_wrap=True), *numbers, box=box.SIMPLE_HEAD, padding=0)
    for row in score_rows(scores):
        table.add_row(*row)
    Console(markup=False, highlight=False).print(title, table, LEGEND, sep="\n")
