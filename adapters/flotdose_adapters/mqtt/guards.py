"""What keeps old data and floods away from the service."""

import math
import time

from flotdose_adapters.clock import SystemClock

MAX_BYTES_PER_S = 1 << 20
FLOOD_MEMORY_S = 5.0


class Throttle:
    """One topic's allowance, second by second."""

    def __init__(self, max_messages_per_s: int) -> None:
        self._max_messages = max_messages_per_s
        self._second_began = self._exceeded_at = -math.inf
        self._messages = self._bytes = 0

    @property
    def flooded(self) -> bool:
        return time.monotonic() - self._exceeded_at < FLOOD_MEMORY_S

    def admit(self, size: int) -> bool:
        now = time.monotonic()
        if now - self._second_began >= 1:
            self._second_began, self._messages, self._bytes = now, 0, 0
        if self._messages >= self._max_messages or self._bytes >= MAX_BYTES_PER_S:
            self._exceeded_at = now
            return False
        self._messages += 1
        self._bytes += size
        return True


class Liveness:
    """Tells live readings from a gateway's back-fill, by the times that they carry."""

    def __init__(self, max_age_s: float) -> None:
        self._max_age_s = max_age_s
        self._steady_clock = SystemClock()
        self._newest: dict[str, float] = {}

    def admit(self, tag: str, utc_s: float) -> bool:
        """False if a newer one has overtaken it. Raises ValueError if it is not recent."""
        if not self._is_recent(utc_s):
            skew_s = utc_s - time.time()
            raise ValueError(
                f"its time is {abs(skew_s):.0f} s {'ahead of' if skew_s > 0 else 'behind'} ours, "
                "so it is not taken as live. Unless the gateway is back-filling, set both clocks"
            )
        behind_s = self._newest.get(tag, -math.inf) - utc_s
        if 0 < behind_s <= 2 * self._max_age_s:  # any further, and a clock has been set back
            return False
        self._newest[tag] = utc_s
        return True

    def _is_recent(self, utc_s: float) -> bool:
        # When our wall clock jumps, the gateway's may have jumped with it or not.
        clocks = (time.time(), self._steady_clock.now())
        return any(abs(utc_s - now) <= self._max_age_s for now in clocks)
