"""The service says little enough about each cycle to be read for months."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import structlog

from flotdose.alarms import AlarmChange, Condition
from flotdose.control.decision import Decision
from flotdose.control.modes import Mode
from flotdose.learning.learner import Reoptimised
from flotdose.learning.outcome import Outcome
from flotdose.ports import Cycle
from flotdose.reasons import Reason
from flotdose.settings.signals import CLEAN_ASH
from flotdose.settings.units import grams_per_tonne
from flotdose_adapters.explaining import explained, learnt, outlook, searching, yield_of
from flotdose_adapters.times import iso
from flotdose_adapters.wording import words

DOSE_EVERY_S = 60.0
MATERIAL_CHANGE = 0.05
HEALTH_EVERY_S = 900.0

log = structlog.get_logger()


def rounded(values: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """Five digits, and no NaN, which JSON lacks."""
    return {name: _round(value) for name, value in values.items()} if values else None


def _round(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return value


class EventLog:
    """The log of what changes: the mode, the basis of the advice, alarms and models."""

    def __init__(self) -> None:
        self._mode: Mode | None = None
        self._basis: tuple[str, Reason] | None = None
        self._resting: Reason | None = None
        self._model_version = 0
        self._grade: str | None = None

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        decision, advice = cycle.decision, cycle.decision.advice
        if (grade := decision.settings.grade) != self._grade:
            _say(cycle, "info", "grade", grade=grade, was=self._grade, target=decision.target)
            self._grade = grade
        if decision.reoptimised:
            _reoptimised(cycle, decision.reoptimised)
        if decision.model_version != self._model_version:
            self._model_version = version = decision.model_version
            _say(cycle, "info", "learnt", model_version=version, words=" ".join(learnt(decision)))
        if (advice.basis, advice.reason) != self._basis:
            self._basis = advice.basis, advice.reason
            _say(cycle, "info", "basis", basis=advice.basis, reason=words(advice.reason))
        for change in decision.alarm_changes:
            _alarm(cycle, change)
        if decision.mode is not self._mode:
            level = "warning" if decision.mode in (Mode.HOLD, Mode.SHED) else "info"
            was = None if self._mode is None else str(self._mode)
            reason = words(decision.mode_reason)
            _say(cycle, level, "mode", mode=str(decision.mode), was=was, reason=reason)
            self._mode = decision.mode
        resting = advice.search.resting if advice.search else None
        if resting != self._resting and decision.mode is Mode.AUTO and decision.view.settled:
            self._resting = resting
            _say(cycle, "info", "search", rests=bool(resting), words=" ".join(searching(decision)))
        for event, fields in advice.notes:
            _say(cycle, "info", event, **fields)
        return ()


class DoseLog:
    """The log of the doses and what they rest on, each minute and on a material change."""

    def __init__(self) -> None:
        self._logged: Decision | None = None

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        decision, view, advice = cycle.decision, cycle.decision.view, cycle.decision.advice
        if decision.doses and self._is_news(decision, decision.doses):
            self._logged = decision
            current = {name: value for name, value in view.values.items() if name not in view.lost}
            why, figures = explained(decision), dict(advice.figures or {})
            yield_pct, assumed_feed_ash, *_ = yield_of(decision)
            if yield_pct is not None and not assumed_feed_ash:
                figures["yield_pct"] = yield_pct
            _say(
                cycle,
                "info",
                "dose",
                mode=str(decision.mode),
                feed=view.feed,
                setpoints=rounded(decision.doses),
                gpt=_gpt(decision, decision.doses),
                parts={name: each.parts for name, each in why.items()},
                heading={name: each.heading for name, each in why.items()},
                words=" ".join([*(each.words for each in why.values()), *outlook(decision)]),
                inputs=rounded(dict.fromkeys(view.lost) | current),
                basis=advice.basis,
                model_version=decision.model_version,
                limits=decision.limits,
                predicted_ash=_round(advice.predicted_ash),
                **rounded(figures) or {},
            )
        return ()

    def _is_news(self, decision: Decision, doses: Mapping[str, float]) -> bool:
        logged = self._logged
        if logged is None or logged.doses is None or logged.mode is not decision.mode:
            return True
        # Cycles jitter, so the one that ends the interval may come a hair early.
        due_s = DOSE_EVERY_S - decision.settings.control.cycle_s / 2
        return decision.view.now - logged.view.now >= due_s or any(
            abs(doses[name] - before) > MATERIAL_CHANGE * before
            for name, before in logged.doses.items()
        )


class HealthLog:
    """A log line every quarter of an hour that says whether all is well."""

    def __init__(self) -> None:
        self._logged_at: float | None = None
        self._worst_late_s = 0.0

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        decision, view = cycle.decision, cycle.decision.view
        self._worst_late_s = max(self._worst_late_s, cycle.late_s)
        if self._logged_at is None:  # the first comes after a minute, when links have settled
            self._logged_at = view.now - HEALTH_EVERY_S + 60
        if view.now - self._logged_at >= HEALTH_EVERY_S:
            searched_at = decision.model_time
            _say(
                cycle,
                "info",
                "health",
                mode=str(decision.mode),
                clean_ash=None if CLEAN_ASH in view.lost else _round(view.values.get(CLEAN_ASH)),
                target=decision.target,
                gpt=_gpt(decision, view.doses),
                basis=decision.advice.basis,
                model_version=decision.model_version,
                model_age_h=searched_at and round((view.now - searched_at) / 3600, 1),
                links={name: "up" if up else "down" for name, up in cycle.links.items()},
                worst_late_ms=round(1000 * self._worst_late_s, 1),
                alarms=[str(condition.alarm) for condition in decision.alarms],
            )
            self._logged_at, self._worst_late_s = view.now, 0.0
        return ()


def _say(cycle: Cycle, level: str, event: str, /, **fields: Any) -> None:
    getattr(log, level)(
        event, timestamp=iso(cycle.decision.view.now + cycle.utc_offset_s), **fields
    )


def _gpt(decision: Decision, doses: Mapping[str, float] | None) -> dict[str, Any] | None:
    reagents, solids_tph = decision.settings.reagents, decision.view.solids_tph
    if not doses or not solids_tph:
        return None
    return rounded(
        {name: grams_per_tonne(doses[name], reagents[name], solids_tph) for name in doses}
    )


def _alarm(cycle: Cycle, change: AlarmChange) -> None:
    alarm, subject, detail = change.condition
    spec = alarm.value
    fields = {"alarm": str(alarm), "state": "raised" if change.raised else "cleared"}
    fields |= {"subject": subject} if subject else {}
    if change.raised:
        fields |= {"detail": words(detail)} if detail else {}
        fields |= {"happened": spec.happened, "did": spec.consequence, "do": spec.remedy}
        fields |= {"engineer": spec.engineer} if spec.engineer else {}
    # Cleared at the same level as raised, so that `journalctl -p warning` shows both.
    _say(cycle, spec.severity.name.lower(), "alarm", **fields)


def _reoptimised(cycle: Cycle, search: Reoptimised) -> None:
    outcomes = {name: _outcome(found) for name, found in search.outcomes.items()}
    version = search.models.version
    _say(cycle, "info", "reoptimised", trigger=search.trigger, model_version=version, **outcomes)


def _outcome(found: Outcome[Any]) -> dict[str, Any] | None:
    fields = {"updated": bool(found.model), "reason": words(found.reason), **found.figures}
    left_out = {name: words(why) for name, why in found.left_out.items()}
    return rounded(fields | ({"left_out": left_out} if left_out else {}))
