"""What a reloaded config changes, and whether a running service can take that."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from flotdose.control.settings import Settings
from flotdose.errors import ConfigError
from flotdose_adapters.config.schema import Config

# The window and the models are laid out by these, and hold numbers in these units.
_STRUCTURAL = (
    "control.strategy",
    "control.row_s",
    "learning.window_rows",
    "signals.*.assay",
    "*.unit",
)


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
