"""A table's header is guessed from where its data start."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import polars as pl

from flotdose.errors import InputError
from flotdose.settings.units import usual_spelling
from flotdose_adapters.history.across import Across, is_day
from flotdose_adapters.history.cells import Row
from flotdose_adapters.history.layout import ANY_CELLS, Names, TableLayout
from flotdose_adapters.history.names import (
    TAG_NAME,
    TIME_NAME,
    VALUE_NAME,
    is_unit,
    plain,
    signal_of,
    split_unit,
    tidy,
)
from flotdose_adapters.history.numbers import SWITCH, is_number
from flotdose_adapters.history.tables import (
    HEADER_LINES,
    Header,
    column_kind,
    has_header,
    is_reading,
    names_of,
    top_of,
    trimmed,
    words_of,
)
from flotdose_adapters.history.times import Kind, is_stamp, kind_of

_DATE_SHAPE = re.compile(r"\d+[-/.]\d+[-/.]\d+")  # A clock that was never set writes 1970.


class HeaderGuess:
    """A finder of headers that remembers its latest, since the next file is often alike."""

    def __init__(self, line: int | None, notes: list[str]) -> None:
        self._line, self._notes = line, notes
        self._latest: list[tuple[Header, str]] = []

    def find(self, rows: pl.DataFrame, place: str, is_first: bool) -> Header | None:
        """None if these filled rows hold no data."""
        for header, title in self._latest:
            *above, first = top_of(rows, header.end + 1)
            is_alike = title == _shape(above[: header.start]) and is_reading(first)
            if is_alike and has_header(header.layout, above[header.start :]):
                return header
        found = self._guess(rows, place, self._line if is_first else None)
        if found and words_of(found.layout):
            self._latest = [(found, _shape(top_of(rows, found.start))), *self._latest[:5]]
        return found

    def _guess(self, numbered: pl.DataFrame, place: str, line: int | None) -> Header | None:
        cells, lines = numbered.drop("line"), numbered["line"].head(HEADER_LINES).to_list()
        rows = top_of(numbered, HEADER_LINES)
        kinds = _kinds(cells, rows)
        if line and line not in lines:
            raise InputError(f"{place}: line {line}, which --header-row names, holds nothing.")
        indices = range(lines.index(line) + 1 if line else 0, len(rows))
        data = list(islice((index for index in indices if _is_data(rows[index], kinds)), 20))
        if not data and "number" in kinds:  # It starts with a long outage.
            data = [index for index in indices[-1:] if _is_dated(rows[index], kinds)]
        if not data:
            return None
        # A title may be a date or a number, so the data have surely begun only at a full row.
        fullest = max(_count(rows[index]) for index in data)
        begun = next(index for index in data if 2 * _count(rows[index]) > fullest)
        above = [index for index in range(begun) if index not in data]
        unit_row = next((index for index in above if _is_units(rows[index], kinds)), None)
        named = [index for index in above if index != unit_row and _may_name(rows[index], kinds)]
        choices = named if line is None else [lines.index(line)] if line else []
        if not choices:
            return Header(
                TableLayout(header=[(ANY_CELLS,)] * data[0], columns=[""] * cells.width), 0
            )

        def names_in(index: int) -> list[str]:
            grouped = index - 1 in named and lines[index] - lines[index - 1] == 1
            return _names(rows[index], rows[index - 1] if grouped else None)

        # A block of details above the table may be wider than the table.
        pairs = zip(kinds, cells, strict=True)
        read: list[Kind] = [kind if column[begun:].count() else "text" for kind, column in pairs]

        def merit(index: int) -> tuple[bool, int, int, bool, bool, int]:
            names = _under(names_in(index), read, "number")
            signals = set(map(signal_of, names)) - {None}
            names_time = bool(_under(rows[index], kinds, "stamp"))
            worded = not _is_numbers(rows[index], kinds) or _names_time(rows[index])
            return worded, len(names), len(signals), index + 1 == unit_row, names_time, index

        name_row = max(choices, key=merit)
        names = trimmed(names_in(name_row))
        start = name_row - (names != trimmed(_names(rows[name_row], None)))
        # Numbers below the names are readings, even if their time is missing or unreadable.
        end = 1 + max(
            name_row, unit_row or 0, *(i for i in named if not _is_numbers(rows[i], kinds))
        )
        if header := self._across(rows[:end], start, names, kinds, place):
            return header
        below = () if unit_row is None else rows[unit_row]
        start = min(start, start if unit_row is None else unit_row)
        layout = TableLayout(header=[*map(_pattern, rows[start:end])], columns=names)
        units = {
            name: usual_spelling(cell)
            for name, cell in zip(names_of(layout), below, strict=False)
            if cell and is_unit(cell) and usual_spelling(cell) and not split_unit(name)[1]
        }
        columns = () if names == layout.header[-1] else names
        if every := start == name_row and _period(layout.header[0]):
            columns = names[:every]
        changes = {"units": units, "columns": columns, "repeats_every": every or None}
        return Header(layout.model_copy(update=changes), start)

    def _across(
        self, rows: Sequence[Row], start: int, names: Names, kinds: list[Kind], place: str
    ) -> Header | None:
        if not any(re.match(r".{0,30}\d", name) for name in names) or _has_times_between(kinds):
            return None
        if not (across := Across.of(rows, kinds.index("number"), whole_hours="stamp" in kinds)):
            return None
        first = min(across.times)
        if others := [n for i, n in enumerate(names) if n and i > first and i not in across.times]:
            self._notes.append(f"{place}: left out columns without a time: {', '.join(others)}.")
        subjects = [(i, c) for i, row in enumerate(rows) for c in row if c and signal_of(c)]
        row, subject = subjects[0] if len(subjects) == 1 and not across.groups else (start, "value")
        columns = [*names[:first], "hour" if across.has_hours else "day", tidy(subject)]
        columns = _names([*columns, *["item"] * bool(across.groups)], None)
        header = [*map(_pattern, rows[min(row, start) :])]
        layout = TableLayout(header=header, columns=columns, across=first + 1)
        if not words_of(layout):
            return Header(layout.model_copy(update={"header": ((ANY_CELLS,),) * len(rows)}), 0)
        return Header(layout, min(row, start))


def _period(names: Names) -> int | None:
    """How many columns apart the same long table stands again, such as `Tag, Time, Value`."""
    if not any(TAG_NAME.fullmatch(plain(name)) for name in names[:5]) or names[0] not in names[2:]:
        return None
    every = names.index(names[0], 2)
    return every if names[every:] == names[:-every] else None


def _shape(title: Sequence[Row]) -> str:
    """Titles of one kind of file differ in their numbers."""
    return re.sub(r"\d+", "", str(title))


def _pattern(row: Row) -> Names:
    """Dates in a header change from one export to the next."""
    cells = trimmed(row)
    dates = [index for index, cell in enumerate(cells) if len(cell) < 60 and is_day(cell)]
    return (*cells[: dates[0]], ANY_CELLS, *cells[dates[-1] + 1 :]) if dates else cells


def _kinds(cells: pl.DataFrame, rows: Sequence[Row]) -> list[Kind]:
    """In a short table, times in the header could outvote the numbers below them."""
    voters = [row for row in rows if len(rows) < 20 and any(c and is_number(c) for c in row)]
    return [
        column_kind(column, [cell for row in voters if (cell := row[index])])
        for index, column in enumerate(cells)
    ]


def _count(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _is_data(row: Row, kinds: list[Kind]) -> bool:
    fits = [
        (kind, _fits(cell, kind))
        for cell, kind in zip(row, kinds, strict=True)
        if cell and kind != "text"
    ]
    times_fit = [fit for kind, fit in fits if kind != "number"]
    numbers_fit = [fit for kind, fit in fits if kind == "number"]
    if times_fit:
        return all(times_fit) and any(numbers_fit)
    return 2 * sum(numbers_fit) > len(numbers_fit)


def _fits(cell: str, kind: Kind) -> bool:
    if kind == "stamp" and _DATE_SHAPE.match(cell):
        return True
    return kind != "text" and kind_of(cell) == kind


def _is_numbers(row: Row, kinds: list[Kind]) -> bool:
    cells = _under(row, kinds, "number")
    return 2 * sum(is_number(c) and c.lower() not in SWITCH for c in cells) > len(cells)


def _names_time(row: Row) -> bool:
    return any(cell and TIME_NAME.search(plain(cell)) for cell in row)


def _is_dated(row: Row, kinds: list[Kind]) -> bool:
    return any(map(is_stamp, _under(row, kinds, "stamp")))


def _may_name(row: Row, kinds: list[Kind]) -> bool:
    """Not a row of error strings with a time, and not a lone title."""
    lone_name = kinds.count("number") == 1 and bool(_under(row, kinds, "number"))
    is_range = _has_times_between(kinds) and any(map(is_stamp, _under(row, kinds, "number")))
    return not (_is_dated(row, kinds) or is_range) and (_count(row) > 1 or lone_name)


def _has_times_between(kinds: list[Kind]) -> bool:
    """Where the values have stamps of their own, a date above them is only the export's range."""
    return bool(re.search("number.*stamp.*number", "".join(kinds)))


