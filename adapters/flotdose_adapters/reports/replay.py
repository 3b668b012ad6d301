"""A replay's page draws the advice against the operators' doses, with ash and predicted ash."""

import math
from array import array
from collections import defaultdict

import numpy as np

from flotdose.control.decision import Decision
from flotdose.learning.series import period_of
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH
from flotdose.settings.tags import SOFT_ASH
from flotdose_adapters.journal.trend import Steps
from flotdose_adapters.reports import charts, page

STYLES = {
    "target": "target",
    "measured": "measured",
    "operators": "target",
    "soft sensor": "soft",
    "predicted": "line",
    "advised": "line",
}


class ReplayPage:
    """The page of a replay, which keeps only the points that it will draw."""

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
        settings, times = self._settings, self._points[CLEAN_ASH, "target"][::2] or [0.0]
        steps = Steps(
            times[0], max(times[-1], times[0] + 60), max(period_of(np.array([*times, 0.0])), 60)
        )
        panels = [name for name in (CLEAN_ASH,) if name in settings.signals] + [*settings.reagents]
        return page.render(
            "replay.html",
            sources=sources,
            figure=charts.figure(steps, (self._chart(steps, name) for name in panels)),
        )

    def _chart(self, steps: Steps, name: str) -> charts.Chart:
        series = []
        for label, style in STYLES.items():
            times, values = np.reshape(self._points[name, label], (-1, 2)).T
            if label == "measured":
                order = np.argsort(times)
                series.append(charts.Series(style, label, times[order], values[order], dots=True))
            else:
                series.append(charts.Series(style, label, steps.time, steps.means(times, values)))
        unit = (self._settings.signals | self._settings.reagents)[name].unit
        return charts.chart(steps, f"{name}, {unit}" if unit else name, series)
