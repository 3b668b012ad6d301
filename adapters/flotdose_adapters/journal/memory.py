"""The controller's memory is stored as JSON, and migrated from the form of earlier releases."""

import math
from collections.abc import Mapping
from typing import Any

import structlog
from pydantic import ValidationError

from flotdose.control.decision import Memory
from flotdose.intake.samples import Dating
from flotdose.settings.schema import Settings
from flotdose.settings.signals import FEED_CONCENTRATION, FEED_METERS
from flotdose_adapters.journal.records import Labels, Remembered

Scales = Mapping[str, tuple[float, float]]
"""The scale and the offset of each tag."""
Rescaled = Mapping[str, float]
"""When a tag's scale or offset last changed. Its values from before then may be wrong."""

TYPICAL_PERCENT_SOLIDS = 8.0
FLOWS_0_1 = (" m3/h", " m3/min", " m3/s", " l/s", " l/min", " l/h")
CONCENTRATIONS_0_1 = (" g/l", " kg/m3", " kg/l", " %", " %solids")
"""Only in these units did release 0.1 know the dry solids."""

log = structlog.get_logger()


def store(
    memory: Memory, labels: Labels, utc_offset_s: float, scales: Scales, rescaled: Rescaled
) -> Remembered:
    own = {"columns": labels.columns, "scales": scales, "rescaled": rescaled}
    return Remembered(memory.time + utc_offset_s, {**dict(memory), **own})


def rescaled(stored: Remembered | None, scales: Scales, now: float) -> Rescaled:
    saved = stored.memory if stored else {}
    before = saved.get("scales", {})
    changed = (name for name, scale in scales.items() if tuple(before.get(name, scale)) != scale)
    return {**saved.get("rescaled", {}), **dict.fromkeys(changed, now)}


def clock_was_set(stored: Remembered) -> bool:
    """The record is stamped by the wall clock, and the memory in it by the steady one."""
    return bool(abs(stored.time - stored.memory.get("time", stored.time)) > 60)


def read(stored: Remembered, settings: Settings, *, still_fits: bool) -> Memory:
    """Each part is read by itself, so that one that does not fit costs no other."""
    same = still_fits and stored.memory.get("columns") == Labels(settings).columns
    saved = stored.memory | {"time": stored.time, "columns": settings.columns if same else ()}
    saved = _migrated(saved, settings)
    try:
        return Memory.model_validate(saved)
    except ValidationError as invalid:
        unfit = {str(error["loc"][0]) for error in invalid.errors()}
        log.warning("not_recalled", why=f"this release cannot read {', '.join(sorted(unfit))}")
        return Memory.model_validate({key: saved[key] for key in saved.keys() - unfit})


def _migrated(saved: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Release 0.1 stored no scales, and called the baseline `usual`.

    That was for a unit of flow times concentration, as were the ratios in units that it lacked.
    """
    if "timing" in (response := saved.get("models", {}).get("response") or {}):
        _time_each_ash(response)
    if isinstance(old := saved.get("strategy"), dict) and "trim" in old and not response:
        saved = saved | {"strategy": old | {"correction": old["trim"]}}  # They were kept apart.
    if "tracker" in (dose := saved.get("models", {}).get("dose") or {}).get("forecast", {}):
        dose["forecast"] = _without_mix(dose["forecast"])
    _rename(saved.get("models", {}).get("soft"), "trade", "gain_ratio")
    _rename(isinstance(old, dict) and old.get("optimum"), "need", "demand")
    if "scales" in saved:
        return saved
    reading = TYPICAL_PERCENT_SOLIDS  # In other units, any reading gives the same factor.
    factor = settings.solids().load({FEED_CONCENTRATION: reading}) / reading
    concentration, flow = (Labels(settings).of.get(name, "") for name in FEED_METERS)
    if not (flow.endswith(FLOWS_0_1) and concentration.endswith(CONCENTRATIONS_0_1)):
        saved = saved | {"ratios": {n: r / factor for n, r in saved.get("ratios", {}).items()}}
    if isinstance(strategy := saved.get("strategy"), dict):
        usual = strategy.get("usual")
        baseline = usual and {name: ratio - math.log(factor) for name, ratio in usual.items()}
        saved = saved | {"strategy": strategy | {"baseline": baseline}}
    return saved


def _rename(table: object, old: str, new: str) -> None:
    if isinstance(table, dict) and old in table:
        table[new] = table.pop(old)


def _time_each_ash(response: dict[str, Any]) -> None:
    """Earlier releases had one timing for both ashes, and a lab's lateness was part of it."""
    response.pop("split_slope", None)
    shared = {
        "timing": [*response.pop("timing"), [0] * len(Dating)],
        "period_s": response.pop("period_s"),
    }
    for ash in filter(None, (response["clean"], response["tailings"])):
        ash |= shared


def _without_mix(forecast: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1 mixed five forecasts, of which the first was the regression."""
    x, y = forecast["tracker"]["x"], forecast["tracker"]["y"]
    squared, weights = forecast["squared_errors"][0], forecast["weights"][0]
    lagged = [error * (1 - weight) for error, weight in zip(squared, weights, strict=True)]
    return {key: forecast[key] for key in ("regression", "row_s", "drift_limit")} | {
        "misses": {"last": forecast["miss"], "squared": squared, "lagged": lagged},
        "change": None,
        "last": {"time": forecast["time"], "x": x, "y": y, "trend": y},
    }
