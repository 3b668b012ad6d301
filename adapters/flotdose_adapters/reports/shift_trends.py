"""The trends of a shift report: ash, doses and feed, with the time in auto shaded."""

from datetime import datetime
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from flotdose.control.signals import CLEAN_ASH, CLEAN_ASH_LAB, TAILINGS_ASH
from flotdose_adapters.reports import figures
from flotdose_adapters.reports.shift_timeline import Floats, Timeline

BLUE, ORANGE, GREEN, *_ = figures.COLOURS


def trends(timeline: Timeline) -> Markup:
    settings, period = timeline.settings, timeline.period
    assays = [name for name in (CLEAN_ASH, TAILINGS_ASH) if name in settings.signals]
    has_solids = bool(np.isfinite(timeline.solids_tph).any())
    count = len(assays) + len(settings.reagents) + has_solids
    with figures.chart(count, row_height_in=1.7, sharex=True) as chart:
        panels = iter(chart.panels)
        for name in assays:
            _ash(next(panels), timeline, name)
        for name in settings.reagents:
            _dose(next(panels), timeline, name)
        for panel in panels:
            panel.plot(*_by_row(timeline, timeline.solids_tph), color=figures.GREY)
            panel.set_title("dry solids, t/h")
        for panel in chart.panels:
            _shade_auto(panel, timeline)
            if len(panel.get_legend_handles_labels()[0]) > 1:
                panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
        panel.set_xlim(*_local([period.start, max(period.end, period.start + 60)]))
    return chart.svg


def _ash(panel: Axes, timeline: Timeline, name: str) -> None:
    settings = timeline.settings
    panel.set_title(f"{name}, {settings.signals[name].unit}")
    _samples(panel, timeline, name, label="measured", color=BLUE, markersize=3)
    if name == CLEAN_ASH and CLEAN_ASH_LAB in settings.signals:
        _samples(panel, timeline, CLEAN_ASH_LAB, label="lab", color=ORANGE, markersize=5)
    if name == CLEAN_ASH and settings.target:
        times, target = _by_row(timeline, timeline.target)
        low, high = target - settings.target.tolerance, target + settings.target.tolerance
        panel.fill_between(times, low, high, color=figures.GREY, alpha=0.2, lw=0, label="in spec")


def _samples(panel: Axes, timeline: Timeline, name: str, **style: Any) -> None:
    times, values = timeline.samples(name)
    shown = times >= timeline.period.start
    times, values = figures.thinned(times[shown], values[shown])
    marks = "o" if len(times) == shown.sum() else "-"  # thinning leaves only the extremes
    panel.plot(_local(times), values, marks, markeredgewidth=0, linewidth=0.6, **style)


def _dose(panel: Axes, timeline: Timeline, name: str) -> None:
    panel.set_title(f"{name}, {timeline.settings.reagents[name].unit}")
    panel.plot(*_by_row(timeline, timeline.doses[name]), color=BLUE, label="in use")
    advice = [
        each.doses.get(name) if each.mode == "advise" else None for each in timeline.decisions
    ]
    if any(advice):
        panel.plot(*_by_row(timeline, timeline.in_force(advice)), color=ORANGE, label="advised")


def _shade_auto(panel: Axes, timeline: Timeline) -> None:
    stood = zip(timeline.decisions, timeline.decision_s, strict=True)
    spans: list[list[float]] = []
    for decided, stood_s in stood:
        if decided.mode != "auto":
            continue
        if not spans or decided.time > spans[-1][1] + 1:
            spans.append([decided.time, 0])
        spans[-1][1] = max(decided.time, timeline.period.start) + stood_s
    for span in spans:
        panel.axvspan(*_local(span), color=GREEN, alpha=0.09, linewidth=0)


def _by_row(timeline: Timeline, values: Floats) -> tuple[Any, Floats]:
    """A line that breaks where the service was not running."""
    gaps = np.flatnonzero(np.diff(timeline.time) > 2 * timeline.settings.control.row_s) + 1
    times = np.insert(timeline.time, gaps, timeline.time[gaps])
    times, values = figures.thinned(times, np.insert(values, gaps, np.nan))
    return _local(times), values


def _local(times: Any) -> Any:
    """Matplotlib draws a time without a zone as it stands."""
    return np.array([datetime.fromtimestamp(time) for time in times], "datetime64[s]")  # noqa: DTZ006
