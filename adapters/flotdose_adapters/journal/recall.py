"""A new controller recalls what the imported history and earlier runs have left."""

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

import structlog

from flotdose.control.step import Controller
from flotdose.intake.readings import Result, Source
from flotdose.intake.window import Row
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
from flotdose_adapters.journal.memory import Rescaled, Scales
from flotdose_adapters.journal.records import Assayed, Labels, Remembered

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
    stored = next(_salvage(journal, lambda database: iter(list(database.read(Remembered)))), None)
    rescaled = memory.rescaled(stored, scales, now)
    for name in (name for name, time in rescaled.items() if time == now):
        why = f"the scale or offset of {name} has changed, so its earlier values are not used"
        log.warning("not_recalled", why=why)
    # The journal comes first: of two rows for one time, the window keeps the first.
    sources = {journal: _Past(settings, now, rescaled, Source.LIVE)}
    sources |= {history: _Past(settings, now, {}, Source.HISTORY)} if history else {}
    rows = (_salvage(path, past.rows) for path, past in sources.items())
    results = (_salvage(path, past.results) for path, past in sources.items())
    controller.warm(
        heapq.merge(*rows, key=attrgetter("time")),
        heapq.merge(*results, key=attrgetter("reported")),
        now,
    )
    if stored:
        remembered = memory.read(stored, settings, still_fits=now not in rescaled.values())
        controller.resume(remembered, now, clock_set=memory.clock_was_set(stored))
    learner = controller.learner
    log.info("recalled", rows=learner.window.rows_seen, model_version=learner.models.version)
    return rescaled


def _salvage(path: Path, read: Callable[[Database], Iterator[Item]]) -> Iterator[Item]:
    try:
        if path.exists():
            with opened(path) as database:
                yield from read(database)
    except (Unusable, OSError) as error:
        log.warning("not_recalled", why=str(error))
        if isinstance(error, Damaged):
            with suppress(OSError):  # the writer tries again, and raises the alarm
                set_aside(path)


class _Past:
    def __init__(self, settings: Settings, now: float, rescaled: Rescaled, source: Source) -> None:
        self._source = source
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

    def results(self, database: Database) -> Iterator[Result]:
        start = database.nth_newest(Assayed, self._window, self._end)
        results = self._labels.results(database.read(Assayed, start, self._end), self._source)
        return (r for r in results if r.reported >= self._rescaled.get(r.signal, -math.inf))
