"""A proposed config is good for advice and replay. A person must confirm it before it writes."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from pydantic import ValidationError

from flotdose.errors import InputError
from flotdose.intake.feed import no_coal
from flotdose.intake.view import PASSAGE_S
from flotdose.settings import units
from flotdose.settings.schema import MAX_INDICATORS, FeedSettings, Target
from flotdose.settings.signals import (
    CLEAN_ASH,
    CLEAN_ASH_LAB,
    FEED_ASH,
    FEED_CONCENTRATION,
    FEED_FLOW,
    FEED_METERS,
    KNOWN_SIGNALS,
    Signal,
)
from flotdose_adapters.commissioning.ranges import (
    ROOM,
    WITHOUT_HISTORY,
    ash,
    gauge,
    reagent_limits,
    rounded,
    stop_thresholds,
    timing,
)
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.frames import in_percent
from flotdose_adapters.history.names import (
    DOSES,
    INPUTS,
    SAMPLING_NAME,
    choose_columns,
    find_column,
    map_signals,
    plain,
    split_unit,
)
from flotdose_adapters.history.series import (
    Floats,
    History,
    Series,
    align,
    results,
    step_s,
)

SLOW_S = 300  # an input that is logged no more often than this comes as separate results
NEWEST_S = 366 * 86400  # Older rows say little of today's ranges, and would fill the memory.
RAMP_S = 300  # Ranges are taken from rows further than this from a stop.
_ROLE = re.compile(r"(\w+)\s*=\s*(.+)")
THRESHOLDS = {FEED_FLOW: "stop_below", FEED_CONCENTRATION: "water_below"}


def propose(
    history: History | None,
    clean_ash: float | None,
    *,
    strategy: str = "target",
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    indicators: Sequence[str] = (),
    source: HistoryConfig | None = None,
    ask_span: Callable[[str], float] = lambda assay: 0,
) -> Config:
    """`source` holds the history's files and reading options, for the warm start.

    `ask_span` says over how many seconds a lab's sample is gathered, where the history does not.
    """
    given: dict[str, Any]
    if history is None:
        given = {"control": {}, "signals": {n: {} for n in INPUTS}, "reagents": WITHOUT_HISTORY}
    else:
        signals, reagents = name_columns(history, inputs, outputs, strategy == "target")
        downstream = _name_indicators(history, indicators, signals, reagents)
        given = _from_history(history, signals | downstream, reagents, downstream)
        for name, screen in given["signals"].items():
            if screen.get("span_s") == 0:
                screen["span_s"] = ask_span(name)
        for name in downstream:
            given["signals"][name] |= {"role": "downstream"}
        given["history"] |= source.model_dump(exclude_unset=True) if source else {}
    given["control"] |= {"strategy": strategy, "write": False, "limits_confirmed": False}
    if clean_ash is not None:
        given["target"] = {"clean_ash": clean_ash}
        if strategy == "target":
            screen = given["signals"].get(CLEAN_ASH) or ash(np.array([clean_ash]))
            given["signals"][CLEAN_ASH] = screen
            _check_target(clean_ash, screen, given["reagents"])
    try:
        config = Config.model_validate(given)
        if strategy == "target" and config.has_split:
            config = Config.model_validate(_seeking_value(given, config))
        return config
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        cause = " ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
        raise InputError(f"No config fits this history: {cause}.") from None


def _seeking_value(given: dict[str, Any], config: Config) -> dict[str, Any]:
    """The g/t bands, which the user confirms, are then what bounds the split."""
    banded = all(reagent.max_gpt for reagent in config.reagents.values())
    target = given["target"] | {"probe_split": True, "split_band": 10 if banded else ROOM}
    if FEED_ASH not in config.signals:
        target["typical_feed_ash"] = Target.model_fields["typical_feed_ash"].default
    return given | {"target": target}


def _from_history(
    history: History, signals: dict[str, str], reagents: dict[str, str], gauges: Collection[str]
) -> dict[str, Any]:
    columns = signals | reagents
    since = min(history.series[column].times[-1] for column in columns.values()) - NEWEST_S
    newest = {name: _since(history.series[column], since) for name, column in columns.items()}
    plant = History({name: in_percent(name, series) for name, series in newest.items()})
    rows = align(plant, list(columns))
    aligned = dict(zip(columns, rows.values.T, strict=True))
    thresholds = stop_thresholds(aligned)
    stopped = np.zeros(len(rows.times), bool) | no_coal(aligned, thresholds)
    reach = math.ceil(RAMP_S / rows.interval_s)
    near_stop = np.convolve(stopped, np.ones(2 * reach + 1))[reach:-reach] > 0
    steady = ~(stopped if near_stop.all() else near_stop)
    # After a stop the sampler sees an empty belt until the first coal has come through.
    upsets = np.r_[-np.inf, rows.times[~steady]]
    flowing = rows.times - upsets[np.searchsorted(upsets, rows.times, "right") - 1] >= PASSAGE_S
    ran = {name: values[steady] for name, values in aligned.items()}
    assays = {
        name: column
        for name, column in signals.items()
        if name not in gauges and _is_assay(name, plant.series[name], rows.interval_s)
    }
    section = history_section(history, columns, assays)

    screens: dict[str, dict[str, Any]] = {}
    for name in signals:
        series, usual = plant.series[name], KNOWN_SIGNALS.get(name, {})
        screen: dict[str, Any] = {"unit": series.unit or usual.get("unit", "")}
        values = ran[name][np.isfinite(ran[name])]
        if name in assays:
            sampling = history.sampling_times.get(section["sampled"].get(name))
            found = results(series, sampling)
            values = found.values[
                flowing.take(np.searchsorted(rows.times, found.stamps), mode="clip")
            ]
            if history.timed:
                at_sampling = section["stamps"].get(name) == "sampled"
                screen |= timing(found, at_sampling, (sampling or series).span_s)
        values = values if len(values) else series.values
        if (usual.get("assay") or name in FEED_METERS) and not np.any(values > 0):
            raise InputError(f"{columns[name]!r} is never above zero. Leave it out with --inputs.")
        limits = (
            ash(values[values > 0]) if usual.get("assay") else gauge(name, values, rows.interval_s)
        )
        screens[name] = screen | limits

    return {
        "control": {},
        "signals": screens,
        "reagents": _pumps(plant, reagents, ran, screens),
        "feed": {THRESHOLDS[name]: rounded(below) for name, below in thresholds.items()},
        "history": section,
    }


def _since(series: Series, time: float) -> Series:
    first = np.searchsorted(series.times, time)
    return replace(series, times=series.times[first:], values=series.values[first:])


def _check_target(clean_ash: float, screen: dict[str, Any], pumps: dict[str, Any]) -> None:
    if not screen["min"] < clean_ash < screen["max"]:
        raise InputError(
            f"--clean-ash {clean_ash:g} is far from the history's clean ash, which suggests a "
            f"range of {screen['min']:g} to {screen['max']:g}. Give the target in %."
        )
    for name, pump in pumps.items():  # scaled with the feed, a dose per tonne would count it twice
        if pump["unit"].endswith("/t"):
            raise InputError(
                f"The history has {name} in {pump['unit']}, and the target strategy sets pump "
                "rates. Export the pump's rate, such as mL/min, or give --strategy paper."
            )


def _is_assay(name: str, series: Series, row_s: float) -> bool:
    if name in KNOWN_SIGNALS:
        return bool(KNOWN_SIGNALS[name].get("assay"))
    return step_s(series.times) >= max(SLOW_S, 2 * row_s)


def _pumps(
    plant: History, reagents: dict[str, str], ran: dict[str, Floats], screens: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    feed = {name: Signal(**screens[name]) for name in FEED_METERS if name in screens}
    solids = units.Solids(feed, FeedSettings().solids_density_g_ml)
    pumps = {}
    for name, column in reagents.items():
        rows = np.flatnonzero(ran[name] > 0)
        if not len(rows):
            raise InputError(f"{column!r} is never above zero while the feed runs. Is it a dose?")
        load = solids.load({meter: ran[meter][rows] for meter in feed})
        solids_tph = load if solids.in_tph else np.full(len(rows), np.nan)
        unit = plant.series[name].unit or ("mL/min" if name in DOSES else "")
        pumps[name] = reagent_limits(name, unit, ran[name][rows], solids_tph)
    return pumps


def given_roles(history: History, entries: Sequence[str]) -> dict[str, str]:
    """By column. An entry such as `feed_flow=FT101` gives a column a role."""
    roles = (_ROLE.fullmatch(entry) for entry in entries if entry not in history.series)
    return {find_column(role[2], history.series): role[1] for role in roles if role}


def without_roles(history: History, entries: Sequence[str]) -> list[str]:
    return [next(iter(given_roles(history, [entry])), entry) for entry in entries]


def name_columns(
    history: History, inputs: Sequence[str], outputs: Sequence[str], needs_ash: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """The column of each signal and of each reagent."""
    names = {column: signal for signal, column in map_signals(history.series).items()}

    names |= given_roles(history, [*inputs, *outputs])
    chosen, doses = choose_columns(
        history.series, without_roles(history, inputs), without_roles(history, outputs)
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


def matching_columns(
    history: History, patterns: Sequence[str], taken: Collection[str]
) -> list[str]:
    """A pattern such as `froth_*` passes over the `taken` columns, whatever its letter case."""
    found = []
    for pattern in patterns:
        if pattern in history.series or not any(mark in pattern for mark in "*?"):
            found.append(column := find_column(pattern, history.series))
            if column in taken:
                raise InputError(f"--indicators: {column!r} already has another role.")
            continue
        glob = pattern.lower().replace("[", "[[]")  # Brackets hold units, and are no pattern.
        columns = [c for c in history.series if fnmatchcase(c.lower(), glob) and c not in taken]
        if not columns:
            raise InputError(
                f"--indicators: no free column matches {pattern!r}. `flotdose inspect` lists them."
            )
        found += columns
    if len(found := list(dict.fromkeys(found))) > MAX_INDICATORS:
        raise InputError(f"--indicators names {len(found)} columns. Give {MAX_INDICATORS} at most.")
    return found


def _name_indicators(
    history: History, patterns: Sequence[str], signals: dict[str, str], reagents: dict[str, str]
) -> dict[str, str]:
    others, named = signals | reagents, dict[str, str]()
    taken = {*others.values(), map_signals(history.series).get("auto", "")}
    for number, column in enumerate(matching_columns(history, patterns, taken), 1):
        name = _identifier(column)
        clashes = name in others or name in named or name in KNOWN_SIGNALS
        named[f"{name}_{number}" if clashes else name] = column
    return named


def history_section(
    history: History, columns: dict[str, str], assays: dict[str, str]
) -> dict[str, Any]:
    """An assay's sampling time is in a column, in its own stamps, or nowhere."""
    sampled, stamps = {}, {}
    for name, column in assays.items():
        if clock := _sampling_column(history, column):
            sampled[name] = clock
        else:
            series = history.series[column]
            at_sampling = series.span_s or SAMPLING_NAME.search(series.stamped_by.lower())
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
