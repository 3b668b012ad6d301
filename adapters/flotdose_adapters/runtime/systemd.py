"""The service tells systemd how it is doing, by sd_notify. Outside systemd nothing is sent."""

import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from flotdose.alarms import Condition
from flotdose.control.decision import Decision
from flotdose.ports import Cycle

MISSED_CYCLES = 3
"""The watchdog is stretched to this many cycles, where the unit allows less."""


class Notifier:
    """The observer that feeds the watchdog, so that a cycle that stops gets a restart."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._watchdog_us = int(os.environ.get("WATCHDOG_USEC", 0))
        self._told: dict[str, object] = {}

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        """Ready with the first cycle, which waits for no PLC. Only cycles feed the watchdog."""
        if self._address:
            state: dict[str, object] = {"READY": 1, "STATUS": status_line(cycle.decision)}
            cycles_us = round(MISSED_CYCLES * cycle.decision.settings.control.cycle_s * 1e6)
            if self._watchdog_us:
                state["WATCHDOG_USEC"] = max(self._watchdog_us, cycles_us)
            news = {key: value for key, value in state.items() if self._told.get(key) != value}
            if self.tell(**news, WATCHDOG=1):
                self._told = state
        return ()

    @contextmanager
    def reloading(self) -> Iterator[None]:
        self.tell(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
        try:
            yield
        finally:
            self.tell(READY=1)

    def tell(self, **state: object) -> bool:
        """Returns whether systemd has it. It is never waited for."""
        message = "\n".join(f"{key}={value}" for key, value in state.items())
        with suppress(OSError):
            return bool(self._address and self._channel.sendto(message.encode(), self._address))
        return False


@contextmanager
def notifying() -> Iterator[Notifier]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)
        notifier = Notifier(channel)
        try:
            yield notifier
        finally:
            notifier.tell(STOPPING=1)


def status_line(decision: Decision) -> str:
    """Such as `auto; frother 109 mL/min, collector 663 mL/min; alarms: ash_stale`."""
    reagents = decision.settings.reagents
    doses = [
        f"{name} {dose:.4g} {reagents[name].unit}" for name, dose in (decision.doses or {}).items()
    ]
    alarms = ", ".join(dict.fromkeys(str(condition.alarm) for condition in decision.alarms))
    line = f"{decision.mode}; {', '.join(doses) or 'no doses'}; alarms: {alarms or 'none'}"
    return " ".join(line.split())  # a line break in a unit would begin another message
