"""The business case turns a narrower spread of ash into a higher target, and that into money.

The target may rise until as much coal is over the limit as manual dosing puts there at today's
target. With z the distance from that target to the limit, in manual standard deviations:

    rise = z (sd by hand − sd in auto)
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from flotdose import value
from flotdose.learning.response.causes import STEP_S
from flotdose.learning.response.identification import GAIN_RATIO_SD, MIN_RESULTS
from flotdose.learning.response.model import gain_ratio
from flotdose.learning.series import AssaySeries, period_of
from flotdose.model.data import Array
from flotdose.settings import units
from flotdose.settings.signals import (
    CLEAN_ASH,
    CLEAN_ASH_LAB,
    FEED_ASH,
    LAB_PERIOD_S,
    TAILINGS_ASH,
)
from flotdose_adapters.benefit.spread import Spreads, spreads
from flotdose_adapters.benefit.surrogate import Sampling, Surrogate

MOST_Z = 1.645
"""Where ash seldom nears the limit, the rise keeps today's 95th percentile instead."""
TAILINGS_RANGE = 45.0, 75.0
"""Tailings that nobody assays are taken to lie in this range of ash."""
GAIN_RATIO_DOUBT = 0.15
"""Where tailings are assayed, a point of ash is worth what the gains say, to at best this part."""


class Upgrade(NamedTuple):
    """Another way to sample clean ash, at the same place."""

    period_s: float
    late_s: float
    noise_sd: float | None
    """None for that of today's assay."""


UPGRADES = {"faster_lab": Upgrade(1800, 1200, None), "analyser": Upgrade(600, 0, 0.3)}


class Range(NamedTuple):
    """The 5th, 50th and 95th percentiles of a figure."""

    low: float
    middle: float
    high: float


Figures = dict[str, Range | None]
"""A figure that the history and the config do not tell is None."""


class Case(NamedTuple):
    """What the service would earn, and what that rests on."""

    figures: Figures
    upgrades: dict[str, Figures]
    """The spread with each, and what it adds to the other figures. A plant with an analyser has
    none."""
    currency: str | None
    start: float
    end: float
    hours_per_year: float
    feed_t_per_year: float | None
    target: float
    limit: float
    """The lowest ash that is out of spec, or is penalised."""
    manual_mean_ash: float
    assumed: list[str]
    """The ashes that were not measured, and `grade` if the history does not tell that."""


def business_case(plant: Surrogate) -> Case:
    today, earnings = spreads(plant, plant.sampling), Earnings(plant)
    figures, upgrades = earnings.of(today), {}
    for name, sampling in _upgrades(plant):
        better = earnings.of(spreads(plant, sampling))
        added = {key: better[key] - figures[key] for key in better if not key.startswith("ash_sd")}
        upgrades[name] = ranges({"ash_sd_auto": better["ash_sd_auto"], **added})
    return Case(
        ranges(figures),
        upgrades,
        earnings.terms.currency,
        float(plant.time[0]),
        float(plant.time[-1]),
        earnings.hours,
        earnings.tonnes if earnings.tonnes > 0 else None,
        earnings.terms.target,
        earnings.limit,
        earnings.terms.target + today.offset - earnings.analyser_bias(),
        earnings.assumed,
    )


def ranges(figures: Mapping[str, Array]) -> Figures:
    known = {name: each for name, each in figures.items() if np.isfinite(each).all()}
    found = {n: Range(*np.percentile(each, [5, 50, 95]).tolist()) for n, each in known.items()}
    return {name: found.get(name) for name in figures}


