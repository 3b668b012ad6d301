"""Each cycle takes the news, steps, writes, tells the observers and sleeps."""

import asyncio
import math
from collections.abc import Iterable, Mapping, Sequence

from flotdose.alarms import Alarm, Condition
from flotdose.control.decision import outputs
from flotdose.control.step import Controller
from flotdose.heartbeat import Heartbeat
from flotdose.inbox import Inbox
from flotdose.ports import Clock, Cycle, Link, Observer
from flotdose.reasons import Reason, Why
from flotdose.settings import tags

CATCH_UP_S = 5.0
"""In this time the links hear every tag again, and two beats of the PLC."""


class Outbox:
    """The sender of a cycle's values, with one write in flight on each link and nothing queued."""

    def __init__(self, links: Sequence[Link]) -> None:
        # Only one link has the heartbeat. It goes last, as it waits for the others.
        self._links = sorted(links, key=lambda link: tags.HEARTBEAT in link.tags)
        self._in_flight: dict[Link, asyncio.Task[bool]] = {}
        self._failures: dict[Link, Mapping[str, str]] = {}
        self.heartbeat = Heartbeat()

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
            beat = {tags.HEARTBEAT: self.heartbeat.advance()}
            failures = {**failures, **await _write(link, beat)}
        self._failures[link] = failures if link.connected else {}  # being down is its own alarm
        return delivered

    async def drained(self) -> None:
        """Wait until nothing is in flight."""
        if self._in_flight:
            await asyncio.wait(self._in_flight.values())

    def conditions(self) -> Iterable[Condition]:
        for link, failures in self._failures.items():
            if failures:
                each = [Why.ALARMED(alarm=tag, subject=why) for tag, why in failures.items()]
                yield Condition(Alarm.WRITE_FAILED, link.name, Why.SEVERAL(reasons=each))


async def _write(link: Link, values: Mapping[str, float]) -> Mapping[str, str]:
    try:
        return await link.write(values) if values else {}
    except Exception as error:  # Whatever a library raises must not end the service
        return dict.fromkeys(values, repr(error))


class Service:
    """The links and the control cycle, which run until they are cancelled."""

    def __init__(
        self,
        controller: Controller,
        links: Sequence[Link],
        clock: Clock,
        observers: Sequence[Observer],
    ) -> None:
        wired = frozenset(tag for link in links for tag in link.tags)
        self.controller = controller
        self.inbox = Inbox(controller.settings, wired, clock)
        self.outbox = Outbox(links)
        self._links, self._clock, self._observers = links, clock, observers
        self._observer_faults: list[Condition] = []
        self._pause: tuple[Reason | None, float] = None, -math.inf

    async def run(self) -> None:
        """Dose until cancelled. The PLC then misses the heartbeat and falls back by itself."""
        async with asyncio.TaskGroup() as tasks:
            for link in self._links:
                tasks.create_task(link.run(self.inbox), name=link.name)
            due = self._clock.now()
            while True:
                await self._cycle(due, tasks)
                cycle_s = self.controller.settings.control.cycle_s
                missed = math.floor(max(0.0, self._clock.now() - due) / cycle_s)
                due += (1 + missed) * cycle_s
                await self._clock.sleep_until(due)

    async def _cycle(self, due: float, tasks: asyncio.TaskGroup) -> None:
        now = self._clock.now()
        late_s = max(0.0, now - due)
        cut_off = [tag for link in self._links if not link.connected for tag in link.tags]
        news = self.inbox.take(now, self.controller.settings, cut_off)
        inhibit = self._after_pause(now, late_s) or self._inhibit(now, cut_off)
        decision = self.controller.step(now, news, self._faults(late_s), cut_off, inhibit)
        self.outbox.send({} if inhibit else outputs(decision), beats=decision.beats, tasks=tasks)
        await asyncio.sleep(0)  # lets the writes leave before the bookkeeping

        links = {link.name: link.connected for link in self._links}
        cycle = Cycle(decision, self._clock.utc_offset_s(), late_s, links)
        self._observer_faults = [
            fault for observer in self._observers for fault in _tell(observer, cycle)
        ]

    def _after_pause(self, now: float, late_s: float) -> Reason | None:
        """A service that was frozen has heard nothing meanwhile, so its links must catch up."""
        settings = self.controller.settings
        if late_s > settings.control.at_least(settings.plc.timeout_s, 3):
            self._pause = Why.PAUSED(seconds=late_s), now + CATCH_UP_S
        why, until = self._pause
        return why if now < until else None

    def _inhibit(self, now: float, cut_off: Sequence[str]) -> Reason | None:
        """Two services would write in turn, so one that hears another's heartbeat stays out."""
        if not any(tags.HEARTBEAT in link.tags for link in self._links):
            return None
        heard, connected = self.inbox.take_heartbeats(), tags.HEARTBEAT not in cut_off
        return self.outbox.heartbeat.inhibit(now, heard, connected, self.controller.settings)

    def _faults(self, late_s: float) -> Iterable[Condition]:
        for link in self._links:
            yield from link.conditions()
        yield from self.outbox.conditions()
        yield from self._observer_faults
        if late_s > self.controller.settings.control.cycle_s / 2:
            yield Condition(Alarm.CYCLE_LATE, "", Why.LATE(seconds=late_s))


def _tell(observer: Observer, cycle: Cycle) -> list[Condition]:
    try:
        return list(observer.observe(cycle))
    except Exception as error:  # no failure of bookkeeping may stop dosing
        return [Condition(Alarm.INTERNAL_ERROR, type(observer).__name__, repr(error))]
