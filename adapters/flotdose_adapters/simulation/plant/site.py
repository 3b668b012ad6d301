"""A site is the plant with its PLC and its operator, as the tags that a server shows."""

from collections.abc import Callable
from math import exp, inf
from random import Random

from flotdose.settings import tags
from flotdose.settings.signals import FEED_CONCENTRATION, FEED_FLOW
from flotdose_adapters.simulation.plant.instruments import Panel, tag_values
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.plc import HandshakeBlock, PumpBlock
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.steady import operators_split, target_ash
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.simulation.plant.tanks import MockTank

SHIFT_S = 8 * 3600
CREW_AIM_SD = 0.2  # each crew has its own idea of the right ash
CREW_SPLIT_SD = 0.12  # and of the right split
PRIMING, PRIMING_S = 2.5, 180  # times the usual rate
KILLING = 1.4  # where oil kills the froth, they have learnt not to pass this many times the usual
UNBELIEVABLE = 4.0  # points of ash
SETTLING_S = 1800  # they leave the dials alone for this long after a start


class Site:
    """Each scan runs the PLC, and each minute the plant."""

    def __init__(self, spec: PlantSpec, now_utc: float, history_min: int) -> None:
        """The operators have already dosed it for `history_min`, up to `now_utc`."""
        self.plant = Plant(spec)
        self.operator: Callable[[Panel], Doses] = Operator(spec)
        self.start_utc = now_utc - 60 * history_min
        self.handshake, self.feed = HandshakeBlock(), spec.feed_block
        usual_gpt = spec.frother_g_t, spec.collector_g_t
        self.pumps = {
            name: PumpBlock(max_rate, gpt / 8, 8 * gpt, manual_rate=rate, in_use=rate)
            for name, max_rate, gpt, rate in zip(
                Doses._fields, spec.pump_max, usual_gpt, self.plant.panel.doses, strict=True
            )
        }
        self.tanks = {
            name: MockTank(dose, f"{name} {spec.seed}")
            for name, dose in zip(Doses._fields, spec.design_doses, strict=True)
        }
        self.received: dict[str, float] = {}
        self.in_local: set[str] = set()
        self.blocked: set[str] = set()
        self.bad: set[str] = set()
        """The meters that are faulty, for the PLC and the service alike."""
        self.selections: dict[str, float] = {}
        """The `grade` or the target tag, where the SCADA has one."""
        self._pressed: bool | None = None
        self.history = []
        for _ in range(history_min):
            self.scan(60)
            self.history.append(self.plant.panel)

    @property
    def now_utc(self) -> float:
        return self.start_utc + self.plant.panel.time_s

    def receive(self, tag: str, value: float) -> None:
        self.received[tag] = value

    def press(self, on: bool) -> None:
        """The operator's enable or disable button."""
        self._pressed = on

    def scan(self, dt_s: float) -> None:
        """The PLC scans once, and the plant runs on its pump rates for `dt_s`."""
        received, handshake, panel = self.received, self.handshake, self.plant.panel
        pressed, self._pressed = self._pressed, None
        heartbeat, shed = received.get(tags.HEARTBEAT, 0), bool(received.get(tags.SHED_REQUEST))
        handshake.scan(dt_s, heartbeat, shed, pressed is True, pressed is False)
        if handshake.state == "manual":
            dials = Doses(*(pump.manual_rate for pump in self.pumps.values()))
            turned = self.operator(panel._replace(doses=dials))
            for pump, rate in zip(self.pumps.values(), turned, strict=True):
                pump.manual_rate = rate
        self.feed.scan(
            dt_s,
            None if FEED_FLOW in self.bad else panel.feed.flow_m3_h,
            None if FEED_CONCENTRATION in self.bad else panel.feed.concentration_g_l,
        )
        for name, pump in self.pumps.items():
            setpoint = received.get(name + tags.SETPOINT, pump.in_use)
            pump.scan(dt_s, handshake, self.feed, setpoint, name not in self.in_local)
        flows = (
            self.tanks[name].draw(0.0 if name in self.blocked else pump.in_use, dt_s)
            for name, pump in self.pumps.items()
        )
        self.plant.advance(Doses(*flows), dt_s)

    def readings(self) -> dict[str, float | None]:
        panel = self.plant.panel
        values = tag_values(panel, self.start_utc)
        for (name, pump), flow in zip(self.pumps.items(), panel.doses, strict=True):
            values[name] = pump.in_use
            values[name + tags.FLOW] = flow
            values[name + tags.LEVEL] = self.tanks[name].reads()
            values[name + tags.REMOTE] = name not in self.in_local
        values[tags.ENABLE] = self.handshake.enable
        values[tags.PLC_FALLBACK] = self.handshake.fallback
        values[tags.PLC_HEARTBEAT] = self.handshake.plc_heartbeat
        return {**values, **self.selections, **dict.fromkeys(self.bad)}


