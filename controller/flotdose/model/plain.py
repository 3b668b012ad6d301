"""Models are plain data: they never change once made, and are stored as JSON."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from flotdose.model.arrays import Array


def _finite_array(values: ArrayLike) -> Array:
    return np.asarray_chkfinite(values, dtype=np.float64)


StoredArray = Annotated[
    Array, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist, list)
]


class PlainData(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __eq__(self, other: object) -> bool:
        """By content as lists, since comparing arrays gives an array."""
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()
