"""Each bank's service is asked once a second, however many people are watching."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flotdose.errors import ConfigError, InputError
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.lab.desk import Desk
from flotdose_adapters.runtime.client import ask, time_of
from flotdose_adapters.runtime.locate import locate
from flotdose_adapters.translation import LANGUAGES, language, speaking, tr

POLL_S = 1.0
FRESH_S = 2.5
"""An older status is not live. With the page's own poll, that shows within 5 s."""

Status = dict[str, Any]
"""It is what `flotdose status --json` prints."""


class Bank:
    """One service, followed from a thread of its own so that one that hangs delays no other."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = path.stem, path
        self._config: Config | None = None
        self._heard: dict[str, tuple[float, Status]] = {}
        """By language: when the status was true, on the monotonic clock."""
        self.asked = threading.Event()

    def status(self) -> Status:
        """In the current language. It has no values unless they are live."""
        at, status = self._heard.get(language(), (0.0, {"live": True}))
        if status["live"] and time.monotonic() - at > FRESH_S:
            return {"live": False, "why": tr("the service has stopped answering")}
        return status

    def config(self) -> Config:
        """While its file is half edited, the last good one serves, as it does in the service."""
        try:
            self._config = load_config(self._path)
        except ConfigError:
            if self._config is None:
                raise
        return self._config

    def desk(self) -> Desk:
        config = self.config()
        return Desk(Ledger(self.directory(), config), config.wired())

    def fields(self) -> list[str]:
        """The assays of the lab's form."""
        try:
            return self.desk().fields()
        except (InputError, OSError):
            return []

    def now(self) -> float:
        status = self.status()
        return time_of(status) if status["live"] else time.time()

    def directory(self) -> Path:
        return locate(self._path).directory

    def follow(self, stop: threading.Event) -> None:
        while not stop.is_set():
            for code in LANGUAGES:
                with speaking(code):
                    self._heard[code] = self._ask()
            self.asked.set()
            stop.wait(POLL_S)

    def _ask(self) -> tuple[float, Status]:
        try:
            status = {"live": True, **ask(self.directory(), "status", FRESH_S)}
        except (InputError, OSError) as silence:
            return 0.0, {"live": False, "why": str(silence)}
        return time.monotonic() - status["overdue_s"], status


def banks_of(paths: Iterable[Path]) -> dict[str, Bank]:
    """A folder stands for the configs in it. One of those that is bad spoils no other's screen."""
    banks: dict[str, Bank] = {}
    for given in paths:
        if not (configs := sorted(given.glob("*.toml")) if given.is_dir() else [given]):
            raise ConfigError(f"{given} holds no config. Name one, like bank1.toml")
        for path in configs:
            if path.stem in banks:
                raise ConfigError(f"{path}: two banks would be called {path.stem}. Rename one")
            banks[path.stem] = bank = Bank(path)
            try:
                bank.config()
            except ConfigError:
                if path == given:
                    raise
    return banks


@contextmanager
def following(banks: Iterable[Bank]) -> Iterator[None]:
    stop = threading.Event()
    for bank in banks:
        threading.Thread(target=bank.follow, args=[stop], name=bank.name, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
