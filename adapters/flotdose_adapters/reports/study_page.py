"""A study's page has the paper's figures, drawn for the user's data."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from flotdose.study.assay import AssayStudy
from flotdose.study.result import Comparison, Study
from flotdose_adapters.commissioning.outlook import Outlook
from flotdose_adapters.reports import figures, page
from flotdose_adapters.reports.study import (
    ASIDE,
    ASSAY_TITLE,
    MORE,
    OUTLOOK_TITLE,
    TITLE,
    assay_errors,
    assay_summary,
    conclusion,
    contributions,
    equations,
    errors,
    outlook_lines,
    structure,
    summary,
)

SHOWN_ROWS = 200
SHOWN_POINTS = 300


def render(
    study: Study | None, outlook: Outlook | None, sources: list[str], notes: Sequence[str]
) -> str:
    return page.render(
        "study.html",
        title=OUTLOOK_TITLE if outlook else TITLE,
        sources=sources,
        notes=notes,
        outlook=outlook and (outlook.answer, outlook_lines(outlook)),
        next_step=ASIDE if study else MORE,
        **(_doses(study) if study else {}),
    )


def _doses(study: Study) -> dict[str, object]:
    outputs = enumerate(study.table.outputs)
    return {
        "summary": summary(study),
        "conclusion": conclusion(study),
        "paper": study.fitted is not None,
        "errors": errors(study),
        "structure": structure(study),
        "equations": equations(study),
        "predictions": {name: _predictions(study.headline, m) for m, name in outputs},
        "importance": _importance(study),
        "contributions": _contributions(study),
        "fitness": _fitness(study),
    }


def render_assay(study: AssayStudy, sources: list[str], notes: Sequence[str]) -> str:
    return page.render(
        "assay.html",
        title=ASSAY_TITLE,
        sources=sources,
        notes=notes,
        summary=assay_summary(study),
        errors=assay_errors(study),
        predictions=_predictions(study.tested, 0),
    )


def _predictions(comparison: Comparison, output: int) -> Markup:
    """For each model: the last rows as a trend, and a sample of all rows against the diagonal."""
    actual, count = comparison.rows.y[:, output], len(comparison.rows)
    numbers = np.arange(1, count + 1)[-SHOWN_ROWS:]
    sample = slice(None, None, -(-count // SHOWN_POINTS))
    with figures.chart(len(comparison.predicted), 2, row_height_in=1.7) as chart:
        trends, scatters = chart.panels[::2], chart.panels[1::2]
        trends[0].get_gridspec().set_width_ratios([4, 1])  # type: ignore[union-attr]
        models = reversed(comparison.predicted.items())
        for (model, values), trend, scatter in zip(models, trends, scatters, strict=True):
            predicted = values[:, output]
            trend.sharey(trends[0])
            scatter.sharey(scatters[0])
            trend.plot(numbers, actual[-SHOWN_ROWS:], color=figures.GREY, label="actual")
            trend.plot(numbers, predicted[-SHOWN_ROWS:], label="predicted")
            trend.set_title(model)
            scatter.plot(actual[sample], predicted[sample], ".", markersize=3, alpha=0.5)
            scatter.axline((actual[0], actual[0]), slope=1, color=figures.GREY, linewidth=0.8)
            scatter.set_ylabel("predicted")
        trends[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
        trends[-1].set_xlabel("scored row")
        scatters[-1].set_xlabel("actual")
    return chart.svg


def _importance(study: Study) -> Markup:
    table, names = study.table, study.table.x_names
    x_scale, y_scale = np.split(table.moments()[1], [len(names)])
    standardised = study.equations["pso-pls"].coefficients * x_scale[:, None] / y_scale
    with figures.chart(1, len(table.outputs), 1 + 0.3 * len(names), sharex=True) as chart:
        for panel, output, effects in zip(chart.panels, table.outputs, standardised.T, strict=True):
            colours = [figures.COLOURS[int(effect < 0)] for effect in effects]
            panel.barh(range(len(names)), effects, color=colours, tick_label=names)
            panel.invert_yaxis()
            panel.set(title=output, xlabel="standardised coefficient")
            panel.label_outer()
    return chart.svg


def _contributions(study: Study) -> Markup:
    shares = contributions(study)
    components = range(1, len(shares) + 1)
    with figures.chart() as chart:
        panel = _counting(chart.panels[0], "principal component", "%")
        panel.bar(components, shares, label="contribution")
        panel.plot(components, np.cumsum(shares), "o-", c=figures.COLOURS[1], label="cumulative")
        panel.legend(loc="center right")
    return chart.svg


def _fitness(study: Study) -> Markup:
    with figures.chart() as chart:
        panel = _counting(chart.panels[0], "iteration", "standardised RMSE")
        panel.plot(range(1, len(study.fitness) + 1), study.fitness, ".-")
    return chart.svg


def _counting(panel: Axes, counted: str, measured: str) -> Axes:
    panel.set(xlabel=counted, ylabel=measured)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return panel
