"""A layout describes history files in plain data. `inspect` shows it, and `init` stores it."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveInt

from flotdose.settings.section import Section

ANY_CELLS = "…"


def _time_of_day(text: str) -> str:
    if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", text):
        raise ValueError(f"{text!r} is not a time of day: give one like 08:00")
    return text


DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Naming = Literal["sheet", "file", "folder", "title", "file and sheet"]
TimeOfDay = Annotated[str, AfterValidator(_time_of_day)]
Names = tuple[str, ...]


class TableLayout(Section):
    """How every table below one header is read, in any file or sheet."""

    header: tuple[Names, ...]
    """The rows of its header, cell by cell, by which the table is found. `…` is any cells."""
    columns: Names = ()
    """The name of each column, if the header's last row does not give them."""
    units: dict[str, str] = Field(default_factory=dict)
    """The units that a row of the header gives."""
    across: PositiveInt | None = None
    """Where times run across the header: the number of their first column."""
    repeats_every: PositiveInt | None = None
    """Where tables with the same columns stand side by side: how many columns apart they are."""
    values: dict[str, Names] = Field(default_factory=dict)
    """The columns of values, by the column that holds their time. `""` takes them in file order."""
    dates: dict[str, Names] = Field(default_factory=dict)
    """For a time column, the columns that hold its date or the other parts of it."""
    sampled: Names = ()
    """The time columns that say when an assay was sampled."""
    tags: Names = ()
    """The columns that name each row's series."""
    merged: Names = ()
    """The tag columns in which a blank cell takes the word above it."""
    tags_name_values: bool = False
    """Whether the tag alone names a series, without the name of the column of values."""
    unit_column: str | None = None
    """The column that holds each row's unit."""
    quality: dict[str, Names] = Field(default_factory=dict)
    """For a column of quality codes, the columns of values that it judges."""
    good: dict[str, Names] = Field(default_factory=dict)
    """For such a column, its good codes other than the standard ones, such as `Good` and 192."""
    day_start: TimeOfDay | None = None
    """Earlier times under a date are the next morning's. 00:00 takes all dates as written."""
    date_order: DateOrder | None = None
    """The order of day, month and year, where a file's own dates do not show it."""
    decimal: DecimalMark | None = None
    """The decimal mark, where a file's own numbers do not show it."""


class Layout(Section):
    """How the history files are laid out. With it, the service guesses nothing."""

    tables: dict[str, TableLayout] = Field(default_factory=dict)
    """Each kind of table, under any name."""
    apart: dict[str, Naming] = Field(default_factory=dict)
    """The names that stand for several series, with what tells these apart. Others are joined."""

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
