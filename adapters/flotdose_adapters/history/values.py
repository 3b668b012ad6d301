"""A table is taken apart into one piece for each signal, as its layout says."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flotdose.errors import InputError
from flotdose.settings import units
from flotdose_adapters.history.calendar import read_times
from flotdose_adapters.history.cells import Mask, codes, filled, renamed, words
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.joining import Piece
from flotdose_adapters.history.layout import DecimalMark, Names, TableLayout
from flotdose_adapters.history.limits import check_grid
from flotdose_adapters.history.midnight import past_midnight
from flotdose_adapters.history.names import bare_values, split_unit, tidy
from flotdose_adapters.history.numbers import (
    Numbers,
    decimal_mark,
    is_number,
    marked,
    read_numbers,
    sentinels,
)
from flotdose_adapters.history.quality import bad_codes
from flotdose_adapters.history.series import SHORTEST_ROW_S, Floats, Series, iso
from flotdose_adapters.history.tables import Table
from flotdose_adapters.history.zones import utc_s

MOST_REASONS = 4
NO_TIME, TOTAL, BAD = "no valid time", "a total", "bad quality"
DAY_FIX = "--day-start 08:00, or 00:00 for dates as written"
_WINCC_MARKER = re.compile(r"\$RT_\w+\$")
_TOTAL = (
    r"(?i)^(?:((grand|sub|daily|day|shift|weekly|monthly|weighted)[ -]?)?"
    r"(totals?|sum(me)?|mean|average|avg|min(imum)?|max(imum)?|std ?dev|mittelwert)"
    r"( (of|for) .*| [-\d/.]+)?[.:：]?"
    r"|.{0,4}([合总小累]计|平均值?|[日班月]均|均值|最[大小高低]值?)[:：]?)$"
)
Rows = NDArray[np.intp] | slice


class TableReader:
    """The reader of one table, which follows its layout."""

    def __init__(self, table: Table, layout: TableLayout, options: ReadOptions) -> None:
        self._table, self._layout, self._options = table, layout, options
        self._values = [name for names in layout.values.values() for name in names]
        self.notes: list[str] = []
        self.zone: str | None = None
        """That of the stamps without an offset, once any has been read."""
        named = [*layout.values, *self._values, *sum(layout.dates.values(), ()), *layout.sampled]
        for name in (*named, *layout.tags, *layout.quality, layout.unit_column):
            if name and name not in table.cells:
                columns = ", ".join(table.cells.columns)
                raise InputError(f"{table.place}: its layout names {name!r}. It has: {columns}.")
        self._tags = tags_of(table, layout.tags, layout.merged)
        self._tag_codes = codes(self._tags)
        self._groups = [*self._by_tag()]
        self._totals = totals(table, {*self._values[bool("" in layout.values) :], *layout.tags})

    def pieces(self) -> Iterator[Piece]:
        layout, cells = self._layout, self._table.cells
        bad = {name: bad_codes(cells[name], layout.good.get(name, ())) for name in layout.quality}
        marks = decimal_marks(self._table, self._values, layout.decimal or self._options.decimal)
        bare, sampled = bare_values(self._values, layout.units), layout.sampled
        for clock, names in layout.values.items():
            times = self._utc(clock) if clock else None
            for name in names:
                judges = (bad[each] for each, judged in layout.quality.items() if name in judged)
                numbers, alone = self._numbers(name, marks[name]), name in bare and not layout.tags
                for piece in self._pieces(name, numbers, clock, times, [*judges]):
                    yield replace(piece, bare=alone)
            for name in sampled:
                for piece in self._pieces(name, Numbers(self._utc(name)), clock, times, []):
                    yield replace(piece, sampling=True)
            sampled = ()  # They belong to the first time column.

    def _by_tag(self) -> Iterator[tuple[str, Rows]]:
        if not self._layout.tags:
            yield "", slice(None)
            return
        check_grid(0, len(tags := words(self._tags)), self._table.place)
        ends = np.cumsum(np.bincount(self._tag_codes))
        groups = np.split(np.argsort(self._tag_codes, kind="stable"), ends[:-1])
        for tag, rows in zip(["", *tags], groups, strict=True):
            if len(rows) and not _WINCC_MARKER.search(tag):
                yield tag, rows

    def _utc(self, name: str) -> Floats:
        table, layout, options = self._table, self._layout, self._options
        columns = (*layout.dates.get(name, ()), name)
        times = read_times(table, columns, layout.date_order or options.date_order, options.year)
        wall_s = past_midnight(times, self._tag_codes, table.block_of, layout.day_start)
        self.notes += filter(None, [times.note])
        if len(later := wall_s[wall_s > times.wall_s]):
            self.notes.append(
                f"{table.place}: the times in {name!r} run past midnight under one date, so "
                f"{len(later):,} row(s) count for the next day, such as {iso(later[0])[:16]}. "
                f"If that is wrong, give {DAY_FIX}."
            )
        if not np.any(np.isfinite(wall_s) & ~times.stamps.in_utc):
            return wall_s
        self.zone = options.zone()
        if (letters := times.stamps.zone_letters) and not options.time_zone:
            self.notes.append(
                f"{table.place}: {letters} names no certain zone, so the times are taken as "
                f"{self.zone}. If that is wrong, give --time-zone, such as America/New_York."
            )
        return utc_s(wall_s, times.stamps.in_utc, table, self._tag_codes, self.zone)

    def _numbers(self, name: str, mark: DecimalMark) -> Numbers:
        table = self._table
        numbers = read_numbers(table.cells[name], mark)
        if len({block.mark for block in table.blocks} - {None}) > 1:
            # The files were saved with different decimal marks.
            others = np.array([block.mark not in (mark, None) for block in table.blocks])
            other = read_numbers(table.cells[name], "point" if mark == "comma" else "comma")
            np.copyto(numbers.values, other.values, where=others[table.block_of])
        if column := self._layout.unit_column:
            unit = renamed(table.cells[column], lambda each: units.usual_spelling(tidy(each)))
            own = numbers.units
            return numbers._replace(units=unit if own is None else own.fill_null(unit))
        return numbers

    def _pieces(
        self, name: str, numbers: Numbers, clock: str, times: Floats | None, bad: list[pl.Series]
    ) -> Iterator[Piece]:
        layout, table = self._layout, self._table
        span_s = table.stamps[*layout.dates.get(clock, ()), clock].span_s if clock else 0.0
        for tag, rows in self._groups:
            readings = _Readings(numbers, rows)
            readings.leave_out(self._totals, TOTAL)
            readings.leave_out_all("no tag", bool(layout.tags and not tag))
            own = row_times(self._totals[rows]) if times is None else times[rows]
            unit = split_unit(tag)[1] or split_unit(name)[1] or layout.units.get(name)
            good, series = readings.series(own, bad, unit)
            if len(series.values) or series.left_out:
                alone = tag and layout.tags_name_values and name in self._values
                series = replace(series, stamped_by=clock, span_s=span_s)
                full = tag if alone else f"{tag} {name}".strip()
                yield Piece(full, series, table.blocks, table.block_of[rows][good])


def tags_of(table: Table, columns: Names, merged: Names) -> pl.Series:
    """Each row's words in these columns, side by side."""
    parts = [renamed(table.cells[name], tidy) for name in columns]
    parts = [part.forward_fill() if part.name in merged else part for part in parts]
    if len(parts) < 2:
        return parts[0] if parts else pl.Series(dtype=pl.String).clear(table.cells.height)
    beside = pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None)
    return pl.select(beside).to_series()


