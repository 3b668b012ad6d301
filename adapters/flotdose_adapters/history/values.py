"""One signal's cells to its good values, counting what is left out and why."""

from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flotdose.errors import InputError
from flotdose_adapters.history.config import DecimalMark
from flotdose_adapters.history.header import sample
from flotdose_adapters.history.numbers import decimal_mark, is_number, read_numbers, sentinels
from flotdose_adapters.history.series import Series
from flotdose_adapters.history.track import Track

ROW_S = 60.0  # between the rows of a table without times
MOST_REASONS = 4


def read_series(track: Track, mark: DecimalMark, first_row: int) -> Series:
    """In file order. Rows without times follow on from those of earlier tables."""
    cells = track.cells
    times = (first_row + np.arange(len(cells))) * ROW_S if track.times is None else track.times
    values, units = read_numbers(cells, mark) if track.sampled is None else (track.sampled, None)
    filled = cells.is_not_null().to_numpy()
    good = filled & np.isfinite(times)
    left_out: Counter[str] = Counter()
    if untimed := int(np.sum(filled & ~good)):
        left_out["no valid time"] = untimed

    def leave_out(bad: NDArray[np.bool_], reason: str, shown: pl.Series) -> None:
        bad = bad & good
        good[bad] = False
        for rank, (text, count) in enumerate(Counter(shown.filter(bad)).most_common()):
            left_out[f"{reason}: {text[:50] if rank < MOST_REASONS else 'others'}"] += count

    if track.bad_quality is not None:
        leave_out(track.bad_quality.is_not_null().to_numpy(), "bad quality", track.bad_quality)
    leave_out(~np.isfinite(values), "not a number", cells)
    leave_out(sentinels(values), "sentinel", cells)
    unit = track.unit
    if units is not None and units.null_count() < len(units):
        unit = unit or units.drop_nulls().mode().sort()[0]
        leave_out((units != unit).fill_null(False).to_numpy(), f"not in {unit}", cells)
    bad_times = times[filled & ~good & np.isfinite(times)]
    return Series(times[good], values[good], unit, bad_times, left_out, track.stamped_by)


def decimal_marks(tracks: list[Track], given: DecimalMark | None, place: str) -> list[DecimalMark]:
    """Each track's own mark if its cells show it, else that of the others."""
    samples = [sample(t.cells.filter(t.cells.str.contains("[.,]"))) for t in tracks]
    marks = [decimal_mark(cells) for cells in samples]
    shown = Counter(mark for mark in marks if mark).most_common(1)
    usual = given or (shown[0][0] if shown else None)
    for track, cells in zip(tracks, samples, strict=True):
        if usual is None and (cell := _ambiguous(track, cells)):
            raise InputError(
                f"{place}, {track.name!r}: {cell!r} is ambiguous: decimals or thousands? "
                "Give the decimal mark, --decimal comma or point (history.decimal in a config)."
            )
    return [mark or usual or "point" for mark in marks]


def _ambiguous(track: Track, marked: list[str]) -> str | None:
    """1,204 always. 1.204 only beside whole numbers, which fixed decimals would never give."""
    numbers = [cell for cell in marked if is_number(cell)]
    if not numbers or "," in numbers[0]:
        return next(iter(numbers), None)
    return numbers[0] if track.cells.str.contains(r"^[1-9]\d\d$").any() else None
