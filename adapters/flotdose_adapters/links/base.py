"""Whatever its protocol, a link reconnects for ever, scales its values and never writes late."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, NamedTuple, TypeVar

from flotdose.alarms import Alarm, Condition
from flotdose.ports import Sink
from flotdose.settings.tags import HEARTBEAT, Tag
from flotdose_adapters.links.config import LinkConfig
from flotdose_adapters.links.errors import at, explain
from flotdose_adapters.links.values import from_plant, to_plant
from flotdose_adapters.translation import Text, text_of

RETRY_S = 1.0
BACKOFF = (1, 2, *[4] * 14, 30)
"""The pauses after refusals in a row, in `RETRY_S`. They stay short while the PLC may yet wait."""
STABLE_S = 10.0
"""A connection that has lasted this long has ended the outage before it."""
MAX_FOUND = 5000
EXPIRY_WARNING = timedelta(days=30)

NearMisses = dict[str, dict[tuple[str, ...], float]]
"""What each tag would hold, or NaN, with these changes to its wiring. No changes is as it is."""

ConfigT = TypeVar("ConfigT", bound=LinkConfig)


class Browsed(NamedTuple):
    """A value that `browse` found, which could be wired as a tag."""

    label: str
    wire: dict[str, str]
    """The keys of its entry under `tags`."""
    value: object
    remark: str = ""


class BaseLink(ABC, Generic[ConfigT]):
    """A `ports.Link`, plus what `check` and `browse` need. Adapters supply the abstract parts."""

    _sink: Sink

    def __init__(self, name: str, config: ConfigT, tags: Sequence[Tag], poll_s: float) -> None:
        self.name, self.config = name, config
        self.tags = frozenset(tag.name for tag in tags)
        self.reads = {tag.name: tag for tag in tags if tag.direction == "read"}
        self.writes = {tag.name: tag for tag in tags if tag.direction == "write"}
        self.outage = ""
        """Why the last outage began and, if that differs, why it went on."""
        self.faults: dict[str, str] = {}
        """Why a tag cannot be used as it is wired. Each raises an alarm."""
        self.remarks: dict[str, str] = {}
        """What else `check` should say if a tag has no value. Screening has the alarm for that."""
        self.expiries: dict[str, datetime] = {}
        """When each certificate in use ends."""
        self.clock_skew_s: float | None = None
        """How far the peer's clock is ahead of ours, if it tells."""
        self._poll_s = poll_s
        self._is_open = self._is_cut_off = False
        self._write_error: Exception | None = None
        self._first_cause, self._connected_at = "", math.inf

    @property
    def connected(self) -> bool:
        return self._is_open and not self._is_cut_off

    def _cut_off(self, why: str | None) -> None:
        """A broker or gateway answers, but nothing that we need behind it. None ends that."""
        self._is_cut_off = why is not None
        if why:
            self.outage = at(self.config.url, why)

    @abstractmethod
    def _open(self) -> AbstractAsyncContextManager[None]:
        """A new connection, which shares nothing with the last. Leaving it must not hang."""

    @abstractmethod
    async def _poll(self) -> None:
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
    async def browse(self, under: str | None, listen_s: float) -> list[Browsed]:
        """What the peer offers, over a connection of its own that writes nothing."""

    async def near_misses(self) -> dict[str, NearMisses]:
        """For each device behind the link. Tags that are wired by name have none."""
        return {}

    def _translate(self, error: Exception) -> Exception:
        """A library's error as a `LinkError`, where the fix is known."""
        return error

    def explain(self, error: Exception) -> str:
        return f"{self.config.url}: {explain(self._translate(error))}"

    def cautions(self) -> Iterable[str]:
        """What works, but whoever commissions it should know."""
        if self.config.plain_text:
            yield "plain text: anyone on the network can read, and can pose as the other side"

    async def run(self, sink: Sink) -> None:
        self._sink, refusals = sink, 0
        while True:
            try:
                await self._serve()
            except Exception as error:
                if self._note(error):
                    refusals = 0
                # An attempt costs an absent peer nothing, but one that refuses us has work to do.
                refusals = 0 if isinstance(self._translate(error), OSError) else refusals + 1
            for name in self.reads:
                self._lose(name)
            await _pause(RETRY_S * max(BACKOFF[:refusals], default=1))

    async def _serve(self) -> None:
        self.faults.clear()
        self._write_error = None
        async with self._open():
            try:
                await self._poll()
                self._is_open, self._connected_at = True, time.monotonic()
                while True:
                    await _pause(self._poll_s)
                    await self._poll()
            except Exception as error:
                if isinstance(error, OSError):  # a peer that still answers gets a goodbye
                    self._abort()
                # After a failed write, it was we who closed the connection.
                raise self._write_error or error from None
            finally:
                self._is_open = False

    def _note(self, error: Exception) -> bool:
        """Keep the first cause, which later ones may only follow from. True if this is it."""
        cause = explain(self._translate(error))
        begins = not self._first_cause or time.monotonic() - self._connected_at > STABLE_S
        self._first_cause, self._connected_at = cause if begins else self._first_cause, math.inf
        if cause != self._first_cause:
            cause = Text("{first}. Since then: {cause}", first=self._first_cause, cause=cause)
        self.outage = at(self.config.url, cause)
        return begins

    def _deliver(self, name: str, raw: object) -> None:
        try:
            value = from_plant(raw, self.reads[name], self.config.tags[name])
        except ValueError as error:
            self._fail(name, text_of(error))
        else:
            self.faults.pop(name, None)
            self._sink.put(name, value)

    def _fail(self, name: str, why: str) -> None:
        self.faults[name] = why
        if name in self.reads:
            self._sink.put(name, None)

    def _lose(self, name: str, why: str = "") -> None:
        """The way to a tag is cut. That says nothing against a result that it has given."""
        if why:
            self.faults[name] = why
        if name in self.reads and not self.reads[name].held:
            self._sink.put(name, None)

    def _overhear(self, raw: object) -> None:
        """Pass on what the heartbeat's tag holds, so that a second service can be noticed."""
        with suppress(ValueError):
            self._sink.overhear(
                from_plant(raw, self.writes[HEARTBEAT], self.config.tags[HEARTBEAT])
            )

    def _mark_bad(self, name: str, why: str) -> None:
        """The wiring is sound, and the plant itself says that the value is not."""
        self.remarks[name] = why
        self.faults.pop(name, None)
        self._sink.put(name, None)

    def encode(self, name: str, value: float) -> Any:
        return self._encode(name, to_plant(value, self.config.tags[name]))

    async def write(self, values: Mapping[str, float]) -> Mapping[str, str]:
        if not self.connected:
            return dict.fromkeys(values, Text("not connected"))
        encoded, failures = {}, {}
        for name, value in values.items():
            try:
                encoded[name] = self.encode(name, value)
            except ValueError as error:
                failures[name] = text_of(error)
        try:
            return failures | (await self._send(encoded) if encoded else {})
        except Exception as error:
            # Left alone, TCP would deliver these values whenever the peer came back.
            self._is_open, self._write_error = False, error
            self._note(error)
            self._abort()
            return dict.fromkeys(values, self.outage)

    def conditions(self) -> Iterable[Condition]:
        if not self.connected:
            yield Condition(Alarm.LINK_DOWN, self.name, self.outage or Text("connecting"))
        else:
            for name, why in self.faults.copy().items():  # a network thread may be adding one
                yield Condition(Alarm.TAG_FAILED, name, why)
        for whose, end in self.expiries.items():
            if end - datetime.now(UTC) < EXPIRY_WARNING:
                yield Condition(
                    Alarm.CERTIFICATE_EXPIRING, whose, Text("ends on {end:%Y-%m-%d}", end=end)
                )


async def _pause(seconds: float) -> None:
    """Sleep, unless a library has swallowed our cancellation, as asyncua can."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
    await asyncio.sleep(seconds)
