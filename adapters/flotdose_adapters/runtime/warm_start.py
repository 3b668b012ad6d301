"""A config's history files are imported into its state directory, for the service to read.

The import runs as `python -m` this module, so that the reader's memory goes when it ends.
"""

import asyncio
import math
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import structlog

from flotdose.alarms import Alarm, Condition
from flotdose.control.step import Controller
from flotdose.errors import ConfigError, InputError
from flotdose.intake.readings import Frame, Result, Source
from flotdose.intake.view import views
from flotdose.intake.window import Row
from flotdose.ports import Clock, Cycle
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.series import misdated
from flotdose_adapters.journal.database import Unusable, opened, prune
from flotdose_adapters.journal.period import IMPORTED
from flotdose_adapters.journal.recall import recall_history, remembers
from flotdose_adapters.journal.records import Configured, Labels
from flotdose_adapters.runtime.directory import state_directory

SCREENING = {"unit", "density_g_ml", "max", "min_gpt", "max_gpt"}
"""The keys of a reagent on which its rows depend."""
MISDATED = "misdated"

log = structlog.get_logger()


class WarmStart:
    """Imports the history if it has changed, and keeps an alarm up while it is at fault."""

    def __init__(self, config_path: Path, config: Config) -> None:
        self._config_path, self._config = config_path, config
        self._directory = state_directory(config_path)
        self.path = self._directory / IMPORTED if config.history.files else None
        self._last = _record_of(self.path) if self.path else {}
        self._fault: str | None = self._last.pop(MISDATED, None)
        try:
            self.is_due = bool(self.path) and self._last != _source(config)
        except OSError:  # The files are gone, or hidden from the service.
            self.is_due = not self._last

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        return [Condition(Alarm.HISTORY_FAILED, "", self._fault)] if self._fault else []

    async def before_the_start(self) -> Path | None:
        """Returns the import to start from. Only a bank's first start waits for a new one."""
        if self.is_due and not remembers(self._directory):
            await self.run(must_read=not self._last)
        return None if self.is_due else self.path

    @asynccontextmanager
    async def beside(self, controller: Controller, clock: Clock) -> AsyncIterator[None]:
        """An import that is still due runs while the service doses, and then joins its window."""

        async def catch_up() -> None:
            try:
                await self.run()
                arguments = controller.settings, self._directory, clock.now()
                controller.learner.window.merge(await asyncio.to_thread(recall_history, *arguments))
            finally:
                controller.learner.awaits_history = False

        controller.learner.awaits_history = self.is_due
        task = asyncio.create_task(catch_up() if self.is_due else asyncio.sleep(0), name="history")
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def run(self, *, must_read: bool = False) -> None:
        """If it fails, the last import serves."""
        try:
            status, notes, error = await _in_a_child(self._config_path)
        except OSError as refusal:
            status, notes, error = 1, "", str(refusal)
        self.is_due = False
        if must_read and status == InputError.exit_code:
            raise ConfigError(f"{self._config_path}: history.files: {error}")
        if status:
            self._fault = error.rpartition("\n")[2] if status == 1 else error
            self._fault = self._fault or "the import was killed, perhaps for lack of memory"
            log.warning("history_not_imported", why=error or self._fault)
        else:
            self._fault = _record_of(self._directory / IMPORTED).get(MISDATED)
            log.info("history_imported", notes=notes.splitlines())


async def _in_a_child(config_path: Path) -> tuple[int, str, str]:
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, config_path, stdout=pipe, stderr=pipe
    )
    try:
        notes, error = (each.decode(errors="replace") for each in await child.communicate())
    finally:
        if child.returncode is None:
            child.kill()
        status = await child.wait()
    return status, notes, error.strip()


def import_history(config: Config, directory: Path) -> list[str]:
    """Returns the reader's notes. The last import stays until this one is whole."""
    from flotdose_adapters.history.frames import frames
    from flotdose_adapters.history.reader import read_configured

    try:
        source = _source(config)
        history = read_configured(config.history)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Fix or remove the name") from None
    now, before = time.time(), math.inf
    if fault := misdated(history, now):  # None of its results may pass for a fresh one.
        before = now - max(signal.stale_s for signal in config.signals.values())
    # Stops and spells in auto fill no window, so it may take more frames than it holds.
    for windows in (2, 8, 32, 0):
        wanted = windows * config.learning.window_rows
        taken = frames(history, config.history, config, before=before, last_rows=wanted)
        rows, results, is_enough = _newest(taken, wanted, config)
        if is_enough:
            break
    labels = Labels(config)
    partial = directory / f"{IMPORTED}.partial"
    partial.unlink(missing_ok=True)
    with opened(partial, create=True) as database:
        database.add(map(labels.stored_row, rows))
        database.add(map(labels.stored_assay, results))
        database.add([Configured(now, source | {MISDATED: fault})])
        prune(database, config, retention_days=0)
    partial.replace(directory / IMPORTED)
    return [*history.notes, *history.assumed()]


def _newest(
    frames: Iterable[Frame], wanted: int, config: Config
) -> tuple[list[Row], deque[Result], bool]:
    """What a window would keep, and whether earlier frames would add nothing to it."""
    capacity, count = config.learning.window_rows, 0
    rows, manual = deque[Row](maxlen=capacity), deque[Row](maxlen=capacity)
    results = deque[Result](maxlen=capacity * len(config.signals))
    for view in views(frames, config):
        count += 1
        rows += view.rows
        manual += (row for row in view.rows if row.manual and row.settled)
        results += (result._replace(source=Source.HISTORY) for result in view.results)
    earlier = [row for row in manual if row.time < rows[0].time]
    return [*earlier, *rows], results, len(manual) == capacity or count < wanted


def _source(config: Config) -> dict[str, Any]:
    """Everything that the imported rows depend on."""
    return {
        "files": [[stat.st_size, stat.st_mtime] for stat in map(Path.stat, config.history.files)],
        "history": config.history.model_dump(mode="json", exclude={"files"}),
        "zone": config.history.time_zone or [*time.tzname, time.timezone],
        "rows": [config.control.row_s, config.learning.window_rows],
        **config.model_dump(
            mode="json", include={"signals": True, "feed": True, "reagents": {"__all__": SCREENING}}
        ),
    }


def _record_of(imported: Path) -> dict[str, Any]:
    try:
        with opened(imported) as database:
            return dict([record.settings for record in database.read(Configured)].pop())
    except (Unusable, IndexError):
        return {}


def _main(config_path: Path) -> None:
    with suppress(OSError):  # Where memory runs out, the kernel must take this and not the service.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        for note in import_history(load_config(config_path), state_directory(config_path)):
            print(note)
    except (Unusable, OSError) as error:  # the disk's fault, not the config's
        sys.exit(str(error))
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(InputError.exit_code)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
