"""Ending a TCP connection without delivering what is still in it."""

import socket
import struct
from contextlib import suppress


def discard_unsent_on_close(sock: socket.socket) -> None:
    """A plain close leaves the kernel retrying for minutes, with our old setpoints."""
    with suppress(OSError):  # closed already
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
