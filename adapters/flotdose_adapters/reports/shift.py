"""A shift, or any period, as a page."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from flotdose.control.signals import CLEAN_ASH, TAILINGS_ASH
from flotdose_adapters.journal.period import Period
from flotdose_adapters.reports import page
from flotdose_adapters.reports.shift_contrast import LEAST_S, Contrast, contrast
from flotdose_adapters.reports.shift_timeline import Timeline, mean
from flotdose_adapters.reports.shift_trends import trends
from flotdose_adapters.times import local

DISTANCE = "distance of clean ash from target, points"
MODE_CHANGES_SHOWN = 50

Line = list[object]


def shift_page(name: str, period: Period) -> str:
    timeline = Timeline(period)
    hours = (period.end - period.start) / 3600
    contrasts = _contrasts(timeline)
    changes = list(_mode_changes(timeline))
    return page.render(
        "shift.html",
        name=name,
        start=local(period.start),
        end=local(period.end, "%Y-%m-%d %H:%M %Z"),
        target=period.settings.target,
        ash={
            "mean": mean(timeline.assay(CLEAN_ASH)),
            "rms": math.sqrt(mean(timeline.ash_error**2)),
            "in_spec_pct": mean(timeline.in_spec_pct()),
            "hours": timeline.row_s[np.isfinite(timeline.ash_error)].sum() / 3600,
        },
        modes={mode: (h, 100 * h / hours) for mode, h in _hours_by_mode(timeline, hours).items()},
        tonnes=timeline.total(timeline.solids_tph),
        reagents=[_consumption(timeline, reagent) for reagent in period.settings.reagents],
        trends=trends(timeline),
        contrasts=contrasts,
        distance=contrasts.get(DISTANCE),
        auto_h=timeline.row_s[timeline.auto].sum() / 3600,
        manual_h=timeline.row_s[timeline.manual].sum() / 3600,
        least_h=LEAST_S // 3600,
        alarms=list(_alarms(timeline)),
        changes=changes[-MODE_CHANGES_SHOWN:],
        earlier_changes=max(0, len(changes) - MODE_CHANGES_SHOWN),
    )


def _hours_by_mode(timeline: Timeline, hours: float) -> dict[str, float]:
    by_mode: dict[str, float] = defaultdict(float, auto=0.0)
    for decided, stood_s in zip(timeline.decisions, timeline.decision_s, strict=True):
        by_mode[decided.mode] += stood_s / 3600
    by_mode["not running"] = hours - sum(by_mode.values())
    return {mode: h for mode, h in by_mode.items() if mode == "auto" or h > 1e-6}


def _consumption(timeline: Timeline, name: str) -> Line:
    grams_per_hour = timeline.grams_per_hour(name)
    weighed_tph = np.where(np.isfinite(timeline.gpt(name)), timeline.solids_tph, np.nan)
    gpt = timeline.total(timeline.gpt(name) * weighed_tph) / timeline.total(weighed_tph)
    rate = f"{page.cell(mean(timeline.doses[name]))} {timeline.settings.reagents[name].unit}"
    return [name, rate, gpt, timeline.total(grams_per_hour) / 1000]


def _contrasts(timeline: Timeline) -> dict[str, Contrast]:
    measures = {
        DISTANCE: np.abs(timeline.ash_error),
        "time in spec, %": timeline.in_spec_pct(),
        "clean ash, %": timeline.assay(CLEAN_ASH),
        "tailings ash, %": timeline.assay(TAILINGS_ASH),
        **{f"{name}, g/t": timeline.gpt(name) for name in timeline.settings.reagents},
    }
    row_s = timeline.settings.control.row_s
    both = {
        name: contrast(values[timeline.auto], values[timeline.manual], row_s)
        for name, values in measures.items()
    }
    return {name: each for name, each in both.items() if math.isfinite(each.difference)}


def _alarms(timeline: Timeline) -> Iterator[Line]:
    """Longest first."""
    active_s: dict[str, float] = defaultdict(float)
    for decided, stood_s in zip(timeline.decisions, timeline.decision_s, strict=True):
        for name in decided.alarms if stood_s else ():
            active_s[name] += stood_s
    raised = [(f"{a.alarm} {a.subject}".strip(), a) for a in timeline.period.alarms() if a.raised]
    counts, latest = Counter(name for name, _ in raised), dict(raised)
    for name in sorted(active_s | latest, key=lambda name: -active_s[name]):
        last = [local(latest[name].time), latest[name].detail] if name in latest else ["before", ""]
        yield [name, counts[name], math.ceil(active_s[name] / 60), *last]


def _mode_changes(timeline: Timeline) -> Iterator[Line]:
    for before, decided in pairwise(timeline.decisions):
        if decided.mode != before.mode and decided.time >= timeline.period.start:
            yield [local(decided.time), before.mode, decided.mode, decided.reason]
