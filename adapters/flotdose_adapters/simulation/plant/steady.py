"""A bank's steady state gives its target, its best split and what a split is worth."""

from functools import cache
from math import exp, log

from scipy.optimize import brentq, minimize_scalar

from flotdose.settings.signals import COLLECTOR, FROTHER
from flotdose.value import TYPICAL_COAL_PER_T, TYPICAL_PER_KG, Contract, appraise
from flotdose_adapters.simulation.plant.banks import BANKS, FOREVER_S
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.streams import REAGENT_G_ML, Coal, Doses, Product

USUAL_COAL = Coal()
SPEC_BAND = 0.5  # ash this close to the target is in spec
MOCK_TERMS = Contract(0, SPEC_BAND, TYPICAL_COAL_PER_T, TYPICAL_PER_KG)
"""The mock's ash is given to these as its distance from the target."""
REACH = 3.0
"""Doses and splits are sought within this of the design's, as logarithms."""
STRIDE = 0.25


def settled(spec: PlantSpec, doses: Doses, coal: Coal = USUAL_COAL) -> Product:
    return BANKS[spec.structure](spec).advance(spec.feed, coal, doses, FOREVER_S)


@cache
def target_ash(spec: PlantSpec) -> float:
    """What the design doses give on the usual coal, so that it is within reach."""
    return round(settled(spec, spec.design_doses).clean_ash, 1)


def doses_on_target(spec: PlantSpec, split: float, coal: Coal = USUAL_COAL) -> Doses:
    """The doses, with `split` times as much collector as frother, that come nearest the target."""
    design, target = spec.design_doses.frother, target_ash(spec)

    def doses(amount: float) -> Doses:
        return Doses(design * exp(amount), design * exp(amount) * split)

    def error(amount: float) -> float:
        return settled(spec, doses(amount), coal).clean_ash - target

    # Ash rises again at tiny doses, and may fall at large ones, so the search starts between.
    at, step = 0.0, -STRIDE if error(0) > 0 else STRIDE
    while abs(at) < REACH and error(at + step) * step < 0:
        if abs(error(at + step)) > abs(error(at)):
            return doses(at)
        at += step
    return doses(brentq(error, at, at + step, xtol=1e-7) if abs(at) < REACH else at)


@cache
def yield_per_ash(spec: PlantSpec) -> float:
    """The points of yield that come with a point of clean ash, as both doses rise."""
    doses = doses_on_target(spec, best_split(spec))
    low, high = (settled(spec, Doses(*(f * dose for dose in doses))) for f in (0.95, 1.05))
    return (high.clean_yield - low.clean_yield) / (high.clean_ash - low.clean_ash)


def net_per_t(clean_yield: float, frother_g_t: float, collector_g_t: float) -> float:
    """The value of a tonne of feed with ash on target, less its reagents."""
    gpt = {FROTHER: frother_g_t, COLLECTOR: collector_g_t}
    return float(appraise(MOCK_TERMS, clean_yield / 100, 0, gpt, 0).value)


def net_value_per_t(spec: PlantSpec, split: float, coal: Coal = USUAL_COAL) -> float:
    """What a tonne of feed earns at this split, with clean ash on target or below it."""
    doses = doses_on_target(spec, split, coal)
    frother_g_t, collector_g_t = (d * 60 * REAGENT_G_ML / spec.feed.solids_t_h for d in doses)
    product = settled(spec, doses, coal)
    sellable = product.clean_ash < target_ash(spec) + 0.01
    return net_per_t(product.clean_yield * sellable, frother_g_t, collector_g_t)


def best_split(spec: PlantSpec, coal: Coal = USUAL_COAL) -> float:
    design = log(spec.collector_g_t / spec.frother_g_t) + coal.oxidation + coal.frothing
    found = minimize_scalar(
        lambda split: -net_value_per_t(spec, exp(split), coal),
        bounds=(design - REACH / 2, design + REACH / 2),
        options={"xatol": 0.01},
    )
    return exp(found.x)


@cache
def operators_split(spec: PlantSpec) -> float:
    error = spec.habits.split_error
    return spec.collector_g_t / spec.frother_g_t if error is None else best_split(spec) * exp(error)