class Earnings:
    """What a rise of the ash is worth on this plant, at the history's tonnage and ashes."""

    def __init__(self, plant: Surrogate) -> None:
        settings, rows = plant.settings, plant.record.rows
        self._plant, self.terms = plant, value.contract(settings)
        target, tolerance = self.terms.target, self.terms.tolerance
        self.limit = min([target + tolerance, *(ash for ash, _ in self.terms.penalties)])
        days = max(np.ptp(plant.time) // 86400, 1)  # Only whole days have their share of stops.
        steps = np.searchsorted(plant.time, plant.time[0] + 86400 * days)
        self.hours = float(steps * STEP_S / 3600 * 365 / days)
        solids_tph = np.exp(plant.log_load).mean() if settings.solids().in_tph else math.nan
        self.tonnes = float(solids_tph * self.hours)
        self._gpt = {
            name: np.exp(doses).mean() * (units.grams_per_hour(reagent) or math.nan) / solids_tph
            for (name, reagent), doses in zip(
                settings.reagents.items(), plant.log_doses, strict=True
            )
        }
        self._results = {
            name: AssaySeries.of(name, plant.record.samples)
            for name in (CLEAN_ASH, CLEAN_ASH_LAB, TAILINGS_ASH, FEED_ASH)
        }
        steady = dict(zip(rows.columns, rows.values[rows.settled].T, strict=True))
        self._weighed = _mean(np.atleast_1d(units.clean_tph(steady, settings.signals))) / solids_tph
        self.assumed = [n for n in (FEED_ASH, TAILINGS_ASH) if not len(self._results[n].value)]
        if 0 < self._weighed < 1 and FEED_ASH in self.assumed:
            self.assumed.remove(FEED_ASH)
        if len(settings.grades) > 1 and not np.ptp(plant.target):
            self.assumed.append("grade")

    def analyser_bias(self) -> float:
        analyser, lab = self._results[CLEAN_ASH], self._results[CLEAN_ASH_LAB]
        read = np.interp(lab.time, analyser.time, analyser.value)
        return float(np.median(read - lab.value)) if len(lab.value) else 0.0

    def of(self, spread: Spreads) -> dict[str, Array]:
        ash = self.terms.target
        z = np.minimum((self.limit - ash) / spread.manual, MOST_Z)
        rise = z * (spread.manual - spread.auto)
        random = np.random.default_rng(self._plant.settings.learning.seed)
        fraction, per_ash, gain = self._yield(ash, random, len(rise))
        dearer = {name: gpt * np.exp(rise / gain) for name, gpt in self._gpt.items()}
        # Both are valued in spec, since as much is over the limit after the rise as before.
        before = value.appraise(self.terms, fraction, ash, self._gpt, per_ash)
        after = value.appraise(self.terms, fraction + per_ash * rise, ash, dearer, per_ash)
        return {
            "ash_sd_manual": spread.manual,
            "ash_sd_auto": spread.auto,
            "target_rise": rise,
            "yield_points": 100 * per_ash * rise,
            "clean_coal_t_per_year": self.tonnes * per_ash * rise,
            "money_per_year": self.tonnes * (after.value - before.value),
        }

    def _yield(self, ash: float, random: Generator, count: int) -> tuple[Array, Array, Array]:
        """The yield, what a point of ash adds to it, and the gain, each with its doubt."""
        model, target = self._plant.model, self._plant.settings.target
        assert target
        feed, tailings = (self._results[name].value for name in (FEED_ASH, TAILINGS_ASH))
        doubt = math.hypot(
            GAIN_RATIO_DOUBT, model.gain_error if len(tailings) > MIN_RESULTS else GAIN_RATIO_SD
        )
        ratios: Any = gain_ratio(model) * random.lognormal(0, doubt, count)
        usual = np.median(tailings) if len(tailings) else target.usual_tailings_ash
        tailings = np.full(count, usual) if usual else random.uniform(*TAILINGS_RANGE, count)
        if 0 < self._weighed < 1:
            feed = tailings - self._weighed * (tailings - ash)
        elif len(feed):
            feed = np.full(count, feed.mean())
        else:
            feed = target.typical_feed_ash + value.FEED_ASH_DOUBT * random.uniform(-1, 1, count)
        return (
            value.clean_yield(feed, ash, tailings),
            value.yield_per_ash(feed, ash, tailings, ratios),
            model.gain * random.lognormal(0, model.gain_error, count),
        )


def _upgrades(plant: Surrogate) -> Iterator[tuple[str, Sampling]]:
    if period_of(plant.sampling.ended) > LAB_PERIOD_S:
        for name, (period_s, late_s, noise_sd) in UPGRADES.items():
            ended = np.arange(plant.time[0] + period_s, plant.time[-1], period_s)
            yield name, Sampling(ended, ended + late_s, 0, noise_sd or plant.sampling.noise_sd)


def _mean(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else math.nan
