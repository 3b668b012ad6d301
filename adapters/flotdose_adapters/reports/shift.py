"""The shift report says how ash, reagents and value went, and compares auto with manual."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from flotdose.learning.response.model import gain_ratio
from flotdose.settings.signals import CLEAN_ASH_LAB
from flotdose.strategies.ash.strategy import saved_proof
from flotdose_adapters.explaining import proved
from flotdose_adapters.journal.period import Period
from flotdose_adapters.reports import charts, page
from flotdose_adapters.reports.earnings import earnings
from flotdose_adapters.reports.lots import Lots
from flotdose_adapters.reports.pairs import proof_of
from flotdose_adapters.reports.timeline import Timeline, mean
from flotdose_adapters.times import local
from flotdose_adapters.translation import term, tr

MODE_CHANGES_SHOWN = 50

Line = list[object]


def shift_page(name: str, period: Period, before: Period | None = None) -> str:
    """`before` is the history from before installation."""
    timeline, earlier = Timeline(period), Timeline(before) if before else None
    hours = (period.end - period.start) / 3600
    translations, memory, target = period.translations(), period.memory(), period.settings.target
    changes = list(_mode_changes(timeline, translations))
    lots = Lots(timeline, gain_ratio(memory.models.response)) if target else None
    grades = dict.fromkeys(each.grade for each in timeline.terms if target and target.probe_split)
    spreads = sorted({t for each in timeline.terms if (t := each.contract.tolerance) > 0})
    return page.render(
        "shift.html",
        name=name,
        start=local(period.start),
        end=local(period.end, "%Y-%m-%d %H:%M %Z"),
        target=target,
        tolerances=" / ".join(f"{each:g}" for each in spreads),
        has_lab=len(timeline.samples(CLEAN_ASH_LAB)[0]) > 0,
        ash={
            "mean": mean(timeline.clean),
            "rms": math.sqrt(mean(timeline.ash_error**2)),
            "in_spec_pct": mean(timeline.in_spec_pct),
            "hours": timeline.row_s[np.isfinite(timeline.ash_error)].sum() / 3600,
        },
        modes={mode: (h, 100 * h / hours) for mode, h in _hours_by_mode(timeline, hours).items()},
        tonnes=timeline.total(timeline.solids_tph),
        reagents=[_consumption(timeline, reagent) for reagent in period.settings.reagents],
        figure=charts.of_journal(period.trend()),
        earnings=lots and earnings(lots, earlier, memory.models.response),
        proof=proof_of(lots) if lots else None,
        audits={grade: proved(saved_proof(memory.strategy, grade)) for grade in grades},
        grade_changes=list(_grade_changes(timeline))[-MODE_CHANGES_SHOWN:],
        target_changes=list(_target_changes(timeline))[-MODE_CHANGES_SHOWN:],
        alarms=list(_alarms(timeline, translations)),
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
    weighed_tph = np.where(np.isfinite(timeline.gpt[name]), timeline.solids_tph, np.nan)
    gpt = timeline.total(timeline.gpt[name] * weighed_tph) / timeline.total(weighed_tph)
    rate = f"{page.cell(mean(timeline.doses[name]))} {timeline.settings.reagents[name].unit}"
    return [term(name), rate, gpt, timeline.total(grams_per_hour) / 1000]


def _grade_changes(timeline: Timeline) -> Iterator[Line]:
    for before, terms in pairwise(timeline.terms):
        if terms.grade != before.grade:
            yield [local(terms.since), before.grade, terms.grade]


def _target_changes(timeline: Timeline) -> Iterator[Line]:
    for before, decided in pairwise(timeline.decisions):
        if decided.target != before.target and decided.time >= timeline.period.start:
            yield [local(decided.time), before.target, decided.target]


def _alarms(timeline: Timeline, translations: Mapping[str, str]) -> Iterator[Line]:
    """Longest first."""
    active_s: dict[str, float] = defaultdict(float)
    for decided, stood_s in zip(timeline.decisions, timeline.decision_s, strict=True):
        for name in decided.alarms if stood_s else ():
            active_s[name] += stood_s
    raised = [(f"{a.alarm} {a.subject}".strip(), a) for a in timeline.period.alarms() if a.raised]
    counts, latest = Counter(name for name, _ in raised), dict(raised)
    for name in sorted(active_s | latest, key=lambda name: -active_s[name]):
        last = [tr("before"), ""]
        if alarm := latest.get(name):
            last = [local(alarm.time), translations.get(alarm.detail) or term(alarm.detail)]
        title = " ".join(map(term, name.split(" ", 1)))
        yield [title, counts[name], math.ceil(active_s[name] / 60), *last]


def _mode_changes(timeline: Timeline, translations: Mapping[str, str]) -> Iterator[Line]:
    for before, decided in pairwise(timeline.decisions):
        if decided.mode != before.mode and decided.time >= timeline.period.start:
            why = translations.get(decided.reason, decided.reason)
            yield [local(decided.time), term(before.mode), term(decided.mode), why]
