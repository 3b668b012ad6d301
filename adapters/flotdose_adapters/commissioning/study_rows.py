"""A study takes those rows of a history that the service would learn from."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from flotdose.errors import InputError
from flotdose.intake.feed import no_coal
from flotdose.intake.view import views
from flotdose.learning.dose_model import MIN_COVERAGE, wild
from flotdose.settings.signals import FEED_METERS
from flotdose.study.table import StudyTable
from flotdose_adapters.commissioning.proposal import (
    given_roles,
    matching_columns,
    propose,
    without_roles,
)
from flotdose_adapters.commissioning.ranges import stop_thresholds
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.names import choose_columns, find_column, map_signals
from flotdose_adapters.history.series import (
    AlignedRows,
    Floats,
    History,
    align,
    held,
    in_auto,
    step_s,
)

Mask = NDArray[np.bool_]


def manual_rows(
    history: History,
    inputs: Sequence[str],
    outputs: Sequence[str],
    *,
    as_recorded: bool = False,
    newest: int | None = None,
) -> tuple[StudyTable, list[str]]:
    """With notes on what was left out. Where the user named no columns, they are the paper's.

    Without times or a feed meter the service has no feed to follow, so the rows stay as recorded.
    """
    roles = given_roles(history, [*inputs, *outputs])
    named = without_roles(history, inputs), without_roles(history, outputs)
    chosen, doses = choose_columns(history.series, *named)
    sparse = [] if inputs else _sparse(history, chosen, doses)
    notes = [f"Left out {name!r}, which most rows lack. --inputs can keep it." for name in sparse]
    chosen = [name for name in chosen if name not in sparse]
    signals = map_signals(history.series) | {role: column for column, role in roles.items()}
    meters = {name: signals[name] for name in FEED_METERS if name in signals}
    screened = None
    if history.timed and meters and not as_recorded:
        try:
            screened = _screened(history, chosen, doses, meters, roles, newest)
        except InputError as error:
            notes.append(f"The rows are taken as recorded. The service could not run: {error}")
    rows, unsettled = screened or _recorded(history, chosen, doses, meters)
    kept = np.ones(len(rows.times), bool)
    if newest and len(kept) >= newest:
        kept[:-newest] = False
        notes.append(f"Only the newest {newest:,} rows are studied. --outputs takes them all.")
    for why, unfit in _unfit(history, rows, chosen + doses, unsettled):
        if count := np.sum(unfit & kept):
            notes.append(f"Left out {count:,} row{'s' * int(count > 1)} {why}.")
        kept &= ~unfit
    x, y = np.hsplit(rows.values[kept], [len(chosen)])
    return StudyTable(chosen, doses, rows.times[kept], x, y, rows.interval_s), notes


def assay_rows(history: History, assay: str, indicators: Sequence[str]) -> StudyTable:
    """All rows as recorded. The assay is NaN where a row has no result of its own."""
    column = find_column(without_roles(history, [assay])[0], history.series)
    inputs = matching_columns(history, without_roles(history, indicators) or ["*"], [column])
    rows = align(history, [*inputs, column])
    x, y = np.hsplit(rows.values, [len(inputs)])
    y[~np.isin(np.arange(len(y)), np.searchsorted(rows.times, history.series[column].times))] = (
        np.nan
    )
    return StudyTable(inputs, [column], rows.times, x, y, rows.interval_s)


def _screened(
    history: History,
    inputs: list[str],
    doses: list[str],
    meters: dict[str, str],
    roles: dict[str, str],
    newest: int | None,
) -> tuple[AlignedRows, Mask]:
    """The service's own intake judges the rows, on the config that `init` would propose."""
    wanted = list(dict.fromkeys([*inputs, *meters.values()]))
    wanted = [column for column in wanted if column not in doses]
    given, dosed = ([f"{roles[c]}={c}" if c in roles else c for c in cs] for cs in (wanted, doses))
    config = propose(history, None, strategy="paper", inputs=given, outputs=dosed)
    name_of = {column: name for name, column in config.history.columns.items()}
    names = [name_of[column] for column in inputs + doses]

    def numbers() -> Iterator[list[float]]:
        for view in views(frames(history, config.history, config, last_rows=newest), config):
            good = {**view.values, **dict.fromkeys(view.lost, math.nan), **(view.doses or {})}
            yield [view.now, view.settled, *(good.get(name, math.nan) for name in names)]

    table: Floats = np.fromiter(numbers(), np.dtype((float, 2 + len(names))))
    return AlignedRows(table[:, 0], table[:, 2:], step_s(table[:, 0])), table[:, 1] == 0


def _recorded(
    history: History, inputs: list[str], doses: list[str], meters: dict[str, str]
) -> tuple[AlignedRows, Mask]:
    rows = align(history, inputs + doses)
    feed = {n: held(history.series[c], rows.times, rows.interval_s) for n, c in meters.items()}
    return rows, np.zeros(len(rows.times), bool) | no_coal(feed, stop_thresholds(feed))


def _sparse(history: History, inputs: list[str], doses: list[str]) -> list[str]:
    """The inputs that would cost most of the dosed rows, unless all would."""
    present = np.isfinite(align(history, inputs + doses).values)
    dosed = present[present[:, len(inputs) :].all(axis=1)]
    sparse = [n for i, n in enumerate(inputs) if dosed[:, i].sum() < MIN_COVERAGE * len(dosed)]
    return sparse if sparse != inputs else []


def _unfit(
    history: History, rows: AlignedRows, names: list[str], unsettled: Mask
) -> Iterator[tuple[str, Mask]]:
    signals, columns = map_signals(history.series), dict(zip(names, rows.values.T, strict=True))
    if "auto" in signals:
        yield "dosed in auto", in_auto(history.series[signals["auto"]], rows.times)
    yield "at a feed stop or an upset", unsettled
    for name, values in columns.items():
        yield f"without a good value of {name!r}", np.isnan(values)
    for name, values in columns.items():
        if (slips := wild(values)).any():
            yield f"with a wild value of {name!r}, such as {values[slips][0]:g}", slips
