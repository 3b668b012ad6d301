"""A label is a tag if its name or the order of the rows shows that it splits the values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.cells import Codes, Mask, changes, codes, sample, words
from flotdose_adapters.history.limits import MAX_COLUMNS
from flotdose_adapters.history.names import (
    SHIFT,
    TAG_NAME,
    bare_values,
    is_bare,
    plain,
    signal_of,
    split_unit,
)
from flotdose_adapters.history.numbers import is_number
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.tables import Table, is_unnamed
from flotdose_adapters.history.times import Kind

UNIT_NAME = re.compile(r"(eng(ineering)?)?units?|uom|eu|单位")
EDGE = 5  # Tags that are numbers stand among the first or the last few columns.
_PLACE_NAME = re.compile(r"(bank|line|cell|machine|device|station|系统|[机槽]号)(no|id|number)?|id")
_REMARK_NAME = re.compile(
    r"comment|note|remark|operator|analyst|by$|status|state|mode|备注|员|人|状态"
)


@dataclass(frozen=True, eq=False)
class Label:
    """A column whose words repeat, over the rows that count."""

    name: str
    words: list[str]
    codes: Codes
    numeric: bool
    merged: bool  # Its blanks are merged cells, or its words are remarks.
    names_signals: bool

    @property
    def names_tags(self) -> bool:
        return bool(TAG_NAME.fullmatch(plain(self.name)))


def tag_columns(
    table: Table,
    kinds: Mapping[str, Kind],
    times: Floats,
    counted: Mask,
    option: str | None,
    notes: list[str],
) -> list[Label]:
    numbers = [n for n in kinds if kinds[n] == "number" and not TAG_NAME.fullmatch(plain(n))]
    found = (
        _label(table, n, kinds[n], counted, numbers) for n in kinds if n not in numbers[EDGE:-EDGE]
    )
    labels = sorted(
        filter(None, found), key=lambda x: (x.numeric, not x.names_signals, not x.names_tags)
    )
    bare = bare_values(numbers, table.layout.units)
    lone = len(numbers) == 1 and (is_unnamed(numbers[0]) or any(x.names_tags for x in labels))
    long, varying = bool(bare or lone), [x for x in labels if x.words[1:] and option != "none"]
    chosen = [x for x in varying if long and x.names_tags and not x.merged][:1]
    for label in (label for label in varying if label not in chosen):
        values = [name for name in bare or numbers if name != label.name]
        verdict = _verdict(label, chosen, times[counted], values, long) if values else None
        what = f"{table.place}: {label.name!r} ({', '.join(label.words[:3])}) may split the values"
        both = ",".join(each.name for each in [*chosen, label])
        if verdict == "unclear":
            raise InputError(
                f"{what} into different series. Give --tag-column {both!r} if it does, or "
                f"--tag-column {','.join(each.name for each in chosen) or 'none'!r} if not."
            )
        if verdict == "unlikely":
            notes.append(f"{what}, but is taken not to. If it does, give --tag-column {both!r}.")
        if verdict == "tag":
            chosen.append(label)
    if long:
        chosen += _naming([label for label in labels if not label.words[1:]], chosen)
    at = table.cells.get_column_index
    return sorted(chosen, key=lambda x: (x.names_tags or not x.words[1:], at(x.name)))


def _label(table: Table, name: str, kind: Kind, counted: Mask, numbers: list[str]) -> Label | None:
    cells, word = table.cells[name], plain(name)
    named, some = TAG_NAME.fullmatch(word) or _PLACE_NAME.fullmatch(word), sample(cells)
    if numeric := kind == "number" and not named:
        measures = (
            name in table.layout.units or split_unit(name)[1] or signal_of(name) or is_bare(name)
        )
        if measures or not all(cell.isdecimal() or not is_number(cell) for cell in some):
            return None
    if SHIFT.search(word) or all(SHIFT.search(cell.lower()) for cell in some):
        return None
    if UNIT_NAME.fullmatch(word) and not any(re.fullmatch(r"\D*\d+#?|[A-Z]", c) for c in some):
        return None
    present = words(cells := cells.filter(counted))
    if not present or (len(present) > MAX_COLUMNS and not TAG_NAME.fullmatch(word)):
        return None
    if (merged := cells.count() < 0.9 * len(cells)) and cells[0] is None:
        return None
    # `Clean` and `Tails` name signals together with a column that is called `Ash`.
    ends = ["", *(each for each in numbers[:1] if not signal_of(each))]
    signals = any(signal_of(f"{each} {end}".strip()) for each in present[:50] for end in ends)
    cells = cells.forward_fill() if merged else cells
    return Label(name, present, codes(cells), numeric, merged, signals)


def _naming(constant: list[Label], chosen: list[Label]) -> list[Label]:
    """A file with a single tag has its name in some column that never changes."""
    names = [x for x in constant if not x.numeric and not is_bare(x.words[0])]
    names = [x for x in names if x.names_tags or not _REMARK_NAME.search(plain(x.name))]
    names.sort(key=lambda x: (not x.names_signals, not x.names_tags, plain(x.name) == "name"))
    if chosen:
        wanted = not any(label.names_signals for label in chosen)
        return [label for label in names[:1] if wanted and label.names_signals]
    return [label for label in names if label.names_tags or not label.merged][:1]


def _verdict(
    label: Label, chosen: list[Label], times: Floats, values: list[str], long: bool
) -> Literal["tag", "unclear", "unlikely"] | None:
    """Whether the label splits the series that those chosen have made."""
    series = np.zeros(len(times), np.int64)
    for each in chosen:
        series = series * (len(each.words) + 1) + each.codes
    rows = pl.DataFrame({"series": series, "time": times, "word": label.codes})
    sizes = rows.group_by("series", "word").len().group_by("series")
    most, counts = sizes.agg(pl.max("len"), count=pl.len()).drop("series").to_numpy().T
    if (count := int(counts.max())) < 2 or _REMARK_NAME.search(plain(label.name)):
        return None
    stamps, distinct = rows.n_unique(["series", "time"]), rows.n_unique()
    few = count <= 2 * rows.height / stamps
    if not few and rows.n_unique(["word", "time"]) < 1.25 * len(label.words):
        return None  # A sample's number never comes again.
    shares_stamps = 2 * (distinct - stamps) >= rows.height - most.sum()
    if shares_stamps and (not label.numeric or (few and distinct == rows.height >= 2 * count)):
        return "tag"

    steps, switches = np.diff(times), changes(label.codes, series)[1:]
    restarts = switches.sum() < counts.sum() and np.any(steps[switches] * np.median(steps) < 0)
    in_order = rows.sort("series", "time", maintain_order=True)["word"].to_numpy()
    again = (in_order[count:] == in_order[:-count]) & changes(in_order)[count:]
    in_turn = len(again) >= count and again.mean() >= 0.7
    if label.numeric:  # Whole numbers are more often a measurement, so more must speak for it.
        return "tag" if long and not chosen and (restarts or in_turn) else None
    if restarts or label.names_signals:
        return "tag"
    if label.merged or rows.height < 2 * counts.sum():
        return None
    if _PLACE_NAME.fullmatch(plain(label.name)) or (long and (in_turn or not chosen)):
        return "tag"
    may_be_long = len(values) == 1 and not (long or _says_what(values[0]))
    return "unclear" if in_turn or may_be_long else "unlikely"


def _says_what(name: str) -> bool:
    """Whether a column's name says what it measures."""
    return bool(signal_of(name) or signal_of(f"clean {name}") or split_unit(name)[1])
