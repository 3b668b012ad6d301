"""Screening decides, signal by signal, which readings may reach a model."""

import math

from flotdose.intake.readings import UNDATED, Quality, Reading, Result
from flotdose.reasons import Reason, Why
from flotdose.settings.signals import Signal

HUGE = 1e30
"""No measurement is this large, but a 32-bit float's "no value" is. NaN fails the test too."""
SPIKE_S = 5.0
"""A jump that lasts this long is a step."""
LIVELY = 10
"""A signal can be flat only once it has changed this many times within its `flat_s`."""
FROZEN_RESULTS = 12
"""This many identical assays in a row come from a frozen analyser."""
CLOCK_SKEW_S = 600.0
"""How far in the future the plant's clock may put a sampling time."""
_USABLE = (Quality.GOOD, Quality.SPIKE)  # a spike is ridden out on the value before it


def check(value: float | None, signal: Signal) -> Quality:
    """Judge a value by itself."""
    if value is None or not abs(value) < HUGE or value in signal.sentinels:
        return Quality.BAD
    return Quality.GOOD if signal.in_range(value) else Quality.OUT_OF_RANGE


def jumps(value: float, before: float | None, signal: Signal) -> bool:
    limit = signal.max_step
    return limit is not None and before is not None and abs(value - before) > limit


class Screen:
    """What is known of one signal."""

    def __init__(self, signal: Signal) -> None:
        self.signal = signal
        self.quality = Quality.MISSING
        self.latest: Reading | None = None
        self.value: float | None = None
        """The last value that was believed."""
        self.time: float | None = None
        """When that value was heard; for an assay, when it was sampled."""

    def describe(self) -> Reason:
        """The quality, with the offending value where there is one."""
        if self.latest and self.quality in (Quality.OUT_OF_RANGE, Quality.SPIKE, Quality.FLAT):
            return Why.QUALITY_OF_VALUE(quality=self.quality, value=self.latest.value)
        return Why.QUALITY(quality=self.quality)


class Gauge(Screen):
    """A gauge is measured continuously."""

    def __init__(self, signal: Signal) -> None:
        super().__init__(signal)
        self._jumped_at: float | None = None
        self._changed_at = -math.inf
        self._liveliness = 0.0
        self.usable = False
        self.plausible = -math.inf
        """A jump to no more than this needs no second reading, where steps are far apart."""

    def update(
        self, now: float, reading: Reading | None, dt: float = 0.0, *, idle: bool = False
    ) -> None:
        """An `idle` signal may rightly stand still, as it does in a feed stop."""
        if reading is not None:
            self.latest = reading
            self.quality = check(reading.value, self.signal)
            if reading.value is not None and self.quality is Quality.GOOD:
                self.quality = self._follow(reading.value, reading.time, dt, idle)
            self.usable = self.quality in _USABLE
        if self.latest and self.usable and now - self.latest.time > self.signal.stale_s:
            self.quality, self.usable = Quality.STALE, False

    def _follow(self, value: float, time: float, dt: float, idle: bool) -> Quality:
        if jumps(value, self.value, self.signal):
            if self._jumped_at is None:
                self._jumped_at = time - (dt if value <= self.plausible else 0)
            if time - self._jumped_at < SPIKE_S:
                return Quality.SPIKE
        if idle:
            self.value, self.time, self._jumped_at, self._liveliness = value, time, None, 0.0
            return Quality.GOOD
        still_s = time - self._changed_at
        if value != self.value:
            # Changes within about the last flat_s: a valve that moves twice a shift is never flat.
            self._liveliness = 1 + self._liveliness * math.exp(-still_s / self.signal.flat_s)
            self._changed_at, still_s = time, 0.0
        self.value, self.time, self._jumped_at = value, time, None
        # A line that is shut, such as the make-up water, rests at exactly zero.
        is_flat = still_s > self.signal.flat_s and self._liveliness > LIVELY and value != 0
        return Quality.FLAT if is_flat else Quality.GOOD


class Assay(Screen):
    """An assay comes as separate results, and may be held between them."""

    def __init__(self, name: str, signal: Signal) -> None:
        super().__init__(signal)
        self._name = name
        self._seen: Reading | None = None
        self._verdict = Quality.MISSING
        self._suspect: Reading | None = None
        self._repeats = 0
        self.excused_until = -math.inf
        """Its age counts from no earlier than this, since a stopped bank gives no samples."""
        self.idle = False
        """Whether there may be no coal at the sampler, so that it reads anything."""
        self.empty: float | None = None
        """What it read at the end of a long stop. A result far from that is of coal."""
        self._reference: float | None = None
        """What a jump is measured from: the last value, or the last before a stop."""

    @property
    def aged_from(self) -> float:
        return max(self.excused_until, -math.inf if self.time is None else self.time)

    def is_stale(self, now: float) -> bool:
        return now - self.aged_from > self.signal.stale_s

    def resume(self, result: Result) -> None:
        """Remember the tag's last result from before a restart, so that it is not news again."""
        self._seen = Reading(result.value, result.reported, result.sampled)
        self._verdict = Quality.GOOD

    def stand_on(self, newest: Result | None) -> None:
        """Take this for the newest result in force."""
        self.quality = Quality.GOOD if newest else Quality.MISSING
        self.value = self._reference = newest.value if newest else None
        self.time = newest.sampled if newest else None

    def update(self, reading: Reading, spacing_s: float) -> Result | None:
        """Take a tag's reading. One without sampling times gives a result each `spacing_s`."""
        self.latest = reading
        self.quality = check(reading.value, self.signal)
        if self.quality is not Quality.GOOD:
            return None
        if not self._is_news(reading, spacing_s):
            self.quality = self._verdict
            return None
        self._seen = reading
        if reading.sampled == UNDATED:  # It is shown, but no feedback may rest on it.
            if self.value is None:
                self.value = self._reference = reading.value
                self.time, self._verdict = reading.time, Quality.GOOD
            return None
        if self.idle and not jumps(reading.value or 0, self.empty, self.signal):
            self._suspect = None  # An empty belt confirms nothing.
        result = self._judge(reading)
        self._verdict = self.quality
        return result

    def _is_news(self, reading: Reading, spacing_s: float) -> bool:
        seen = self._seen
        if seen is None:
            return True
        if reading.sampled is not None:
            return (reading.sampled, reading.value) != (seen.sampled, seen.value)
        return reading.value != seen.value and reading.time - seen.time >= spacing_s

    def _judge(self, reading: Reading) -> Result | None:
        """Believe a new result, or say in `quality` why not."""
        value, reported, sampled = reading
        assert value is not None
        sampled = reported - self.signal.delay_s if sampled is None else sampled
        self._repeats = self._repeats + 1 if value == self.value else 1
        confirms = self._suspect is not None and not jumps(value, self._suspect.value, self.signal)
        self._suspect = None
        if not sampled <= reported + CLOCK_SKEW_S:
            self.quality = Quality.BAD
        elif reported - sampled > self.signal.stale_s:
            self.quality = Quality.STALE
        elif self._repeats >= FROZEN_RESULTS:
            self.quality = Quality.FLAT
        elif jumps(value, self._reference, self.signal) and not confirms:
            self.quality, self._suspect = Quality.SPIKE, reading
        else:
            if self.time is None or sampled >= self.time:
                self.value, self.time = value, sampled
                self._reference = self._reference if self.idle else value
            return Result(self._name, value, sampled, reported, self.signal.span_s)
        return None
