"""Sheets are cut into blocks at each header or heading. Blocks with one header make one table."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.across import Across
from flotdose_adapters.history.cells import Codes, Row, sample
from flotdose_adapters.history.dates import dates_in
from flotdose_adapters.history.layout import ANY_CELLS, DecimalMark, Names, TableLayout
from flotdose_adapters.history.names import SHIFT, TIME_NAME, plain, tidy
from flotdose_adapters.history.numbers import SWITCH, decimal_mark, is_number
from flotdose_adapters.history.sheets import Sheet
from flotdose_adapters.history.times import Kind, Stamps, kind_of

HEADER_LINES, TITLE_ROWS = 200, 12
_NUMERIC = r"^[-+]?[0-9.,]+(?:[eE%]|\s|$)"
_CELLS = pl.exclude("line")


class Header(NamedTuple):
    """A layout, and the row at which its header starts."""

    layout: TableLayout
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.layout.header)


Finder = Callable[[pl.DataFrame, str, bool], Header | None]
"""It takes the rows, their place, and whether they are a sheet's first."""


@dataclass(frozen=True, eq=False)
class Block:
    """A run of rows below one header or heading."""

    sheet: Sheet
    title: tuple[str, ...]  # The lines above its names, the nearest first.
    mark: DecimalMark | None  # That of its first rows.


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of all blocks that have one header, under the names of their columns."""

    layout: TableLayout
    cells: pl.DataFrame
    blocks: list[Block]
    block_of: Codes
    stamps: dict[Names, Stamps] = field(default_factory=dict)  # Those that have been read.

    @property
    def place(self) -> str:
        first, last = self.blocks[0].sheet, self.blocks[-1].sheet
        return first.place if first is last else f"{first.place} and its like"

    def side(self, name: str) -> int:
        """Tables stand side by side, with a blank column between them."""
        before = self.cells.columns[: self.cells.get_column_index(name)]
        return sum(is_unnamed(each) and not self.cells[each].count() for each in before)


def is_unnamed(name: str) -> bool:
    return name.startswith("column ") and name[7:].isdecimal()


def names_of(layout: TableLayout, width: int = 0) -> list[str]:
    given = layout.columns or next(reversed(layout.header), ())
    names = [*given, *[""] * (width - len(given))]
    return [f"column {i}" if n in ("", ANY_CELLS) else n for i, n in enumerate(names, 1)]


def words_of(layout: TableLayout) -> set[str]:
    return {cell for row in layout.header for cell in row} - {"", ANY_CELLS}


def column_kind(cells: pl.Series, some: list[str] | None = None) -> Kind:
    """Error strings may outnumber a column's numbers, but do not make it text."""

    def commonest(texts: list[str]) -> list[Kind]:
        kinds = Counter(kind_of(cell) for cell in texts if cell.lower() not in SWITCH)
        return [kind for kind, _ in kinds.most_common() if kind != "text"]

    some = some or sample(cells)
    if 2 * sum(cell.lower() in SWITCH for cell in some) >= len(some) > 1:
        return "number"
    return (commonest(some) or commonest(sample(cells.unique().sort())) or ["text"])[0]


def has_header(layout: TableLayout, rows: Sequence[Row]) -> bool:
    """Whether these rows start with it."""
    return len(rows) >= len(layout.header) and all(map(_is_like, layout.header, rows))


def _is_like(pattern: Names, row: Row) -> bool:
    cells = trimmed(row)
    if ANY_CELLS not in pattern:
        return cells == pattern
    at = pattern.index(ANY_CELLS)
    return (*cells[:at], ANY_CELLS, *cells[len(cells) - len(pattern[at + 1 :]) :]) == pattern


def trimmed(row: Row) -> Names:
    last = max((index for index, cell in enumerate(row) if cell), default=-1)
    return tuple(tidy(cell or "") for cell in row[: last + 1])


