"""Columns of one name are different series where they have different values in one period."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.cells import changes
from flotdose_adapters.history.joining import NAMINGS, Piece
from flotdose_adapters.history.layout import Naming
from flotdose_adapters.history.names import BANK
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.tables import Block

_COUNTED_SHEET = re.compile(r"(?i)(sheet|tabelle|data|part|工作表)?[\W\d_日号]*")


class Run(NamedTuple):
    """What one block has of a signal."""

    block: Block
    times: Floats
    values: Floats
    start: float
    end: float


def parting(
    name: str, pieces: list[Piece], option: str | None, timed: bool, notes: list[str]
) -> Naming | None:
    """What names the different series among these pieces, if there are any."""
    runs = [run for piece in pieces for run in _runs(piece)]
    if option in ("sheet", "none"):
        differing = (n for n, of in NAMINGS.items() if len({of(run.block) for run in runs}) > 1)
        return next(differing, None) if option == "sheet" else None
    if not (pairs := _side_by_side(runs) if timed else []):
        sheets = dict.fromkeys(NAMINGS["sheet"](run.block) for run in runs)
        if len(named := [sheet for sheet in sheets if not _COUNTED_SHEET.fullmatch(sheet)]) < 2:
            return None
        if all(map(BANK.match, named)):
            return "sheet"
        notes.append(
            f"{runs[0].block.sheet.path}: the sheets {', '.join(map(repr, named[:3]))} are joined. "
            "To keep them apart, give --tag-column sheet."
        )
        return None
    places = " and ".join(dict.fromkeys(run.block.sheet.place for run in pairs[0]))
    for naming, of in NAMINGS.items():
        if all(of(one.block) != of(other.block) for one, other in pairs):
            notes.append(
                f"{places}: columns of one name have different values in the same period, so they "
                "stay apart. If they are one series, give --tag-column none."
            )
            return naming
    raise InputError(
        f"{places}: two tables have different values of {name!r} in the same period. Give each a "
        "sheet with its own name or, if they are one series, --tag-column none."
    )


def _runs(piece: Piece) -> Iterator[Run]:
    starts = np.flatnonzero(changes(piece.block_of)).tolist()
    for start, end in zip(starts, [*starts[1:], len(piece.block_of)], strict=False):
        times, values = piece.series.times[start:end], piece.series.values[start:end]
        yield Run(piece.blocks[piece.block_of[start]], times, values, times.min(), times.max())


def _side_by_side(runs: list[Run]) -> list[tuple[Run, Run]]:
    pairs, still_open = [], list[Run]()
    for run in sorted(runs, key=lambda run: run.start):
        still_open = [other for other in still_open[-20:] if other.end >= run.start]
        pairs += [(other, run) for other in still_open if _differ(other, run)]
        still_open.append(run)
    return pairs


def _differ(one: Run, other: Run) -> bool:
    """Exports overlap with equal values, by a late result, or by the hour that comes twice."""
    start, end = other.start, min(one.end, other.end)
    ours, theirs = ((run.times >= start) & (run.times <= end) for run in (one, other))
    count = min(ours.sum(), theirs.sum())
    shorter = min(one.end - one.start, other.end - other.start)
    most = end - start >= shorter / 2 and (count > 1 or len(one.times) == len(other.times))
    if not count or not (most or (end - start > 3600 and count > 2)):
        return False
    _, here, there = np.intersect1d(one.times, other.times, return_indices=True)
    equal = np.isclose(one.values[here], other.values[there], rtol=1e-3)
    return bool(2 * equal.sum() <= count or equal.mean() < 0.8)
