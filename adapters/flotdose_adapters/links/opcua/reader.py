"""Changes come by subscription, and a periodic read confirms the rest.

A gateway answers a read only when each instrument in it has, so a slow one is read apart.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from asyncua import ua
from asyncua.ua.uaerrors import UaError, UaStatusCodeError

from flotdose_adapters.links.opcua import nodes
from flotdose_adapters.links.opcua.session import Session

SLOW_READ_S = 10.0
"""How long a read of one node may take. A gateway needs several seconds to give a device up."""


class Reader:
    """The reader of some nodes, for as long as one session lasts."""

    def __init__(
        self,
        session: Session,
        wired: Mapping[str, ua.NodeId],
        take: Callable[[str, ua.DataValue], None],
        timeout_s: float,
    ) -> None:
        self.unsubscribed = ""
        """Why changes come only by reading, if they do."""
        self._session, self._nodes, self._take, self._timeout_s = session, wired, take, timeout_s
        self._names = dict(enumerate(wired, start=1))
        self._unmonitored = dict(enumerate(wired.values(), start=1))
        self._awaited: dict[str, ua.DataValue | None] = {}
        """Monitored tags that are Bad or not heard yet. The subscription tells when that ends."""
        self._notifications = Counter[str]()
        self._apart: dict[str, asyncio.Task[None]] = {}

    async def subscribe(self) -> None:
        try:
            if self._nodes:
                await self._session.subscribe(self._on_change)
        except UaStatusCodeError as refusal:
            self.unsubscribed = ua.StatusCode(refusal.code).name

    async def aclose(self) -> None:
        for task in self._apart.values():
            task.cancel()
        await asyncio.gather(*self._apart.values(), return_exceptions=True)

    async def monitor(self) -> None:
        """Tags that the server would not monitor are tried again, as they may appear late."""
        if not (self._unmonitored and self._session.subscribed):
            return
        try:
            accepted = await self._session.monitor(self._unmonitored)
        except (UaStatusCodeError, TimeoutError):  # asking again might monitor them twice
            self._unmonitored, self.unsubscribed = {}, "it would not monitor our tags"
            return
        for handle in accepted:
            del self._unmonitored[handle]
            if not self._notifications[name := self._names[handle]]:
                self._awaited[name] = None

    async def reread(
        self, own: Sequence[ua.NodeId], verify: Callable[[list[ua.DataValue]], None]
    ) -> None:
        """The server's `own` nodes prove it alive. `verify` gets them before any tag is taken."""
        awaited = self._awaited if self._session.subscribed else {}
        due = [name for name in self._nodes if name not in awaited]
        together = [name for name in due if name not in self._apart]
        before, values = self._notifications.copy(), {}
        try:
            answers = await self._session.read([*own, *map(self._nodes.__getitem__, together)])
            values = dict(zip(together, answers[len(own) :], strict=True))
        except (UaError, TimeoutError):
            if not together:
                raise
            answers = await self._session.read(own)
        verify(answers[: len(own)])
        for name in due:
            if name in values:
                self._take_unless_notified(name, values[name], before[name])
            elif name not in self._apart or self._apart[name].done():
                self._apart[name] = asyncio.create_task(self._read_apart(name))
        for name, bad in awaited.items():
            if bad:
                self._take(name, bad)

    async def _read_apart(self, name: str) -> None:
        before, began = self._notifications[name], time.monotonic()
        with suppress(ConnectionError):  # the next poll finds that out
            try:
                [value] = await self._session.read(
                    [self._nodes[name]], timeout_s=max(SLOW_READ_S, self._timeout_s)
                )
            except (UaError, TimeoutError) as error:
                value = nodes.failed(error)
            else:
                if time.monotonic() - began < self._timeout_s / 2:
                    del self._apart[name]
            self._take_unless_notified(name, value, before)

    def _take_unless_notified(
        self, name: str, value: ua.DataValue, notifications_before: int
    ) -> None:
        if self._notifications[name] == notifications_before:  # else that news may be the newer
            self._take(name, value)

    def _on_change(self, handle: int, value: ua.DataValue) -> None:
        name = self._names[handle]
        self._notifications[name] += 1
        if nodes.status(value).is_good():
            self._awaited.pop(name, None)
        else:
            self._awaited[name] = value
        self._take(name, value)