def top_of(rows: pl.DataFrame, count: int) -> list[Row]:
    return [row[1:] for row in rows.head(count).rows()]


def described_header(layouts: Iterable[TableLayout], rows: pl.DataFrame) -> Header | None:
    """The first header in these rows. One without any text stands only at their top."""
    top = top_of(rows, HEADER_LINES)
    layouts = sorted(layouts, key=lambda layout: -len(layout.header))
    worded = [each for each in layouts if words_of(each)]
    for start in range(len(top)):
        for layout in worded:
            if has_header(layout, top[start : start + len(layout.header)]):
                return Header(layout, start)
    blank = (each for each in layouts if each not in worded)
    return next((Header(e, 0) for e in blank if e.across or len(e.columns) == rows.width - 1), None)


def read_tables(
    sheets: Iterable[tuple[Sheet, pl.DataFrame]], find: Finder, notes: list[str]
) -> list[Table]:
    found: dict[str, tuple[TableLayout, list[Block], list[pl.DataFrame]]] = {}
    for sheet, rows in sheets:
        for layout, block, cells in _blocks(sheet, rows, find, notes):
            _, blocks, parts = found.setdefault(layout.model_dump_json(), (layout, [], []))
            blocks.append(block)
            parts.append(cells)
    tables = []
    for layout, blocks, parts in found.values():
        cells = pl.concat(parts, how="diagonal", rechunk=len(parts) > 1)
        names = names_of(layout, cells.width)[: cells.width]
        if len({*names}) < len(names):
            raise InputError(f"{blocks[0].sheet.place}: the layout gives two columns one name.")
        cells.columns = names
        indices = np.arange(len(parts), dtype=np.min_scalar_type(len(parts)))
        tables.append(Table(layout, cells, blocks, np.repeat(indices, [*map(len, parts)])))
    return tables


def _blocks(
    sheet: Sheet, rows: pl.DataFrame, find: Finder, notes: list[str]
) -> Iterator[tuple[TableLayout, Block, pl.DataFrame]]:
    if not rows.height or not (header := find(rows, sheet.place, True)):
        notes.append(f"{sheet.place}: left out, because it has no rows of numbers.")
        return
    first, width = header.layout, max(sheet.widths[header.start : header.end], default=0)
    width, title = width if words_of(first) else 0, tuple[str, ...]()
    starts = {0: None, **_breaks(rows, header), rows.height: None}
    for start, end in pairwise(starts):
        cells, heading = rows.slice(start, end - start), starts[start]
        if heading:
            cells = cells.slice(1)
            if dates_in(heading) or not SHIFT.search(heading.lower()):
                title = (heading, *title[: 2 * TITLE_ROWS])
        else:
            place = f"{sheet.place}, line {cells['line'][0]}"
            if start and not (header := find(cells, place, False)):
                notes.append(f"{place}: left out a table without rows of numbers.")
                continue
            assert header
            above, cells = top_of(cells, header.end), cells.slice(header.end)
            patterns = [*[()] * header.start, *header.layout.header]
            lines = zip(above, patterns, strict=True)
            title = tuple(_line_of(row) for row, pattern in lines if len(pattern) < 2)[::-1]
        if header and cells.height:
            layout = header.layout
            _check_width(cells, width if layout == first else 0, sheet.place)
            marked = [c for row in top_of(cells, 5) for c in row if c and ("," in c or "." in c)]
            block, cells = Block(sheet, title, decimal_mark(marked[:10])), cells.drop("line")
            if layout.across:
                if not (across := Across.of(above, layout.across - 1)):
                    raise InputError(
                        f"{place}: no times run across its header, as its layout says."
                    )
                cells = across.unpivoted(cells)
            for first_column in range(0, cells.width, every := layout.repeats_every or cells.width):
                part = cells[:, first_column : first_column + every]
                yield layout, block, part.rename({n: str(i) for i, n in enumerate(part.columns)})


def _line_of(row: Row) -> str:
    return tidy(" ".join(cell[:200] for cell in row if cell))


