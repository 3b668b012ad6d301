"""Links leave readings here for the next cycle. Each tag has one slot, so a flood costs nothing."""

import math
from collections import deque
from collections.abc import Collection

from flotdose.intake.readings import UNDATED, Reading
from flotdose.ports import Clock
from flotdose.settings import tags
from flotdose.settings.schema import Settings

SETTLE_S = 2.0
"""An assay and its stamp are separate tags. This is how far apart their news may arrive."""
DEAF_S, FOUND_S = 600.0, 15.0
"""After a start or an outage this long, a value that comes this soon was in its tag already."""
TYPING_S = 600.0
"""How long an operator may take between typing a value and typing its sampling time."""


class Inbox:
    """The readings since the last step, with each assay paired with its sampling time."""

    def __init__(self, settings: Settings, wired: frozenset[str], clock: Clock) -> None:
        self._clock = clock
        self._news: dict[str, Reading] = {}
        self._heartbeats = deque[float](maxlen=64)
        assays = (name for name, signal in settings.signals.items() if signal.assay)
        self._assays = [_AssayTags(name, wired) for name in assays if name in wired]

    def put(self, tag: str, value: float | None) -> None:
        finite = value if value is not None and math.isfinite(value) else None
        self._news[tag] = Reading(finite, self._clock.now())

    def overhear(self, heartbeat: float) -> None:
        self._heartbeats.append(heartbeat)

    def take_heartbeats(self) -> list[float]:
        """Not only the last, which might always be our own."""
        return [self._heartbeats.popleft() for _ in range(len(self._heartbeats))]

    def take(
        self, now: float, settings: Settings, cut_off: Collection[str] = ()
    ) -> dict[str, Reading]:
        """The tags that are `cut_off` are those whose link is down."""
        # Popped one by one, so that a reading put from another thread meanwhile is not lost.
        news = {tag: self._news.pop(tag) for tag in list(self._news)}
        for assay in self._assays:
            assay.listen(now, deaf=assay.name in cut_off)
            delay_s = settings.signals[assay.name].delay_s
            assay.join(news, now, delay_s, self._clock.utc_offset_s())
        return news


class _AssayTags:
    """Joins an assay's tag with those of its sampling time and counter, if it has them."""

    def __init__(self, name: str, wired: frozenset[str]) -> None:
        self.name = name
        own = (name, name + tags.SAMPLED, name + tags.COUNTER)
        self._parts: dict[str, float | None] = {tag: None for tag in own if tag in wired}
        self._changed_at = self._listened_at = self._found_until = -math.inf
        self._stamps: list[float | None] | None = None
        self._result = self._first = Reading(None, -math.inf)
        """The result in the tags, and its sample's value before any correction."""

    def listen(self, now: float, *, deaf: bool) -> None:
        if not deaf:
            if now - self._listened_at > DEAF_S:
                self._found_until = now + FOUND_S
            self._listened_at = now

    def join(
        self, news: dict[str, Reading], now: float, delay_s: float, utc_offset_s: float
    ) -> None:
        """Replace the parts in `news` by one reading, once they have stopped changing."""
        heard = self._parts.keys() & news.keys()
        for tag in heard:
            value = news.pop(tag).value
            if value != self._parts[tag]:
                self._parts[tag], self._changed_at = value, now
        is_bare = len(self._parts) == 1
        if not (heard if is_bare else SETTLE_S <= now - self._changed_at < math.inf):
            return
        if None in self._parts.values():
            news[self.name] = Reading(None, now)
            return
        sampled_utc = self._parts.get(self.name + tags.SAMPLED)
        if sampled_utc is not None:
            self._take_dated(now, sampled_utc, utc_offset_s)
        else:
            self._take_undated(now, None if is_bare else now - delay_s)
        news[self.name] = self._result._replace(time=now)

    def _take_undated(self, now: float, sampled: float | None) -> None:
        """A result is new when its counter changes or, without one, its value."""
        value, *counter = self._parts.values()
        if (counter or [value]) != self._stamps:
            found = self._changed_at <= self._found_until
            self._stamps = counter or [value]
            self._result = Reading(value, now, UNDATED if found else sampled)

    def _take_dated(self, now: float, sampled_utc: float, utc_offset_s: float) -> None:
        value, *stamps = self._parts.values()
        result, has_counter = self._result, len(stamps) > 1
        if self._stamps and has_counter and stamps[-1] == self._stamps[-1]:
            return  # Only a submit, which moves the counter, makes news.
        if self._stamps and stamps[0] == self._stamps[0]:
            if value != result.value:  # A new value for the same sample corrects it.
                self._result = Reading(value, now, result.sampled)
        elif (
            not has_counter
            and self._first.value != result.value == value
            and (now - result.time < TYPING_S)
        ):
            # That was no correction: the value of the next sample was typed before its time.
            self._result = self._first
            return
        else:
            self._result = self._first = Reading(value, now, sampled_utc - utc_offset_s)
        self._stamps = stamps
