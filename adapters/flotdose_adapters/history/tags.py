"""A label is a tag if it splits a table's values into different series. Its structure tells."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.cells import Coded, Mask
from flotdose_adapters.history.limits import MAX_COLUMNS, check_grid
from flotdose_adapters.history.names import SHIFT, VALUE_NAME, plain, signal_of, split_unit, tidy
from flotdose_adapters.history.numbers import decimal_mark, is_number, read_numbers
from flotdose_adapters.history.series import Floats
from flotdose_adapters.history.table import Column, Table

Verdict = Literal["tag", "unclear", "remark"]
IN_CONFIG = "(history.tag_column in a config)"
UNIT_NAME = re.compile(r"(eng(ineering)?)?units?|uom|eu|单位")
EDGE = 5  # Tags that are numbers stand among the first or the last few columns.
MOST_COMPARED = 200_000  # rows whose values are compared

# Names only settle what the structure leaves open.
_TAG_NAME = re.compile(
    r"(tag|var|variable|signal|point|item|parameter|sensor|channel|node|metric|field)"
    r"(name|id|index|path)?|name|(标签|位号|测?点|变量|参数|项目|指标)(名称?)?|名称|valueid"
)
_PLACE_NAME = re.compile(r"(bank|line|cell|machine|device|station|系统|[机槽]号)(no|id|number)?|id")
_REMARK_NAME = re.compile(
    r"comment|note|remark|operator|analyst|by$|status|state|mode|备注|员|人|状态"
)


@dataclass(frozen=True, eq=False)
class Label:
    """A label is a column whose words repeat."""

    column: Column
    words: Coded
    numeric: bool
    sparse: bool  # merged cells, or remarks

    @property
    def names_tags(self) -> bool:
        return bool(_TAG_NAME.fullmatch(plain(self.column.name)))

    @cached_property
    def names_signals(self) -> bool:
        return any(map(signal_of, self.words.words[1:50]))

    @property
    def varies(self) -> bool:
        return len(self.words.words) > 2


def _is_bare(column: Column) -> bool:
    return bool(VALUE_NAME.fullmatch(plain(split_unit(column.name)[0])))


def bare_values(numbers: list[Column]) -> list[Column]:
    """The columns with a name such as `Value`, if no other says what it measures."""
    bare = list(filter(_is_bare, numbers))
    others = [column for column in numbers if column not in bare]
    return [] if any(column.unit or signal_of(column.name) for column in others) else bare


def find_tags(
    table: Table, times: Floats, counted: Mask, option: str | None
) -> tuple[Coded | None, list[Column]]:
    """Each row's tag, if the table has any, and the columns that the tags are made of."""
    if told := table.chosen(option):
        return _names([_words(table, column).filled_down() for column in told]), told
    inner = set(table.having("number")[EDGE:-EDGE])
    labels = [x for c in table.columns if c not in inner and (x := _label(table, c, counted))]
    numbers = [c for c in table.having("number") if not _TAG_NAME.fullmatch(plain(c.name))]
    bare = bare_values(numbers)
    lone = len(numbers) == 1 and (not numbers[0].named or any(x.names_tags for x in labels))
    long = bool(bare) or lone
    labels.sort(key=lambda x: (x.numeric, not x.names_signals, not x.names_tags))
    varying = [label for label in labels if label.varies and option != "none"]
    chosen = [x for x in varying if long and x.names_tags and not x.sparse][:1]
    chosen = _splitting(table, varying, chosen, times, counted, bare or numbers, long)
    if long:
        chosen += _naming([label for label in labels if not label.varies], chosen)
    chosen.sort(key=lambda x: (x.names_tags or not x.varies, table.columns.index(x.column)))
    columns = [label.column for label in chosen]
    return _names([label.words for label in chosen]) if chosen else None, columns


def _names(parts: Iterable[Coded]) -> Coded:
    names = None
    for part in parts:
        names = names.beside(part) if names else part
    assert names
    return names


def _words(table: Table, column: Column) -> Coded:
    if (words := column.cells.coded) is None:
        check_grid(0, MAX_COLUMNS + 1, table.place)
    assert words
    return words.renamed(tidy)


