"""The engine takes tables with a row for each sample, and gives models that are plain data."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from flotdose.errors import InputError

Array = NDArray[np.float64]

LARGEST = 1e100  # squares of anything larger could overflow


def as_table(values: ArrayLike, name: str) -> Array:
    """A 2-D array of finite numbers. A flat sequence is one column."""
    try:
        table = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of numbers: {error}") from error
    if table.ndim == 1:
        table = table[:, None]
    if table.ndim != 2 or not table.shape[1]:
        raise InputError(f"{name} must have rows and columns, but its shape is {table.shape}.")
    if table.size and not -LARGEST < table.min() <= table.max() < LARGEST:
        row, column = np.argwhere(~(np.abs(table) < LARGEST))[0]
        raise InputError(
            f"{name}[{row}, {column}] is {table[row, column]}. Drop or fill such rows first."
        )
    return table


def usable_scale(mean: Array, deviation: Array) -> Array:
    """The standard deviation, or for a constant column a unit that leaves its rounding tiny."""
    size = np.abs(mean)
    return np.where(deviation > 1e-10 * size, deviation, np.maximum(size, 1.0))


def _finite_array(values: ArrayLike) -> Array:
    return np.asarray_chkfinite(values, dtype=np.float64)


StoredArray = Annotated[
    Array, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist, list)
]


class PlainData(BaseModel):
    """An immutable record that is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __eq__(self, other: object) -> bool:
        """By content as lists, since comparing arrays gives an array."""
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()
