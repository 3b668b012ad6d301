"""The console answers requests between cycles. Whoever may write to its socket may ask."""

import asyncio
import json
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from flotdose.alarms import Alarm, Condition
from flotdose.control.step import Controller
from flotdose.errors import InputError
from flotdose.ports import Cycle
from flotdose_adapters.runtime.client import SOCKET, TIMEOUT_S, address
from flotdose_adapters.runtime.follower import Follower
from flotdose_adapters.runtime.reload import Reloader
from flotdose_adapters.runtime.snapshot import snapshot
from flotdose_adapters.translation import ENGLISH, speaking

MAX_REQUEST_BYTES = 4096
MAX_CLIENTS = 32


class Console:
    """The observer that serves `status`, `lab` and `reload`."""

    def __init__(
        self, controller: Controller, reloader: Reloader | None, follower: Follower
    ) -> None:
        self._commands: dict[str, Callable[..., Awaitable[object]]] = {
            "status": self._status,
            "lab": self._lab,
            "grade": self._grade,
            "reload": self._reload,
        }
        """Each takes the request's other keys as arguments, and refuses with an InputError."""
        self.conditions: list[Condition] = []
        self._controller, self._reloader = controller, reloader
        self._follower = follower
        self._latest: Cycle | None = None
        self._latest_at = 0.0
        self._cycled = asyncio.Event()
        self._clients: set[asyncio.Task[None]] = set()

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        self._latest, self._latest_at = cycle, time.monotonic()
        self._cycled.set()
        return self.conditions

    async def _next_cycle(self) -> Cycle:
        self._cycled.clear()
        await self._cycled.wait()
        assert self._latest
        return self._latest

    async def _status(self) -> object:
        """A service whose cycle has stopped does not answer, and so never looks live."""
        cycle, overdue_s = self._latest, self._controller.settings.control.at_least(TIMEOUT_S, 2)
        if cycle is None or time.monotonic() - self._latest_at > overdue_s:
            cycle = await self._next_cycle()
        late_s = time.monotonic() - self._latest_at - cycle.decision.settings.control.cycle_s
        return snapshot(cycle, self._controller.inputs()) | {"overdue_s": round(max(0, late_s), 1)}

    async def _lab(self) -> object:
        """It answers once a control step has all that is in the ledger."""
        await self._follower.catch_up()
        if trouble := [c for c in self._follower.conditions if c.alarm is Alarm.JOURNAL_FAILED]:
            raise InputError(trouble[0].detail)
        while self._controller.intake.has_entries:
            await self._next_cycle()
        return {}

    async def _grade(self, name: str | None) -> object:
        """The next step makes the switch, which a slow cycle must not hold up the answer for."""
        selector, settings = self._controller.grades, self._controller.settings
        if name is not None:
            selector.choose(name, settings)
        return {"grade": settings.for_grade(selector.chosen).grade, "grades": settings.grades}

    async def _reload(self) -> object:
        if self._reloader is None:
            raise InputError("only `flotdose run` can reload its config")
        return {"changed": self._reloader.reload()}

    def accept(self, requests: asyncio.StreamReader, answers: asyncio.StreamWriter) -> None:
        if len(self._clients) >= MAX_CLIENTS:
            answers.close()
            return
        client = asyncio.create_task(self._serve(requests, answers), name="console")
        self._clients.add(client)
        client.add_done_callback(self._clients.discard)

    async def _serve(self, requests: asyncio.StreamReader, answers: asyncio.StreamWriter) -> None:
        with closing(answers), suppress(OSError):  # the client has gone, or says nothing
            answers.write(to_json(await self._reply(requests), inf_nan_mode="null") + b"\n")

    async def _reply(self, requests: asyncio.StreamReader) -> dict[str, Any]:
        try:
            request = json.loads(await asyncio.wait_for(requests.readline(), TIMEOUT_S))
            with speaking(request.pop("language", ENGLISH)):
                return {"answer": await self._commands[request.pop("command")](**request)}
        except InputError as error:
            return {"refused": str(error)}
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            return {"refused": f"the service does not understand this request: {error!r}"}

    async def dismiss_clients(self) -> None:
        for client in self._clients:
            client.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)


@asynccontextmanager
async def serving(console: Console, directory: Path) -> AsyncIterator[None]:
    """Call it under `only_instance`: it takes over the socket that a killed service has left."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback(console.dismiss_clients)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        try:
            _bind(listener, directory)
        except OSError as error:  # a full or read-only disk is no reason not to dose
            detail = f"{directory / SOCKET}: {error.strerror}. No `status` or `lab` until a restart"
            console.conditions = [Condition(Alarm.JOURNAL_FAILED, "console", detail)]
        else:
            server = await asyncio.start_unix_server(
                console.accept, sock=listener, limit=MAX_REQUEST_BYTES
            )
            stack.callback(server.close)
        yield


def _bind(listener: socket.socket, directory: Path) -> None:
    (directory / SOCKET).unlink(missing_ok=True)
    with address(directory) as path:
        listener.bind(path)
