"""One signal's cells in file order, before they are judged."""

from dataclasses import dataclass

import polars as pl

from flotdose_adapters.history.series import Floats


@dataclass(frozen=True)
class Track:
    name: str
    unit: str | None
    cells: pl.Series
    times: Floats | None = None  # NaN where a stamp is unreadable
    stamped_by: str = ""
    bad_quality: pl.Series | None = None  # the code where it is bad, else null
    sampled: Floats | None = None  # what the cells say, in a column of sampling times
