"""Local times become UTC, also in the hour that daylight saving repeats."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flotdose_adapters.history.cells import Codes, Mask
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.tables import Table


def utc_s(wall_s: Floats, in_utc: Mask, table: Table, tags: Codes, zone: str | None) -> Floats:
    """NaN where there is no such time. Each tag passes through the autumn hour by itself."""
    if zone in (None, "UTC"):
        return wall_s
    wall = pl.Series(np.round(wall_s * 1000)).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    summer, winter = (
        wall.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.epoch("ms") / 1000
        for which in pl.Series(["earliest", "latest"])
    )
    utc = summer.to_numpy(writable=True)
    autumn = pl.DataFrame({"summer": summer, "winter": winter}).with_row_index("row")
    autumn = autumn.filter(pl.col("summer") < pl.col("winter"))
    autumn = autumn.with_columns(tag=tags[autumn["row"]], year=pl.col("summer") // 1e7)
    for (tag, _), hour in autumn.group_by("tag", "year"):
        rows = hour["row"].to_numpy()
        second = _second_pass(wall_s, rows, table, tags == tag)
        utc[rows[second]] = hour["winter"].to_numpy()[second]
    return np.where(in_utc, wall_s, utc)


def _second_pass(wall_s: Floats, rows: NDArray[np.intp], table: Table, ours: Mask) -> Mask:
    """The autumn hour comes twice. Its second pass starts where the clock steps back, with a
    stamp's second appearance, or with a file that starts in it and runs on beyond it."""
    second, seen = np.zeros(len(rows), bool), False
    for block in np.unique(table.block_of[rows]):
        whole = wall_s[ours & (table.block_of == block)]
        at = np.flatnonzero(table.block_of[rows] == block)
        if np.nansum(np.sign(np.diff(whole))) < 0:  # newest first
            at = at[::-1]
        hour = wall_s[rows[at]]
        backs = np.cumsum(np.diff(hour, prepend=hour[0]) < 0)
        again = ~pl.Series(hour).is_first_distinct().to_numpy()
        before, after = np.nanmin(whole) < hour.min(), np.nanmax(whole) > hour.max()
        if backs[-1] == 1:
            second[at] = backs > 0
        elif backs[-1] or (again.any() and before and after):
            second[at] = again
        elif not before:
            second[at] = after or (seen and hour.min() <= wall_s[rows[: at.min()]].max())
        seen = True
    return second
