"""The screens are rendered here, from templates, in the current language. All text is escaped."""

import time
from collections.abc import Callable
from datetime import date
from pathlib import Path
from urllib.parse import quote

import jinja2

from flotdose.errors import InputError
from flotdose_adapters.dashboard.banks import Bank
from flotdose_adapters.explaining import decimals_for
from flotdose_adapters.journal.database import JOURNAL, opened
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.journal.period import before_installation, period_of
from flotdose_adapters.journal.trend import Trend
from flotdose_adapters.reports import charts, shift
from flotdose_adapters.runtime.client import time_of
from flotdose_adapters.shifts import shifts_between, shifts_on
from flotdose_adapters.times import duration, local
from flotdose_adapters.translation import LANGUAGES, label, language, term, tr
from flotdose_adapters.typed import LISTED
from flotdose_adapters.wording import DOSERS, MODES

SPANS_H = (1, 8, 24, 168, 720)
SHIFT_H = 8
LISTED_H, MOST_LISTED = 24, 200
"""The list of samples reaches back as far as the trends, and a day at least."""
REPORTS = Path(charts.__file__).parent


class NoSuchShift(InputError):
    """The address names no day, or no configured shift."""


def render(template: str, **context: object) -> str:
    return _TEMPLATES.get_template(template).render(context)


def trends(bank: Bank, hours: int) -> str:
    """They end now, so that the time since a service died shows as a gap."""
    status, context = bank.status(), {"hours": hours, "base": f"/banks/{_segment(bank.name)}"}
    try:
        if not (path := bank.directory() / JOURNAL).exists():
            raise InputError(tr("Nothing has been recorded yet."))
        with opened(path) as database:
            end = time_of(status) if status["live"] else max(time.time(), database.span()[1])
            trend = Trend(database, Ledger(path.parent, bank.config()), end - 3600 * hours, end)
            return render("trends.html", figure=charts.of_journal(trend), **context)
    except (InputError, OSError) as error:
        return render("trends.html", figure=None, trouble=str(error), **context)


def samples(bank: Bank, hours: int, may_change: bool) -> str:
    try:
        desk = bank.desk()
        listed = desk.listed(bank.now() - 3600 * max(hours, LISTED_H))[:MOST_LISTED]
    except (InputError, OSError) as error:
        return render("message.html", text=str(error))
    used = {each.signal for sample in listed for each in (*sample.results.values(), *sample.struck)}
    columns = [name for name in dict.fromkeys([*desk.fields(), *desk.assays]) if name in used]
    return render("samples.html", samples=listed, columns=columns, may_change=may_change)


def shift_choice(bank: Bank) -> dict[str, object]:
    """The shifts of a day, and the start of the last that has finished."""
    try:
        config, now = bank.config(), bank.now()
    except InputError:
        return {"shifts": ()}
    last = shifts_between(now - 2 * 86400, now, config)[-2]
    return {"shifts": config.shifts.starts, "last_shift": last[0]}


def shift_report(bank: Bank, day: str, shift: str) -> str:
    config = bank.config()
    try:
        start, end = shifts_on(date.fromisoformat(day), config)[shift]
    except (ValueError, KeyError, OverflowError):
        raise NoSuchShift(tr("There is no such shift.")) from None
    return report(bank, 0, start, end)


def report(bank: Bank, hours: int, start: float | None = None, end: float | None = None) -> str:
    directory, config = bank.directory(), bank.config()
    with (
        period_of(directory, config, start, end, 3600 * hours) as period,
        before_installation(directory, config) as before,
    ):
        return shift.shift_page(bank.name, period, before)


def trends_last_s(hours: int) -> int:
    """How long viewers share one drawing. A point of a long trend takes many minutes to fill."""
    return 3 if hours <= 24 else 30


def _segment(name: str) -> str:
    return quote(name, safe="")


def _figure(value: float | None, decimals: int | None = None) -> str:
    if value is None:
        return "–"
    return f"{value:.{decimals_for(abs(value)) if decimals is None else decimals}f}"


def _each_time(function: Callable[..., object]) -> Callable[..., object]:
    """Jinja would filter a constant only once, in whichever language came first."""
    return jinja2.pass_context(lambda _, *arguments: function(*arguments))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([Path(__file__).with_name("templates"), REPORTS]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {f.__name__: _each_time(f) for f in (duration, label, local, term, time_of)}
_TEMPLATES.filters |= {"figure": _figure, "segment": _segment}
_TEMPLATES.globals |= {
    "LISTED": LISTED,
    "tr": tr,
    "language": language,
    "trends_last_s": trends_last_s,
}
_TEMPLATES.globals |= {"LANGUAGES": LANGUAGES, "DOSERS": DOSERS, "MODES": MODES, "SPANS_H": SPANS_H}
