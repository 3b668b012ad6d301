"""A lab's workbook is entered row by row. A row that was entered before changes nothing."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flotdose.errors import InputError
from flotdose.settings.signals import CLEAN_ASH, CLEAN_ASH_LAB
from flotdose.settings.tags import SAMPLED
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.frames import in_percent
from flotdose_adapters.history.names import find_column, matching
from flotdose_adapters.history.series import History, results
from flotdose_adapters.journal.records import Event
from flotdose_adapters.lab.desk import Desk, Entry, Outlier
from flotdose_adapters.times import local
from flotdose_adapters.translation import tr

MOST_RESULTS = 20_000
"""Half a year of hourly samples is under this."""


class Imported(NamedTuple):
    """What became of a workbook's results."""

    entered: int
    known: int
    refusals: list[str]
    has_outliers: bool


def entries_of(path: Path, sheet: History, desk: Desk, names: HistoryConfig) -> list[Entry]:
    """A result each, in the order sampled. A row's time is when its sample was taken."""
    if not sheet.timed:
        raise InputError(tr("{path}: no column holds the sampling times. Add one", path=path))
    columns = dict(_columns(sheet, desk, names))
    if not columns:
        found, wanted = ", ".join(sheet.series), ", ".join(desk.fields())
        raise InputError(
            tr(
                "{path}: it has the columns {found}. Name them like {wanted}",
                path=path,
                found=found,
                wanted=wanted,
            )
        )
    entries = []
    for name, column in columns.items():
        series = in_percent(name, sheet.series[column])
        sampled, values, span_s = series.times + series.span_s, series.values, series.span_s
        own = matching(name + SAMPLED, sheet.sampling_times) or [*sheet.sampling_times][:1]
        if own:  # The rows are stamped when reported, and another column tells the sampling.
            times = sheet.sampling_times[own[0]]
            stamps, values, told = results(series, times)
            sampled, span_s = np.where(np.isnan(told), stamps, told), times.span_s
        rows = zip(sampled.tolist(), values.tolist(), strict=True)
        entries += [Entry({name: round(v, 9)}, t, span_s or None, file=path.name) for t, v in rows]
    if len(entries) > MOST_RESULTS:
        raise InputError(
            tr(
                "{path}: over {most} results. Split it, or make it the config's history",
                path=path,
                most=MOST_RESULTS,
            )
        )
    return sorted(entries, key=lambda entry: entry.sampled or 0)


def unread(sheet: History, desk: Desk, names: HistoryConfig) -> Iterator[str]:
    """The cells of the assays' columns that hold something, but no result."""
    for _, column in _columns(sheet, desk, names):
        for reason, count in sheet.series[column].left_out.items():
            yield tr(
                "{column}: {count} left out: {reason}", column=column, count=count, reason=reason
            )


def _columns(sheet: History, desk: Desk, names: HistoryConfig) -> Iterator[tuple[str, str]]:
    for field in desk.fields():
        for name in (CLEAN_ASH_LAB, CLEAN_ASH) if field == desk.clean_ash else (field,):
            spelt = (each for each in (names.columns.get(name), name) if each)
            if wanted := next((each for each in spelt if matching(each, sheet.series)), None):
                yield field, find_column(wanted, sheet.series)
                break


def import_entries(
    desk: Desk, entries: list[Entry], by: str, now: float, *, confirmed: bool
) -> Imported:
    """A result that is refused keeps out no other."""
    by_sample: dict[tuple[float, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        by_sample[entry.sampled or 0, next(iter(entry.values))].append(entry)
    entered, known, refusals, has_outliers = 0, 0, [], False
    with desk.session(min(by_sample)[0], max(by_sample)[0], by, now) as session:
        for (sampled, name), (entry, *others) in by_sample.items():
            try:
                if any(other.values != entry.values for other in others):
                    raise InputError(tr("{assay} has several values. Keep one", assay=name))
                is_new = not _was_imported(entry, name, session.at(sampled))
                changed = is_new and session.enter(entry._replace(confirmed=confirmed)).events
                entered, known = entered + bool(changed), known + (not changed)
            except InputError as refusal:
                refusals.append(f"{local(sampled)}: {refusal}")
                has_outliers |= isinstance(refusal, Outlier)
    return Imported(entered, known, refusals, has_outliers)


def _was_imported(entry: Entry, name: str, events: list[Event]) -> bool:
    """Then a person may have corrected or withdrawn it since, and the file must not undo that."""
    imported = [event.value for event in events if event.file and event.signal == name]
    return imported[-1:] == [entry.values[name]]
