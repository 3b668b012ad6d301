"""Long tables, in which a column of tags says which signal each row is about."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from flotdose_adapters.history.column import FIRST_UNNAMED, Column
from flotdose_adapters.history.header import sample
from flotdose_adapters.history.names import VALUE_NAME, plain, tidy
from flotdose_adapters.history.size import check_grid
from flotdose_adapters.history.table import Table
from flotdose_adapters.history.track import Track
from flotdose_adapters.history.units import split_unit, usual_spelling

_TAG_NAME = re.compile(
    r"(tag|var|variable|signal|point|item|parameter|sensor|channel|node|metric|field)"
    r"(name|id|index|path)?|name|(标签|位号|测?点|变量|参数|项目|指标)(名称?)?|名称|valueid"
)
_STREAM_NAME = re.compile(r"product|stream|location|sampl(e|ing)point|产品|样品名称|[采取]样点")
_UNIT_NAME = re.compile(r"(eng(ineering)?)?units?|uom|eu|单位")
_REMARK_NAME = re.compile(r"comment|note|remark|operator|shift|备注|班|员")
_TELLS_APART = 1.2  # a label must make so many times more rows distinct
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
        return _tag(table, named[:1], labels), values
    if len(others) == 1 and (named or (labels and table.names[0] == FIRST_UNNAMED)):
        return (named or labels)[0], others
    # Such as the products of a lab sheet, or two banks in one export.
    stamps = table.having("stamp")[0].cells
    for label in labels:
        if _distinct(stamps, label.cells) > _TELLS_APART * stamps.n_unique():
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


def _tag(table: Table, named: list[Column], labels: list[Column]) -> Column:
    """It may take several labels to name a signal, such as a lab's product and its analysis."""
    if len({*named, *labels}) == 1:
        return (named or labels)[0]
    streams = [c for c in labels if _STREAM_NAME.match(plain(c.name)) and c.cells.n_unique() > 1]
    chosen = streams + named
    stamps = table.having("stamp")[0].cells
    some = stamps.is_in(sample(stamps, 200)).fill_null(False)

    def told_apart(by: list[Column]) -> int:
        return _distinct(stamps.filter(some), *(label.cells.filter(some) for label in by))

    others = sorted((label for label in labels if label not in chosen), key=_seldom_repeats)
    for label in others:
        if told_apart([*chosen, label]) > _TELLS_APART * told_apart(chosen):
            chosen.append(label)
    chosen = chosen or others[:1]
    names = pl.concat_str([pl.lit(label.cells) for label in chosen], separator=" ")
    return replace(chosen[0], cells=pl.select(names).to_series())


def _seldom_repeats(label: Column) -> bool:
    """Such as a sample's number."""
    return len(label.cells) < 5 * label.cells.n_unique()


def _distinct(*columns: pl.Series) -> int:
    return pl.DataFrame({str(index): cells for index, cells in enumerate(columns)}).n_unique()


def _may_label(column: Column) -> bool:
    name, filled = plain(column.name), column.cells.null_count() < len(column.cells) / 10
    return filled and not _UNIT_NAME.fullmatch(name) and not _REMARK_NAME.search(name)
