"""A service holds its state directory and its console, and makes both again if they are deleted."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from flotdose.errors import InputError
from flotdose_adapters.runtime.client import SOCKET
from flotdose_adapters.runtime.console import Console, serving
from flotdose_adapters.runtime.directory import only_instance
from flotdose_adapters.runtime.locate import repair_address


class Repair:
    """The repair of a deleted state directory. Anybody may ask, so it tells no secret."""

    def __init__(self, console: Console, directory: Path, stack: AsyncExitStack) -> None:
        self._console, self._directory, self._stack = console, directory, stack
        self._locked = directory.stat()
        self._one_at_a_time = asyncio.Lock()

    async def answer(self, _: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        with closing(client):
            try:
                async with self._one_at_a_time:
                    await self._restore()
            except (InputError, OSError):
                client.write(
                    f"the service is running, as process {os.getpid()}, but has lost its console "
                    f"in {self._directory}. Its log shows what it does. Restart it".encode()
                )

    async def _restore(self) -> None:
        directory = self._directory
        if not (directory.exists() and os.path.samestat(directory.stat(), self._locked)):
            self._stack.enter_context(only_instance(directory))
            self._locked = directory.stat()
        if not (directory / SOCKET).exists():
            async with AsyncExitStack() as attempt:
                await attempt.enter_async_context(serving(self._console, directory))
                (directory / SOCKET).stat()  # raises if it could not be made
                self._console.conditions = []
                self._stack.push_async_exit(attempt.pop_all())


@asynccontextmanager
async def serving_with_repair(console: Console, directory: Path) -> AsyncIterator[None]:
    """Call it under `only_instance`."""
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(serving(console, directory))
        with suppress(OSError):  # not Linux, or the address is taken: no reason not to dose
            repair = Repair(console, directory, stack)
            stack.callback(
                (await asyncio.start_unix_server(repair.answer, repair_address(directory))).close
            )
        yield