def _label(table: Table, column: Column, counted: Mask) -> Label | None:
    name, some = plain(column.name), column.cells.sample
    named = _TAG_NAME.fullmatch(name) or _PLACE_NAME.fullmatch(name)
    if column.role not in ("text", "number") or SHIFT.search(name):
        return None
    if column.role == "number" and not named:
        measures = column.unit or signal_of(column.name) or _is_bare(column)
        if measures or not all(re.fullmatch(r"\d+", cell) or not is_number(cell) for cell in some):
            return None
    if all(SHIFT.search(cell.lower()) for cell in some) or not (named or column.cells.coded):
        return None
    if UNIT_NAME.fullmatch(name) and not any(re.fullmatch(r"\D*\d+#?|[A-Z]", c) for c in some):
        return None
    if not _TAG_NAME.fullmatch(name) and not column.cells.coded:
        return None
    words = _words(table, column)
    present = words[counted].counts()
    if not present or (len(present) > MAX_COLUMNS and not _TAG_NAME.fullmatch(name)):
        return None
    words = words.renamed(lambda word: word if word in present else "")
    if sparse := sum(present.values()) < 0.9 * counted.sum():
        if not words.codes[counted][0]:
            return None
        words = words.filled_down()
    return Label(column, words, column.role == "number" and not named, sparse)


def _naming(constant: list[Label], chosen: list[Label]) -> list[Label]:
    """A file with a single tag has its name in some column that never changes."""
    names = [x for x in constant if not x.numeric and not VALUE_NAME.fullmatch(x.words.words[1])]
    names = [x for x in names if x.names_tags or not _REMARK_NAME.search(plain(x.column.name))]
    names.sort(
        key=lambda x: (not x.names_signals, not x.names_tags, plain(x.column.name) == "name")
    )
    if chosen:
        wanted = not any(label.names_signals for label in chosen)
        return [label for label in names[:1] if wanted and label.names_signals]
    return [label for label in names if label.names_tags or not label.sparse][:1]


def _splitting(
    table: Table,
    labels: list[Label],
    chosen: list[Label],
    times: Floats,
    counted: Mask,
    values: list[Column],
    long: bool,
) -> list[Label]:
    """Take labels for as long as one splits the series that the others have made."""
    while rest := [label for label in labels if label not in chosen]:
        series = _names([Coded.blank(table.rows), *(label.words for label in chosen)])
        rows = _Rows(series, times, counted)
        verdicts: dict[Label, Verdict] = {}
        for label in rest:
            others = [column for column in values if column is not label.column]
            verdicts[label] = _Pattern(label, rows, others).verdict(long) if others else "remark"
            if verdicts[label] == "tag":
                break
        if tag := next((x for x in verdicts if verdicts[x] == "tag"), None):
            chosen = [*chosen, tag]
        elif unclear := next((x for x in verdicts if verdicts[x] == "unclear"), None):
            option = ",".join(label.column.name for label in [*chosen, unclear])
            other = ",".join(label.column.name for label in chosen) or "none"
            raise InputError(
                f"{table.place}: {unclear.column.name!r} ({', '.join(unclear.words.words[1:4])}) "
                f"may split the values into different series. Give --tag-column {option!r} if it "
                f"does, or --tag-column {other!r} if not {IN_CONFIG}."
            )
        else:
            break
    return chosen


class _Rows:
    """It holds the rows of each series so far in time order, one series after the other."""

    def __init__(self, series: Coded, times: Floats, counted: Mask) -> None:
        order = np.flatnonzero(counted).astype(np.uint32)
        order = order[np.argsort(times[order], kind="stable")]
        self.order = order[np.argsort(series.codes[order], kind="stable")]
        self.series = series.codes[self.order]
        self.split = len(series.words) > 1
        self.follows = self.series[1:] == self.series[:-1]
        self.steps = np.diff(times[self.order]).astype(np.float32)

    @cached_property
    def even(self) -> bool:
        """Whether the rows stand at one step, as those of a single series do."""
        steps = self.steps[self.follows]
        return bool(np.mean(np.abs(steps - np.median(steps)) <= np.median(steps) / 10) >= 0.9)


