"""The ledger is the one record of results, which the service, trends, reports and exports read.

It is a list of events. Those that came by tag are in the journal, which only the service writes.
Those of people are in a file of their own, which they may write while the service is down. For one
assay and sampling time, the last event is in force.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise, takewhile
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from flotdose.intake.readings import Result, Source
from flotdose.intake.screening import CLOCK_SKEW_S
from flotdose.settings.schema import Settings
from flotdose_adapters.journal.database import JOURNAL, Database, opened
from flotdose_adapters.journal.records import Assayed, Entered, Event, Labels

LEDGER = "lab/ledger.sqlite"
BY_TAG = "t"
"""The identity of a sample that came by tag is this and its sampling time."""

Query = Callable[[Database], Iterable[Event]]


class Sample(NamedTuple):
    """What the events have made of one sample."""

    id: str
    results: Mapping[str, Event]
    """Those in force, by assay. A sample that was withdrawn has none."""
    struck: list[Event]
    """Those that were corrected or withdrawn, oldest first."""
    last: Event

    @property
    def sampled(self) -> float:
        return next(iter(self.results.values()), self.last).sampled


def _read(path: Path, query: Query) -> Iterable[Event]:
    if not (path.exists() and path.stat().st_size):
        return []
    with opened(path) as database:
        return list(query(database))


class Ledger:
    """The results of one state directory, in a config's names."""

    def __init__(
        self,
        directory: Path,
        settings: Settings,
        journal: str = JOURNAL,
        read: Callable[[Path, Query], Iterable[Event]] = _read,
    ) -> None:
        """Another `journal` is an imported history, which people do not change."""
        self.settings, self.directory, self.path = settings, directory, directory / LEDGER
        self._journal, self._is_history = directory / journal, journal != JOURNAL
        self._labels, self._assays, self._read = Labels(settings), settings.assays, read

    def results(self, start: float = -math.inf, end: float = math.inf) -> list[Result]:
        """Those in force that were sampled in this time, in the order sampled."""
        events = in_force(self.events(start, end))
        return [self.result(each) for each in sorted(events, key=attrgetter("sampled", "signal"))]

    def result(self, event: Event) -> Result:
        """That of a withdrawal has no value."""
        source = Source.HISTORY if self._is_history else Source.PERSON if event.by else Source.LIVE
        span_s = self._assays[event.signal].span_s if event.span_s is None else event.span_s
        value = math.nan if event.value is None else event.value
        return Result(event.signal, value, event.sampled, event.reported, span_s, source)

    def events(self, start: float, end: float) -> list[Event]:
        return [*self.heard(start, end), *self.entered(start - CLOCK_SKEW_S, _sampled(start, end))]

    def heard(self, start: float, end: float) -> list[Event]:
        """The journal's events on the samples of this time."""
        return self._named(self._read(self._journal, partial(self._heard, start, end)))

    def entered(self, since: float = -math.inf, where: str = "1") -> list[Event]:
        """People's events since this time."""
        if self._is_history:
            return []
        return self._named(self._read(self.path, lambda each: each.read(Event, since, where=where)))

    def newest_entry(self) -> Event | None:
        """A mark for `entered_after`."""
        newest = self._read(self.path, lambda database: islice(database.newest_first(Event), 1))
        return next(iter(newest), None)

    def entered_after(self, mark: Event | None) -> tuple[Event | None, list[Event]]:
        """The next mark, and people's events since this one, in the order written."""

        def news(database: Database) -> Iterable[Event]:
            return takewhile(lambda event: event != mark, database.newest_first(Event))

        found = [*self._read(self.path, news)]
        return found[0] if found else mark, self._named(reversed(found))

    def spacing_s(self, assay: str) -> list[float]:
        """The times between the journal's last dozen results of an assay."""
        times: list[float] = []
        if self._journal.exists() and self._journal.stat().st_size:
            query = (
                "SELECT DISTINCT sampled FROM assays WHERE signal = ? ORDER BY time DESC LIMIT 12"
            )
            with opened(self._journal) as database:
                times = sorted(time for (time,) in database.select(query, self._labels.of[assay]))
        return [after - before for before, after in pairwise(times)]

    @contextmanager
    def writing(self) -> Iterator[tuple[list[Event], int]]:
        """Nobody else writes meanwhile. What is put in the list is on disk when the block ends.

        The number is the highest identity so far.
        """
        self.create()
        with opened(self.path, create=True, scripts=["ledger.sql"]) as database:
            database.select("PRAGMA synchronous = EXTRA")  # A power cut must not undo it.
            database.select("BEGIN IMMEDIATE")
            [(highest,)] = database.select("SELECT max(CAST(sample AS INTEGER)) FROM events")
            events: list[Event] = []
            yield events, highest or 0
            database.add(each._replace(signal=self._labels.of[each.signal]) for each in events)

    def create(self) -> None:
        """Like the console, it is open to the group unless the umask says otherwise."""
        folder = self.path.parent
        if not self.path.exists():
            folder.parent.mkdir(0o750, parents=True, exist_ok=True)
            folder.mkdir(0o770, exist_ok=True)
            self.path.touch(0o660)
            if os.geteuid() == 0:  # It is run by sudo, on behalf of the service.
                owner = folder.parent.stat()
                for path, mode in ((folder, 0o2770), (self.path, 0o660)):
                    os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
                    path.chmod(mode)

    def _heard(self, start: float, end: float, database: Database) -> Iterator[Event]:
        """Releases without a ledger put typed results here too, and their authors beside them."""
        since, where = start - CLOCK_SKEW_S, _sampled(start, end)
        entries = database.read(Entered, since, where=where) if database.has(Entered) else ()
        authors = {(self._labels.of.get(e.assay), e.value, e.sampled): e.by for e in entries}
        last: dict[tuple[str, float], Event] = {}
        for time, signal, value, sampled in database.read(Assayed, since, where=where):
            before = last.get((signal, sampled))
            if not before or before.value != value:  # A tag that repeats itself undoes nothing.
                sample, reported = f"{BY_TAG}{sampled:.0f}", before.reported if before else time
                by = authors.get((signal, value, sampled), "")
                last[signal, sampled] = Event(time, sample, signal, value, sampled, reported, by=by)
                yield last[signal, sampled]

    def _named(self, events: Iterable[Event]) -> list[Event]:
        """Without the assays that the config no longer has, or has in another unit."""
        named = ((self._labels.names.get(event.signal), event) for event in events)
        return [event._replace(signal=name) for name, event in named if name in self._assays]


def in_force(events: Iterable[Event]) -> list[Event]:
    last = {(each.signal, each.sampled): each for each in sorted(events, key=attrgetter("time"))}
    return [event for event in last.values() if event.value is not None]


def samples(events: list[Event]) -> list[Sample]:
    """In the order sampled."""
    standing, by_sample = set(in_force(events)), dict[str, list[Event]]()
    for event in sorted(events, key=attrgetter("time")):
        by_sample.setdefault(event.sample, []).append(event)
    found = [
        Sample(
            identity,
            {each.signal: each for each in own if each in standing},
            [each for each in own if each.value is not None and each not in standing],
            own[-1],
        )
        for identity, own in by_sample.items()
    ]
    return sorted(found, key=attrgetter("sampled"))


def _sampled(start: float, end: float) -> str:
    return f"sampled >= {max(float(start), -1e99)} AND sampled < {min(float(end), 1e99)}"
