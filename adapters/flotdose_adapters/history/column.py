"""One column of a table, with the role that its cells and its name give it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

from flotdose_adapters.history.stamps import Stamps

Role = Literal["number", "stamp", "clock", "quality", "text"]
FIRST_UNNAMED = "column 1"


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    unit: str | None
    role: Role
    cells: pl.Series

    @cached_property
    def stamps(self) -> Stamps:
        return Stamps(self.cells)
