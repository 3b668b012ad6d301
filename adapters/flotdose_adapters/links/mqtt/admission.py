"""Floods and old data are kept away from the service here."""

import math
import time

from flotdose_adapters.clock import SystemClock
from flotdose_adapters.translation import Text

FLOOD_MEMORY_S = 5.0
OVERTAKING_S = 5.0
"""For this long a reading shuts out older ones. A clock that is set back costs no more."""


class Throttle:
    """One subscription's rate limit, counted second by second."""

    def __init__(self, max_messages_per_s: int, max_bytes_per_s: int) -> None:
        self._max_messages, self._max_bytes = max_messages_per_s, max_bytes_per_s
        self._second_began = self._exceeded_at = -math.inf
        self._messages = self._bytes = 0

    def __str__(self) -> str:
        return Text(
            "over {max_messages} messages or {value} MiB a second",
            max_messages=self._max_messages,
            value=self._max_bytes >> 20,
        )

    @property
    def flooded(self) -> bool:
        return time.monotonic() - self._exceeded_at < FLOOD_MEMORY_S

    def admit(self, size: int) -> bool:
        now = time.monotonic()
        if now - self._second_began >= 1:
            self._second_began, self._messages, self._bytes = now, 0, 0
        if self._messages >= self._max_messages or self._bytes >= self._max_bytes:
            self._exceeded_at = now
            return False
        self._messages += 1
        self._bytes += size
        return True


class Liveness:
    """The test that tells live readings from a gateway's back-fill, by their time stamps."""

    def __init__(self, max_age_s: float) -> None:
        self._max_age_s = max_age_s
        self._steady_clock = SystemClock()
        self._last: dict[str, float] = {}
        self._newest: dict[str, tuple[float, float]] = {}
        """The time of each tag's newest reading, and when that came."""

    def dated(self, tag: str, utc_s: float, published_s: float | None) -> float:
        """A back-fill moves on, so a time that is repeated is that of a constant's last change."""
        repeats, self._last[tag] = self._last.get(tag) == utc_s, utc_s
        return published_s if repeats and published_s else utc_s

    def admit(self, tag: str, utc_s: float) -> bool:
        """False if a newer one has just overtaken it. Raises ValueError if it is not recent."""
        self.require_recent(utc_s)
        newest_s, came_at = self._newest.get(tag, (-math.inf, -math.inf))
        is_behind = 0 < newest_s - utc_s <= 2 * self._max_age_s  # further: a clock was set back
        if is_behind and time.monotonic() - came_at < OVERTAKING_S:
            return False
        self._newest[tag] = utc_s, time.monotonic()
        return True

    def require_recent(self, utc_s: float) -> None:
        # When our wall clock jumps, the gateway's may have jumped with it or not.
        clocks = (time.time(), self._steady_clock.now())
        if all(abs(utc_s - now) > self._max_age_s for now in clocks):
            skew_s = utc_s - time.time()
            raise ValueError(
                Text(
                    "its time is {seconds:.0f} s {side} ours, so it is not taken as live. Unless "
                    "the gateway is back-filling, set both clocks",
                    seconds=abs(skew_s),
                    side=Text("ahead of") if skew_s > 0 else Text("behind"),
                )
            )
