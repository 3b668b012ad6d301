"""A plant at rest: its ash target, the doses that meet it, and the best split between them."""

from dataclasses import dataclass
from functools import cache
from math import exp

from flotdose_adapters.mock.banks.kinetic import KineticBank
from flotdose_adapters.mock.banks.partition import PartitionBank
from flotdose_adapters.mock.spec import PlantSpec
from flotdose_adapters.mock.streams import REAGENT_G_ML, Coal, Doses, Product

BANKS: dict[str, type[KineticBank | PartitionBank]] = {
    "kinetic": KineticBank,
    "partition": PartitionBank,
}
FOREVER_S = 1e7
USUAL_COAL = Coal()


@dataclass(frozen=True)
class Prices:
    """In one currency. The defaults make the reagent bill worth about half a point of yield."""

    clean_coal_per_t: float = 150.0
    frother_per_kg: float = 1.6
    collector_per_kg: float = 0.85

    def net_per_t(self, clean_yield: float, frother_g_t: float, collector_g_t: float) -> float:
        """The value of a tonne of feed, less its reagents."""
        reagents = frother_g_t * self.frother_per_kg + collector_g_t * self.collector_per_kg
        return self.clean_coal_per_t * clean_yield / 100 - reagents / 1000


PRICES = Prices()


def settled(spec: PlantSpec, doses: Doses, coal: Coal = USUAL_COAL) -> Product:
    return BANKS[spec.structure](spec).advance(spec.feed, coal, doses, FOREVER_S)


def target_ash(spec: PlantSpec) -> float:
    """What the design doses give on the usual coal, so that it is within reach."""
    return round(settled(spec, spec.design_doses).clean_ash, 1)


def doses_on_target(spec: PlantSpec, split: float, coal: Coal = USUAL_COAL) -> Doses:
    """The doses, with `split` times as much collector as frother, that settle on the target."""
    target, low, high = target_ash(spec), 0.0, 20 * spec.design_doses.frother
    for _ in range(30):
        frother = (low + high) / 2
        doses = Doses(frother, frother * split)
        too_dirty = settled(spec, doses, coal).clean_ash > target
        low, high = (low, frother) if too_dirty else (frother, high)
    return doses


def net_value_per_t(spec: PlantSpec, split: float, prices: Prices = PRICES) -> float:
    """What a tonne of the usual feed earns at this split, with clean ash on target."""
    doses = doses_on_target(spec, split)
    frother_g_t, collector_g_t = (d * 60 * REAGENT_G_ML / spec.feed.solids_t_h for d in doses)
    return prices.net_per_t(settled(spec, doses).clean_yield, frother_g_t, collector_g_t)


@cache
def best_split(spec: PlantSpec, prices: Prices = PRICES) -> float:
    design = spec.collector_g_t / spec.frother_g_t
    splits = (design * exp(step / 40) for step in range(-60, 61))
    return max(splits, key=lambda split: net_value_per_t(spec, split, prices))


def operators_split(spec: PlantSpec) -> float:
    return best_split(spec) * exp(spec.habits.split_error)
