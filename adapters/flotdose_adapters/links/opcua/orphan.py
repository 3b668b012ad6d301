"""A session that could not be closed is remembered, so that the next connection can close it.

A PLC has few sessions, and keeps one whose client has gone until it times out.
"""

import asyncio
import json
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Ticket(NamedTuple):
    """What ActivateSession needs, beside our login, to move a session to a new channel."""

    token: str
    nonce: str


class Orphan:
    """The open session's token, which is kept in a file so that a kill leaves none open."""

    def __init__(self, url: str = "", path: Path | None = None) -> None:
        self.ticket: Ticket | None = None
        self._path, self._saving = path, threading.Lock()
        # A copy of the state directory must not close the session of the service it came from.
        self._owner = [socket.gethostname(), str(path), url]
        with suppress(OSError, ValueError, TypeError):
            owner, ticket = json.loads(path.read_bytes() if path else b"")
            self.ticket = Ticket(*ticket) if owner == self._owner else None

    def keep(self, ticket: Ticket | None) -> None:
        self.ticket = ticket
        if self._path:  # not waited for: a slow disk must not hold the link up
            asyncio.get_running_loop().run_in_executor(None, self._save, self._path)

    def _save(self, path: Path) -> None:
        with self._saving, suppress(OSError):
            if (ticket := self.ticket) is None:
                path.unlink()
            else:
                path.touch(0o600)
                path.write_text(json.dumps([self._owner, ticket]))
