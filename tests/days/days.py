"""Random plant days: stops, kills, reloads and hand-overs against the real step and PLC logic.

There are no sockets. Steps are 5 s while anything is happening, and a minute otherwise.
"""

import heapq
import json
import math
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from pydantic_core import to_json

from flotdose.control.decision import outputs
from flotdose.control.step import Controller
from flotdose.inbox import Inbox
from flotdose.intake.view import digest
from flotdose.lockstep import InlineRunner
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.reader import read_history
from flotdose_adapters.journal import memory
from flotdose_adapters.journal.records import Labels
from flotdose_adapters.simulation.plant import day
from flotdose_adapters.simulation.plant.site import Operator, Site
from flotdose_adapters.simulation.plant.spec import random_plant
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.simulation.serving import proposed
from flotdose_adapters.simulation.trial import START_UTC
from tests.days.invariants import Invariants

FINE_S = 5
FEED_EVENTS = ("short_stop", "surge")
SERVICE_EVENTS = ("kill", "kill", "reload")
PEOPLE_EVENTS = ("disable", "prime", "prime", "long_manual")
FAULTS = ("bad_meter", "blocked_pump", "pump_in_local")
AT_THE_STOP = (
    *("nothing", "pumps_off_early", "kill_in_the_stop", "kill_on_the_ramp", "manual_flush"),
    *("density_bad_at_start", "prime_at_start"),
)


