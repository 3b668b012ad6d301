"""The service follows what people put in the ledger."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import structlog

from flotdose.alarms import Alarm, Condition
from flotdose.control.step import Controller
from flotdose.ports import Clock, Cycle
from flotdose_adapters.journal.database import Damaged, Unusable, set_aside, set_aside_before
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.journal.records import Event
from flotdose_adapters.times import iso

POLL_S = 2.0
"""An entry's author also tells the console, so this only finds those whose author could not."""

log = structlog.get_logger()


class Follower:
    """The reader of new ledger events.

    Make it before the controller recalls the ledger, so that no event falls between the two.
    """

    def __init__(self, ledger: Ledger, controller: Controller, clock: Clock) -> None:
        self._ledger, self._controller, self._clock = ledger, controller, clock
        self._last: Event | None = None
        self.conditions: list[Condition] = []
        self._one_at_a_time = asyncio.Lock()
        with suppress(Unusable, OSError):  # The first poll raises the alarm.
            self._last = ledger.newest_entry()

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        return self.conditions

    async def catch_up(self) -> None:
        async with self._one_at_a_time:
            try:
                self._last, news, self.conditions = await asyncio.to_thread(self._read)
            except (Unusable, OSError) as error:
                self.conditions = [Condition(Alarm.JOURNAL_FAILED, "ledger", str(error))]
                return
        for event in news:
            self._pass_on(event)

    def _read(self) -> tuple[Event | None, list[Event], list[Condition]]:
        path = self._ledger.path
        self._ledger.create()
        try:
            last, news = self._ledger.entered_after(self._last)
        except Damaged:
            set_aside(path)
            last, news = None, []
        aside = set_aside_before(path)[:1]
        return last, news, [Condition(Alarm.JOURNAL_DAMAGED, "ledger", str(each)) for each in aside]

    def _pass_on(self, event: Event) -> None:
        offset_s, result = self._clock.utc_offset_s(), self._ledger.result(event)
        result = result._replace(
            sampled=result.sampled - offset_s, reported=result.reported - offset_s
        )
        held = self._controller.learner.window.samples.held(result)
        self._controller.enter(result, withdrawn=event.value is None)
        entry = {"assay": event.signal, "value": event.value, "sampled": iso(event.sampled)}
        stamp, replaces = iso(self._clock.now() + offset_s), held and held.value
        log.info(
            "lab", timestamp=stamp, by=event.by, sample=event.sample, **entry, replaces=replaces
        )

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        async def poll() -> None:
            while True:
                await self.catch_up()
                await asyncio.sleep(POLL_S)

        task = asyncio.create_task(poll(), name="ledger")
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
