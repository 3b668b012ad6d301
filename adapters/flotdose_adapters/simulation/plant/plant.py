"""A plant is a flotation bank with its feed and instruments. It has no sockets and no clock."""

import math
from operator import mul
from random import Random

from flotdose_adapters.simulation.plant import day
from flotdose_adapters.simulation.plant.banks import BANKS, FOREVER_S
from flotdose_adapters.simulation.plant.camera import Camera
from flotdose_adapters.simulation.plant.day import Disturbances
from flotdose_adapters.simulation.plant.instruments import Panel, Sampler
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.steady import doses_on_target, operators_split, target_ash
from flotdose_adapters.simulation.plant.streams import Coal, Doses, Feed


class Plant:
    """A mock bank, which starts on target. `copy.deepcopy` forks it, with the same future."""

    def __init__(self, spec: PlantSpec) -> None:
        self.spec = spec
        self.target_ash = target_ash(spec)
        self.feed = spec.feed
        """The true feed. The panel shows it through noisy meters."""
        self.upset: day.Upset | None = None
        """The stop, flush or surge that is due or under way. Set it to add one to the day."""
        self.shares = day.Shares()
        self._minute = 0
        self._disturbances = Disturbances(spec)
        self._meter_random = Random(f"meters {spec.seed}")
        self._density_meter = day.DensityMeter()
        self._analyser = Sampler(spec.analyser, spec.measures_tailings, f"analyser {spec.seed}")
        self._lab = Sampler(spec.lab, spec.measures_tailings, f"lab {spec.seed}")
        self._tailings = Sampler(spec.tailings, spec.measures_tailings, f"tailings {spec.seed}")
        self.camera = spec.camera and Camera(spec, spec.camera)
        self._features: tuple[float, ...] = ()
        self._bank = BANKS[spec.structure](spec)

        doses = doses_on_target(spec, operators_split(spec))
        self.product = self._bank.advance(spec.feed, Coal(), doses, FOREVER_S)
        self.delivery = Doses(1.0, 1.0)
        """The share of each pump's flow that reaches the pulp. No instrument shows it."""
        self._pumped, self._tank_ash = doses, self.product.clean_ash
        self._sample(doses)
        self.panel = self._read(0.0, doses)

    def change_coal(self, coal: Coal) -> None:
        self._disturbances.arriving_coal = coal

    def change_blend(self, blend: Coal) -> None:
        self._disturbances.blend = blend

    @property
    def coal(self) -> Coal:
        return self._disturbances.coal

    def trip(self) -> None:
        """The feed stops at once, until `upset` is cleared."""
        still = day.Shares(flow=0)
        self.upset = day.upset(self.panel.time_s, [(1e-3, still), (math.inf, still)])

    def advance(self, doses: Doses, dt_s: float = 60.0) -> None:
        """Pump `doses` for `dt_s`, a minute at most."""
        upstream = self._disturbances
        self.product = self._bank.advance(self.feed, upstream.coal, self._delivered(doses), dt_s)
        time_s = self.panel.time_s + dt_s
        if time_s >= 60 * (self._minute + 1):
            self._minute += 1
            upstream.next_minute()
            self._sample(doses)
        self._follow_the_day(time_s, dt_s)
        self.panel = self._read(time_s, doses)

    def _delivered(self, doses: Doses) -> Doses:
        pairs, stiction = zip(self._pumped, doses, strict=True), self.spec.stiction
        self._pumped = Doses(*(at if abs(to - at) < stiction * at else to for at, to in pairs))
        return Doses(*map(mul, self._pumped, self.delivery))

    def _follow_the_day(self, time_s: float, dt_s: float) -> None:
        spec, upset = self.spec, self.upset
        if upset and time_s > upset.times[-1]:
            upset = None
        if upset is None and spec.stop_h:
            stop = day.daily_stop(spec.seed, int(time_s // day.DAY_S), spec.stop_h)
            upset = stop if stop.times[0] - day.NOTICE_S <= time_s <= stop.times[-1] else None
        self.upset, self.feed = upset, self._disturbances.feed
        self.shares = flow, concentration = upset.shares(time_s) if upset else day.Shares()
        if upset:
            steady_g_l, steady_m3_h, water_m3_h = self.feed
            self.feed = Feed(concentration * steady_g_l, flow * steady_m3_h, flow * water_m3_h)
        settled_g_l = spec.feed.concentration_g_l * (upset.pipe_reads if upset else 1)
        self._density_meter.advance(flow, settled_g_l, dt_s)

    def _sample(self, doses: Doses) -> None:
        if self.camera:
            self._features = self.camera.next_minute(self.product, self.feed, doses)
        product = self.product
        if tank_min := self.spec.tank_min:
            self._tank_ash -= math.expm1(-product.tonnage / tank_min) * (
                product.clean_ash - self._tank_ash
            )
            product = product._replace(clean_ash=self._tank_ash)
        for sampler in (self._analyser, self._lab, self._tailings):
            sampler.next_minute(self._minute, product)

    def _read(self, time_s: float, doses: Doses) -> Panel:
        concentration, flow, water = self.feed
        if self.upset and 0 <= time_s - self.upset.spike_at < day.SPIKE_S:
            flow = day.SPIKE * self.spec.feed.flow_m3_h
        random, span = self._meter_random.random, self.spec.meter_noise * 12**0.5
        metered = Feed(
            self._density_meter.reads(concentration) * (1 + span * (random() - 0.5)),
            flow * (1 + span * (random() - 0.5)),
            water * (1 + span * (random() - 0.5)),
        )
        analyser, lab = self._analyser.latest, self._lab.latest
        tailings = self._tailings.latest if self.spec.tailings else analyser or lab
        running = self.upset is None
        return Panel(time_s, metered, doses, analyser, lab, running, self._features, tailings)
