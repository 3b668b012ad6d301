"""The panel by the names of its tags, and a run of panels as a historian would export it."""

import csv
from collections.abc import Sequence
from pathlib import Path

from flotdose.control import signals
from flotdose.control.tags import SAMPLED
from flotdose_adapters.mock.instruments import Assay, Panel
from flotdose_adapters.times import iso

TITLE = "Simulated by the mock plant of flotdose. This is not real plant data."
UNITS = {
    signals.FEED_CONCENTRATION: "g/L",
    signals.FEED_FLOW: "m3/h",
    signals.MAKEUP_WATER: "m3/h",
    signals.CLEAN_ASH: "%",
    signals.TAILINGS_ASH: "%",
    signals.CLEAN_ASH_LAB: "%",
    signals.FROTHER: "mL/min",
    signals.COLLECTOR: "mL/min",
}


def tag_values(panel: Panel, start_utc: float) -> dict[str, float]:
    """An assay is absent until its first result. `start_utc` is the plant's time zero."""
    values = {
        signals.FEED_CONCENTRATION: panel.feed.concentration_g_l,
        signals.FEED_FLOW: panel.feed.flow_m3_h,
        signals.MAKEUP_WATER: panel.feed.water_m3_h,
    }

    def add(name: str, value: float | None, assay: Assay) -> None:
        if value is not None:
            values[name] = value
            if assay.sampled_s is not None:
                values[name + SAMPLED] = start_utc + assay.sampled_s

    if assay := panel.analyser or panel.lab:
        add(signals.CLEAN_ASH, assay.clean_ash, assay)
        add(signals.TAILINGS_ASH, assay.tailings_ash, assay)
    if panel.analyser and panel.lab:
        add(signals.CLEAN_ASH_LAB, panel.lab.clean_ash, panel.lab)
    return values | {signals.FROTHER: panel.doses.frother, signals.COLLECTOR: panel.doses.collector}


def write_history(path: Path, panels: Sequence[Panel], start_utc: float) -> None:
    names = list(tag_values(panels[-1], start_utc))
    with path.open("x", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([[TITLE], ["time", *map(_heading, names)]])
        for panel in panels:
            values = tag_values(panel, start_utc)
            cells = (_cell(name, values[name]) if name in values else "" for name in names)
            writer.writerow([iso(start_utc + panel.time_s), *cells])


def _heading(name: str) -> str:
    return f"{name} ({UNITS[name]})" if name in UNITS else name


def _cell(name: str, value: float) -> str:
    return iso(value) if name.endswith(SAMPLED) else f"{value:.2f}"