class Days:
    def __init__(self, seed):
        self.chance = chance = Random(f"days {seed}")
        spec = random_plant(seed, chance.choice(["analyser", "analyser", "lab", "both"]))
        self.site = Site(spec, START_UTC, 2 * 1440)
        self.plant, self.crew = self.site.plant, None
        self._commission(learns_from_rows=chance.choice([2880, 2880, 2880, 200, 0]))
        optional = [("plc_fallback",), ("frother_flow", "collector_flow")]
        unwired = {tag for tags in optional if chance.random() < 0.5 for tag in tags}
        self.wired = frozenset(self.site.readings().keys() - unwired)
        self.invariants, self.drawn = Invariants(self), Counter()
        self._agenda, self._order, self._kills = [], count(), []
        self.decision = None
        self._stored, self._beats, self._fine_until = None, count(1), 0.0
        self.by_hand = self.faults = 0
        self._has_entered = self.overrules = False
        """The second is whether the scan that took an operator's entry saw no coal."""
        self._enable_at = self.time + 120
        self._start()

    def _commission(self, learns_from_rows):
        """With few rows or none, the service starts without a response model."""
        with TemporaryDirectory() as folder:
            config = proposed(self.site, Path(folder))
            history = read_history(config.history.files)
        control = {"write": True, "limits_confirmed": True, "cycle_s": FINE_S}
        self.config = config.model_copy(
            update={"control": config.control.model_copy(update=control)}
        )
        for name, pump in self.site.pumps.items():
            pump.min_gpt, pump.max_gpt = (
                config.reagents[name].min_gpt,
                config.reagents[name].max_gpt,
            )
        recorded = frames(history, config.history, config, last_rows=learns_from_rows)
        self.rows, self.results = digest(recorded if learns_from_rows else (), config)

    @property
    def time(self):
        return self.plant.panel.time_s

    def now(self):
        return self.site.now_utc

    def utc_offset_s(self):
        return 0.0

    def run(self, days):
        """Returns the invariants that were broken."""
        for _ in range(days):
            end = (self.time // day.DAY_S + 1) * day.DAY_S
            self._draw_day()
            while self.time < end:
                self._step()
        return self.invariants.broken

    def _step(self):
        while self._agenda and self._agenda[0][0] <= self.time:
            heapq.heappop(self._agenda)[2]()
            self._fine_until = self.time + 90
        self._enable_when_due()
        soon = self.plant.upset.shares(self.time + 60) if self.plant.upset else day.Shares()
        if not math.isclose(math.prod(soon), math.prod(self.plant.shares)):
            self._fine_until = self.time + 120
        due = self._agenda[0][0] if self._agenda else math.inf
        fine = self.time < self._fine_until or due < self.time + 60 or self.time % 60
        self.decision = self._cycle() if self.controller else None
        self.invariants.before_scan()
        self.site.scan(FINE_S if fine else 60)
        self.overrules |= self._has_entered and not self.site.feed.solids_t_h
        self.overrules &= self.site.handshake.state == "manual" and not self.site.feed.steady
        self._has_entered = False
        self.invariants.check()

    def _cycle(self):
        for tag, value in self.site.readings().items():
            if tag in self.wired:
                self.inbox.put(tag, value)
        decision = self.controller.step(self.now(), self.inbox.take(self.now(), self.config))
        self.site.received |= outputs(decision)
        if decision.beats:
            self.site.receive("heartbeat", next(self._beats))
        self.rows += decision.view.rows
        self.results += decision.view.results
        new_mode = not self.decision or decision.mode is not self.decision.mode
        is_recorded = decision.view.rows or decision.alarm_changes or new_mode
        # Only the last memory before a kill is ever read, and taking one is slow.
        if is_recorded and any(0 <= kill - self.time < 600 for kill in self._kills):
            self._stored = self.controller.memory()
        return decision

    def _enable_when_due(self):
        if self.site.handshake.enable or self.by_hand or self.faults:
            self._enable_at = None
        elif self._enable_at is None:
            self._enable_at = self.time + self.chance.choice([10, 300, 3600, 3 * 3600])
        elif self.time >= self._enable_at:
            self._enable_at, self._fine_until = self.time + 60, self.time + 90
            self.site.press(on=True)

    def _start(self):
        self.controller = Controller(self.config, self.wired, InlineRunner())
        self.inbox, self.started = Inbox(self.config, self.wired, self), self.time
        self.controller.warm(self.rows, self.results, self.now())
        if self._stored:
            stored = memory.store(self._stored, Labels(self.config), 0, {}, {})
            stored = stored._replace(memory=json.loads(to_json(stored.memory)))
            self.controller.resume(memory.read(stored, self.config, still_fits=True), self.now())

    # The events:

    def at(self, time, action):
        heapq.heappush(self._agenda, (time, next(self._order), action))

    def _draw_day(self):
        chance, midnight = self.chance, self.time // day.DAY_S * day.DAY_S
        for hour in chance.sample([1, 5, 9], chance.randint(1, 3)):
            kinds = (FEED_EVENTS, SERVICE_EVENTS, PEOPLE_EVENTS, FAULTS)
            for name in map(chance.choice, chance.sample(kinds, chance.choice([1, 2, 2]))):
                self.drawn[name] += 1
                getattr(self, name)(midnight + 3600 * hour + FINE_S * chance.randrange(120))
        self.drawn[name := chance.choice(AT_THE_STOP)] += 1
        stop = day.daily_stop(self.plant.spec.seed, int(midnight // day.DAY_S), 8)
        getattr(self, name)(stop.times[0], stop.spike_at - 60)

    def _upset(self, upset):
        def begin():
            self.plant.upset = self.plant.upset or upset

        self.at(upset.times[0] - 60, begin)

    def short_stop(self, time):
        self._upset(
            day.random_stop(self.chance, time // 60 * 60, self.chance.choice([60, 900, 3600]))
        )

    def surge(self, time):
        """The flow swings about the threshold for a stop."""
        low, high, half_s = day.Shares(0.05), day.Shares(0.35), self.chance.choice([15, 40, 120])
        swings = [(half_s, low), (half_s, high)] * self.chance.randint(2, 6)
        self._upset(day.upset(time, [(60, high), *swings, (60, day.Shares())]))

    def kill(self, time, lasts_s=None):
        def die():
            self.controller = None

        self._kills.append(time)
        self.at(time, die)
        self.at(time + (lasts_s or self.chance.choice([10, 10, 120, 5400])), self._start)

    def reload(self, time):
        def reload():
            target = {"clean_ash": self.plant.target_ash + self.chance.choice([0, 0.1])}
            changed = {"target": self.config.target.model_copy(update=target)}
            self.config = self.config.model_copy(update=changed)
            if self.controller:
                self.controller.reconfigure(self.config)

        self.at(time, reload)

    def _manual(self, time, lasts_s, factors=None, crew=False):
        """The operator disables, turns the dials by these factors, and enables as they stand."""

        def take():
            self.by_hand += 1
            self.site.press(on=False)
            usual = self.invariants.usual_doses()
            dials = Doses(*(rate * f for rate, f in zip(usual, factors or (1, 1), strict=True)))
            for pump, rate in zip(self.site.pumps.values(), dials, strict=True):
                pump.manual_rate = rate
            self._has_entered = any(dials)
            self.crew = Operator(self.plant.spec) if crew else None
            self.site.operator = self.crew or (lambda panel: dials)

        def give():
            self.by_hand -= 1
            self._enable_at = self.time
            self.site.operator = lambda panel: panel.doses

        self.at(time, take)
        self.at(time + lasts_s, give)

    def disable(self, time):
        self._manual(time, self.chance.choice([20, 120, 600]))

    def prime(self, time):
        factors = self.chance.choice([(2.5, 1), (1, 2.5), (3, 3), (0, 1), (0, 0)])
        self._manual(time, self.chance.choice([60, 180, 480]), factors)

    def long_manual(self, time):
        self._manual(time, self.chance.choice([1800, 3 * 3600]), crew=True)

    def _fault(self, time, lasts_s, faulty, name):
        def begin():
            self.faults += 1
            faulty.add(name)

        def end():
            self.faults -= 1
            faulty.discard(name)

        self.at(time, begin)
        self.at(time + lasts_s, end)

    def bad_meter(self, time):
        meter = self.chance.choice(["feed_flow", "feed_concentration"])
        self._fault(time, self.chance.choice([20, 300, 900]), self.site.bad, meter)

    def blocked_pump(self, time):
        self._fault(time, 600, self.site.blocked, self.chance.choice(Doses._fields))

    def pump_in_local(self, time):
        self._fault(time, 300, self.site.in_local, self.chance.choice(Doses._fields))

    def nothing(self, stop, start):
        pass

    def pumps_off_early(self, stop, start):
        self._manual(stop - 180, self.chance.choice([3600, start - stop + 240]), (0, 0))

    def manual_flush(self, stop, start):
        self._manual(stop - 60, 3600)

    def kill_in_the_stop(self, stop, start):
        lasts_s = self.chance.choice([10, 20, 2 * 3600])
        self.kill(start - lasts_s + FINE_S * self.chance.randrange(-6, 24), lasts_s)

    def kill_on_the_ramp(self, stop, start):
        self.kill(self.chance.choice([stop, start]) + FINE_S * self.chance.randrange(60), 10)

    def density_bad_at_start(self, stop, start):
        self._fault(
            start - 600, self.chance.choice([720, 1000]), self.site.bad, "feed_concentration"
        )

    def prime_at_start(self, stop, start):
        self._manual(start + 420, 180, (2.5, 1))
