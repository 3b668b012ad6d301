"""This is the `[history]` section. The service imports it, so it must not load the reader."""

import re
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator
from tzlocal import reload_localzone

from flotdose.errors import InputError
from flotdose.settings.section import Section
from flotdose_adapters.paths import ConfigPath

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


class ReadOptions(Section):
    """These options tell what a file may not say about itself."""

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
    day_start: str | None = None
    """When a production day starts, such as 08:00. Earlier times under its date are the next
    morning's. 00:00 takes dates as written."""
    year: int | None = None
    """The year of the first date, where dates have none and no title or name gives it."""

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

    @field_validator("day_start")
    @classmethod
    def _time_of_day(cls, text: str | None) -> str | None:
        if text and not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", text):
            raise ValueError(f"{text!r} is not a time of day: give one like 08:00")
        return text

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
    """This section names the history files, for the warm start and for `replay`."""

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