class Operator:
    """The operator doses by habit, and answers the ash late."""

    def __init__(self, spec: PlantSpec) -> None:
        self._habits = spec.habits
        self._pump_max = spec.pump_max
        self._target_ash = self._aim = target_ash(spec)
        self._usual_split = self._split = operators_split(spec)
        self._random = Random(f"operator {spec.seed}")
        self._solids_t_h = spec.feed.solids_t_h
        most = (KILLING * dose / self._solids_t_h for dose in spec.design_doses)
        self._most_per_t = Doses(*most) if spec.froth_kill else None
        self._next_round_s = self._next_shift_s = self._last_assay_s = 0.0
        self._stop_random = Random(f"operator at stops {spec.seed}")
        self._feed = spec.feed_block
        self._dials: Doses | None = None  # as they stood before a stop
        self._switched_off = False
        self._fed_at_s: float | None = None

    def __call__(self, panel: Panel) -> Doses:
        self._feed.scan(0, panel.feed.flow_m3_h, panel.feed.concentration_g_l)
        if not panel.running and self._dials is None:
            self._dials, self._fed_at_s = panel.doses, -inf
            self._switched_off = self._stop_random.random() < 0.5
        if self._dials:
            return self._see_stop_through(panel, self._dials)
        return panel.doses if panel.time_s < self._next_round_s else self._make_round(panel)

    def shift_target(self, points: float) -> None:
        self._target_ash += points
        self._aim += points

    def _see_stop_through(self, panel: Panel, dials: Doses) -> Doses:
        """At every other stop they switch the pumps off early, and prime one at the start."""
        if not self._feed.solids_t_h:
            self._fed_at_s = None
            return Doses(0, 0)
        if self._fed_at_s is None:
            self._fed_at_s = panel.time_s
        if panel.time_s - self._fed_at_s < PRIMING_S:
            primed = _dial(PRIMING * dials.frother, self._pump_max.frother)
            return dials._replace(frother=primed) if self._switched_off else dials
        if panel.running:
            self._dials, self._next_round_s = None, panel.time_s + SETTLING_S
        elif self._switched_off and self._fed_at_s < 0:
            return Doses(0, 0)
        return dials

    def _make_round(self, panel: Panel) -> Doses:
        habits, random = self._habits, self._random
        self._next_round_s = panel.time_s + habits.round_min * 60 * random.uniform(0.3, 1.7)
        if panel.time_s >= self._next_shift_s:
            self._next_shift_s = (panel.time_s // SHIFT_S + 1) * SHIFT_S
            self._aim = random.gauss(self._target_ash, CREW_AIM_SD)
            self._split = self._usual_split * exp(random.gauss(0, CREW_SPLIT_SD))

        for_feed = (panel.feed.solids_t_h / self._solids_t_h) ** habits.feed_share
        self._solids_t_h = panel.feed.solids_t_h
        change = for_feed * exp(-habits.reaction * self._ash_error(panel))
        frother, collector = (max(dose, 1.0) for dose in panel.doses)  # a client may have left 0
        to_split = (self._split * frother / collector) ** 0.25
        frother *= change / to_split * exp(random.gauss(0, habits.whim))
        collector *= change * to_split * exp(random.gauss(0, habits.whim))
        if self._most_per_t:
            most = (each * self._solids_t_h for each in self._most_per_t)
            frother, collector = map(min, (frother, collector), most)
        return Doses(*map(_dial, (frother, collector), self._pump_max))

    def _ash_error(self, panel: Panel) -> float:
        """They act once on a result, and only on one that is clearly off."""
        assay = panel.analyser or panel.lab
        if assay is None or assay.reported_s == self._last_assay_s:
            return 0.0
        self._last_assay_s = assay.reported_s
        error = assay.clean_ash - self._aim
        return error if self._habits.tolerance < abs(error) < UNBELIEVABLE else 0.0


def _dial(rate: float, pump_max: float) -> float:
    """A dial has 400 marks, and nobody turns it below the tenth."""
    return min(max(round(400 * rate / pump_max), 10), 400) * pump_max / 400
