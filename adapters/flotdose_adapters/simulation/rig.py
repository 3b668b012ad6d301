"""The service and the plant take turns, so that neither can fall behind in plant time."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from flotdose.alarms import Condition
from flotdose.errors import InputError
from flotdose.learning.learner import Outcomes
from flotdose.lockstep import InlineRunner
from flotdose.ports import Link, Sink
from flotdose.service import Service
from flotdose_adapters.simulation.plant.site import Site
from flotdose_adapters.simulation.servers.base import FaultProxy, MockServer
from flotdose_adapters.wording import words

REPEAT_S = 0.05
"""A broker forgets what it published before the link had subscribed."""
ROUNDING = 0.01
"""How far a value may change on its way through a scaled integer or a 32-bit float."""


PATIENCE_S = 60.0
"""Real seconds for an exchange that no fault prevents. Plant time stands still meanwhile."""
GRACE_S = 0.02
"""Real seconds for the writes of a cycle while a peer is failing."""


class PlantClock:
    """A clock that moves only when the rig lets it."""

    def __init__(self, site: Site) -> None:
        self.wall_jump_s = 0.0
        self._site = site
        self._sleeps: asyncio.Queue[tuple[float, asyncio.Event]] = asyncio.Queue()

    def now(self) -> float:
        return self._site.now_utc

    def utc_offset_s(self) -> float:
        return self.wall_jump_s

    async def sleep_until(self, time: float) -> None:
        wake = asyncio.Event()
        self._sleeps.put_nowait((time, wake))
        await wake.wait()

    async def next_sleep(self) -> tuple[float, asyncio.Event]:
        """Wait for the service to end its cycle. Returns when it is due, and how to wake it."""
        return await self._sleeps.get()


class ObservedLink:
    """A listener between the service and its link, which tells the rig what has arrived."""

    def __init__(self, server: MockServer, proxy: FaultProxy, link: Link) -> None:
        self.server, self.proxy, self.link = server, proxy, link
        self.name, self.tags = link.name, link.tags
        self.failing = False  # a fault keeps readings from arriving, so nobody waits for them
        self.silent = False  # its gateway publishes nothing
        self._shown: Mapping[str, float | None] = {}
        self._unheard: set[str] = set()
        self._all_heard = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def show(self, readings: Mapping[str, float | None]) -> None:
        """Publish a scan, and wait until the service has all of it."""
        self._shown = {tag: value for tag, value in readings.items() if tag in self.tags}
        self._unheard = set(self._shown)
        while not self.silent:
            self._all_heard.clear()
            await self.server.publish(self._shown)
            if self.failing:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(REPEAT_S):
                    await self._all_heard.wait()
            if self.connected and not self._unheard:
                return

    def put(self, tag: str, value: float | None) -> None:
        self._sink.put(tag, value)
        if not _same(value, self._shown.get(tag)):
            self._unheard.add(tag)
        elif tag in self._unheard:
            self._unheard.discard(tag)
            if not self._unheard:
                self._loop.call_soon_threadsafe(self._all_heard.set)

    def overhear(self, heartbeat: float) -> None:
        self._sink.overhear(heartbeat)

    @property
    def connected(self) -> bool:
        return self.link.connected

    async def run(self, sink: Sink) -> None:
        self._sink = sink
        await self.link.run(self)

    async def write(self, values: Mapping[str, float]) -> Mapping[str, str]:
        return await self.link.write(values)

    def conditions(self) -> Iterable[Condition]:
        return self.link.conditions()


def _same(heard: float | None, shown: float | None) -> bool:
    if heard is None or shown is None:
        return heard is shown
    return math.isclose(heard, shown, abs_tol=ROUNDING)


class CrashableRunner(InlineRunner):
    """Plant time stands still during a search, so that a seed always gives the same run."""

    crashing = False

    def submit(self, search: Callable[[], Outcomes], /) -> Future[Outcomes]:
        return super().submit(_crash if self.crashing else search)


def _crash() -> Outcomes:
    raise MemoryError("a simulated crash")


class Rig:
    """A site and a service, driven through real servers."""

    def __init__(self, site: Site, peers: Mapping[str, ObservedLink], speed: float) -> None:
        self.site, self.peers = site, peers
        self.clock, self.runner = PlantClock(site), CrashableRunner()
        self.after_scan: list[Callable[[], Awaitable[None]]] = []
        self._overrides: Mapping[str, float | None] = {}
        self._speed = speed
        self._next_turn = 0.0
        self._serving: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def driving(self, service: Service) -> AsyncIterator[None]:
        """The service starts with the first `run_for`, so that a fault can come before it."""
        self.service = service
        try:
            async with asyncio.TaskGroup() as self._tasks:
                yield
                if self._serving:
                    self._serving.cancel()
        except* Exception as failures:
            raise failures.exceptions[0] from None

    def configure(self, section: str, **keys: Any) -> None:
        """Change the running service's settings, as a reload does."""
        controller = self.service.controller
        changed = getattr(controller.settings, section).model_copy(update=keys)
        controller.reconfigure(controller.settings.model_copy(update={section: changed}))

    @contextmanager
    def overriding(self, readings: Mapping[str, float | None]) -> Iterator[None]:
        """Show these readings in place of the plant's. None is Bad."""
        before, self._overrides = self._overrides, {**self._overrides, **readings}
        yield
        self._overrides = before

    async def run_for(self, seconds: float) -> None:
        """Returns between two cycles, with the writes of the last one delivered."""
        if self._serving is None:
            self._serving = self._tasks.create_task(self.service.run())
            await self._let_service_cycle()
        end = self.clock.now() + seconds
        while self.clock.now() < end:
            dt_s = self._due - self.clock.now()
            await self._keep_pace(dt_s)
            self.site.scan(dt_s)
            await self._publish_scan()
            self._wake.set()
            await self._let_service_cycle()

    async def _keep_pace(self, dt_s: float) -> None:
        now = asyncio.get_running_loop().time()
        self._next_turn = max(self._next_turn + dt_s / self._speed, now)
        await asyncio.sleep(self._next_turn - now)

    async def _publish_scan(self) -> None:
        readings = {**self.site.readings(), **self._overrides}
        for peer in self.peers.values():
            try:
                async with asyncio.timeout(PATIENCE_S):
                    await peer.show(readings)
            except TimeoutError:
                why = "; ".join(words(condition.detail) for condition in peer.conditions())
                raise InputError(f"No readings came over {peer.name} on loopback. {why}") from None
        for action in self.after_scan:
            await action()

    async def _let_service_cycle(self) -> None:
        self._due, self._wake = await self.clock.next_sleep()
        failing = any(peer.failing for peer in self.peers.values())
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_S if failing else None):
                await self.service.outbox.drained()
