"""Runs the plant and the service in turns, for a script that says what happens when."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from flotdose.control.learning import Outcomes
from flotdose.errors import InputError
from flotdose.lockstep import InlineRunner
from flotdose.service import Service
from flotdose_adapters.mock.site import Site
from flotdose_adapters.simulation.clock import PlantClock
from flotdose_adapters.simulation.peer import Peer

PATIENCE_S = 60.0
"""Real seconds for an exchange that no fault prevents. Plant time stands still meanwhile."""
GRACE_S = 0.02
"""Real seconds for the writes of a cycle while a peer is failing."""


class CrashableRunner(InlineRunner):
    """Plant time stands still during a search, so that a seed always gives the same run."""

    crashing = False

    def submit(self, search: Callable[[], Outcomes], /) -> Future[Outcomes]:
        return super().submit(_crash if self.crashing else search)


def _crash() -> Outcomes:
    raise MemoryError("a simulated crash")


class Rig:
    def __init__(self, site: Site, peers: Mapping[str, Peer], speed: float) -> None:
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
                why = "; ".join(condition.detail for condition in peer.conditions())
                raise InputError(f"No readings came over {peer.name} on loopback. {why}") from None
        for action in self.after_scan:
            await action()

    async def _let_service_cycle(self) -> None:
        self._due, self._wake = await self.clock.next_sleep()
        failing = any(peer.failing for peer in self.peers.values())
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_S if failing else None):
                await self.service.outbox.drained()
