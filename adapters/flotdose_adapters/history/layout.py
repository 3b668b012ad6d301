"""Wide and long tables are both taken apart into one piece for each signal."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from flotdose.settings.units import usual_spelling
from flotdose_adapters.history.blocks import Block
from flotdose_adapters.history.calendar import Times
from flotdose_adapters.history.cells import Coded, Rows
from flotdose_adapters.history.config import DecimalMark, ReadOptions
from flotdose_adapters.history.joining import Piece
from flotdose_adapters.history.limits import check_grid
from flotdose_adapters.history.midnight import past_midnight
from flotdose_adapters.history.names import SHIFT, plain, signal_of, split_unit, tidy
from flotdose_adapters.history.numbers import Numbers, read_numbers
from flotdose_adapters.history.quality import bad_codes, owner, stem
from flotdose_adapters.history.readings import Readings
from flotdose_adapters.history.series import SHORTEST_ROW_S, Floats
from flotdose_adapters.history.stamping import stamping
from flotdose_adapters.history.table import Column, Table, decimal_marks
from flotdose_adapters.history.tags import UNIT_NAME, bare_values, find_tags
from flotdose_adapters.history.zones import utc_s

_WINCC_MARKER = re.compile(r"\$RT_\w+\$")
_TOTAL = re.compile(
    r"(?i)((grand|sub|daily|day|shift|weekly|monthly|weighted)[ -]?)?"
    r"(totals?|sum(me)?|mean|average|avg|min(imum)?|max(imum)?|std ?dev|mittelwert)"
    r"( (of|for) .*| [-\d/.]+)?[.:：]?"
    r"|.{0,4}([合总小累]计|平均值?|[日班月]均|均值|最[大小高低]值?)[:：]?"
)


@dataclass(frozen=True)
class Source:
    """A source is a column of values or of sampling times, with what stamps and judges it."""

    column: Column
    read: Callable[[], Numbers]
    times: Floats | None  # in UTC
    clock: Times | None
    bad: Coded
    sampling: bool = False
    bare: bool = False  # its name is only `Value`
    named: bool = True  # its name follows a tag's


@dataclass(frozen=True)
class Layout:
    """It holds all that is still needed of a table, so that the rest can be let go."""

    sources: list[Source]
    tags: Coded | None
    totals: Coded
    blocks: list[Block]
    block_of: NDArray[np.uint32]
    zone: str | None  # of the stamps that have no offset, if there are any

    def pieces(self) -> Iterator[Piece]:
        groups = _groups(self.tags)
        for source in self.sources:
            numbers = source.read()
            source.column.cells.clear()
            for tag, rows in groups:
                piece = self._piece(source, Readings(numbers, rows), tag, rows)
                if len(piece.series.values) or piece.series.left_out:
                    yield piece

    def _piece(self, source: Source, readings: Readings, tag: str, rows: Rows) -> Piece:
        column, totals = source.column, self.totals[rows]
        readings.leave_out(totals, "a total")
        if self.tags and not tag:
            readings.leave_out_all("no tag")
        times = _row_times(totals) if source.times is None else source.times[rows]
        good, series = readings.series(times, source.bad[rows], split_unit(tag)[1] or column.unit)
        name = f"{tag} {column.name}".strip() if source.named or not tag else tag
        if clock := source.clock:
            series = replace(series, stamped_by=clock.column.name, span_s=clock.span_s)
        block_of = self.block_of[rows][good if len(self.blocks) > 1 else slice(len(series.times))]
        return Piece(name, series, self.blocks, block_of, source.sampling, source.bare)


def lay_out(table: Table, times: list[Times], options: ReadOptions, notes: list[str]) -> Layout:
    clocks, sampling = stamping(table, times, options.time_column, notes)
    main = next((clocks[column] for column in table.having("number") if column in clocks), None)
    totals, blank = _totals(table, main), Coded.blank(table.rows)
    wall_s = main.wall_s if main else _row_times(totals)
    counted = np.isfinite(wall_s) & (totals.codes == 0)
    tags, labels = find_tags(table, wall_s, counted, options.tag_column)
    words = tags.words[1:] if tags else []
    check_grid(0, len(words), table.place)
    numbers = [column for column in table.having("number") if column not in labels]
    bare = bare_values(numbers)
    values = bare if tags and bare else numbers
    bad = _bad_codes(table, values, long=bool(tags and bare))
    _note_unused(table, {*values, *labels, *(table.having("quality") if bad else ())}, notes)

    utc, used = {}, dict.fromkeys([*clocks.values(), *sampling])
    is_local = any(np.any(np.isfinite(each.wall_s) & ~each.in_utc) for each in used)
    zone = options.zone() if is_local else None
    for each in used:
        local_s = past_midnight(each, table, tags or blank, options.day_start, notes)
        utc[each] = utc_s(each, local_s, table, tags or blank, zone)
        if not options.time_zone and (stamps := each.column.stamps) and stamps.zone_letters:
            notes.append(
                f"{table.place}: {stamps.zone_letters} names no certain zone, so the times are "
                f"taken as {zone}. If that is wrong, give --time-zone, such as America/New_York."
            )

    def source(column: Column, read: Callable[[], Numbers]) -> Source:
        clock = clocks.get(column)
        return Source(column, read, utc[clock] if clock else None, clock, bad.get(column, blank))

    # A historian may have a column for each type of value, and fill one of them in each row.
    alone = len(values) == 1 or (bare and sum(c.cells.filled for c in values) <= table.rows)
    units = _unit_column(table, labels) if len(values) == 1 else None
    marks = decimal_marks(values, options.decimal, table.place)
    sources = [
        replace(
            source(column, partial(_numbers, column, mark, units)),
            bare=not tags and column in bare,
            named=not (tags and alone) or _completes(column, words),
        )
        for column, mark in zip(values, marks, strict=True)
    ]
    sources += [
        replace(source(each.column, partial(Numbers, utc[each], blank, blank)), sampling=True)
        for each in sampling
    ]
    return Layout(sources, tags, totals, table.blocks, table.block_of, zone)


def _row_times(totals: Coded) -> Floats:
    """Rows without times stand a minute apart."""
    return (np.cumsum(totals.codes == 0, dtype=np.float64) - 1) * SHORTEST_ROW_S


def _completes(column: Column, tags: list[str]) -> bool:
    """Whether the tags alone would not say what is measured, as with `Clean` over `Ash`."""
    names = [column.name, *(f"{tag} {column.name}" for tag in tags[:50] if not signal_of(tag))]
    return not bare_values([column]) and any(map(signal_of, names))


def _numbers(column: Column, mark: DecimalMark, units: Coded | None) -> Numbers:
    numbers = read_numbers(column.cells, mark)
    return numbers._replace(units=numbers.units.otherwise(units)) if units else numbers


def _unit_column(table: Table, labels: list[Column]) -> Coded | None:
    for column in table.having("text"):
        if UNIT_NAME.fullmatch(plain(column.name)) and column not in labels and column.cells.coded:
            return column.cells.coded.renamed(lambda unit: usual_spelling(tidy(unit)))
    return None


def _note_unused(table: Table, used: set[Column], notes: list[str]) -> None:
    unused = [c.name for c in table.columns if c not in used and not c.stamps]
    if unused := [name for name in unused if not UNIT_NAME.fullmatch(plain(name))]:
        notes.append(f"{table.place}: left out columns without measurements: {', '.join(unused)}.")


def _totals(table: Table, clock: Times | None) -> Coded:
    """The word that makes a row a total. Among tags with times, `Total` is one more tag."""
    found = Coded.blank(table.rows)
    for column in table.columns:
        if column.stamps:
            words = column.stamps.dates
        elif column.role == "text" or (clock is None and column is table.columns[0]):
            words = column.cells.coded or found
        else:
            continue
        totals = words.renamed(lambda word: word if _TOTAL.fullmatch(word) else "")
        if len(totals.words) == 1 or np.mean(totals.codes > 0) > 0.9:  # such as a way of sampling
            continue
        labels = column.role == "text" and column.cells.filled > 0.9 * table.rows
        if labels and clock and clock.column.stamps and not SHIFT.search(plain(column.name)):
            timed = np.isfinite(clock.wall_s) & clock.column.stamps.has_clocks
            totals = Coded(totals.words, totals.codes * ~timed)
        found = found.otherwise(totals)
    return found


def _groups(tags: Coded | None) -> list[tuple[str, Rows]]:
    if tags is None:
        return [("", slice(None))]
    order = np.argsort(tags.codes, kind="stable")
    ends = np.cumsum(np.bincount(tags.codes, minlength=len(tags.words)))
    groups = zip(tags.words, np.split(order, ends[:-1]), strict=True)
    return [(tag, rows) for tag, rows in groups if len(rows) and not _WINCC_MARKER.search(tag)]


def _bad_codes(table: Table, values: list[Column], long: bool) -> dict[Column, Coded]:
    """A column's quality is named after it, is the table's only one, or follows it."""
    codes = {c: c.cells.coded for c in table.having("quality") if c.cells.coded}
    owned = {owner(quality.name): quality for quality in codes}
    general = [quality for quality in codes if long or not owner(quality.name)]
    if general and (long or len(values) == 1 or len(codes) == 1):
        bad = Coded.blank(table.rows)
        for quality in general:
            bad = bad.otherwise(bad_codes(quality.name, codes[quality], [codes[quality]]))
        return dict.fromkeys(values, bad)
    found = {
        column: after
        for column, after in pairwise(table.columns)
        if column in values and after in codes and owner(after.name) in plain(column.name)
    }
    for column in values:
        if named := owned.get(stem(column.name)) or owned.get(plain(column.name)):
            found[column] = named
    siblings = [codes[quality] for quality in dict.fromkeys(found.values())]
    return {c: bad_codes(quality.name, codes[quality], siblings) for c, quality in found.items()}
