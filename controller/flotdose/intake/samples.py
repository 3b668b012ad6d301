"""Results are gathered into samples here, so that nothing else has to pair or correct them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from operator import attrgetter
from typing import NamedTuple

from flotdose.intake.readings import Result, Source
from flotdose.settings.signals import CLEAN_ASH, TAILINGS_ASH

SAME_SAMPLE_S = 120.0
"""Two assays that were sampled this close together are of one sample."""
ROUNDING_S = 0.002
"""A time that comes back from the disk may be off by this much."""


class Dating(IntEnum):
    """The ways in which a result gets its time. Each may be off by its own amount."""

    LIVE_UNDATED = 0
    LIVE_DATED = 1
    HISTORY_UNDATED = 2
    HISTORY_DATED = 3


class Sample(NamedTuple):
    """The assays of one spot sample or composite."""

    assays: Mapping[str, Result]
    start: float
    end: float
    reported: float
    """When its last assay was."""
    source: Source
    dated: bool
    """Whether its time is known. If not, it is stamped with its report, however late that was."""

    @classmethod
    def of(cls, result: Result) -> "Sample":
        signal, _, end, reported, span_s, source = result
        return cls({signal: result}, end - span_s, end, reported, source, end < reported)

    @property
    def has_both_ashes(self) -> bool:
        return CLEAN_ASH in self.assays and TAILINGS_ASH in self.assays

    @property
    def dating(self) -> Dating:
        return Dating(2 * (self.source is Source.HISTORY) + self.dated)


class Samples:
    """The newest samples, in the order in which they ended."""

    def __init__(self, capacity: int) -> None:
        self._samples: list[Sample] = []
        self._capacity = capacity

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._samples)

    def since(self, time: float) -> list[Sample]:
        return self._samples[self._place(time) :]

    def of(self, result: Result) -> Sample | None:
        """The sample that holds this result, or one that it corrects."""
        at = self._holding(result)
        return None if at is None else self._samples[at]

    def held(self, result: Result) -> Result | None:
        """The result in force that this one corrects or withdraws."""
        sample = self.of(result)
        return sample.assays[result.signal] if sample else None

    def newest(self, signal: str) -> Result | None:
        return next((s.assays[signal] for s in reversed(self._samples) if signal in s.assays), None)

    def withdraw(self, result: Result) -> None:
        if (at := self._holding(result)) is not None:
            sample = self._samples[at]
            others = {name: each for name, each in sample.assays.items() if name != result.signal}
            self._samples[at : at + 1] = [sample._replace(assays=others)] if others else []

    def results(self) -> Iterator[Result]:
        """Those in force: a correction has replaced the result that it corrects."""
        return (result for sample in self._samples for result in sample.assays.values())

    def extend(self, results: Iterable[Result]) -> None:
        for result in results:
            self._add(result)
        del self._samples[: -self._capacity]

    def forget(self, before: float) -> None:
        if self._samples and self._samples[0].end < before:
            del self._samples[: self._place(before)]

    def _add(self, result: Result) -> None:
        new, samples = Sample.of(result), self._samples
        free = (i for i in self._near(new.end) if _belongs(new, samples[i]))
        if (at := self._holding(result)) is None and (at := next(free, None)) is None:
            samples.insert(self._place(new.end), new)
        else:
            old = samples[at]
            assays, reported = {**old.assays, **new.assays}, max(old.reported, new.reported)
            samples[at] = Sample(assays, old.start, old.end, reported, old.source, old.dated)

    def _holding(self, result: Result) -> int | None:
        for at in self._near(result.sampled):
            held = self._samples[at].assays.get(result.signal)
            if held and abs(held.sampled - result.sampled) < ROUNDING_S:
                return at
        return None

    def _near(self, time: float) -> range:
        return range(self._place(time - SAME_SAMPLE_S), self._place(time + SAME_SAMPLE_S))

    def _place(self, time: float) -> int:
        return bisect_left(self._samples, time, key=attrgetter("end"))


def _belongs(new: Sample, sample: Sample) -> bool:
    alike = abs(new.start - sample.start) <= SAME_SAMPLE_S and new.dating is sample.dating
    return alike and new.assays.keys().isdisjoint(sample.assays)
