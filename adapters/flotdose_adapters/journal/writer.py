"""The thread that waits for the disk, so that the cycle never does."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from flotdose.control.alarms import Alarm, Condition
from flotdose_adapters.journal.database import (
    Damaged,
    Database,
    opened,
    set_aside,
    set_aside_before,
)
from flotdose_adapters.journal.records import Record, Remembered

BACKLOG_RECORDS = 10_000
"""About three days' worth."""
SLOW_S = 15.0
REST_S = 0.05
"""Between two writes, so that a simulation's records go many to a write."""
RETRY_S = 2.0
STOP_S = 5.0


class Writer:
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
        """Opens the file each time, and so notices one that was moved, replaced or mended."""
        memory, records = self._memory, list(self._backlog)
        with opened(self._path, create=True) as database:
            if not self._verified:
                database.verify()
                self._verified = True
            database.add([*records, *memory])
            self._prune(database)
        for _ in records:
            self._backlog.popleft()
