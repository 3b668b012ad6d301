"""A column of cells is a polars series of text, which is null where a cell is blank."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Codes = NDArray[np.unsignedinteger[Any]]
Row = Sequence[str | None]


def sample(cells: pl.Series, size: int = 50) -> list[str]:
    filled = cells.drop_nulls()
    if len(filled) <= size:
        return filled.to_list()
    return filled.gather(Random(0).sample(range(len(filled)), size)).to_list()


def words(cells: pl.Series) -> list[str]:
    return cells.unique(maintain_order=True).drop_nulls().to_list()


def codes(cells: pl.Series) -> Codes:
    """Each cell's place among the `words`, from 1. A blank is 0."""
    return cells.cast(pl.Enum(["", *words(cells)])).to_physical().fill_null(0).to_numpy()


def renamed(cells: pl.Series, function: Callable[[str], str | None]) -> pl.Series:
    """The function runs once for each distinct word."""
    changed = {word: new for word in words(cells) if (new := function(word) or None) != word}
    return cells.replace(changed) if changed else cells


def filled(cells: pl.Series) -> Mask:
    return cells.is_not_null().to_numpy()


def changes(*columns: NDArray[Any]) -> Mask:
    """The rows in which any column differs from the row above, and the first."""
    new = np.zeros(len(columns[0]), bool)
    new[:1] = True
    for column in columns:
        new[1:] |= column[1:] != column[:-1]
    return new
