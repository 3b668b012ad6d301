"""One server, the cable to it, and the service's link at the other end."""

import asyncio
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress

from flotdose.control.alarms import Condition
from flotdose.ports import Link, Sink
from flotdose_adapters.mock.cable import Cable
from flotdose_adapters.mock.servers.front import Front

REPEAT_S = 0.05
"""A broker forgets what it published before the link had subscribed."""
ROUNDING = 0.01
"""How far a value may change on its way through a scaled integer or a 32-bit float."""


class Peer:
    """It stands between the service and its link, and only listens: that is the acknowledgement."""

    def __init__(self, front: Front, cable: Cable, link: Link) -> None:
        self.front, self.cable, self.link = front, cable, link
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
            await self.front.publish(self._shown)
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
