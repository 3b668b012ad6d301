"""Replay steps the controller over recorded files, or in lockstep with another program."""

import json
import math
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import structlog

from flotdose.control.decision import Decision
from flotdose.errors import InputError
from flotdose.intake.feed import FeedState
from flotdose.intake.readings import Frame
from flotdose.lockstep import Lockstep
from flotdose.ports import Cycle
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.reader import read_configured
from flotdose_adapters.history.series import History
from flotdose_adapters.logs.events import EventLog, rounded
from flotdose_adapters.runtime.lines import LineReader, answer, numbered_lines
from flotdose_adapters.wording import gist

log = structlog.get_logger()


def replay_files(
    config: Config, files: tuple[Path, ...], watch: Callable[[Decision], None] | None
) -> None:
    history = _read(files, config)
    recorded = frames(history, config.history, config)
    first = next(recorded, None)
    if first is None:
        raise InputError(f"{files[0]}: no rows to replay. `flotdose inspect` shows what was read")
    lockstep, events, score = Lockstep(config, auto=False), EventLog(), ReplayScore()
    warm_files = config.history.files
    if {file.resolve() for file in warm_files} - {file.resolve() for file in files}:
        lockstep.warm(_window(_read(warm_files, config), config, before=first.time), first.time)
    for frame in chain([first], recorded):
        decision = lockstep.step(frame)
        events.observe(Cycle(decision))
        score.add(decision)
        if watch:
            watch(decision)
        print(json.dumps(answer(decision) | {"recorded": decision.view.doses}))
    sys.stdout.flush()
    log.info("summary", **score.summary())


def answer_lines(config: Config, auto: bool) -> None:
    history = _read(config.history.files, config) if config.history.files else None
    lockstep, events, reader = Lockstep(config, auto=auto), EventLog(), LineReader(config)
    decision: Decision | None = None
    for number, line in numbered_lines(sys.stdin.buffer):
        try:
            frame, stamp = reader.frame(line)
        except InputError as error:
            log.error("bad_line", line=number, cause=str(error))
            print(json.dumps(_refusal(decision, f"line {number}: {error}")), flush=True)
            continue
        if history and decision is None:
            # A simulated plant has a calendar of its own. Recorded data must not see their future.
            window = _window(history, config, before=math.inf if auto else frame.time)
            lockstep.warm(window, frame.time)
        decision = lockstep.step(frame)
        print(json.dumps(answer(decision, stamp)), flush=True)
        events.observe(Cycle(decision))


def _refusal(last: Decision | None, error: str) -> dict[str, Any]:
    """A line that cannot be read changes nothing, so the last answer stands."""
    standing = answer(last) if last else {"mode": None, "setpoints": None, "alarms": []}
    return standing | {"time": None, "error": error}


def _read(files: Iterable[Path], config: Config) -> History:
    history = read_configured(config.history, [*files])
    for note in history.notes:
        log.info("history", note=note)
    return history


def _window(history: History, config: Config, before: float) -> Iterable[Frame]:
    last_rows = config.learning.window_rows
    return frames(history, config.history, config, before=before, last_rows=last_rows)


class ReplayScore:
    """How near the advice came to the recorded doses."""

    def __init__(self) -> None:
        self._rows = self._searches = 0
        self._reasons: Counter[str] = Counter()
        self._misses: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, decision: Decision) -> None:
        self._rows += 1
        self._searches += decision.reoptimised is not None
        if decision.doses is None:
            self._reasons[gist(decision.obstacle)] += 1
        elif decision.view.doses and decision.view.feed is not FeedState.STOPPED:
            for name, recorded in decision.view.doses.items():
                self._misses[name].append(decision.doses[name] - recorded)

    def summary(self) -> dict[str, Any]:
        return {
            "rows": self._rows,
            "advised": self._rows - self._reasons.total(),
            "not_advised": dict(self._reasons),
            "reoptimisations": self._searches,
            "error_against_recorded": {
                name: _errors(np.array(misses)) for name, misses in self._misses.items()
            },
        }


def _errors(misses: np.ndarray) -> dict[str, Any] | None:
    return rounded(
        {
            "rmse": float(np.sqrt(np.mean(misses**2))),
            "mae": float(np.mean(np.abs(misses))),
            "bias": float(np.mean(misses)),
        }
    )
