"""Long tables, in which a column of tags says which signal each row is about."""

import re
from collections.abc import Iterator

import polars as pl

from flotdose_adapters.history.names import VALUE_NAME, plain, tidy
from flotdose_adapters.history.size import check_grid
from flotdose_adapters.history.table import FIRST_UNNAMED, Column, Table
from flotdose_adapters.history.track import Track
from flotdose_adapters.history.units import split_unit, usual_spelling

_TAG_NAME = re.compile(
    r"(tag|var|variable|signal|point|item|parameter|sensor|channel|node|metric|field)"
    r"(name|id|index|path)?|name|(标签|位号|测?点|变量|参数|项目|指标)(名称?)?|名称"
)
_UNIT_NAME = re.compile(r"(eng(ineering)?)?units?|uom|eu|单位")
_REMARK_NAME = re.compile(r"comment|note|remark|operator|shift|备注|班|员")
_WINCC_MARKER = re.compile(r"\$RT_\w+\$")


def tag_and_values(table: Table) -> tuple[Column | None, list[Column]]:
    """The column of tags, if there is one, and the columns of values."""
    numbers = table.having("number")
    if not table.stamps:
        return None, numbers
    values = [c for c in numbers if VALUE_NAME.fullmatch(plain(split_unit(c.name)[0]))]
    named = [c for c in table.having("text") + numbers if _TAG_NAME.fullmatch(plain(c.name))]
    labels = [column for column in table.having("text") if _may_label(column)]
    others = [column for column in numbers if column not in named]
    if len(values) == 1 and (named or labels):
        return (named or labels)[0], values
    if len(others) == 1 and (named or (labels and table.names[0] == FIRST_UNNAMED)):
        return (named or labels)[0], others
    # Such as the products of a lab sheet, or two banks in one export.
    stamps = table.having("stamp")[0].cells
    for label in labels:
        if pl.DataFrame({"a": stamps, "b": label.cells}).n_unique() > 1.5 * stamps.n_unique():
            return label, numbers
    return None, numbers


def by_tag(track: Track, tag: Column, table: Table, alone: bool) -> Iterator[Track]:
    """Where the track is not the table's only one, its name follows the tag's."""
    units = next((c.cells for c in table.columns if _UNIT_NAME.fullmatch(plain(c.name))), None)
    rows = tag.cells.to_frame("tag").with_row_index().drop_nulls()
    groups = rows.group_by("tag", maintain_order=True).all()
    check_grid(0, groups.height, table.place)
    for name, group in zip(groups["tag"], groups["index"], strict=True):
        if _WINCC_MARKER.fullmatch(name) or name == tag.name:
            continue
        at = group.to_numpy()
        unit = units[at].drop_nulls().mode().sort() if units is not None else []
        yield Track(
            tidy(name if alone else f"{name} {track.name}"),
            usual_spelling(unit[0]) if len(unit) else split_unit(name)[1] or track.unit,
            track.cells[at],
            None if track.times is None else track.times[at],
            track.stamped_by,
            None if track.bad_quality is None else track.bad_quality[at],
            None if track.sampled is None else track.sampled[at],
        )


def _may_label(column: Column) -> bool:
    name, filled = plain(column.name), column.cells.null_count() < len(column.cells) / 10
    return filled and not _UNIT_NAME.fullmatch(name) and not _REMARK_NAME.search(name)
