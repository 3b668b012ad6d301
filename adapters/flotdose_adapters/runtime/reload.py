"""A running service takes a changed config between two cycles, unless that needs a restart."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import structlog

from flotdose.alarms import Alarm, Condition
from flotdose.control.step import Controller
from flotdose.errors import ConfigError
from flotdose.ports import Cycle
from flotdose.settings.schema import Settings
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.runtime.systemd import Notifier

# The window and the models are laid out by these, and hold numbers in these units.
_STRUCTURAL = (
    "control.strategy",
    "control.row_s",
    "learning.window_rows",
    "signals.*.assay",
    "*.unit",
)


log = structlog.get_logger()


class Reloader:
    """The reload of the config file, with an alarm for as long as the file is refused."""

    def __init__(
        self, path: Path, config: Config, controller: Controller, systemd: Notifier
    ) -> None:
        self._path, self._config = path, config
        self._controller, self._systemd = controller, systemd
        self._refusal: list[Condition] = []

    def reload(self) -> dict[str, list[Any]]:
        """Returns what has changed, or raises why the file is refused."""
        with self._systemd.reloading():
            try:
                config = load_config(self._path)
                changed = changes(self._path, self._config, config)
                if (grade := self._controller.grades.chosen) and grade not in config.grades:
                    raise ConfigError(
                        f"{self._path}: grades.{grade} is in force. Switch to another, or restart"
                    )
            except ConfigError as error:
                log.warning("reload_refused", why=str(error))
                self._refusal = [Condition(Alarm.CONFIG_REFUSED, "", str(error))]
                raise
            self._config, self._refusal = config, []
            self._controller.reconfigure(config)
            log.info("reloaded", changed=changed)
        return changed

    def on_signal(self) -> None:
        with suppress(ConfigError):  # The log and the alarm tell of it.
            self.reload()

    def observe(self, cycle: Cycle) -> Iterable[Condition]:
        return self._refusal


def changes(path: Path, old: Config, new: Config) -> dict[str, list[Any]]:
    """Each changed key with its old and new value. Refuses those that need a restart."""
    before, after = (dict(_flat(config.model_dump(mode="json"))) for config in (old, new))
    changed = {
        key: [before.get(key), after.get(key)]
        for key in before | after
        if before.get(key) != after.get(key)
    }
    refused = [key for key in changed if _needs_restart(key)]
    if new.columns != old.columns:
        refused = ["the list of signals and reagents"]
    elif new.indicators != old.indicators and not refused:
        refused = ["the list of downstream indicators"]
    if refused:
        raise ConfigError(f"{path}: {', '.join(refused)}: only a restart can change this")
    return changed


def _needs_restart(key: str) -> bool:
    belongs_to_adapter = key.partition(".")[0] not in Settings.model_fields
    return belongs_to_adapter or any(fnmatchcase(key, pattern) for pattern in _STRUCTURAL)


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
