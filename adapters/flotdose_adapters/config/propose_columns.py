"""The `[history]` section of a new config: which column is which signal."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from flotdose.control.signals import CLEAN_ASH, CLEAN_ASH_LAB, FEED_ASH
from flotdose_adapters.history.assays import results
from flotdose_adapters.history.names import (
    SAMPLING_NAME,
    choose_columns,
    find_column,
    map_signals,
    plain,
)
from flotdose_adapters.history.series import History
from flotdose_adapters.history.units import split_unit


def name_columns(
    history: History, inputs: Sequence[str], outputs: Sequence[str], needs_ash: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """The column of each signal and of each reagent. `feed_flow=FT101` gives a column a role."""
    names = {column: signal for signal, column in map_signals(history.series).items()}

    def column_in(entry: str) -> str:
        role = re.fullmatch(r"(\w+)\s*=\s*(.+)", entry)
        if not role or entry in history.series:
            return entry
        names[column := find_column(role[2], history.series)] = role[1]
        return column

    chosen, doses = choose_columns(
        history.series, list(map(column_in, inputs)), list(map(column_in, outputs))
    )
    also = [] if inputs else [CLEAN_ASH_LAB, FEED_ASH]
    if needs_ash:
        also.append(CLEAN_ASH)
    taken = {names.get(column) for column in chosen + doses}
    chosen += [column for column, name in names.items() if name in also and name not in taken]
    named: dict[str, str] = {}
    for column in chosen + doses:
        name = names.get(column) or _identifier(column)
        named[f"{name}_{len(named) + 1}" if name in named else name] = column
    signals = {name: column for name, column in named.items() if column in chosen}
    return signals, {name: column for name, column in named.items() if column in doses}


def history_section(
    history: History, columns: dict[str, str], assays: dict[str, str]
) -> dict[str, Any]:
    """An assay's sampling time is in a column, in its own stamps, or nowhere."""
    sampled, stamps = {}, {}
    for name, column in assays.items():
        if clock := _sampling_column(history, column):
            sampled[name] = clock
        else:
            at_sampling = SAMPLING_NAME.search(history.series[column].stamped_by.lower())
            stamps[name] = "sampled" if at_sampling else "reported"
    auto = map_signals(history.series).get("auto")
    return {"auto": auto, "columns": columns, "sampled": sampled, "stamps": stamps}


def _sampling_column(history: History, assay: str) -> str | None:
    """The one named after the assay, or else one that changes when the assay does."""
    for column in history.sampling_times:
        if SAMPLING_NAME.split(plain(column))[0] in (plain(assay), plain(split_unit(assay)[0])):
            return column
    reports = results(history.series[assay]).stamps
    for column, sampling in history.sampling_times.items():
        changes = sampling.times[np.diff(sampling.values, prepend=0) != 0]
        if len(np.intersect1d(reports, changes)) > 0.6 * max(len(reports), len(changes)):
            return column
    return None


def _identifier(column: str) -> str:
    return re.sub(r"\W+", "_", split_unit(column)[0].lower()).strip("_")[-50:] or "signal"