def totals(table: Table, others: set[str]) -> pl.Series:
    """The word that makes a row a total, in any but these columns."""
    found = [pl.Series(dtype=pl.String).clear(table.cells.height)]
    for cells in table.cells.drop(others):
        # A word that stands in nearly every row is a way of sampling.
        if 0 < (is_total := cells.str.contains(_TOTAL).fill_null(False)).sum() <= 0.9 * len(cells):
            found.append(cells.set(~is_total, None))
    return reduce(pl.Series.fill_null, found)


def row_times(totals: pl.Series) -> Floats:
    """Rows without times stand a minute apart."""
    return (np.cumsum(~filled(totals), dtype=np.float64) - 1) * SHORTEST_ROW_S


def shown_marks(table: Table, names: list[str]) -> dict[str, DecimalMark]:
    shown = {name: decimal_mark(marked(table.cells[name])) for name in names}
    return {name: mark for name, mark in shown.items() if mark}


def decimal_marks(
    table: Table, names: list[str], usual: DecimalMark | None
) -> Mapping[str, DecimalMark]:
    """Each column's own mark if its cells show it, and else the usual one.

    1,204 is always ambiguous, and 1.204 beside whole numbers, which fixed decimals never give.
    """
    marks = shown_marks(table, names)
    for name in (name for name in names if not (usual or name in marks)):
        cell = next(filter(is_number, marked(table.cells[name])), "")
        if "," in cell or (cell and table.cells[name].str.contains(r"^[1-9]\d\d$").any()):
            raise InputError(
                f"{table.place}, {name!r}: {cell!r} is ambiguous: decimals or thousands? "
                "Give the decimal mark, --decimal comma or point (history.decimal in a config)."
            )
    return dict.fromkeys(names, usual or "point") | marks


