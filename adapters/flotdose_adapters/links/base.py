"""What a link does whatever its protocol: reconnect for ever, and never write late."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from flotdose.control.alarms import Alarm, Condition
from flotdose.control.tags import Tag
from flotdose.ports import Sink
from flotdose_adapters.links import values
from flotdose_adapters.links.config import LinkConfig
from flotdose_adapters.links.trouble import explain

RETRY_S = 1.0
MAX_FOUND = 5000
EXPIRY_WARNING = timedelta(days=30)

ConfigT = TypeVar("ConfigT", bound=LinkConfig)


class Found(NamedTuple):
    """Something that `browse` saw, and that could be wired as a tag."""

    label: str
    wire: dict[str, str]
    """The keys of its entry under `tags`."""
    value: object
    remark: str = ""


class BaseLink(ABC, Generic[ConfigT]):
    """A `ports.Link`, plus what `check` and `browse` need. Adapters supply the abstract parts."""

    name: ClassVar[str]
    _sink: Sink

    def __init__(self, config: ConfigT, tags: Sequence[Tag], tend_s: float) -> None:
        self.config = config
        self.tags = frozenset(tag.name for tag in tags)
        self.reads = {tag.name: tag for tag in tags if tag.direction == "read"}
        self.writes = {tag.name: tag for tag in tags if tag.direction == "write"}
        self.connected = False
        self.outage = ""
        """Why the last connection failed or ended."""
        self.faults: dict[str, str] = {}
        """Why a tag cannot be used as it is wired. Each raises an alarm."""
        self.remarks: dict[str, str] = {}
        """What else `check` should say if a tag has no value. Screening has the alarm for that."""
        self.expiries: dict[str, datetime] = {}
        """When each certificate in use ends."""
        self.clock_skew_s: float | None = None
        """How far the peer's clock is ahead of ours, if it tells."""
        self._tend_s = tend_s
        self._write_error: Exception | None = None

    @abstractmethod
    def _open(self) -> AbstractAsyncContextManager[None]:
        """A new connection, which shares nothing with the last. Leaving it must not hang."""

    @abstractmethod
    async def _tend(self) -> None:
        """Prove that the peer answers, or raise. Try again whatever has failed so far."""

    @abstractmethod
    def _encode(self, name: str, raw: float) -> Any:
        """A value as it goes on the wire. Raises ValueError if the tag cannot take it."""

    @abstractmethod
    async def _send(self, encoded: Mapping[str, Any]) -> dict[str, str]:
        """Write, and wait for the peer's answer. Returns why, for each tag that it refused."""

    @abstractmethod
    def _abort(self) -> None:
        """Cut the connection, and discard whatever it has not yet sent."""

    @abstractmethod
    async def browse(self, under: str | None, listen_s: float) -> list[Found]:
        """What the peer offers, over a connection of its own that writes nothing."""

    def explain(self, error: Exception) -> str:
        return f"{self.config.url}: {explain(error)}"

    def cautions(self) -> Iterable[str]:
        """What works, but whoever commissions it should know."""
        if self.config.plain_text:
            yield "plain text: anyone on the network can read, and can pose as the other side"

    async def run(self, sink: Sink) -> None:
        self._sink = sink
        while True:
            try:
                await self._serve()
            except Exception as error:
                self.outage = self.explain(error)
            for name in self.reads:
                sink.put(name, None)
            await _pause(RETRY_S)

    async def _serve(self) -> None:
        self.faults.clear()
        self._write_error = None
        async with self._open():
            try:
                await self._tend()
                self.connected = True
                while True:
                    await _pause(self._tend_s)
                    await self._tend()
            except Exception as error:
                self._abort()
                # After a failed write, it was we who closed the connection.
                raise self._write_error or error from None
            finally:
                self.connected = False

    def _deliver(self, name: str, raw: object) -> None:
        try:
            value = values.from_plant(raw, self.reads[name], self.config.tags[name])
        except ValueError as error:
            self._fail(name, str(error))
        else:
            self.faults.pop(name, None)
            self._sink.put(name, value)

    def _fail(self, name: str, why: str) -> None:
        self.faults[name] = why
        if name in self.reads:
            self._sink.put(name, None)

    def _mark_bad(self, name: str, why: str) -> None:
        """The wiring is sound, and the plant itself says that the value is not."""
        self.remarks[name] = why
        self.faults.pop(name, None)
        self._sink.put(name, None)

    def encode(self, name: str, value: float) -> Any:
        return self._encode(name, values.to_plant(value, self.config.tags[name]))

    async def write(self, values: Mapping[str, float]) -> Mapping[str, str]:
        if not self.connected:
            return dict.fromkeys(values, "not connected")
        encoded, failures = {}, {}
        for name, value in values.items():
            try:
                encoded[name] = self.encode(name, value)
            except ValueError as error:
                failures[name] = str(error)
        try:
            return failures | (await self._send(encoded) if encoded else {})
        except Exception as error:
            # Left alone, TCP would deliver these values whenever the peer came back.
            self.connected, self.outage, self._write_error = False, self.explain(error), error
            self._abort()
            return dict.fromkeys(values, self.outage)

    def conditions(self) -> Iterable[Condition]:
        if not self.connected:
            yield Condition(Alarm.LINK_DOWN, self.name, self.outage or "connecting")
        else:
            for name, why in self.faults.copy().items():  # a network thread may be adding one
                yield Condition(Alarm.TAG_FAILED, name, why)
        for whose, end in self.expiries.items():
            if end - datetime.now(UTC) < EXPIRY_WARNING:
                yield Condition(Alarm.CERTIFICATE_EXPIRING, whose, f"ends on {end:%Y-%m-%d}")


async def _pause(seconds: float) -> None:
    """Sleep, unless a library has swallowed our cancellation, as asyncua can."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
    await asyncio.sleep(seconds)
