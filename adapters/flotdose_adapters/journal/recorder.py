"""Each cycle is recorded by a thread that waits for the disk, so that the cycle never does."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from flotdose.alarms import Alarm, Condition
from flotdose.control.decision import Decision
from flotdose.control.step import Controller
from flotdose.intake.readings import Source
from flotdose.ports import Cycle
from flotdose.reasons import Reason
from flotdose.settings.schema import Settings
from flotdose_adapters.explaining import yield_of
from flotdose_adapters.journal.database import (
    JOURNAL,
    Damaged,
    Database,
    opened,
    prune,
    set_aside,
    set_aside_before,
)
from flotdose_adapters.journal.memory import Rescaled, Scales, store
from flotdose_adapters.journal.records import (
    DECIDED_EVERY_S,
    Alarmed,
    Configured,
    Decided,
    Estimated,
    Labels,
    Modelled,
    ReasonCoded,
    Record,
    Remembered,
)
from flotdose_adapters.wording import words

BACKLOG_RECORDS = 10_000
"""About three days' worth."""
SLOW_S = 15.0
REST_S = 0.05
"""Between two writes, so that a simulation's records go many to a write."""
RETRY_S = 2.0
STOP_S = 5.0


class JournalWriter:
    """A background writer, which keeps a bounded backlog while the disk fails."""

    def __init__(self, path: Path, prune: Callable[[Database], None]) -> None:
        self._path, self._prune = path, prune
        self._backlog: deque[Record] = deque()
        self._memory: list[Remembered] = []
        self._lost = 0
        self._failure = ""
        self._busy_since: float | None = None
        self._verified = False
        self._damaged: list[Path] = []
        self._news, self._stopping = threading.Event(), threading.Event()
        # A daemon, so that a disk that hangs cannot keep the process alive.
        self._thread = threading.Thread(target=self._work, name="journal", daemon=True)
        self._thread.start()

    def put(self, records: Sequence[Record], memory: Remembered) -> None:
        if len(self._backlog) < BACKLOG_RECORDS:
            self._backlog.extend(records)
        else:
            self._lost += len(records)
        self._memory = [memory]
        self._news.set()

    def conditions(self) -> Iterator[Condition]:
        failure, busy_since = self._failure, self._busy_since
        if busy_since is not None and time.monotonic() - busy_since > SLOW_S:
            failure = f"{self._path}: a write has taken over {SLOW_S:.0f} s"
        if self._lost:
            failure = f"{failure or self._path}: {self._lost} records lost"
        if failure:
            yield Condition(Alarm.JOURNAL_FAILED, "", failure)
        if damaged := self._damaged:
            yield Condition(Alarm.JOURNAL_DAMAGED, "", f"kept as {damaged[0]}")

    def close(self) -> None:
        """Write what is left, if the disk takes it soon."""
        self._stopping.set()
        self._news.set()
        self._thread.join(STOP_S)

    def _work(self) -> None:
        last = False
        while not last:
            self._news.wait()
            self._news.clear()
            last = self._stopping.is_set()
            self._busy_since = time.monotonic()
            try:
                self._write_or_start_anew()
                self._failure, self._lost = "", 0
            except Exception as error:  # whatever it is, this thread must live to try again
                self._failure = str(error)
                self._news.set()
            self._busy_since = None
            self._stopping.wait(RETRY_S if self._failure else REST_S)

    def _write_or_start_anew(self) -> None:
        try:
            self._write()
        except Damaged:
            set_aside(self._path)
            self._write()
        self._damaged = set_aside_before(self._path)

    def _write(self) -> None:
        """Opens the file each time, and so notices one that was moved, replaced or fixed."""
        memory, records = self._memory, list(self._backlog)
        with opened(self._path, create=True) as database:
            if not self._verified:
                database.verify()
                self._verified = True
            database.add([*records, *memory])
            self._prune(database)
        for _ in records:
            self._backlog.popleft()


class Recorder:
    """The observer that turns cycles into records."""

    def __init__(
        self, controller: Controller, writer: JournalWriter, scales: Scales, rescaled: Rescaled
    ) -> None:
        self._controller, self._writer = controller, writer
        self._scales, self._rescaled = scales, rescaled
        self._labels = Labels(controller.settings)
        self._before: Decision | None = None
        self._minute = 0

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        if records := [*self._changes(cycle), *self._routine(cycle)]:
            memory, offset_s = self._controller.memory(), cycle.utc_offset_s
            stored = store(memory, self._labels, offset_s, self._scales, self._rescaled)
            self._writer.put(records, stored)
        self._before = cycle.decision
        return self._writer.conditions()

    def _changes(self, cycle: Cycle) -> Iterator[Record]:
        decision, utc = cycle.decision, cycle.decision.view.now + cycle.utc_offset_s
        if self._before is None or decision.settings is not self._before.settings:
            own = set(Settings.model_fields)  # the adapters' sections may tell of secrets
            yield Configured(utc, decision.settings.model_dump(mode="json", include=own))
        for result in decision.view.results:
            if result.source is not Source.PERSON:  # People's are in the ledger already.
                yield self._labels.stored_assay(result, cycle.utc_offset_s)
        for (alarm, subject, detail), raised in decision.alarm_changes:
            yield Alarmed(utc, str(alarm), subject, words(detail), raised)
            if raised and isinstance(detail, Reason):
                yield ReasonCoded(utc, words(detail), detail)
        if self._before is None or decision.mode_reason != self._before.mode_reason:
            yield ReasonCoded(utc, words(decision.mode_reason), decision.mode_reason)
        search = decision.reoptimised
        if search and any(outcome.model for outcome in search.outcomes.values()):
            yield Modelled(utc, search.trigger, search.models)

    def _routine(self, cycle: Cycle) -> Iterator[Record]:
        decision, now = cycle.decision, cycle.decision.view.now
        for row in decision.view.rows:
            yield self._labels.stored_row(row, cycle.utc_offset_s)
        # On the minute, as rows are, so that one write takes both.
        minute = math.floor(now / DECIDED_EVERY_S)
        before = self._before
        same = before and (before.mode, before.view.feed) == (decision.mode, decision.view.feed)
        same = before and same and before.settings.grade == decision.settings.grade
        if minute != self._minute or not same or decision.alarm_changes:
            self._minute = minute
            yield Decided(
                now + cycle.utc_offset_s,
                str(decision.mode),
                words(decision.mode_reason),
                decision.advice.basis,
                decision.target,
                decision.model_version,
                self._labels.put_on(decision.doses or {}),
                [f"{alarm} {subject}".strip() for alarm, subject, _ in decision.alarms],
            )
            soft_ash = (decision.advice.figures or {}).get("soft_ash")
            if any(estimates := (decision.advice.predicted_ash, soft_ash, yield_of(decision).pct)):
                yield Estimated(now + cycle.utc_offset_s, *estimates)


@contextmanager
def recording(
    controller: Controller,
    directory: Path,
    retention_days: float,
    scales: Scales,
    rescaled: Rescaled,
) -> Iterator[Recorder]:
    def forget_the_old(database: Database) -> None:
        prune(database, controller.settings, retention_days)

    with closing(JournalWriter(directory / JOURNAL, forget_the_old)) as writer:
        yield Recorder(controller, writer, scales, rescaled)
