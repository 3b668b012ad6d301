"""What the mock plant needs of a server, whatever its protocol."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from flotdose.settings.tags import Tag

LOOPBACK = "127.0.0.1"


class MockServer(ABC):
    """A server that publishes readings, and passes writes to the site."""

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


def accepting(
    serve: Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[None, None, None]],
    tasks: set[asyncio.Task[None]],
) -> Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]:
    """Each connection is served by one of `tasks`, and closes when that ends or is cancelled."""

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(serve(reader, writer))
        tasks.add(task)
        task.add_done_callback(tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    return accept


class FaultProxy:
    """A stand-in for the network, which can be cut or stalled."""

    def __init__(self, server_port: int) -> None:
        self._server_port = server_port
        self._is_cut = False
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._connections: set[asyncio.Task[None]] = set()

    async def start(self) -> int:
        """Returns the port that leads to the server."""
        self._listener = await asyncio.start_server(
            accepting(self._carry, self._connections), LOOPBACK, 0
        )
        port: int = self._listener.sockets[0].getsockname()[1]
        return port

    async def stop(self) -> None:
        self._listener.close()
        self.cut()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def cut(self) -> None:
        """Drop every connection with what it holds, and each new one."""
        self._is_cut = True
        for connection in self._connections:
            connection.cancel()

    def stall(self) -> None:
        """Keep connections open and hold their bytes, as a frozen peer does."""
        self._flowing.clear()

    def restore(self) -> None:
        self._is_cut = False
        self._flowing.set()

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._is_cut:
            return
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._server_port)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))

    async def _pump(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._flowing.wait()
                writer.write(data)
                await writer.drain()
