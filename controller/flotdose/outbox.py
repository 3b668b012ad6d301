"""Sends a cycle's values: one write in flight on each link, and nothing ever queued."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

from flotdose.control import tags
from flotdose.control.alarms import Alarm, Condition
from flotdose.ports import Link

HEARTBEAT_WRAP = 30_000  # fits a PLC's 16-bit INT


class Outbox:
    def __init__(self, links: Sequence[Link]) -> None:
        # Only one link has the heartbeat. It goes last, as it waits for the others.
        self._links = sorted(links, key=lambda link: tags.HEARTBEAT in link.tags)
        self._in_flight: dict[Link, asyncio.Task[bool]] = {}
        self._failures: dict[Link, Mapping[str, str]] = {}
        self._heartbeat = 0

    def send(self, values: Mapping[str, float], *, beats: bool, tasks: asyncio.TaskGroup) -> None:
        """A link that is still busy misses this cycle; the next one has newer values anyway."""
        deliveries: list[asyncio.Task[bool]] = []
        for link in self._links:
            own = {tag: value for tag, value in values.items() if tag in link.tags}
            has_setpoints = any(tag.endswith(tags.SETPOINT) for tag in own)
            if link in self._in_flight and not self._in_flight[link].done():
                beats = beats and not has_setpoints
                continue
            awaited = list(deliveries) if beats and tags.HEARTBEAT in link.tags else None
            self._in_flight[link] = tasks.create_task(self._deliver(link, own, awaited))
            if has_setpoints:
                deliveries.append(self._in_flight[link])

    async def _deliver(
        self, link: Link, values: Mapping[str, float], beat_after: list[asyncio.Task[bool]] | None
    ) -> bool:
        """Returns whether the setpoints among `values` were delivered."""
        failures = await _write(link, values)
        delivered = not any(tag.endswith(tags.SETPOINT) for tag in failures)
        if beat_after is not None and delivered and all([await other for other in beat_after]):
            self._heartbeat = self._heartbeat % HEARTBEAT_WRAP + 1
            failures = {**failures, **await _write(link, {tags.HEARTBEAT: float(self._heartbeat)})}
        self._failures[link] = failures if link.connected else {}  # being down is its own alarm
        return delivered

    async def drained(self) -> None:
        """Wait until nothing is in flight."""
        if self._in_flight:
            await asyncio.wait(self._in_flight.values())

    def conditions(self) -> Iterable[Condition]:
        for link, failures in self._failures.items():
            if failures:
                detail = "; ".join(f"{tag}: {why}" for tag, why in failures.items())
                yield Condition(Alarm.WRITE_FAILED, link.name, detail)


async def _write(link: Link, values: Mapping[str, float]) -> Mapping[str, str]:
    try:
        return await link.write(values) if values else {}
    except Exception as error:  # a library's surprise must not end the service
        return dict.fromkeys(values, repr(error))
