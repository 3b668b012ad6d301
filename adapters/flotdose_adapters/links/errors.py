"""A link that is down says why, in words that name the fix, and drops what it had not sent."""

import os
import socket
import struct
from contextlib import suppress
from pathlib import Path

from flotdose.errors import InputError
from flotdose_adapters.translation import Text, text_of


class LinkError(InputError):
    """The peer cannot be reached, or will not have us. The message names the fix."""

    exit_code = 69  # EX_UNAVAILABLE


class Hangup(LinkError, ConnectionError):
    """The connection has ended without a refusal, as it does when a peer goes away."""


def at(place: object, why: str) -> Text:
    return Text("{place}: {why}", place=place, why=why)


def explain(error: BaseException) -> str:
    match error:
        case LinkError():
            return text_of(error)
        case TimeoutError():
            return Text("no answer in time. Check the url, the network and any firewall")
        case socket.gaierror():
            return Text("its host name is unknown. Check the url")
        case ConnectionRefusedError():
            return Text("nothing listens there. Check the url, and that the server runs")
        case ConnectionError():
            return Text("the connection was closed. The peer's log may say why")
        case OSError(errno=int(code)) if code > 0:
            return Text("{value}. Check the url and the network", value=os.strerror(code))
    return f"{type(error).__name__}: {error}"


def read_file(
    path: Path, fix: str = Text("Check the path in the config, and who may read it")
) -> bytes:
    """Files are read at each attempt, so a renewed one needs no restart."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise LinkError(
            Text("{path}: {cause}. {fix}", path=path, cause=error.strerror, fix=fix)
        ) from None


def read_password(path: Path | None) -> str | None:
    try:
        return None if path is None else read_file(path).decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:  # its text would quote the password
        raise LinkError(Text("{path}: not UTF-8. Save the password as UTF-8", path=path)) from None


def discard_unsent_on_close(sock: socket.socket) -> None:
    """A plain close leaves the kernel retrying for minutes, with our old setpoints."""
    with suppress(OSError):  # closed already
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
