"""The real service, journal and console on a mock bank that is its own link and clock."""

import asyncio
import math
import time
from contextlib import asynccontextmanager, suppress

import tomlkit

from flotdose.lockstep import InlineRunner
from flotdose_adapters.config.load import load_config
from flotdose_adapters.journal.database import JOURNAL, opened
from flotdose_adapters.lab.desk import desk_of
from flotdose_adapters.runtime.assembly import assembled
from flotdose_adapters.runtime.directory import state_directory
from flotdose_adapters.runtime.follower import Follower
from flotdose_adapters.simulation.plant.instruments import tag_values
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.site import Operator
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.wording import words

START = 1_767_225_600.0  # 2026-01-01 00:00 UTC
HOUR = 3600
SIGNALS = ("feed_concentration", "feed_flow", "makeup_water", "clean_ash", "tailings_ash")
HANDSHAKE = ("enable", "plc_heartbeat", "heartbeat", "shed_request", "status")
PUMPS = ("frother", "collector", "frother_setpoint", "collector_setpoint")
TAGS = frozenset((*SIGNALS, *HANDSHAKE, *PUMPS))


class Bank:
    name, tags, connected = "bank", TAGS, True

    def __init__(self, folder, start=START, seed=0, **changes):
        self.plant = Plant(PlantSpec(seed=seed))
        self.path = folder / "bank.toml"
        self.configure(**changes)
        self.directory = state_directory(self.path)
        self.journal = self.directory / JOURNAL
        self.start, self.offset_s = start, 0.0
        self.enable, self.forced = False, {}
        self.cycle = None
        self.raised = []
        self._operator = Operator(self.plant.spec)
        self._written, self._until = {}, 0.0
        self._go, self._arrived = asyncio.Event(), asyncio.Event()

    def configure(self, **changes):
        """Changes are named like `control__write=False`. None removes a key."""
        table = {
            "control": {"write": True, "limits_confirmed": True, "cycle_s": 20},
            "target": {"clean_ash": self.plant.target_ash},
            "signals": {name: {} for name in SIGNALS},
            "reagents": {
                name: {"max": most, "max_change_per_min": most / 20}
                for name, most in zip(Doses._fields, self.plant.spec.pump_max, strict=True)
            },
            # Never connected to: a config that writes must name its tags.
            "mqtt": {"url": "mqtts://127.0.0.1", "tags": {tag: tag for tag in sorted(TAGS)}},
        }
        table["reagents"]["frother"]["recipe_gpt"] = 100
        table["reagents"]["collector"]["recipe_gpt"] = 700
        for path, value in changes.items():
            *sections, key = path.split("__")
            section = table
            for name in sections:
                section = section.setdefault(name, {})
            section[key] = value
            if value is None:
                del section[key]
        self.path.write_text(tomlkit.dumps(table), encoding="utf-8")
        self.config = load_config(self.path)

    @asynccontextmanager
    async def service(self, observers=()):
        """Plant time stands still, except in `advance`."""
        async with assembled(
            self.path, self.config, [self], [*observers, self], clock=self, runner=InlineRunner()
        ) as service:
            self.controller, self._inbox = service.controller, service.inbox
            (self._follower,) = (o for o in service._observers if isinstance(o, Follower))
            self._publish()
            self._task = asyncio.create_task(service.run())
            try:
                yield service
            finally:
                self._task.cancel()
                with suppress(asyncio.CancelledError):
                    await self._task

    async def advance(self, seconds):
        self._until = self.now() + seconds
        self._arrived.clear()
        self._go.set()
        await self._arrived.wait()
        return self.cycle.decision

    async def advance_until(self, condition):
        """For what another thread or a client does in real time."""
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            await self.advance(20)
            await asyncio.sleep(0.005)

    async def shift(self, manual_h, auto_h):
        self.enable = False
        await self.advance(manual_h * HOUR)
        self.enable = True
        return await self.advance(auto_h * HOUR)

    def desk(self):
        return desk_of(self.path, self.directory)

    async def enter(self, entry, *, tell=True):
        """If told, the service takes it at the next step."""
        self.desk().enter(entry, "lab1", self.now() + self.offset_s)
        if tell:
            await self._follower.catch_up()
            await self.advance(1)

    def alarms(self):
        return {str(each.alarm): words(each.detail) for each in self.cycle.decision.alarms}

    def stored(self, kind, start=-math.inf):
        with opened(self.journal) as database:
            return list(database.read(kind, start))

    # As an observer:

    def observe(self, cycle):
        self.cycle = cycle
        self.raised += [str(c.condition.alarm) for c in cycle.decision.alarm_changes if c.raised]
        del self.raised[:-100]
        return ()

    # As the clock:

    def now(self):
        return self.start + self.plant.panel.time_s

    def utc_offset_s(self):
        return self.offset_s

    async def sleep_until(self, due):
        await asyncio.sleep(0)
        while self.now() >= self._until:
            self._go.clear()
            self._arrived.set()
            await self._go.wait()
        panel = self.plant.panel
        setpoints = [self._written.get(f"{name}_setpoint") for name in Doses._fields]
        doses = Doses(*setpoints) if None not in setpoints else panel.doses
        self.plant.advance(doses if self.enable else self._operator(panel), due - self.now())
        self._publish()

    def _publish(self):
        values = tag_values(self.plant.panel, self.start + self.offset_s)
        values |= {"enable": float(self.enable), "plc_heartbeat": self.now(), **self.forced}
        for tag, value in values.items():
            self._inbox.put(tag, value)

    # As the link:

    async def run(self, sink):
        await asyncio.Future()

    async def write(self, values):
        self._written |= values
        return {}

    def conditions(self):
        return ()
