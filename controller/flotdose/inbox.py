"""Where links leave readings for the next cycle. One slot a tag, so a flood cannot grow it."""

import math

from flotdose.control import tags
from flotdose.control.readings import Reading
from flotdose.control.settings import Settings
from flotdose.ports import Clock

SETTLE_S = 2.0
"""An assay and its stamp are separate tags. This is how far apart their news may arrive."""


class Inbox:
    def __init__(self, settings: Settings, wired: frozenset[str], clock: Clock) -> None:
        self._clock = clock
        self._news: dict[str, Reading] = {}
        self._stamped = [
            _StampedAssay(name, wired, signal.delay_s)
            for name, signal in settings.signals.items()
            if {name + tags.SAMPLED, name + tags.COUNTER} & wired
        ]

    def put(self, tag: str, value: float | None) -> None:
        finite = value if value is not None and math.isfinite(value) else None
        self._news[tag] = Reading(finite, self._clock.now())

    def take(self, now: float) -> dict[str, Reading]:
        # Popped one by one, so that a reading put from another thread meanwhile is not lost.
        news = {tag: self._news.pop(tag) for tag in list(self._news)}
        for assay in self._stamped:
            assay.join(news, now, self._clock.utc_offset_s())
        return news


class _StampedAssay:
    """Joins an assay's tag with those of its sampling time and counter."""

    def __init__(self, name: str, wired: frozenset[str], delay_s: float) -> None:
        self._name, self._delay_s = name, delay_s
        own = (name, name + tags.SAMPLED, name + tags.COUNTER)
        self._parts: dict[str, float | None] = {tag: None for tag in own if tag in wired}
        self._changed_at = -math.inf
        self._stamps: list[float | None] | None = None
        self._result: Reading | None = None

    def join(self, news: dict[str, Reading], now: float, utc_offset_s: float) -> None:
        """Replace the parts in `news` by one reading, once they have stopped changing."""
        for tag in self._parts.keys() & news.keys():
            value = news.pop(tag).value
            if value != self._parts[tag]:
                self._parts[tag], self._changed_at = value, now
        if now - self._changed_at < SETTLE_S or self._changed_at == -math.inf:
            return
        value, *stamps = self._parts.values()
        if None in self._parts.values():
            news[self._name] = Reading(None, now)
            return
        sampled_utc = self._parts.get(self._name + tags.SAMPLED)
        if stamps != self._stamps or self._result is None:
            sampled = now - self._delay_s if sampled_utc is None else sampled_utc - utc_offset_s
            self._stamps, self._result = stamps, Reading(value, now, sampled)
        elif sampled_utc is not None:  # a new value for the same sample corrects it
            self._result = Reading(value, now, self._result.sampled)
        news[self._name] = self._result
