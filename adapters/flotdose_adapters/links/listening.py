"""Runs links for a moment, only to hear what they deliver."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from flotdose.control.tags import PLC_HEARTBEAT
from flotdose_adapters.links.base import BaseLink

AT_LEAST_S = 1.0


class Heard:
    """A `ports.Sink` that keeps each tag's last value."""

    def __init__(self) -> None:
        self.values: dict[str, float | None] = {}
        self.changed: set[str] = set()

    def put(self, tag: str, value: float | None) -> None:
        if value is not None and self.values.get(tag) not in (None, value):
            self.changed.add(tag)
        self.values[tag] = value

    def awaits(self, link: BaseLink[Any]) -> bool:
        """Whether listening for longer could tell more."""
        if not link.connected:
            return not link.outage
        unheard = link.reads.keys() - self.values.keys() - link.faults.keys()
        beat = self.values.get(PLC_HEARTBEAT)
        return bool(unheard) or (beat is not None and PLC_HEARTBEAT not in self.changed)


@asynccontextmanager
async def listening(links: Sequence[BaseLink[Any]], at_most_s: float) -> AsyncIterator[Heard]:
    """Inside, the links are still connected."""
    heard, loop = Heard(), asyncio.get_running_loop()
    deadline = loop.time() + at_most_s
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(link.run(heard)) for link in links]
        await asyncio.sleep(AT_LEAST_S)
        while loop.time() < deadline and any(map(heard.awaits, links)):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        yield heard
        for task in tasks:
            task.cancel()