class _Pattern:
    """It describes how a label's words follow one another in time."""

    def __init__(self, label: Label, rows: _Rows, values: list[Column]) -> None:
        self._label, self._rows, self._values = label, rows, values
        self._codes = label.words.codes[rows.order]
        self._switches = (self._codes[1:] != self._codes[:-1]) & rows.follows

    def verdict(self, long: bool) -> Verdict:
        label, rows, switches = self._label, self._rows, int(self._switches.sum())
        if not switches:
            return "remark"
        cells = pl.DataFrame({"series": rows.series, "word": self._codes})
        sizes = cells.group_by("series", "word").len()
        sizes = sizes.group_by("series").agg(most=pl.max("len"), words=pl.len())
        others = len(self._codes) - int(sizes["most"].sum())  # rows without the commonest word
        words = int(sizes["words"].to_numpy().max())
        if self._is_serial(words):
            return "remark"
        remark = bool(_REMARK_NAME.search(plain(label.column.name)))
        if self._shares_stamps(others, words) and not (remark and not self._apart):
            return "tag"
        if label.sparse or len(self._codes) < 2 * sizes["words"].sum():
            return "remark"
        alternates = switches >= 0.75 * others
        if label.numeric:
            return self._numeric_verdict(alternates, words, long)
        if remark:
            return "unclear" if alternates and self._periodic(words) and self._apart else "remark"
        if (long and not rows.split) or (label.names_signals and len(self._values) == 1):
            return "tag"
        if not alternates:
            in_turn = switches == sizes["words"].sum() - sizes.height or len(self._values) == 1
            return "unclear" if in_turn and self._apart else "remark"
        if rows.even and not self._periodic(words):
            return "unclear" if self._apart else "remark"
        return "tag" if self._apart else "unclear"

    def _numeric_verdict(self, alternates: bool, words: int, long: bool) -> Verdict:
        """Whole numbers are more often a measurement than a tag, so more must speak for it."""
        codes = self._label.words.codes
        in_blocks = np.count_nonzero(codes[1:] != codes[:-1]) < words
        if not alternates or not (long or in_blocks or self._periodic(words)):
            return "remark"
        if self._apart:
            return "tag" if long or not self._rows.even else "unclear"
        regular = in_blocks or (long and self._periodic(words))
        return "unclear" if regular and not self._rows.split else "remark"

    def _is_serial(self, words: int) -> bool:
        """Whether the words are such as a sample's number, which never comes again."""
        rows = self._rows
        stamp = np.cumsum(np.append(True, rows.steps != 0), dtype=np.uint32)
        if words <= 2 * len(stamp) / stamp[-1]:
            return False
        cells = pl.DataFrame({"word": self._codes, "stamp": stamp}).group_by("word")
        again = cells.agg(pl.max("stamp") > pl.min("stamp"))["stamp"].to_numpy()
        return bool(again.mean() < 0.2)

    def _shares_stamps(self, others: int, words: int) -> bool:
        """Whether the label tells apart rows that have one stamp."""
        rows = self._rows
        repeats = (rows.steps == 0) & rows.follows
        told, stamps = np.sum(repeats & self._switches), len(self._codes) - repeats.sum()
        if not told:
            return False
        if self._label.numeric:
            few = words <= min(2 / stamps, 1 / 2) * len(self._codes)
            return bool(few and told >= 0.9 * repeats.sum())
        return bool(told > 0.2 * stamps or told >= max(repeats.sum(), others) / 2)

    def _periodic(self, words: int) -> bool:
        """Whether the words come in turn."""
        codes = self._codes
        again = (codes[words:] == codes[:-words]) & self._switches[: len(codes) - words]
        return bool(len(again) and again.mean() >= 0.7)

    @cached_property
    def _apart(self) -> bool:
        """Whether the values under two of the words lie on different levels."""
        rows = self._rows
        some = np.random.default_rng(0).integers(len(rows.order), size=MOST_COMPARED)
        at = some if len(rows.order) > MOST_COMPARED else slice(None)
        for column in self._values[:8]:
            mark = decimal_mark(column.cells.sample) or "point"
            values = read_numbers(column.cells, mark).values[rows.order[at]]
            cells = pl.DataFrame({"series": rows.series[at], "word": self._codes[at], "v": values})
            groups = cells.drop_nans().group_by("series", "word").all()
            for _, series in groups.group_by("series"):
                if levels_differ([each.to_numpy() for each in series["v"]]):
                    return True
        return False


def levels_differ(groups: Sequence[Floats]) -> bool:
    """Whether two groups of values are further apart than either is wide."""
    ranges = sorted(tuple(np.quantile(each, [0.1, 0.9])) for each in groups if len(each) > 2)
    return any(
        low - high > max(high - bottom, top - low, abs(low) / 20)
        for (bottom, high), (low, top) in pairwise(ranges)
    )
