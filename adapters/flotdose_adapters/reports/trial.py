"""A trial's scores are shown with a row for each contender."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from markupsafe import Markup
from rich import box
from rich.console import Console
from rich.table import Column, Table

from flotdose.value import TYPICAL_COAL_PER_T
from flotdose_adapters.reports import figures, page
from flotdose_adapters.simulation.plant.spec import PlantSpec, Sampling
from flotdose_adapters.simulation.plant.steady import SPEC_BAND
from flotdose_adapters.simulation.scoring import Run, Score

COLUMNS = {
    "rms_ash_error": ("RMS ash error", ".3f"),
    "mean_ash": ("mean ash%", ".2f"),
    "in_spec_pct": ("in spec %", ".1f"),
    "yield_pct": ("yield %", ".2f"),
    "value_per_t": ("value a tonne", ".2f"),
    "frother_g_t": ("frother g/t", ".0f"),
    "collector_g_t": ("collector g/t", ".0f"),
    "movement_per_day": ("pump movement", ".1f"),
}
HEADER = ["", *(heading for heading, _ in COLUMNS.values())]
LEGEND = (
    f"In spec is the time within {SPEC_BAND} points of the target. Value is that of a tonne of "
    f"feed less its reagents, with the mock's coal at {TYPICAL_COAL_PER_T:g} a tonne. An hour's "
    "coal over the limit counts at the yield of the bottom of the spec. Pump movement is a day's "
    "changes over the mean rate."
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


def trial_page(plant: str, runs: Mapping[str, Run], scores: Mapping[str, Score]) -> str:
    return page.render(
        "trial.html",
        plant=plant,
        header=HEADER,
        rows=score_rows(scores),
        legend=LEGEND,
        ash=_ash_trends(runs),
        doses=_dose_trends(runs),
    )


def describe(spec: PlantSpec, run: Run) -> str:
    sources = {"analyser": spec.analyser, "lab": spec.lab}
    measured = " and ".join(_source(name, each) for name, each in sources.items() if each)
    return (
        f"Simulated: {len(run.panels) / 60:g} h on a {spec.structure} bank of "
        f"{spec.feed.solids_t_h:.0f} t/h with {spec.dead_time_min} min of dead time, {measured}, "
        f"and a target of {run.target_ash:g}% ash (seed {spec.seed})."
    )


def _source(name: str, sampling: Sampling) -> str:
    return f"{name} results every {sampling.period_min} min (sd {sampling.noise_sd:.2f})"


def _ash_trends(runs: Mapping[str, Run]) -> Markup:
    with figures.chart(len(runs), row_height_in=1.5, sharex=True) as chart:
        for panel, colour, (name, run) in zip(
            chart.panels, cycle(figures.COLOURS), runs.items(), strict=False
        ):
            ash = run.ash
            panel.sharey(chart.panels[0])
            band = run.target_ash - SPEC_BAND, run.target_ash + SPEC_BAND
            panel.axhspan(*band, color=figures.GREY, alpha=0.15, linewidth=0)
            panel.plot(*figures.thinned(np.arange(len(ash)) / 60, ash), color=colour)
            panel.set_title(f"{name}: clean ash, %")
        chart.panels[-1].set_xlabel("hours since taking over")
    return chart.svg


def _dose_trends(runs: Mapping[str, Run]) -> Markup:
    with figures.chart(len(runs), 2, row_height_in=1.3, sharex=True) as chart:
        for row, (name, run) in enumerate(runs.items()):
            doses = np.array([panel.doses for panel in run.panels])
            for column, reagent in enumerate(("frother", "collector")):
                panel = chart.panels[2 * row + column]
                panel.sharey(chart.panels[column])
                trend = figures.thinned(np.arange(len(doses)) / 60, doses[:, column])
                panel.plot(*trend, color=figures.COLOURS[row % len(figures.COLOURS)], linewidth=0.8)
                panel.set_title(f"{name}: {reagent}, mL/min")
        for panel in chart.panels[-2:]:
            panel.set_xlabel("hours since taking over")
    return chart.svg
