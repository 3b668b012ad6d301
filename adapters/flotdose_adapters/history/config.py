"""The `[history]` section. The service imports it, so it must not load the reader."""

from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, NonNegativeInt, field_validator, model_validator
from tzlocal import reload_localzone

from flotdose.errors import InputError
from flotdose.settings.section import Section
from flotdose_adapters.history.layout import DateOrder, DecimalMark, Layout, TimeOfDay
from flotdose_adapters.paths import ConfigPath

HINTS = {"header_row", "time_column", "tag_column", "value_column", "quality_column", "day_start"}
"""These options steer the guess, so a stored layout takes their place."""


class ReadOptions(Section):
    """What a file may not say about itself."""

    date_order: DateOrder | None = None
    """The order of day, month and year, where no date in a file shows it."""
    time_zone: str | None = None
    """The zone of stamps that carry no offset, such as Asia/Shanghai, if not this computer's."""
    decimal: DecimalMark | None = None
    """The decimal mark, where no number in a file shows it."""
    encoding: str | None = None
    """The encoding of text files, if not UTF-8, UTF-16, GBK or Windows-1252."""
    sheet: str | None = None
    """The one sheet to read from a workbook, in place of all."""
    tag_column: str | None = None
    """The columns that name each row's series, as a,b. `sheet` keeps sheets and files apart, and
    `none` says that nothing splits the values."""
    time_column: str | None = None
    """The column that stamps the values. Of several, as a,b, each stamps those that follow it."""
    value_column: str | None = None
    """The columns of values, as a,b, in place of all that hold numbers."""
    quality_column: str | None = None
    """The columns of quality codes, as a,b, or `none`."""
    header_row: NonNegativeInt | None = None
    """The line of each file or sheet that names its columns. 0 says that none does."""
    day_start: TimeOfDay | None = None
    """When a production day starts, such as 08:00. Earlier times under its date are the next
    morning's. 00:00 takes dates as written."""
    year: int | None = None
    """The year of the first date, where dates have none and no title or name gives it."""
    layout: Layout = Layout()
    """How the files are laid out, as `inspect` shows it. With it, the service guesses nothing."""

    def zone(self) -> str:
        try:
            name = self.time_zone or str(reload_localzone())
        except (KeyError, ValueError, OSError):
            name = "local"
        if name == "local":  # This is tzlocal's word for a zone without a name.
            raise InputError(
                "This computer's time zone has no name. Give --time-zone, such as Asia/Shanghai "
                "(history.time_zone in a config)."
            )
        return "UTC" if name == "Etc/UTC" else name

    @model_validator(mode="after")
    def _layout_or_hints(self) -> Self:
        hints = sorted(name for name in HINTS if getattr(self, name) is not None)
        if hints and self.layout.tables:
            raise ValueError(
                f"{hints[0]} only steers a guess. Say it in the layout, or remove that"
            )
        return self

    @field_validator("year")
    @classmethod
    def _whole_year(cls, year: int | None) -> int | None:
        if year is not None and not 1971 <= year <= 2200:
            raise ValueError(f"{year} is not a year: give one like 2027")
        return year

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            ZoneInfo(name or "UTC")
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a zone: give one like Europe/Warsaw") from None
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding: give one like cp1251") from None
        return name


class HistoryConfig(ReadOptions):
    """The history files, for the warm start and for `replay`."""

    files: tuple[ConfigPath, ...] = ()
    """What the service learns from before it has rows of its own. Relative to this file."""
    auto: str | None = None
    """The column that is 1 while a controller doses. Without it, people set every dose."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The column of each signal and reagent. One that is not listed is found by its name."""
    sampled: dict[str, str] = Field(default_factory=dict)
    """For an assay, the column that holds its sampling time."""
    stamps: dict[str, Literal["reported", "sampled"]] = Field(default_factory=dict)
    """For an assay without such a column, what its stamps mean. `reported` unless listed."""
