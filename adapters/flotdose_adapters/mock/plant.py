"""A flotation bank with its feed and instruments. It has no sockets and no clock of its own."""

from random import Random

from flotdose_adapters.mock import steady
from flotdose_adapters.mock.disturbances import Disturbances
from flotdose_adapters.mock.instruments import Panel, Sampler
from flotdose_adapters.mock.spec import PlantSpec
from flotdose_adapters.mock.streams import Coal, Doses, Feed


class Plant:
    """Starts settled on target. `copy.deepcopy` forks it, with the same future disturbances."""

    def __init__(self, spec: PlantSpec) -> None:
        self.spec = spec
        self.target_ash = steady.target_ash(spec)
        self.feed_running = True
        self._minute = 0
        self._disturbances = Disturbances(spec)
        self._meter_random = Random(f"meters {spec.seed}")
        self._analyser = Sampler(spec.analyser, spec.measures_tailings, f"analyser {spec.seed}")
        self._lab = Sampler(spec.lab, spec.measures_tailings, f"lab {spec.seed}")
        self._bank = steady.BANKS[spec.structure](spec)

        doses = steady.doses_on_target(spec, steady.operators_split(spec))
        self.product = self._bank.advance(spec.feed, Coal(), doses, steady.FOREVER_S)
        self._sample()
        self.panel = self._read(0.0, doses)

    @property
    def feed(self) -> Feed:
        """The true feed; the panel shows it through noisy meters."""
        feed = self._disturbances.feed
        return feed if self.feed_running else Feed(feed.concentration_g_l, 0.0, 0.0)

    def change_coal(self, coal: Coal) -> None:
        self._disturbances.arriving_coal = coal

    def advance(self, doses: Doses, dt_s: float = 60.0) -> None:
        """Pump `doses` for `dt_s`, a minute at most. Without feed the bank stands as it is."""
        upstream = self._disturbances
        if self.feed_running:
            self.product = self._bank.advance(upstream.feed, upstream.coal, doses, dt_s)
        time_s = self.panel.time_s + dt_s
        if time_s >= 60 * (self._minute + 1):
            self._minute += 1
            upstream.next_minute()
            self._sample()
        self.panel = self._read(time_s, doses)

    def _sample(self) -> None:
        self._analyser.next_minute(self._minute, self.product)
        self._lab.next_minute(self._minute, self.product)

    def _read(self, time_s: float, doses: Doses) -> Panel:
        concentration, flow, water = self.feed
        random, span = self._meter_random.random, self.spec.meter_noise * 12**0.5
        metered = Feed(
            concentration * (1 + span * (random() - 0.5)),
            flow * (1 + span * (random() - 0.5)),
            water * (1 + span * (random() - 0.5)),
        )
        return Panel(time_s, metered, doses, self._analyser.latest, self._lab.latest)
