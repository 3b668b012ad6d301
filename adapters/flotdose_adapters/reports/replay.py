"""A replay's page draws the advice against the operators' doses, with ash and predicted ash."""

import math
from array import array
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from flotdose.control.decision import Decision
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH
from flotdose.settings.tags import SOFT_ASH
from flotdose_adapters.reports import figures, page

BLUE, ORANGE, GREEN, *_ = figures.COLOURS


class ReplayPage:
    """It keeps only the points that it will draw."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._points: defaultdict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        """By panel and label, as times and values in turn."""

    def add(self, decision: Decision) -> None:
        view, advice, model = decision.view, decision.advice, decision.models.response
        for name in self._settings.reagents:
            self._add(name, "operators", view.now, (view.doses or {}).get(name))
            self._add(name, "advised", view.now, (decision.doses or {}).get(name))
        for result in view.results:
            self._add(result.signal, "measured", result.sampled, result.value)
        ahead_s = model.clean.timing.dead_s if model else 0
        self._add(CLEAN_ASH, "predicted", view.now + ahead_s, advice.predicted_ash)
        self._add(CLEAN_ASH, "soft sensor", view.now, (advice.figures or {}).get(SOFT_ASH))
        self._add(CLEAN_ASH, "target", view.now, decision.target)

    def _add(self, panel: str, label: str, time: float, value: float | None) -> None:
        self._points[panel, label].extend((time, math.nan if value is None else value))

    def render(self, sources: list[str]) -> str:
        settings = self._settings
        ashes = [name for name in (CLEAN_ASH,) if name in settings.signals]
        with figures.chart(len(ashes) + len(settings.reagents), sharex=True) as chart:
            for panel, name in zip(chart.panels, [*ashes, *settings.reagents], strict=True):
                unit = (settings.signals | settings.reagents)[name].unit
                panel.set_title(f"{name}, {unit}" if unit else name)
                self._draw(panel, name, "measured", ".", color=figures.GREY, markersize=3)
                self._draw(panel, name, "operators", "-", color=figures.GREY)
                self._draw(panel, name, "soft sensor", "-", color=GREEN, linewidth=0.7)
                self._draw(panel, name, "predicted", "-", color=BLUE, linewidth=0.8)
                self._draw(panel, name, "advised", "-", color=BLUE, linewidth=0.8)
                self._draw(panel, name, "target", "--", color=ORANGE)
                if panel.lines:
                    panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0)
            chart.panels[-1].set_xlabel("UTC")
        return page.render("replay.html", sources=sources, trends=chart.svg)

    def _draw(self, panel: Axes, name: str, label: str, marks: str, **style: Any) -> None:
        times, values = np.reshape(self._points[name, label], (-1, 2)).T
        if np.isfinite(values).any():
            times, values = figures.thinned(times, values)
            panel.plot(times.astype("datetime64[s]"), values, marks, label=label, **style)
