"""An entry is checked here, and becomes events in the ledger. The service need not be running."""

import math
import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from pydantic import ValidationError

from flotdose.errors import ConfigError, InputError
from flotdose.intake.readings import Quality
from flotdose.intake.screening import check, jumps
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH, CLEAN_ASH_LAB, LAB_PERIOD_S, LONGEST_SPAN_S
from flotdose.settings.tags import SAMPLED
from flotdose_adapters.config.load import load_config
from flotdose_adapters.journal.database import JOURNAL, Unusable, opened
from flotdose_adapters.journal.ledger import BY_TAG, Ledger, Sample, in_force, samples
from flotdose_adapters.journal.period import IMPORTED
from flotdose_adapters.journal.records import Configured, Event
from flotdose_adapters.times import local
from flotdose_adapters.translation import term, tr

AHEAD_S, AGO_S = 60.0, 180 * 86400.0
"""A typed sampling time is rounded to the minute, and a much older one has a mistyped year."""
AGAIN_S = 15 * 60.0
"""Whoever types the same `30m` again within this time means the same sample."""
NEIGHBOURS_S = 3 * 86400.0
"""A result is held against the nearest other one, if that was sampled this close to it."""


class Outlier(InputError):
    """A value is far from its neighbour, and counts only once a person has confirmed it."""


class Entry(NamedTuple):
    """What a person says of one sample."""

    values: Mapping[str, float | None]
    """By assay. None withdraws one, and one that is not named stays."""
    sampled: float | None = None
    span_s: float | None = None
    sample: str = ""
    """The identity of the sample to correct. Without it, the sampling time tells."""
    is_relative: bool = False
    """Whether the time was given as how long ago."""
    confirmed: bool = False
    file: str = ""


class Change(NamedTuple):
    """A sample's results before an entry, and the events that the entry made."""

    before: Mapping[str, Event]
    events: list[Event]


class Desk:
    """The lab's side of one bank's ledger."""

    def __init__(self, ledger: Ledger, wired: Collection[str]) -> None:
        self.ledger, self.assays = ledger, ledger.settings.assays
        self.analysers = {name for name in self.assays if _is_analyser(ledger, name, wired)}
        has_own = CLEAN_ASH in self.analysers or CLEAN_ASH_LAB in ledger.settings.signals
        self.clean_ash = CLEAN_ASH_LAB if has_own else CLEAN_ASH
        """The assay that the lab's clean ash goes to."""

    def fields(self) -> list[str]:
        """The assays of a whole sample."""
        others = (name for name in self.assays if name not in (CLEAN_ASH, CLEAN_ASH_LAB))
        return [self.clean_ash, *others] if CLEAN_ASH in self.assays else [*self.assays]

    def listed(self, since: float) -> list[Sample]:
        """The lab's samples that were taken or changed since then, newest first."""
        heard = self.of_the_lab(self.ledger.heard(since, math.inf))
        return samples([*heard, *self.ledger.entered(since)])[::-1]

    def of_the_lab(self, events: list[Event]) -> list[Event]:
        return [each for each in events if each.by or each.signal not in self.analysers]

    def find(self, identity: str) -> Sample:
        events = []
        if re.fullmatch(rf"{BY_TAG}?\d{{1,12}}", identity, re.ASCII):
            times = [each.sampled for each in self.ledger.entered(where=f"sample = '{identity}'")]
            times += [float(identity[1:])] if identity.startswith(BY_TAG) else []
            events = [
                e for time in {*map(round, times)} for e in self.ledger.events(time - 1, time + 1)
            ]
        for sample in samples(self.of_the_lab(events)):
            if sample.id == identity:
                return sample
        raise InputError(
            tr("there is no sample {sample}. Choose one from the list", sample=identity)
        )

    def enter(self, entry: Entry, by: str, now: float) -> Change:
        """It is on disk when this returns."""
        sampled = self.find(entry.sample).sampled if entry.sampled is None else entry.sampled
        with self.session(sampled, sampled, by, now) as session:
            return session.enter(entry)

    @contextmanager
    def session(self, first: float, last: float, by: str, now: float) -> Iterator["Session"]:
        """For entries that were sampled between these times. All are stored, or none."""
        with self.ledger.writing() as (events, highest):
            known = self.ledger.events(first - NEIGHBOURS_S, last + NEIGHBOURS_S)
            session = Session(self, known, highest, by, now)
            yield session
            events += session.events


