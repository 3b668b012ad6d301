"""A policy doses a plant, one step a minute, and the run is scored against the truth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

import numpy as np

from flotdose.value import appraise
from flotdose_adapters.simulation.plant.instruments import Panel
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.steady import (
    MOCK_TERMS,
    SPEC_BAND,
    net_per_t,
    target_ash,
    yield_per_ash,
)
from flotdose_adapters.simulation.plant.streams import REAGENT_G_ML, Doses, Product

Policy = Callable[[Panel], Doses]

DAY_MIN = 1440
LOT_MIN = 60  # each hour's coal is sold on its own mean ash


class Score(NamedTuple):
    """A run's figures, over the time in which coal ran."""

    rms_ash_error: float  # of the true clean ash
    mean_ash: float
    in_spec_pct: float
    yield_pct: float
    value_per_t: float  # of feed, less reagents and what ash over the limit costs
    frother_g_t: float
    collector_g_t: float
    movement_per_day: float  # the sum of absolute changes over the mean dose, mean of both pumps
    value_on_target_per_t: float  # had ash always been on target, so that only the split counts


@dataclass
class Run:
    """The panel and the truth at the end of each minute."""

    spec: PlantSpec
    panels: list[Panel] = field(default_factory=list)
    products: list[Product] = field(default_factory=list)
    solids_t_h: list[float] = field(default_factory=list)
    target_shifts: list[float] = field(default_factory=list)

    def note(self, plant: Plant, target_shift: float = 0) -> None:
        self.target_shifts.append(target_shift)
        self.panels.append(plant.panel)
        self.products.append(plant.product)
        self.solids_t_h.append(plant.feed.solids_t_h)

    def __getitem__(self, minutes: slice) -> "Run":
        series = self.panels[minutes], self.products[minutes], self.solids_t_h[minutes]
        return Run(self.spec, *series, self.target_shifts[minutes])

    @property
    def target_ash(self) -> float:
        return target_ash(self.spec)

    @property
    def ash(self) -> list[float]:
        """The true clean ash, or NaN while no coal comes."""
        return [product.clean_ash if product.is_flowing else nan for product in self.products]

    def score(self) -> Score:
        """Ash counts while coal comes out of the bank, its start-up included."""
        solids_t_h = np.array(self.solids_t_h)
        doses = np.array([panel.doses for panel in self.panels])
        clean_ash, *_, clean_yield, _, tonnage = np.array(self.products).T
        errors = np.array(self.ash) - self.target_ash - self.target_shifts
        fed_ash, errors = np.array(self.ash)[np.isfinite(errors)], errors[np.isfinite(errors)]
        frother_g_t, collector_g_t = doses.sum(axis=0) * 60 * REAGENT_G_ML / solids_t_h.sum()
        moved = np.abs(np.diff(doses, axis=0)).sum(axis=0) / doses.mean(axis=0)
        yield_pct = float(np.average(clean_yield, weights=tonnage))
        on_target = yield_pct - yield_per_ash(self.spec) * errors.mean()
        lots = np.arange(len(doses)) // LOT_MIN
        off = clean_ash - self.target_ash - self.target_shifts
        feed, coal, ash = (
            np.bincount(lots, np.nan_to_num(tonnage * each))
            for each in (1, clean_yield / 100, clean_yield / 100 * off)
        )
        gpt, made = dict(zip(Doses._fields, (frother_g_t, collector_g_t), strict=True)), coal > 0
        feed, coal, ash = feed[made], coal[made], ash[made]
        sold = appraise(MOCK_TERMS, coal / feed, ash / coal, gpt, yield_per_ash(self.spec) / 100)
        return Score(
            rms_ash_error=float(np.sqrt(np.mean(errors**2))),
            mean_ash=float(fed_ash.mean()),
            in_spec_pct=float(100 * np.mean(np.abs(errors) <= SPEC_BAND)),
            yield_pct=yield_pct,
            value_per_t=float(np.average(sold.value, weights=feed)),
            value_on_target_per_t=net_per_t(float(on_target), frother_g_t, collector_g_t),
            frother_g_t=float(frother_g_t),
            collector_g_t=float(collector_g_t),
            movement_per_day=float(moved.mean() * DAY_MIN / len(doses)),
        )


def run(plant: Plant, policy: Policy, minutes: int) -> Run:
    """Advances `plant` itself: pass a `deepcopy` to keep it for another policy."""
    record = Run(plant.spec)
    for _ in range(minutes):
        plant.advance(policy(plant.panel))
        record.note(plant)
    return record
