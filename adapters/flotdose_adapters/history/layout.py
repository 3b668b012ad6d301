"""Which time, quality and name go with each value: wide tables, long ones, and a time per tag."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flotdose_adapters.history.calendar import Calendar
from flotdose_adapters.history.dates import DAY_S
from flotdose_adapters.history.names import plain
from flotdose_adapters.history.quality import QUALITY_NAME, STATUS_NAME, is_bad
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.size import check_grid
from flotdose_adapters.history.table import Column, Table
from flotdose_adapters.history.units import split_unit, usual_spelling

TAG_NAME = re.compile(
    r"(tag|var|variable|signal|point|item|parameter|sensor|channel|node|metric|field)"
    r"(name|id|index|path)?|name|(标签|位号|测?点|变量|参数|项目|指标)(名称?)?|名称"
)
VALUE_NAME = re.compile(r"(var|tag|float|num|numeric)?val(ue)?|v|pv|reading|result|.{0,3}值|结果")
SAMPLING_NAME = re.compile(r"sampl|[采取]样")
_UNIT_NAME = re.compile(r"(eng(ineering)?)?units?|uom|eu|单位")


@dataclass(frozen=True)
class Track:
    """One signal's cells in file order, with their times."""

    name: str
    unit: str | None
    cells: pl.Series
    times: Floats | None = None  # NaN where a stamp is unreadable
    stamped_by: str = ""
    bad_quality: pl.Series | None = None  # the code where it is bad, else null
    sampled: Floats | None = None  # in place of cells, for a column of sampling times


def tracks(table: Table, calendar: Calendar, notes: list[str]) -> Iterator[Track]:
    tag, value = _long_columns(table)
    times = {c: calendar.utc_s(c.stamps, tag.cells if tag else None) for c in table.having("stamp")}
    sampling = [column for column in table.having("stamp") if _is_sampling(column, table, times)]
    clocks = [column for column in table.having("stamp") if column not in sampling]
    for column in [value, *sampling] if value else table.having("number") + sampling:
        track = Track(column.name, column.unit, column.cells, sampled=times.get(column))
        if clock := _clock_of(column, clocks, table):
            track = replace(track, times=times[clock], stamped_by=clock.name)
        if quality := _quality_of(column, table, long=bool(tag)):
            bad = pl.Series(is_bad(quality.name, quality.cells))
            track = replace(track, bad_quality=quality.cells.set(~bad, None))
        yield from _by_tag(track, tag, table) if tag else [track]
    if not tag and (words := [c.name for c in table.having("text") + table.having("clock")]):
        notes.append(f"{table.place}: left out columns without numbers: {', '.join(words)}.")


def _long_columns(table: Table) -> tuple[Column, Column] | tuple[None, None]:
    """The tag and value columns, if the table has a row for each reading."""
    numbers, texts = table.having("number"), table.having("text")
    values = [c for c in numbers if VALUE_NAME.fullmatch(plain(split_unit(c.name)[0]))]
    tags = [c for c in texts + numbers if TAG_NAME.fullmatch(plain(c.name))]
    if tags and not values:
        values = [column for column in numbers if column not in tags]
    elif not tags and (values or table.names[0] == "column 1"):
        values = values or numbers
        tags = [c for c in texts if not c.cells.slice(0, 100).null_count()]
        tags = [c for c in tags if not _UNIT_NAME.fullmatch(plain(c.name))]
    if tags and len(values) == 1 and table.having("stamp"):
        return tags[0], values[0]
    return None, None


def _is_sampling(column: Column, table: Table, times: dict[Column, Floats]) -> bool:
    """A time that trails another time column, row by row, says when an assay was sampled."""
    own = times[column]
    for other in table.having("stamp"):
        age_s = (times[other] - own)[np.isfinite(own)]
        if other is column or np.mean((age_s >= 0) & (age_s < 2 * DAY_S)) < 0.9:
            continue
        named = SAMPLING_NAME.search(column.name.lower())
        if named and not SAMPLING_NAME.search(other.name.lower()):
            return True
        if 2 * column.cells.n_unique() < other.cells.n_unique() and age_s[np.isfinite(age_s)].any():
            return True
    return False


def _clock_of(column: Column, clocks: list[Column], table: Table) -> Column | None:
    """The nearest time column before it, or after it where the times come last."""
    columns = [c for c in table.columns if c is column or c.role == "number" or c in clocks]
    if clocks and columns[0] not in clocks and columns[-1] in clocks:
        columns.reverse()
    nearest = clocks[0] if clocks else None
    for before, this in zip([None, *columns], columns, strict=False):
        if this is column:
            break
        if this in clocks and before not in clocks:  # start, then end
            nearest = this
    return nearest


def _quality_of(column: Column, table: Table, long: bool) -> Column | None:
    """One named after the column, a table's only one, or the one that follows it."""
    qualities = table.having("quality")
    owners = [STATUS_NAME.sub("", QUALITY_NAME.sub("", plain(c.name))) for c in qualities]
    stem = re.sub(r"value$", "", plain(split_unit(column.name)[0]))
    if stem in owners or plain(column.name) in owners:
        return qualities[owners.index(stem if stem in owners else plain(column.name))]
    if qualities and (long or owners in ([""], ["data"], ["opc"])):
        return qualities[0]
    pairs = zip(table.columns, table.columns[1:], strict=False)
    return next(
        (after for this, after in pairs if this is column and after.role == "quality"), None
    )


def _by_tag(track: Track, tag: Column, table: Table) -> Iterator[Track]:
    units = next((c.cells for c in table.columns if _UNIT_NAME.fullmatch(plain(c.name))), None)
    rows = tag.cells.to_frame("tag").with_row_index().drop_nulls()
    groups = rows.group_by("tag", maintain_order=True).all()
    check_grid(0, groups.height, table.place)
    for name, group in zip(groups["tag"], groups["index"], strict=True):
        if re.fullmatch(r"\$RT_\w+\$", name) or name == tag.name:  # WinCC's markers; a header again
            continue
        at = group.to_numpy()
        unit = units[at].drop_nulls().mode().sort() if units is not None else []
        yield Track(
            name if track.sampled is None else f"{name} {track.name}",
            usual_spelling(unit[0]) if len(unit) else split_unit(name)[1] or track.unit,
            track.cells[at],
            None if track.times is None else track.times[at],
            track.stamped_by,
            None if track.bad_quality is None else track.bad_quality[at],
            None if track.sampled is None else track.sampled[at],
        )
