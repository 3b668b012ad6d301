from typing import NamedTuple


class Figure(NamedTuple):
    """One row of the table that `make bench` prints."""

    work: str
    ours: str
    beside: str
    ratio: str
    reach: str
