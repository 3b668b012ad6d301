"""Sheets are cut into blocks at each header or heading. Blocks with one header make one body."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from flotdose.errors import InputError
from flotdose_adapters.history.across import Across
from flotdose_adapters.history.breaks import TITLE_ROWS, Break, find_breaks, line_of
from flotdose_adapters.history.cells import Cells
from flotdose_adapters.history.config import DecimalMark
from flotdose_adapters.history.dates import dates_in
from flotdose_adapters.history.files import Sheet
from flotdose_adapters.history.header import Header, find_header
from flotdose_adapters.history.names import SHIFT
from flotdose_adapters.history.numbers import decimal_mark

BATCH_CELLS = 1_000_000
BATCH_ROWS = 5_000  # a very wide table would otherwise come in many tiny parts
MOST_WAITING_CELLS = 10_000_000  # that are searched for a first row of numbers


@dataclass(frozen=True, eq=False)
class Block:
    """A block is a run of rows below one header or heading."""

    sheet: Sheet
    title: tuple[str, ...]  # the lines above its names, the nearest first
    start: int  # its first row in the body


@dataclass(eq=False)
class Body:
    """A body has the rows of all blocks with the same header, so that these are read as one."""

    header: Header
    mark: DecimalMark | None
    blocks: list[Block] = field(default_factory=list)
    columns: list[Cells] = field(default_factory=list)
    rows: int = 0
    _batch: list[pl.DataFrame] = field(default_factory=list)
    _stored: int = 0

    def add(self, cells: pl.DataFrame) -> None:
        self._batch.append(cells)
        self.rows += cells.height
        if self.rows - self._stored >= max(BATCH_CELLS / cells.width, BATCH_ROWS):
            self.store()

    def store(self) -> None:
        if self.rows == self._stored:
            return
        batch = pl.concat(self._batch, how="diagonal", rechunk=True)
        while len(self.columns) < batch.width:
            self.columns.append(Cells())
            if self._stored:
                self.columns[-1].append(pl.Series([None] * self._stored, dtype=pl.String))
        blank = pl.repeat(None, batch.height, dtype=pl.String, eager=True)
        for index, cells in enumerate(self.columns):
            cells.append(batch.to_series(index) if index < batch.width else blank)
        self._batch, self._stored = [], self.rows


@dataclass(frozen=True)
class _Open:
    """This is the table that a sheet's next rows belong to."""

    header: Header
    body: Body
    across: Across | None
    width: int  # the cells in its header's line, or 0 if that is not known


def read_bodies(
    sheets: Iterable[tuple[Sheet, Iterator[pl.DataFrame]]], notes: list[str]
) -> list[Body]:
    cutter = _Cutter(notes)
    for sheet, parts in sheets:
        cutter.read(sheet, parts)
    for body in cutter.bodies:
        body.store()
    return [body for body in cutter.bodies if body.rows]


class _Cutter:
    """It hands each sheet's rows to the body that their header belongs to."""

    def __init__(self, notes: list[str]) -> None:
        self.bodies: list[Body] = []
        self._notes = notes
        self._headers: list[Header] = []  # the latest, since the next file is often alike

    def read(self, sheet: Sheet, parts: Iterator[pl.DataFrame]) -> None:
        rows, table = next(parts, None), None
        while rows is not None:
            following = next(parts, None)
            if table is None and (table := self._open(sheet, rows, None)):
                rows = rows.slice(len(table.header.rows))
            if table:
                table, rows = self._take(sheet, table, rows, last=following is None)
            if following is None or (not table and rows.height * rows.width > MOST_WAITING_CELLS):
                break
            rows = pl.concat([rows, following], how="diagonal")
        if table is None:
            self._notes.append(f"{sheet.place}: left out, because it has no rows of numbers.")

    def _open(self, sheet: Sheet, rows: pl.DataFrame, before: _Open | None) -> _Open | None:
        """Start a block below the header that these rows start with, if they hold any data."""
        most = max((len(each.rows) for each in self._headers), default=0)
        top = [row[1:] for row in rows.head(most + 5).rows()]
        if not (header := next((each for each in self._headers if each.fits(top)), None)):
            if not top or not (header := find_header(rows.drop("line"), rows["line"])):
                return None
            self._headers = [header, *self._headers[:5]]
            top = [row[1:] for row in rows.head(len(header.rows) + 5).rows()]
        above, below = top[: len(header.rows)], top[len(header.rows) :]
        if (across := Across.of(header, above)) and across.others:
            others = ", ".join(across.others)
            self._notes.append(f"{sheet.place}: left out columns without a time: {others}.")
        marked = [c for row in below for c in row if c and ("," in c or "." in c)]
        body = self._body(across.header if across else header, decimal_mark(marked[:10]))
        title = [line_of(row) for index, row in enumerate(above) if index != header.name_row]
        body.blocks.append(Block(sheet, tuple(reversed(title)), body.rows))
        width = before.width if before and before.header.names == header.names else 0
        if not before and sheet.dialect and header.name_row is not None:
            width = [*sheet.dialect.widths[header.name_row :], 0][0]
        return _Open(header, body, across, width)

    def _body(self, header: Header, mark: DecimalMark | None) -> Body:
        for body in self.bodies:
            if body.header.is_like(header) and (mark == body.mark or None in (mark, body.mark)):
                body.mark = body.mark or mark
                return body
        self.bodies.append(Body(header, mark))
        return self.bodies[-1]

    def _take(
        self, sheet: Sheet, table: _Open, rows: pl.DataFrame, last: bool
    ) -> tuple[_Open, pl.DataFrame]:
        """Hand the rows over. The last few wait for the next part, as a block may start there."""
        breaks, stop = find_breaks(rows, table.header), rows.height
        if not last:
            stop = max(0, stop - 2 * TITLE_ROWS)
            stop = min([stop, *(each.row for each in breaks if each.row >= stop - 2 * TITLE_ROWS)])
        edges = [Break(0, ""), *(each for each in breaks if each.row < stop), Break(stop)]
        for (start, heading), (end, _) in pairwise(edges):
            block = rows.slice(start, end - start)
            if heading:
                block = block.slice(1)
                if not SHIFT.search(heading.lower()) or dates_in(heading):
                    title = (heading, *table.body.blocks[-1].title[: 2 * TITLE_ROWS])
                    table.body.blocks.append(Block(sheet, title, table.body.rows))
            elif heading is None:
                if not (opened := self._open(sheet, block, table)):
                    place = f"{sheet.place}, line {block['line'][0]}"
                    self._notes.append(f"{place}: left out a table without rows of numbers.")
                    continue
                table, block = opened, block.slice(len(opened.header.rows))
            if block.height:
                _check_width(block, table.width, sheet.place)
                cells = block.drop("line")
                table.body.add(table.across.unpivoted(cells) if table.across else cells)
        return table, rows.slice(stop)


def _check_width(rows: pl.DataFrame, width: int, place: str) -> None:
    """A number beyond the header means that a separator has cut some cell in two."""
    for name in rows.columns[width + 1 :] if width else ():
        if len(beyond := rows[name].cast(pl.Float64, strict=False).is_not_null().arg_true()):
            raise InputError(
                f"{place}, line {rows['line'][beyond[0]]}: more cells than the {width} of the "
                "header. Name every column, and put quotes round numbers that hold a comma."
            )
