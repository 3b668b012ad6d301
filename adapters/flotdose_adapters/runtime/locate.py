"""A command finds its service here, even if the config was renamed or the state directory deleted.

`status` imports this module, so it stays light.
"""

import hashlib
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from flotdose.errors import InputError
from flotdose_adapters.runtime.client import SOCKET, TIMEOUT_S, NotLive, ask
from flotdose_adapters.runtime.directory import default_directory, state_directory


class OutOfReach(InputError):
    """The service runs, but its console is gone."""

    exit_code = 2


class Found(NamedTuple):
    """Where to ask."""

    directory: Path
    gone: Path | None = None
    """The config that the service was started on, if there is no such file any more."""


def locate(config: Path) -> Found:
    """Raises `OutOfReach` for a service that runs and cannot be asked."""
    default = default_directory(config)
    if not config.exists() and os.path.lexists(default / SOCKET):
        return Found(default, config)
    directory = state_directory(config)
    if trouble := request_repair(directory):
        raise OutOfReach(trouble)
    is_new = directory == default and not directory.exists()
    return (is_new and _renamed(config.resolve(), directory)) or Found(directory)


def _renamed(config: Path, directory: Path) -> Found | None:
    """A config that has never run may be the new name of one whose service still does."""
    suffix = directory.name.removeprefix(config.name.removesuffix(".toml"))
    for other in sorted(directory.parent.glob(f"*{suffix}")):
        stem = other.name.removesuffix(suffix)
        names = [config.with_name(f"{stem}.toml"), config.with_name(stem)]
        with suppress(NotLive, OSError):
            if not any(map(Path.exists, names)) and ask(other, "status"):
                return Found(other, names[0])
    return None


def repair_address(directory: Path) -> str:
    """An address in Linux's abstract namespace, which no deletion of files can take away."""
    return f"\0flotdose-{hashlib.sha256(os.fsencode(directory)).hexdigest()}"


def request_repair(directory: Path) -> str:
    """Have a service make its state directory again. Returns why it cannot, if it cannot."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as channel:
        if not (directory / SOCKET).exists():
            channel.settimeout(TIMEOUT_S)
            channel.connect(repair_address(directory))
            return channel.recv(4096).decode(errors="replace")
    return ""
