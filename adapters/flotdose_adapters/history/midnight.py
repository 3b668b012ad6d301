"""A production day runs past midnight, so its last rows belong to the date after their own."""

import numpy as np
import polars as pl

from flotdose_adapters.history.calendar import Times
from flotdose_adapters.history.cells import Codes, changes
from flotdose_adapters.history.dates import DAY_S
from flotdose_adapters.history.series import Floats

HOUR_S = 3600  # A step back by no more than this is a slip, or daylight saving.
AS_WRITTEN = "00:00"


def past_midnight(times: Times, tags: Codes, blocks: Codes, day_start: str | None) -> Floats:
    """The times on the wall. A date that was only carried down moves on at each midnight."""
    if day_start == AS_WRITTEN or not (day_start or times.inherited.any()):
        return times.wall_s
    rows = by_day(times, tags, blocks)
    later = (pl.col("wraps") & pl.col("inherited")).cum_sum().over("day")
    if day_start:
        hour, minute = map(int, day_start.split(":"))
        start_s = hour * HOUR_S + minute * 60
        # Where the order of rows shows midnight, a day that runs through its start is as written.
        as_written = ~pl.col("turns") & (pl.col("closes") >= start_s) & pl.col("turns").any()
        turned = pl.col("turns") & pl.col("backs").cum_max().over("day")
        early = ((pl.col("clock") < start_s) & ~as_written) | turned
        later = pl.max_horizontal(later, early.cast(pl.UInt32))
    wall_s = times.wall_s.copy()
    wall_s[rows["row"].to_numpy()] += DAY_S * rows.select(later).to_series().to_numpy()
    return wall_s


def by_day(times: Times, tags: Codes, blocks: Codes) -> pl.DataFrame:
    """The local rows, oldest first. A `day` is a run of one tag's rows under one date.

    It `turns` if its clock steps back once, and it then ends about where it began or earlier.
    """
    rows = np.flatnonzero(np.isfinite(times.wall_s) & ~times.stamps.in_utc)
    rows = rows[np.argsort(tags[rows], kind="stable")]
    keys = times.day_s, tags, blocks
    steps = np.diff(times.wall_s[rows])[~changes(*(key[rows] for key in keys))[1:]]
    # Samples over twelve hours apart seem to run backwards, so the dates have a say too.
    onward = np.sum(np.sign(steps) * np.sign(DAY_S / 2 - np.abs(steps)))
    dates_onward = np.sign(np.diff(times.day_s[rows])).sum()
    newest_first = onward <= 0 and (dates_onward < 0 or (dates_onward == 0 and onward < -1))
    rows = rows[::-1] if newest_first else rows
    first, clock = changes(*(key[rows] for key in keys)), (times.wall_s - times.day_s)[rows]
    steps = np.where(first, 0, np.diff(clock, prepend=0))
    columns = {"row": rows, "day": np.cumsum(first), "clock": clock, "backs": steps < -HOUR_S}
    columns |= {
        "wraps": steps <= -DAY_S / 2,
        "inherited": times.inherited[rows] & (not newest_first),
    }
    opens, closes = pl.first("clock").over("day"), pl.last("clock").over("day")
    turns = (pl.sum("backs").over("day") == 1) & (closes <= opens + HOUR_S)
    return pl.DataFrame(columns).with_columns(opens=opens, closes=closes, turns=turns)