def _is_units(row: Row, kinds: list[Kind]) -> bool:
    """`time, pH, T` are names, but `gpm, MGD` beside no name for the time are units."""
    cells = _under(row, kinds, "number")
    units = [cell for cell in cells if is_unit(cell)]
    timeless = "stamp" in kinds and all(map(is_stamp, _under(row, kinds, "stamp")))
    return 2 * len(units) >= len(cells) > 0 and (timeless or not "".join(units).isalpha())


def _under(row: Row, kinds: list[Kind], kind: Kind) -> list[str]:
    return [cell for cell, its_kind in zip(row, kinds, strict=True) if cell and its_kind == kind]


def _names(row: Row, groups: Row | None) -> list[str]:
    """A merged cell above stands in for a missing name, or completes one such as `Ash`."""
    counts = Counter(row)
    names, group = [], ""
    for cell, above in zip(row, groups or [None] * len(row), strict=True):
        group = above or group
        joined = f"{group} {cell}"
        if not cell:
            name = above or ""
        elif counts[cell] > 1:
            name = group if group and VALUE_NAME.fullmatch(plain(cell)) else joined
        else:
            name = joined if signal_of(joined) and not signal_of(cell) else cell
        names.append(tidy(name))
    return [
        f"{name} #{twins + 1}" if name and (twins := names[:index].count(name)) else name
        for index, name in enumerate(names)
    ]
