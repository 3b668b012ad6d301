"""A history's columns as the signals and reagents of a config."""

from dataclasses import replace

import numpy as np

from flotdose.control import units
from flotdose.control.settings import Settings
from flotdose.control.signals import KNOWN_SIGNALS
from flotdose.errors import InputError
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.names import find_column, matching
from flotdose_adapters.history.series import History, Series
from flotdose_adapters.history.units import usual_spelling


def recorded(history: History, section: HistoryConfig, settings: Settings) -> dict[str, Series]:
    """The series of each name. Only an input that is not essential may be absent."""
    found = {}
    for name, entry in (settings.signals | settings.reagents).items():
        optional = name in settings.signals and not settings.signals[name].essential
        if column := column_of(name, section.columns.get(name), history.series, optional):
            _check_unit(column, history.series[column].unit, name, entry.unit)
            found[name] = in_percent(name, history.series[column])
    return found


def column_of(
    name: str, listed: str | None, columns: dict[str, Series], optional: bool = True
) -> str | None:
    """The listed column or else one of that name, as in a file that `flotdose export` wrote."""
    wanted = next((each for each in (listed, name) if each and matching(each, columns)), listed)
    return None if wanted is None and optional else find_column(wanted or name, columns)


def in_percent(name: str, series: Series) -> Series:
    """A spreadsheet holds 10.5% as 0.105, and no coal has so little ash."""
    is_ash = KNOWN_SIGNALS.get(name, {}).get("unit") == "%"
    if is_ash and 0 < np.quantile(series.values, 0.9) < 1:
        return replace(series, values=series.values * 100)
    return series


def _check_unit(column: str, found: str | None, name: str, configured: str) -> None:
    if not found or not configured:
        return
    spellings = {units.plain(usual_spelling(unit)) for unit in (found, configured)}
    if len(spellings) > 1 and spellings != set(units.PERCENT_SOLIDS):
        raise InputError(
            f"The column {column!r} is in {found}, but the config has {name} in {configured}. "
            "Export it in that unit, or run `flotdose init` on this history."
        )
