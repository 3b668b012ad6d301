"""The heartbeat tells the PLC that we dose, and tells us when another service does."""

import math
import random
from collections import deque
from collections.abc import Iterable

from flotdose.reasons import Reason, Why
from flotdose.settings.schema import Settings

WRAP = 30_000  # fits a PLC's 16-bit INT
LISTEN_S = 3.0
"""How long a service that starts listens for another's heartbeat before it writes anything."""
ECHO_BEATS = 600
"""A gateway may show a value that we wrote this many beats ago."""
PROOF_BEATS = 3
"""Fewer strange values may be the one found at the start and a late write of our last run."""
STAY_OUT_TIMEOUTS = 3
"""By then the PLC has cleared enable, so the pumps change hands only when a person says so."""


class Heartbeat:
    """The counter of our beats, which knows them from another service's."""

    def __init__(self) -> None:
        self._value = random.randrange(WRAP)  # two that start together must not count alike
        self._ours = deque[int](maxlen=ECHO_BEATS)
        self._strange = deque[tuple[int, float]](maxlen=PROOF_BEATS)
        self._quiet_since = math.inf
        self._has_listened = self._stays_out = False
        self._patience = random.uniform(1, 1.5)  # nor may two that gave way come back together

    def advance(self) -> float:
        self._value = self._value % WRAP + 1
        self._ours.append(self._value)
        return float(self._value)

    def inhibit(
        self, now: float, heard: Iterable[float], connected: bool, settings: Settings
    ) -> Reason | None:
        """Why nothing may be written now, given the values that were `heard` on its tag."""
        control = settings.control
        stay_out_s = control.at_least(STAY_OUT_TIMEOUTS * settings.plc.timeout_s, 3)
        self._quiet_since = min(self._quiet_since, now) if connected else math.inf
        for value in map(round, heard):
            # Nobody writes 0, which a PLC holds after a restart or after clearing the tag.
            if value and value not in self._ours and value not in dict(self._strange):
                self._strange.append((value, now))
                self._quiet_since = now
                is_proof = len(self._strange) == PROOF_BEATS
                self._stays_out |= is_proof and now - self._strange[0][1] <= stay_out_s
        quiet_s = now - self._quiet_since
        self._stays_out &= quiet_s < stay_out_s * self._patience
        # A cycle that comes a moment early must not cost one more.
        self._has_listened |= quiet_s >= max(LISTEN_S - 0.1, 0.9 * control.cycle_s)
        if self._stays_out:
            return Why.ANOTHER_SERVICE()
        return None if self._has_listened else Why.STARTED()
