"""An entry is passed on to the service, if that runs, and its author is told what became of it."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flotdose.errors import InputError
from flotdose_adapters.lab.desk import Change, Desk, Entry
from flotdose_adapters.runtime.client import TIMEOUT_S, NotLive, ask, time_of
from flotdose_adapters.times import duration, local
from flotdose_adapters.translation import term, tr


def time_at(directory: Path) -> float:
    """The service's time or, without one, this computer's."""
    with suppress(NotLive):
        return time_of(ask(directory, "status"))
    return time.time()


def passed_on(directory: Path) -> str:
    """Waits until a control step has the ledger's news. Returns what to say if none will."""
    try:
        ask(directory, "lab", TIMEOUT_S + 2 * ask(directory, "status")["cycle_s"])
    except InputError as silence:
        return tr("It is stored, and will count once the service is back: {why}.", why=silence)
    return ""


def entered(desk: Desk, directory: Path, entry: Entry, by: str, now: float) -> str:
    change = desk.enter(entry, by, now)
    if not change.events:
        return tr("Nothing has changed: the ledger says so already.")
    waiting = passed_on(directory)
    return "\n".join(filter(None, [*_receipt(desk, change, now, waits=bool(waiting)), waiting]))


def _receipt(desk: Desk, change: Change, now: float, *, waits: bool) -> Iterator[str]:
    last = {event.signal: event for event in change.events}
    for name, event in last.items():
        old, age_s = change.before.get(name), max(0.0, now - event.sampled)
        if event.value is None:
            assert old
            yield tr(
                "{assay} = {value:g}, sampled {time}, is withdrawn.",
                assay=term(name),
                value=old.value,
                time=local(old.sampled),
            )
            continue
        result = tr(
            "{assay} = {value:g}, sampled {time}, {age} ago",
            assay=term(name),
            value=event.value,
            time=local(event.sampled),
            age=duration(age_s),
        )
        yield (
            tr("The ledger has {result}.", result=result)
            if waits
            else tr("The service has {result}.", result=result)
        )
        if old and old.value != event.value:
            yield tr("It replaces {value:g}.", value=old.value)
    news = [e for e in last.values() if e.value is not None and e.signal not in change.before]
    if news and all(now - each.sampled > desk.assays[each.signal].stale_s for each in news):
        yield tr("Results are stale by that age, so check that the time is right.")
    yield tr("It is sample {sample} in the list.", sample=change.events[0].sample)
