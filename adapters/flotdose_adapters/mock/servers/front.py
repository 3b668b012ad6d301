"""What the mock plant needs of a server, whatever its protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flotdose.control.tags import Tag

LOOPBACK = "127.0.0.1"


class Front(ABC):
    def __init__(
        self, tags: Sequence[Tag], on_write: Callable[[str, float], None], port: int = 0
    ) -> None:
        """`on_write` hears each value that a client writes, before the client hears it is done."""
        self.tags = {tag.name: tag for tag in tags}
        self.port = port
        """0 takes a free one at the first start. A restart keeps it."""
        self._on_write = on_write

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def stop(self) -> None:
        """Drop every client. Does nothing while stopped."""

    @abstractmethod
    async def publish(self, values: Mapping[str, float | None]) -> None:
        """Show these values at once; None is Bad. Tags that live elsewhere are passed over."""

    @abstractmethod
    def section(self, port: int | None = None) -> dict[str, Any]:
        """The config section that reaches these tags, through another port if one is given."""
