"""Each column of a table gets its part: time, tag, value, quality, or none."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from flotdose.errors import InputError
from flotdose_adapters.history.cells import codes, filled, words
from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.guess.quality import good_codes, judged, quality_columns
from flotdose_adapters.history.guess.stamping import stamping
from flotdose_adapters.history.guess.tags import UNIT_NAME, tag_columns
from flotdose_adapters.history.guess.times import dated, day_start, time_columns
from flotdose_adapters.history.layout import TableLayout
from flotdose_adapters.history.names import (
    bare_values,
    is_bare,
    listed,
    matching,
    plain,
    signal_of,
)
from flotdose_adapters.history.tables import Table, column_kind, is_unnamed
from flotdose_adapters.history.values import row_times, shown_marks, tags_of, totals

NAMING_OPTIONS = ("time_column", "tag_column", "value_column", "quality_column")


class Told(NamedTuple):
    """The columns that those options name."""

    times: list[str]
    tags: list[str]
    values: list[str]
    qualities: list[str]


def check_named(tables: list[Table], options: ReadOptions) -> None:
    for option in NAMING_OPTIONS:
        for name in listed(getattr(options, option)):
            if name not in ("none", "sheet") and not any(_told(table, name) for table in tables):
                raise InputError(
                    f"{tables[0].place}: no column {name!r} for --{option.replace('_', '-')}. "
                    f"It has: {', '.join(tables[0].cells.columns)}."
                )


def describe(table: Table, options: ReadOptions, notes: list[str]) -> TableLayout:
    """What the options say of a column comes before any guess."""
    told = Told(*(_told(table, getattr(options, option)) for option in NAMING_OPTIONS))
    qualities = told.qualities
    if not qualities and options.quality_column != "none":
        qualities = [n for n in quality_columns(table) if not any(n in each for each in told)]
    kinds = {c.name: column_kind(c) for c in table.cells if c.count() and c.name not in qualities}
    kinds |= dict.fromkeys(told.values, "number")

    free = {name: kind for name, kind in kinds.items() if name not in (*told.tags, *told.values)}
    columns = time_columns(table, free, told.times)
    timed, order = dated(table, columns, options, notes)
    times = {names[-1]: each for names, each in timed.items()}
    taken = {name for names in columns for name in names}
    kinds = {n: kind for n, kind in kinds.items() if n not in taken and kind in ("number", "text")}
    numbers = [name for name in kinds if kinds[name] == "number"]
    by_time, sampled = stamping(table, times, numbers, told.times, notes)
    main = next(iter(by_time))

    tags, merged = told.tags, told.tags
    if not tags:
        total = totals(table, {*kinds} if main else {*numbers[1:]})
        wall_s = times[main].wall_s if main else row_times(total)
        counted = np.isfinite(wall_s) & ~filled(total)
        labels = tag_columns(table, kinds, wall_s, counted, options.tag_column, notes)
        tags, merged = [x.name for x in labels], [x.name for x in labels if x.merged]
    series = tags_of(table, (*tags,), (*merged,))
    numbers = [name for name in numbers if name not in tags]
    bare = bare_values(numbers, table.layout.units) if tags else []
    values = told.values or bare or numbers
    # A historian may have a column for each type of value, and fill one of them in each row.
    cells = sum(table.cells[name].count() for name in values)
    alone = bool(tags) and (len(values) == 1 or (bool(bare) and cells <= len(series)))
    quality = judged(table, qualities, values, long=bool(bare))
    quality = quality or dict.fromkeys(told.qualities, values)
    texts = [name for name in kinds if name not in (*numbers, *tags)]
    unit = next((name for name in texts if UNIT_NAME.fullmatch(plain(name))), None)
    _note_unused(table, {*taken, *values, *tags, *quality, unit}, notes)

    marks = Counter(shown_marks(table, values).values()).most_common(1)
    stamped = {time: [name for name in by_time[time] if name in values] for time in by_time}
    start = main and day_start(table, main, times[main], codes(series), options.day_start)
    parts = {
        "values": {time: names for time, names in stamped.items() if names},
        "dates": {n[-1]: n[:-1] for n in timed if n[1:] and n[-1] in (*by_time, *sampled)},
        "sampled": sampled,
        "tags": tags,
        "merged": merged,
        "tags_name_values": alone and not _completes(values[0], words(series)),
        "unit_column": unit if len(values) == 1 else None,
        "quality": quality,
        "good": good_codes(table, quality, alike=not bare and len(values) > 1),
        "day_start": start or None,
        "date_order": order,
        "decimal": options.decimal or (marks[0][0] if marks else None),
    }
    return TableLayout.model_validate(table.layout.model_dump() | parts)


def _note_unused(table: Table, used: set[str | None], notes: list[str]) -> None:
    unused = [c.name for c in table.cells if c.count() or not is_unnamed(c.name)]
    if unused := [name for name in unused if name not in used]:
        notes.append(f"{table.place}: left out columns without measurements: {', '.join(unused)}.")


def _told(table: Table, option: str | None) -> list[str]:
    """The columns that an option such as `a,b` names."""
    return [name for each in listed(option) for name in matching(each, table.cells.columns)[:1]]


def _completes(column: str, tags: list[str]) -> bool:
    """Whether the tags alone would not say what is measured, as with `Clean` over `Ash`."""
    names = [column, *(f"{tag} {column}" for tag in tags[:50] if not signal_of(tag))]
    return not is_bare(column) and any(map(signal_of, names))
