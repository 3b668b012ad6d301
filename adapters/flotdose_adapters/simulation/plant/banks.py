"""Two unlike models of a flotation bank keep the controller from fitting either."""

from math import exp
from typing import NamedTuple

from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.streams import (
    TRICKLE,
    Coal,
    Doses,
    Feed,
    Pipe,
    Product,
)

CELLS = 4
CELL_MIN = 1.5  # residence time of one cell at the design flow
HALF_FROTHER = 0.85
WATER_RATE_PER_MIN = 0.010  # the share of a cell's water that leaves with the froth


FEED_ASH = 27.0
PUREST_ASH = 5.2
WASHABILITY = 5.0  # the cumulative ash of the best y of the feed rises as y to this power
FLOATABLE = 0.80  # the share of the usual feed that any dose could float
RETURNED_FROTHER = 0.2
THICKENER_MIN = 60.0
EMPTY_FROTH = 0.5  # a bank that is still filling has a shallow froth, of this share of the usual
FOREVER_S = 1e7
MILD_OXIDATION, LOST_TO_OXIDATION = 0.4, 0.1
FULL_FROTH = 8  # the larger this power, the more suddenly a froth fills


class Particles(NamedTuple):
    """A class of particles shares a size and an ash."""

    share: float  # of the usual feed
    ash: float
    top_rate_per_min: float  # with no lack of either reagent
    half_collector: float  # the dose, over the design dose, that gives half of that rate
    entrained: float  # how readily they follow water into the froth
    rocky: float  # how their share follows the rock in the coal


PARTICLES = (
    Particles(0.38, 4.6, 3.2, 0.2, 0.5, 0.0),  # fine coal
    Particles(0.20, 7.0, 2.0, 0.5, 0.1, 0.0),  # coarse coal
    Particles(0.20, 30.0, 0.9, 4.2, 0.3, 0.5),  # middlings
    Particles(0.22, 78.0, 0.45, 33.0, 0.8, 1.0),  # clay and shale
)


class KineticBank:
    """Particles float by first-order kinetics, through a conditioning tank and cells.

    Flows and concentrations are kept relative to the design feed and doses.
    """

    def __init__(self, spec: PlantSpec) -> None:
        self._spec = spec
        self._design_doses = spec.design_doses
        self._design_pulp_m3_h = spec.feed.flow_m3_h + spec.feed.water_m3_h
        self._solids = self._frother = self._collector = 1.0
        self._held = [[0.0] * CELLS for _ in PARTICLES]
        self._launder: Pipe[Product] = Pipe(spec.dead_time_min * 60)

    def advance(self, feed: Feed, coal: Coal, doses: Doses, dt_s: float) -> Product:
        spec, dt_min = self._spec, dt_s / 60
        pulp = max((feed.flow_m3_h + feed.water_m3_h) / self._design_pulp_m3_h, TRICKLE)
        mixed = 1 - exp(-dt_min * pulp / spec.lag_min)
        frother, collector = self._design_doses
        self._solids += mixed * (feed.solids_t_h / spec.feed.solids_t_h / pulp - self._solids)
        self._frother += mixed * (doses.frother / frother / pulp - self._frother)
        self._collector += mixed * (doses.collector / collector / pulp - self._collector)
        return self._launder.carry(self._float(pulp, coal, dt_min), dt_s)

    def _float(self, pulp: float, coal: Coal, dt_min: float) -> Product:
        spec, solids = self._spec, self._solids
        # Frother works by its concentration in the water, collector by its cover of the solids.
        froth, cover = _effective(spec, self._frother, self._collector / solids, coal)
        bubbles = _floatability(spec, coal) * froth / (froth + HALF_FROTHER)
        entrainment = spec.entrainment * exp(coal.clay)
        water_rate = WATER_RATE_PER_MIN * entrainment * (0.1 + 0.9 * froth) * solids
        onward_rate = pulp / CELL_MIN

        fed = fed_ash = clean = clean_ash = tails = tails_ash = 0.0
        for (share, ash, top_rate, half, entrained, rocky), held in zip(
            PARTICLES, self._held, strict=True
        ):
            float_rate = top_rate * bubbles * cover / (cover + half) + entrained * water_rate
            leave_rate = float_rate + onward_rate
            kept = exp(-leave_rate * dt_min)
            filled = (1 - kept) / leave_rate
            flow = share * exp(rocky * coal.rock) * solids * pulp
            fed += flow
            fed_ash += flow * ash
            for cell in range(CELLS):
                held[cell] = mass = held[cell] * kept + flow * filled
                flow = mass * onward_rate
            floated = float_rate * sum(held)
            clean += floated
            clean_ash += floated * ash
            tails += flow
            tails_ash += flow * ash
        tonnage, coal_share = clean + tails, fed / (solids * pulp)
        ashes = clean_ash / clean, tails_ash / tails
        floated_freely = Product(*ashes, 100 * clean / tonnage, fed_ash / fed, tonnage / coal_share)
        return _carried(spec, floated_freely)