def _breaks(rows: pl.DataFrame, header: Header) -> dict[int, str | None]:
    """The row of each heading with its text, and the first row of each later header's title.

    A header repeats some of the first one's names. A heading is a lone text, perhaps with a date.
    A title reaches up to the last reading of the block above.
    """
    layout, rows = header.layout, rows.slice(header.end)
    columns, names = names_of(layout), [*words_of(layout)]
    below = enumerate(zip(*top_of(rows, 5), strict=True))
    timed = [*islice((i for i, cells in below if any(map(_is_time, cells))), 1)]
    timed += [i for i, name in enumerate(columns[: layout.across]) if TIME_NAME.search(plain(name))]
    timed = [i for i in timed if i + 1 < (layout.across or rows.width)]
    key = min(timed or [i for i, name in enumerate(columns) if not is_unnamed(name)] or [0])
    breaks, after = dict[int, str | None](), -1
    for index, *row in _suspects(rows, min(key, rows.width - 2), bool(timed), names):
        if index < after or ((row[0] or "").startswith("#") and row[0] not in names):
            continue
        cells = [cell for cell in row if cell]
        texts = [cell for cell in cells if kind_of(cell) == "text"]
        shared = sum(cell in names for cell in cells)
        worded = texts == cells or (layout.across and not any(map(is_number, cells)))
        alike = worded and (shared or TIME_NAME.search(plain(row[key] or "")))
        heads = timed and texts == cells[:1] and any(row[: key + 1]) and index > after
        if names and len(cells) > 1 and (shared > 1 or alike):
            top = max(after, index - TITLE_ROWS, 0)
            above = enumerate(top_of(rows.slice(top), index - top), top + 1)
            start = max((below for below, each in above if is_reading(each)), default=top)
            while breaks and next(reversed(breaks)) >= start:
                breaks.popitem()
            breaks[start], after = None, index + len(layout.header)
        elif heads and (len(cells) == 1 or dates_in(_line_of(row))):
            breaks[index] = _line_of(row)
    return {header.end + index: heading for index, heading in breaks.items()}


def _is_time(cell: str | None) -> bool:
    return bool(cell and kind_of(cell) in ("stamp", "clock"))


def is_reading(row: Row) -> bool:
    """Good or bad."""
    cells = [cell for cell in row if cell]
    if len(cells) < 2 or cells[0].startswith("#"):
        return False
    return kind_of(cells[0]) != "text" or any(map(is_number, cells[:50]))


def _suspects(
    rows: pl.DataFrame, key: int, timed: bool, names: list[str]
) -> list[tuple[int, *tuple[str | None, ...]]]:
    """The few rows that may be no readings, each with its index. One column rules out most."""
    cell = pl.col(str(key))
    worded = cell.is_null() | ~cell.str.contains("^[0-9]|[0-9]:[0-9]")
    found = rows.select((worded if timed else cell.is_in(names)).arg_true()).to_series()
    if found.is_empty():
        return []
    numbers = pl.any_horizontal(_CELLS.str.contains(_NUMERIC)).fill_null(False) & timed
    repeats = pl.sum_horizontal(_CELLS.is_in(names))
    telling = (repeats > 0) | (pl.sum_horizontal(_CELLS.is_not_null()) <= 2) | cell.is_not_null()
    return rows[found].with_columns(line=found).filter((repeats > 1) | (~numbers & telling)).rows()


def _check_width(rows: pl.DataFrame, width: int, place: str) -> None:
    """A number beyond the header means that a separator has cut some cell in two."""
    for name in rows.columns[width + 1 :] if width else ():
        if len(beyond := rows[name].cast(pl.Float64, strict=False).is_not_null().arg_true()):
            raise InputError(
                f"{place}, line {rows['line'][beyond[0]]}: more cells than the {width} of the "
                "header. Name every column, and put quotes round numbers that hold a comma."
            )
