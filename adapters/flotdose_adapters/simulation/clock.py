"""Plant time. The service and the plant take turns, so neither can fall behind the other."""

import asyncio

from flotdose_adapters.mock.site import Site


class PlantClock:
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
