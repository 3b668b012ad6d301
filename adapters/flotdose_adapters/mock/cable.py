"""A network cable in front of a server on loopback, which a fault can cut or stall."""

import asyncio
from contextlib import closing, suppress

from flotdose_adapters.mock.servers.front import LOOPBACK


class Cable:
    def __init__(self, server_port: int) -> None:
        self._server_port = server_port
        self._is_cut = False
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._connections: set[asyncio.Task[None]] = set()

    async def start(self) -> int:
        """Returns the port that leads to the server."""
        self._listener = await asyncio.start_server(self._accept, LOOPBACK, 0)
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

    def mend(self) -> None:
        self._is_cut = False
        self._flowing.set()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._carry(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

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
