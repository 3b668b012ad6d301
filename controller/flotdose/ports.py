"""The interfaces through which the service reaches the outside world."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from flotdose.alarms import Condition
from flotdose.control.decision import Decision


class Clock(Protocol):
    """A clock tells the time and waits."""

    def now(self) -> float:
        """Seconds that never jump, counted so that they began equal to UTC."""

    def utc_offset_s(self) -> float:
        """What to add to `now` for UTC: zero until somebody sets the wall clock."""

    async def sleep_until(self, time: float) -> None: ...


class Sink(Protocol):
    """Links put their readings into a sink."""

    def put(self, tag: str, value: float | None) -> None:
        """Report that a tag has this value now; None is Bad. It only stores, from any thread."""

    def overhear(self, heartbeat: float) -> None:
        """Report a value of the `heartbeat` tag, whoever wrote it. It too only stores."""


class Link(Protocol):
    """A link is a connection to the plant, over one protocol."""

    @property
    def name(self) -> str: ...

    @property
    def tags(self) -> frozenset[str]:
        """The names that it reads or writes."""

    @property
    def connected(self) -> bool: ...

    async def run(self, sink: Sink) -> None:
        """Deliver fresh readings until cancelled, reconnecting for ever.

        A value that has not changed is put again every few seconds, if the peer confirms it.
        When the connection is lost, every tag that it reads is put as Bad, unless it is `held`.
        """

    async def write(self, values: Mapping[str, float]) -> Mapping[str, str]:
        """Send now or never, within a time-out. Returns why, for each tag that failed."""

    def conditions(self) -> Iterable[Condition]: ...


class Cycle(NamedTuple):
    """A cycle is one turn of the service."""

    decision: Decision
    utc_offset_s: float = 0.0
    """What to add to any time in the decision for UTC."""
    late_s: float = 0.0
    links: Mapping[str, bool] = {}
    """Whether each link is connected."""


class Observer(Protocol):
    """Logs, journal and watchdog are told of each cycle after its writes are on their way."""

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        """Must not block. Returns what is wrong with the observer itself, for the next cycle."""
