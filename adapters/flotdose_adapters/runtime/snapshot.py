"""The service tells its state as plain data. Keys and names are English, and prose is not."""

from collections.abc import Mapping
from typing import Any

from flotdose.alarms import Alarm, Condition
from flotdose.control.decision import Decision
from flotdose.control.modes import Mode
from flotdose.intake.readings import Quality
from flotdose.intake.view import InputState
from flotdose.ports import Cycle
from flotdose.settings.units import grams_per_tonne
from flotdose_adapters.explaining import (
    Explained,
    explained,
    learnt,
    on_the_target,
    outlook,
    searching,
    yield_of,
)
from flotdose_adapters.times import iso
from flotdose_adapters.translation import tr
from flotdose_adapters.wording import words

UNKNOWN = "unknown"


def snapshot(cycle: Cycle, states: Mapping[str, InputState]) -> dict[str, Any]:
    decision, settings = cycle.decision, cycle.decision.settings
    figures, explanations = decision.advice.figures or {}, explained(decision)
    known = settings.signals | settings.assays
    shown = settings.signals.keys() | {name for name, each in states.items() if each.is_current}
    signals = {name: signal for name, signal in known.items() if name in shown}
    yield_pct, assumed_feed_ash, yield_range_pct, incremental_ash = yield_of(decision)
    search = decision.advice.search
    return {
        "time": iso(decision.view.now + cycle.utc_offset_s),
        "cycle_s": settings.control.cycle_s,
        "late_s": round(cycle.late_s, 6),
        "mode": str(decision.mode),
        "reason": words(decision.mode_reason),
        "doser": _doser(decision),
        "feed": decision.view.feed if decision.view.usable else UNKNOWN,
        "solids_tph": decision.view.solids_tph if decision.view.usable else None,
        "grade": settings.grade,
        "target": decision.target,
        "tolerance": settings.target and settings.target.tolerance,
        "predicted_ash": decision.advice.predicted_ash,
        **{name: figures.get(name) for name in ("soft_ash", "soft_ash_sd")},
        "yield_pct": yield_pct,
        "assumed_feed_ash": assumed_feed_ash,
        "yield_range_pct": yield_range_pct,
        "incremental_ash": incremental_ash and incremental_ash._asdict(),
        "outlook": outlook(decision),
        "basis": decision.advice.basis,
        "model_version": decision.model_version,
        "learnt": [*learnt(decision), *searching(decision), *on_the_target(decision)],
        "split_search": search
        and {
            "resting": search.resting and words(search.resting),
            "proof": search.proof and search.proof._asdict(),
        },
        "learning_frozen": settings.learning.frozen,
        "links": {name: "up" if up else "down" for name, up in cycle.links.items()},
        "inputs": {name: _input(states[name], signal.unit) for name, signal in signals.items()},
        "assays": [name for name, signal in signals.items() if signal.assay],
        "indicators": settings.indicators,
        "not_good": [name for name in signals if not _is_good(states[name])],
        "not_current": [name for name in signals if not states[name].is_current],
        "doses": {
            name: _dose(name, states[name].value, decision, explanations.get(name))
            for name in settings.reagents
        },
        "alarms": [_alarm(condition) for condition in decision.alarms],
    }


def _doser(decision: Decision) -> str:
    """An alarm outlasts its cause for a while, so what the service does now comes first."""
    alarms = {condition.alarm for condition in decision.alarms}
    if decision.mode in (Mode.AUTO, Mode.HOLD) and decision.setpoints:
        return "service"
    if Alarm.ANOTHER_SERVICE in alarms:
        return "another service"
    if (decision.view.doses if decision.mode is Mode.ADVISE else decision.setpoints) is None:
        return UNKNOWN
    return "plc" if decision.mode is Mode.SHED or Alarm.PLC_FALLBACK in alarms else "operator"


def _is_good(state: InputState) -> bool:
    return state.quality.parameters.get("quality") == Quality.GOOD


def _input(state: InputState, unit: str) -> dict[str, Any]:
    value, age_s, quality, _ = state
    return {
        "value": value,
        "unit": unit,
        "age_s": age_s and round(age_s, 1),
        "quality": words(quality),
    }


def _dose(
    name: str, in_use: float | None, decision: Decision, explanation: Explained | None
) -> dict[str, Any]:
    reagent, view = decision.settings.reagents[name], decision.view
    flow, tolerance = decision.flows.get(name), decision.settings.plc.flow_tolerance
    astray = None
    if flow is not None and (Alarm.PUMP_NOT_FOLLOWING, name) in (c[:2] for c in decision.alarms):
        astray = abs(flow - (in_use or 0)) > tolerance * (in_use or 0)
    pumped = flow if astray else in_use
    return {
        "in_use": in_use,
        "flow": flow,
        "tank_hours": decision.tanks.get(name),
        "astray": bool(astray),
        "setpoint": (decision.setpoints or {}).get(name),
        "advised": (decision.advised or {}).get(name),
        "unit": reagent.unit,
        "gpt": pumped
        and grams_per_tonne(pumped, reagent, view.solids_tph if view.usable else None),
        "limit": decision.limits.get(name),
        "explanation": explanation and explanation._asdict(),
    }


def _alarm(condition: Condition) -> dict[str, Any]:
    alarm, subject, detail = condition
    return {
        "alarm": str(alarm),
        "code": alarm.value.code,
        "severity": alarm.value.severity.name.lower(),
        "subject": subject,
        "detail": words(detail),
        "happened": tr(alarm.value.happened),
        "did": tr(alarm.value.consequence),
        "do": tr(alarm.value.remedy),
        "engineer": alarm.value.engineer and tr(alarm.value.engineer),
    }
