"""Gives a new controller what the imported history and earlier runs have left."""

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import structlog
from pydantic import ValidationError

from flotdose.control.decision import Memory
from flotdose.control.readings import Result
from flotdose.control.settings import Settings
from flotdose.control.step import Controller
from flotdose.control.window import Row
from flotdose_adapters.journal.database import (
    JOURNAL,
    MANUAL,
    Damaged,
    Database,
    Unusable,
    opened,
    set_aside,
)
from flotdose_adapters.journal.records import Assayed, Labels, Remembered

Item = TypeVar("Item")

log = structlog.get_logger()


def recall(controller: Controller, directory: Path, now: float, history: Path | None) -> None:
    """Whatever cannot be read is logged and done without: no file keeps the service from starting.

    Records from after `now` are left out, as the window would wait for the clock to pass them.
    """
    past = _Past(controller.settings, now)
    journal = directory / JOURNAL
    # The journal comes first: of two rows for one time, the window keeps the first.
    sources = [journal, history] if history else [journal]
    controller.warm(
        heapq.merge(*(_salvage(path, past.rows) for path in sources), key=attrgetter("time")),
        heapq.merge(
            *(_salvage(path, past.results) for path in sources), key=attrgetter("reported")
        ),
    )
    for memory in _salvage(journal, past.memory):
        controller.resume(memory, now)
    learner = controller.learner
    log.info("recalled", rows=learner.window.rows_seen, model_version=learner.models.version)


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
    def __init__(self, settings: Settings, now: float) -> None:
        self._settings, self._end = settings, math.nextafter(now, math.inf)
        self._labels = Labels(settings)
        self._window = settings.learning.window_rows

    def rows(self, database: Database) -> Iterator[Row]:
        if database.nth_newest(Row, 1) > self._end:
            why = "some rows are dated after now. Check the clock and history.time_zone"
            log.warning("not_recalled", why=why)
        start = database.nth_newest(Row, self._window, self._end)
        manual_start = database.nth_newest(Row, self._window, self._end, MANUAL)
        yield from self._labels.rows(database.read(Row, manual_start, start, MANUAL))
        yield from self._labels.rows(database.read(Row, start, self._end))

    def results(self, database: Database) -> Iterator[Result]:
        start = database.nth_newest(Assayed, self._window, self._end)
        return self._labels.results(database.read(Assayed, start, self._end))

    def memory(self, database: Database) -> Iterator[Memory]:
        for _, saved in list(database.read(Remembered)):
            if saved.get("columns") == list(self._labels.names):
                saved["columns"] = self._settings.columns
            else:
                saved["columns"] = ()
            yield _fitting(saved)


def _fitting(saved: dict[str, Any]) -> Memory:
    """Of another release's memory only the shed is kept. The rows teach the models again."""
    try:
        return Memory.model_validate(saved)
    except ValidationError:
        log.warning("not_recalled", why="the stored models do not fit this release")
        blank = {"time": 0, "columns": (), "models": {}, "ratios": {}, "strategy": None}
        return Memory.model_validate({**blank, "shed": saved.get("shed") is True})
