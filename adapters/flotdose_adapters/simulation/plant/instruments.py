"""The instruments show all that the plant's people, or any controller, can know."""

import csv
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from flotdose.settings import signals
from flotdose.settings.tags import SAMPLED
from flotdose_adapters.simulation.plant.camera import PREFIX, feature_names
from flotdose_adapters.simulation.plant.spec import PlantSpec, Sampling, Stamp
from flotdose_adapters.simulation.plant.streams import Doses, Feed, Product
from flotdose_adapters.times import iso

TAILINGS_NOISE = 4.0  # times that of clean ash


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


class AshResult(NamedTuple):
    """A result comes some time after its sample was taken."""

    clean_ash: float
    tailings_ash: float | None
    sampled_s: float | None
    """The time that it is dated by, unless that is its report."""
    reported_s: float
    history_sampled_s: float | None
    """The same in an exported history."""


class Panel(NamedTuple):
    """What the control room sees. An assay stays until the next one replaces it."""

    time_s: float
    feed: Feed
    doses: Doses
    analyser: AshResult | None
    lab: AshResult | None
    running: bool
    """The crew knows that a stop is due or under way. No tag tells the service."""
    camera: tuple[float, ...] = ()
    tailings: AshResult | None = None
    """The newest result that has a tailings ash."""


class Sampler:
    """An analyser or a laboratory."""

    def __init__(self, sampling: Sampling | None, with_tailings: bool, seed: str) -> None:
        self._sampling = sampling
        self._with_tailings = with_tailings
        self._random = Random(seed)
        self._in_hand: deque[AshResult] = deque()
        self._cuts: deque[Product] = deque(maxlen=max(sampling.span_min if sampling else 0, 1))
        self.latest: AshResult | None = None

    def next_minute(self, minute: int, product: Product) -> None:
        self._cuts.append(product)
        if self._sampling and minute % self._sampling.period_min == 0:
            if cuts := [cut for cut in self._cuts if cut.is_flowing]:
                clean, tailings, *_ = map(fmean, zip(*cuts, strict=True))
                self._in_hand.append(self._assay(self._sampling, minute, clean, tailings))
            elif (empty := self._sampling.empty_belt_reads) is not None:
                assay = self._assay(self._sampling, minute, empty, product.tailings_ash)
                self._in_hand.append(assay)
        while self._in_hand and self._in_hand[0].reported_s <= minute * 60:
            self.latest = self._in_hand.popleft()

    def _assay(self, sampling: Sampling, minute: int, clean: float, tailings: float) -> AshResult:
        bias = sampling.bias + sampling.drift_per_day * minute / 1440
        if sampling.blunders and self._random.random() < sampling.blunders:
            bias += self._random.choice((-1, 1)) * self._random.uniform(1, 3)
        clean = self._random.gauss(clean + bias, sampling.noise_sd)
        tailings = self._random.gauss(tailings, TAILINGS_NOISE * sampling.noise_sd)
        times: dict[Stamp, float] = {"start": 60 * (minute - sampling.span_min), "end": 60 * minute}
        return AshResult(
            clean_ash=round(clean, 2),
            tailings_ash=round(tailings, 2) if self._with_tailings else None,
            sampled_s=times.get(sampling.stamp),
            reported_s=(minute + self._random.randint(*sampling.late_min)) * 60,
            history_sampled_s=times.get(sampling.history_stamp or sampling.stamp),
        )


def tag_values(panel: Panel, start_utc: float, *, exported: bool = False) -> dict[str, float]:
    """An assay is absent until its first result. `start_utc` is the plant's time zero."""
    values = {
        signals.FEED_CONCENTRATION: panel.feed.concentration_g_l,
        signals.FEED_FLOW: panel.feed.flow_m3_h,
        signals.MAKEUP_WATER: panel.feed.water_m3_h,
    }

    def add(name: str, value: float | None, assay: AshResult) -> None:
        if value is not None:
            values[name] = value
            if (dated := assay.history_sampled_s if exported else assay.sampled_s) is not None:
                values[name + SAMPLED] = start_utc + dated

    if assay := panel.analyser or panel.lab:
        add(signals.CLEAN_ASH, assay.clean_ash, assay)
    if panel.tailings:
        add(signals.TAILINGS_ASH, panel.tailings.tailings_ash, panel.tailings)
    if panel.analyser and panel.lab:
        add(signals.CLEAN_ASH_LAB, panel.lab.clean_ash, panel.lab)
    values |= zip(feature_names(len(panel.camera)), panel.camera, strict=True)
    return values | {signals.FROTHER: panel.doses.frother, signals.COLLECTOR: panel.doses.collector}


def spans_s(spec: PlantSpec) -> dict[str, float]:
    """Over how long the sample of each ash is gathered."""
    clean = spec.analyser or spec.lab
    samplings = {signals.CLEAN_ASH: clean, signals.TAILINGS_ASH: spec.tailings or clean}
    return {name: 60.0 * each.span_min for name, each in samplings.items() if each}


def write_history(path: Path, panels: Sequence[Panel], start_utc: float) -> None:
    names = list(tag_values(panels[-1], start_utc, exported=True))
    with path.open("x", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([[TITLE], ["time", *map(_heading, names)]])
        for panel in panels:
            values = tag_values(panel, start_utc, exported=True)
            cells = (_cell(name, values[name]) if name in values else "" for name in names)
            writer.writerow([iso(start_utc + panel.time_s), *cells])


def _heading(name: str) -> str:
    return f"{name} ({UNITS[name]})" if name in UNITS else name


def _cell(name: str, value: float) -> str:
    return (
        iso(value) if name.endswith(SAMPLED) else f"{value:.{4 if name.startswith(PREFIX) else 2}f}"
    )