class _Readings:
    """One signal's filled cells. Each that is left out is counted under its reason."""

    def __init__(self, numbers: Numbers, rows: Rows) -> None:
        self._numbers, self._rows, self._values = numbers, rows, numbers.values[rows]
        self._good: Mask = np.isfinite(self._values)
        if numbers.errors is not None:
            self._good |= filled(numbers.errors[rows])
        self._left_out: Counter[str] = Counter()

    def leave_out(self, shown: pl.Series | None, reason: str) -> None:
        """Leave out the rows that show a word."""
        if shown is not None and shown.count():
            self._count(shown[self._rows], reason)

    def leave_out_all(self, reason: str, rows: Mask | bool) -> None:
        self._left_out += Counter({reason: int(np.count_nonzero(self._good & rows))})
        self._good &= np.logical_not(rows)

    def series(
        self, times: Floats, bad: list[pl.Series], unit: str | None
    ) -> tuple[Mask | slice, Series]:
        """The good rows, and their series."""
        self.leave_out_all(NO_TIME, np.isnan(times))
        timed = self._good.copy()
        for each in bad:
            self.leave_out(each, BAD)
        self.leave_out(self._numbers.errors, "not a number")
        if (rows := sentinels(self._values) & self._good).any():
            spelt = {value: f"{value:.15g}" for value in np.unique(self._values[rows]).tolist()}
            shown = pl.Series(self._values).replace_strict(spelt, default=None)
            self._count(shown, "sentinel")
        unit = self._convert(unit)
        good = slice(None) if self._good.all() else self._good  # A slice shares the times.
        bad_times = times[timed & ~self._good]
        return good, Series(times[good], self._values[good], unit, bad_times, self._left_out)

    def _count(self, shown: pl.Series, reason: str) -> None:
        for rank, (word, count) in enumerate(self._commonest(shown)):
            self._left_out[f"{reason}: {word[:50] if rank < MOST_REASONS else 'others'}"] += count
        self._good &= ~filled(shown)

    def _commonest(self, shown: pl.Series) -> list[tuple[str, int]]:
        shown = shown.filter(self._good).drop_nulls()
        return Counter(dict(zip(words(shown), shown.unique_counts(), strict=True))).most_common()

    def _convert(self, unit: str | None) -> str | None:
        """Cells with a unit of their own go into the column's, or else into their commonest."""
        if self._numbers.units is None:
            return unit
        own = self._numbers.units[self._rows]
        if typed := [word for word, _ in self._commonest(own)]:
            unit = unit or typed[0]
            factors = {each: factor for each in typed if (factor := units.factor(each, unit))}
            scale = own.replace_strict(factors, default=1.0, return_dtype=pl.Float64)
            self._values = self._values * scale.to_numpy()
            self._count(
                renamed(own, lambda each: None if each in factors else each), f"not in {unit}"
            )
        return unit
