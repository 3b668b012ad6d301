"""A new controller recalls what the imported history and earlier runs have left."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

import structlog

from flotdose.control.step import Controller
from flotdose.intake.readings import Result, Source
from flotdose.intake.screening import CLOCK_SKEW_S
from flotdose.intake.window import Row, Window
from flotdose.settings.schema import Settings
from flotdose.settings.signals import FEED_METERS
from flotdose_adapters.journal import memory
from flotdose_adapters.journal.database import (
    JOURNAL,
    MANUAL,
    Damaged,
    Database,
    Unusable,
    opened,
    set_aside,
)
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.journal.memory import Rescaled, Scales
from flotdose_adapters.journal.period import IMPORTED
from flotdose_adapters.journal.records import Labels, Remembered

Item = TypeVar("Item")

log = structlog.get_logger()


def recall(
    controller: Controller, directory: Path, now: float, history: Path | None, scales: Scales
) -> Rescaled:
    """Whatever cannot be read is logged and done without: no file keeps the service from starting.

    Records from after `now` are left out, as the window would wait for the clock to pass them.
    Returns when each tag's scale last changed, for the recorder to keep.
    """
    settings, journal = controller.settings, directory / JOURNAL
    stored = remembers(directory)
    rescaled = memory.rescaled(stored, scales, now)
    for name in (name for name, time in rescaled.items() if time == now):
        why = f"the scale or offset of {name} has changed, so its earlier values are not used"
        log.warning("not_recalled", why=why)
    # The journal comes first: of two rows for one time, the window keeps the first.
    sources = {journal: _Past(settings, now, rescaled)}
    sources |= {history: _Past(settings, now, {})} if history else {}
    rows = (_salvage(path, past.rows) for path, past in sources.items())
    results, heard = list[Result](), list[Result]()
    stale_s = max(signal.stale_s for signal in settings.signals.values())
    for path, past in reversed(sources.items()):
        ledger = Ledger(directory, settings, path.name, _salvage)
        results += past.results(path, ledger)
        heard += map(ledger.result, ledger.heard(now - stale_s, now + CLOCK_SKEW_S))
    by_tag = [result for result in heard if result.source is not Source.PERSON]
    controller.warm(heapq.merge(*rows, key=attrgetter("time")), results, now, by_tag)
    if stored:
        remembered = memory.read(stored, settings, still_fits=now not in rescaled.values())
        controller.resume(remembered, now, clock_set=memory.clock_was_set(stored))
    learner = controller.learner
    log.info("recalled", rows=learner.window.rows_seen, model_version=learner.models.version)
    return rescaled


def remembers(directory: Path) -> Remembered | None:
    stored = _salvage(directory / JOURNAL, lambda database: list(database.read(Remembered)))
    return next(stored, None)


def recall_history(settings: Settings, directory: Path, now: float) -> Window:
    """The imported history alone, for a service that has started without it."""
    path, past = directory / IMPORTED, _Past(settings, now, {})
    results = past.results(path, Ledger(directory, settings, path.name, _salvage))
    return Window.of(settings, _salvage(path, past.rows), results)


def _salvage(path: Path, read: Callable[[Database], Iterable[Item]]) -> Iterator[Item]:
    try:
        if path.exists() and path.stat().st_size:
            with opened(path) as database:
                yield from read(database)
    except (Unusable, OSError) as error:
        log.warning("not_recalled", why=str(error))
        if isinstance(error, Damaged):
            with suppress(OSError):  # the writer tries again, and raises the alarm
                set_aside(path)


class _Past:
    def __init__(self, settings: Settings, now: float, rescaled: Rescaled) -> None:
        self._end, self._rescaled = math.nextafter(now, math.inf), rescaled
        self._labels = Labels(settings)
        self._window = settings.learning.window_rows
        # A row without its load or a dose is of no use, and would keep the history's out.
        vital = (rescaled.get(name, -math.inf) for name in (*FEED_METERS, *settings.reagents))
        self._start = max(vital)

    def rows(self, database: Database) -> Iterator[Row]:
        if database.nth_newest(Row, 1) > self._end:
            why = "some rows are dated after now. Check the clock and history.time_zone"
            log.warning("not_recalled", why=why)
        start = max(self._start, database.nth_newest(Row, self._window, self._end))
        manual_start = max(self._start, database.nth_newest(Row, self._window, self._end, MANUAL))
        stored = (
            database.read(Row, manual_start, start, MANUAL),
            database.read(Row, start, self._end),
        )
        for row in self._labels.rows(chain(*stored)):
            wrong = {name for name, time in self._rescaled.items() if row.time < time}
            yield row._replace(values={n: v for n, v in row.values.items() if n not in wrong})

    def results(self, path: Path, ledger: Ledger) -> Iterator[Result]:
        """Those from before the window have no rows to be learnt with."""
        starts = _salvage(path, lambda stored: [stored.nth_newest(Row, self._window, self._end)])
        return filter(
            self._counts, ledger.results(next(starts, -math.inf), self._end + CLOCK_SKEW_S)
        )

    def _counts(self, result: Result) -> bool:
        """No scale touches what a person entered, and the clock of its author may run ahead."""
        since = self._rescaled.get(result.signal, -math.inf)
        return result.source is Source.PERSON or since <= result.reported < self._end