def desk_of(config_path: Path, directory: Path) -> Desk:
    """While the config is half edited or renamed, the settings that the service last had serve."""
    try:
        config = load_config(config_path)
    except ConfigError:
        if not (settings := _last_settings(directory)):
            raise
        return Desk(Ledger(directory, settings), {*settings.signals, CLEAN_ASH + SAMPLED})
    return Desk(Ledger(directory, config), config.wired())


def _last_settings(directory: Path) -> Settings | None:
    """None also where an earlier release stored settings that this one refuses."""
    with suppress(Unusable, ValidationError), opened(directory / JOURNAL) as database:
        for last in database.newest_first(Configured):
            return Settings.model_validate(last.settings)
    return None


class Session:
    """A transaction that turns entries into events, while nobody else can write."""

    def __init__(self, desk: Desk, known: list[Event], highest: int, by: str, now: float) -> None:
        self.events: list[Event] = []
        self._desk, self._highest, self._by, self._now = desk, highest, by, now
        self._by_minute: dict[float, list[Event]] = defaultdict(list)
        self._series: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for event in known:
            self._by_minute[event.sampled // 60].append(event)
        for event in in_force(known):
            insort(self._series[event.signal], (event.sampled, event.value or 0))

    def at(self, sampled: float) -> list[Event]:
        """Every event on the samples of that minute."""
        return self._by_minute[sampled // 60]

    def enter(self, entry: Entry) -> Change:
        before = self._meant(entry)
        old = next(iter(before.values()), None)
        sampled = old.sampled if old and entry.sampled is None else entry.sampled
        if sampled is None:
            raise InputError(tr("that sample has been withdrawn already"))
        if old and (not entry.sample or sampled // 60 == old.sampled // 60):
            sampled = old.sampled
        else:
            self._check_time(sampled)
        span_s = old.span_s if old and entry.span_s is None else entry.span_s
        if span_s and span_s > LONGEST_SPAN_S:
            raise InputError(
                tr("a composite may span {hours} h at most", hours=LONGEST_SPAN_S // 3600)
            )
        identity = entry.sample or (old.sample if old else str(self._highest + 1))

        # An event must come after those that it overrules, whatever the clocks say.
        overruled = (*before.values(), *self.at(sampled))
        time = max([self._now, *(each.time + 1e-3 for each in overruled)])
        new = Event(
            time,
            identity,
            "",
            None,
            sampled,
            max(self._now, sampled + 1),
            span_s,
            self._by,
            entry.file,
        )
        values = {name: each.value for name, each in before.items()} | dict(entry.values)
        events = [
            event
            for name, value in values.items()
            for event in self._changed(
                before.get(name), new._replace(signal=name, value=value), entry
            )
        ]
        self._keep(events, before)
        self._highest += identity == str(self._highest + 1)
        return Change(before, events)

    def _meant(self, entry: Entry) -> dict[str, Event]:
        """The results in force of the sample that the entry is about."""
        if entry.sample:
            return dict(self._desk.find(entry.sample).results)
        assert entry.sampled is not None
        # The lab's sample is not the analyser's of that minute, unless its clean ash is named.
        near = self.at(entry.sampled)
        named = [each for each in near if each.signal == CLEAN_ASH and CLEAN_ASH in entry.values]
        found = in_force({*self._desk.of_the_lab(near), *named})
        if entry.is_relative and not found:
            earlier = (
                e for ago in range(60, int(AGAIN_S), 60) for e in self.at(entry.sampled - ago)
            )
            age_s = self._now - entry.sampled
            found = [
                e for e in in_force(earlier) if e.by and abs(e.reported - e.sampled - age_s) < 2
            ]
        found.sort(key=lambda each: (each.signal in entry.values, each.time))
        return {each.signal: each for each in found if each.sample == found[-1].sample}

    def _changed(self, old: Event | None, new: Event, entry: Entry) -> Iterator[Event]:
        moved = not old or old.sampled != new.sampled
        if old and (moved or new.value is None):
            yield new._replace(value=None, sampled=old.sampled)
        if new.value is None or (
            old and not moved and (old.value, old.span_s) == (new.value, new.span_s)
        ):
            return
        if (
            moved
            and entry.sample
            and any(e.signal == new.signal for e in in_force(self.at(new.sampled)))
        ):
            raise InputError(
                tr(
                    "another sample has that time, {time}. Correct or withdraw that one",
                    time=local(new.sampled),
                )
            )
        if not old or old.value != new.value:
            self._check_value(new.signal, new.value, old.sampled if old else new.sampled, entry)
        # A correction is dated like the result that it corrects.
        yield new._replace(reported=old.reported) if old and not moved else new

    def _keep(self, events: list[Event], before: Mapping[str, Event]) -> None:
        self.events += events
        for event in events:
            self._by_minute[event.sampled // 60].append(event)
            series, old = self._series[event.signal], before.get(event.signal)
            if old and (old.sampled, old.value) in series:
                series.remove((old.sampled, old.value or 0))
            if event.value is not None:
                insort(series, (event.sampled, event.value))

    def _check_time(self, sampled: float) -> None:
        if sampled > self._now + AHEAD_S:
            why = tr(
                "its sampling time, {time}, is in the future. For another day, give the date too",
                time=local(sampled),
            )
        elif sampled < self._now - AGO_S:
            why = tr("it was sampled over {days:.0f} days ago. Check the date", days=AGO_S / 86400)
        else:
            return
        raise InputError(tr("the sample was not taken: {cause}", cause=why))

    def _check_value(self, name: str, value: float, sampled: float, entry: Entry) -> None:
        if not (signal := self._desk.assays.get(name)):
            assays = ", ".join(self._desk.assays)
            raise InputError(
                tr("{signal} is not an assay. Choose from: {assays}", signal=name, assays=assays)
            )
        kind, quality, near = InputError, check(value, signal), self._nearest(name, sampled)
        if quality is Quality.OUT_OF_RANGE:
            why = tr(
                "it is outside the configured range, {low} to {high}",
                low=signal.min,
                high=signal.max,
            )
        elif quality is not Quality.GOOD:
            why = tr("it is no measurement")
        elif jumps(value, near, signal) and not entry.confirmed:
            kind = Outlier
            why = tr("it is far from the {near:g} that was to be expected", near=near)
        else:
            return
        raise kind(
            tr(
                "{signal} = {value:g} was not taken: {cause}",
                signal=term(name),
                value=value,
                cause=why,
            )
        )

    def _nearest(self, name: str, sampled: float) -> float | None:
        """Of another sample. A lab's first result is held against the analyser, or the target."""
        series = self._series[name]
        at = bisect_left(series, (sampled,))
        others = [(abs(t - sampled), v) for t, v in series[max(at - 1, 0) : at + 2] if t != sampled]
        if others and min(others)[0] <= NEIGHBOURS_S:
            return min(others)[1]
        if name == CLEAN_ASH_LAB:
            return self._nearest(CLEAN_ASH, sampled)
        target = self._desk.ledger.settings.target
        return target.clean_ash if target and name == CLEAN_ASH else None


def _is_analyser(ledger: Ledger, name: str, wired: Collection[str]) -> bool:
    """A tag may also carry a lab's results. Those are rarer, and usually come with their time."""
    if name not in wired or name == CLEAN_ASH_LAB:
        return False
    history = Ledger(ledger.directory, ledger.settings, IMPORTED)
    spacing_s = [*ledger.spacing_s(name), *history.spacing_s(name)][:11]
    return median(spacing_s) <= LAB_PERIOD_S if spacing_s else name + SAMPLED not in wired