class PartitionBank:
    """A bank that cuts a washability curve, with flows and doses relative to the design's."""

    def __init__(self, spec: PlantSpec) -> None:
        self._spec = spec
        self._design_doses = spec.design_doses
        self._design_pulp_m3_h = spec.feed.flow_m3_h + spec.feed.water_m3_h
        self._pulp_line: Pipe[tuple[Feed, Coal, Doses]] = Pipe(round(0.8 * spec.dead_time_min) * 60)
        self._collector_line: Pipe[tuple[float, float]] = Pipe(spec.dead_time_min * 60)
        self._returned_frother = 1.0
        self._yield = self._ash_units = self._feed_ash = 0.0
        self._filled = self._tonnage = 1.0

    def advance(self, feed: Feed, coal: Coal, doses: Doses, dt_s: float) -> Product:
        spec = self._spec
        late, dosed_t_h = self._collector_line.carry((doses.collector, feed.solids_t_h), dt_s)
        feed, coal, (frother, collector) = self._pulp_line.carry((feed, coal, doses), dt_s)
        # Its lateness is slow coating, so the first coal after a stop does not go without.
        if 2 / 3 * feed.solids_t_h < dosed_t_h < 1.5 * feed.solids_t_h:
            collector = late
        tonnage = max(feed.solids_t_h / spec.feed.solids_t_h, TRICKLE)
        pulp = max((feed.flow_m3_h + feed.water_m3_h) / self._design_pulp_m3_h, TRICKLE)
        mixed = 1 - exp(-dt_s / 60 / spec.lag_min)
        self._tonnage += mixed * (tonnage - self._tonnage)
        self._filled += mixed * (min(2 * tonnage, 1) - self._filled)
        if tonnage == TRICKLE:
            return self._product()

        fresh = frother / self._design_doses.frother / pulp
        returned = 1 - exp(-dt_s / 60 / THICKENER_MIN * min(2 * pulp, 1))
        self._returned_frother += returned * (fresh - self._returned_frother)
        oil = collector / self._design_doses.collector / tonnage
        fresh += RETURNED_FROTHER * (self._returned_frother - fresh)
        froth, oil = _effective(spec, fresh, oil, coal)
        froth *= EMPTY_FROTH + (1 - EMPTY_FROTH) * self._filled

        feed_ash = FEED_ASH * exp(0.45 * coal.rock)
        pull = 1.72 * _floatability(spec, coal) * oil**0.55 * (froth / (0.7 + 0.3 * oil)) ** 0.45
        cut = FLOATABLE * exp(-0.15 * coal.rock) * (1 - exp(-pull / pulp**0.6 / tonnage**0.2))
        cut_ash = PUREST_ASH * exp(0.3 * coal.rock)
        cut_ash += (feed_ash - cut_ash) * cut**WASHABILITY
        wetness = 0.15 + 0.5 * froth**1.3 * (tonnage / pulp) ** 1.2 + 0.35 * oil**1.5
        carried = 0.28 * spec.entrainment * exp(coal.clay) * wetness / (wetness + 3.0) / pulp**0.3

        mixed *= tonnage / self._tonnage
        sorted_units = cut * cut_ash
        self._yield += mixed * (cut + carried * (1 - cut) - self._yield)
        self._ash_units += mixed * (
            sorted_units + carried * (feed_ash - sorted_units) - self._ash_units
        )
        self._feed_ash += mixed * (feed_ash - self._feed_ash)
        return self._product()

    def _product(self) -> Product:
        tailings_ash = (self._feed_ash - self._ash_units) / (1 - self._yield)
        clean_ash = self._ash_units / self._yield
        product = Product(clean_ash, tailings_ash, 100 * self._yield, self._feed_ash, self._tonnage)
        return _carried(self._spec, product)


def _effective(spec: PlantSpec, frother: float, oil: float, coal: Coal) -> tuple[float, float]:
    """The froth, and the coal's cover. Oil breaks bubbles, and oxidised coal soaks some up."""
    surviving = 1 / (1 + spec.froth_kill * ((oil * exp(-coal.oxidation / 2)) ** 3 - 1))
    froth = frother * exp(coal.frothing) * surviving / spec.oiliness
    cover = oil * exp(-coal.oxidation) * spec.oiliness
    return froth**spec.frother_gain, cover**spec.collector_gain


def _carried(spec: PlantSpec, product: Product) -> Product:
    """What a full froth cannot carry drops back, and leaves with the tailings."""
    clean_ash, tailings_ash, floated, feed_ash, tonnage = product
    if not (filled := floated / 100 * tonnage / spec.froth_capacity):
        return product
    carried = floated / (1 + filled**FULL_FROTH) ** (1 / FULL_FROTH)
    tailings_ash += (floated - carried) / (100 - carried) * (clean_ash - tailings_ash)
    return Product(clean_ash, tailings_ash, carried, feed_ash, tonnage)


def _floatability(spec: PlantSpec, coal: Coal) -> float:
    """No dose of collector quite restores badly oxidised coal."""
    return spec.floatability * exp(-LOST_TO_OXIDATION * max(coal.oxidation - MILD_OXIDATION, 0))


BANKS: dict[str, type[KineticBank | PartitionBank]] = {
    "kinetic": KineticBank,
    "partition": PartitionBank,
}
