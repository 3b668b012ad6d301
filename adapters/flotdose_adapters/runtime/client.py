"""A command asks the running service. A request and its answer are each one line of JSON."""

import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from flotdose.errors import InputError
from flotdose_adapters.translation import language, tr

SOCKET = "console.sock"
TIMEOUT_S = 5.0
_MAX_ADDRESS_BYTES = 103


class NotLive(InputError):
    """No service answers."""

    exit_code = 3


def ask(directory: Path, command: str, timeout_s: float = TIMEOUT_S, **arguments: object) -> Any:
    """Returns the service's answer, or raises its refusal. Both are in the current language."""
    request = {"command": command, "language": language(), **arguments}
    try:
        with address(directory) as path, socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(timeout_s)
            channel.connect(path)
            channel.sendall(json.dumps(request).encode() + b"\n")
            with channel.makefile("rb") as answers:
                reply = json.loads(answers.readline())
    except (FileNotFoundError, ConnectionRefusedError):
        why = tr("the service is not running: nothing listens in {folder}", folder=directory)
        raise NotLive(why) from None
    except PermissionError:
        raise NotLive(
            tr(
                "{folder}: permission denied. Join the group that owns it, or use sudo",
                folder=directory,
            )
        ) from None
    except (TimeoutError, BlockingIOError):  # The second is a frozen service's full backlog.
        why = tr("the service did not answer within {seconds:g} s", seconds=timeout_s)
        raise NotLive(why) from None
    except (ConnectionError, ValueError):
        raise NotLive(tr("the service stopped before it answered")) from None
    if "refused" in reply:
        raise InputError(reply["refused"])
    return reply["answer"]


@contextmanager
def address(directory: Path) -> Iterator[str]:
    """The socket's path or, where that is too long for an address, a short way there."""
    handle = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        path = str(directory / SOCKET)
        fits = len(os.fsencode(path)) <= _MAX_ADDRESS_BYTES
        yield path if fits else f"/proc/self/fd/{handle}/{SOCKET}"
    finally:
        os.close(handle)


def time_of(status: Mapping[str, Any]) -> float:
    """The service's own clock, which a simulation runs ahead of this computer's."""
    return datetime.fromisoformat(status["time"]).timestamp()
