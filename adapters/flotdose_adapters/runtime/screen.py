"""A service's status is laid out for a terminal, in the current language."""

from collections.abc import Iterator
from typing import Any
from unicodedata import east_asian_width

from click import style

from flotdose_adapters.runtime.client import time_of
from flotdose_adapters.times import duration, local
from flotdose_adapters.translation import spelt, term, tr
from flotdose_adapters.wording import DOSERS

_COLOURS = {"auto": "green", "hold": "yellow", "shed": "red", "warning": "yellow", "error": "red"}
# A positive width sets a cell to the right.
_INPUT_WIDTHS = (-21, 9, -8, 9, 0, 0)
_DOSE_WIDTHS = (-21, 9, -8, 9, 6, 8, 8, 0, 0)


def screen(status: dict[str, Any]) -> str:
    if not status["live"]:
        return f"{style(tr('NOT LIVE'), fg='red', bold=True)}: {status['why']}"
    parts = (_heading, _inputs, _doses, _explanation, _learnt, _alarms)
    blocks = ("\n".join(line.rstrip() for line in part(status)) for part in parts)
    return "\n\n".join(filter(None, blocks))


def _heading(status: dict[str, Any]) -> Iterator[str]:
    yield tr(
        "{mode} ({reason}) at {time}",
        mode=style(term(status["mode"]).upper(), fg=_COLOURS.get(status["mode"]), bold=True),
        reason=status["reason"],
        time=local(time_of(status), "%F %T %Z"),
    )
    yield tr(DOSERS[status["doser"]])
    facts = [tr("grade {name}", name=status["grade"])] if status.get("grade") else []
    facts += [tr("ash target {ash:g}", ash=status["target"])] if status["target"] else []
    facts += [
        tr("feed {state}", state=term(status["feed"])),
        tr("basis: {basis}", basis=term(status["basis"])),
        tr("model {version}", version=status["model_version"]),
    ]
    facts += [tr("learning frozen")] if status["learning_frozen"] else []
    facts += [f"{spelt(name)} {term(state)}" for name, state in status["links"].items()]
    yield tr(", ").join(facts)


def _inputs(status: dict[str, Any]) -> Iterator[str]:
    header = tr("input"), tr("value"), tr("unit"), tr("age"), "", tr("quality")
    yield style(_line(_INPUT_WIDTHS, *header), bold=True)
    for name, each in status["inputs"].items():
        quality = style(each["quality"], fg="yellow" if name in status["not_good"] else None)
        age = "-" if each["age_s"] is None else duration(each["age_s"])
        yield _line(
            _INPUT_WIDTHS, term(name), _number(each["value"]), each["unit"], age, "", quality
        )


def _doses(status: dict[str, Any]) -> Iterator[str]:
    header = [tr("dose"), tr("in use"), tr("unit"), tr("measured"), "g/t"]
    header += [tr("setpoint"), tr("advised"), "", tr("limit")]
    yield style(_line(_DOSE_WIDTHS, *header), bold=True)
    for name, each in status["doses"].items():
        keys = "in_use", "flow", "gpt", "setpoint", "advised"
        in_use, *others = (_number(each[key]) for key in keys)
        limit = term(each["limit"] or "")
        yield _line(_DOSE_WIDTHS, term(name), in_use, each["unit"], *others, "", limit)


def _explanation(status: dict[str, Any]) -> Iterator[str]:
    explanations = (each["explanation"] for each in status["doses"].values())
    yield from (explanation["words"] for explanation in explanations if explanation)
    yield from status["outlook"]


def _learnt(status: dict[str, Any]) -> Iterator[str]:
    yield style(tr("What it has learnt"), bold=True)
    yield from status["learnt"]


def _alarms(status: dict[str, Any]) -> Iterator[str]:
    if not status["alarms"]:
        yield tr("No alarms.")
    for alarm in status["alarms"]:
        names = term(alarm["severity"]).upper(), term(alarm["alarm"]), spelt(term(alarm["subject"]))
        title = style(" ".join(names).strip(), fg=_COLOURS.get(alarm["severity"]), bold=True)
        yield f"{title}: {alarm['detail'] or alarm['happened']}"
        yield f"  {alarm['do']}"
        if alarm["engineer"]:
            yield "  " + tr("For the engineer: {action}", action=alarm["engineer"])


def _line(widths: tuple[int, ...], *cells: str) -> str:
    """A Chinese character takes two columns."""
    padded = []
    for width, cell in zip(widths, cells, strict=True):
        room = abs(width) - sum(east_asian_width(character) in "WF" for character in cell)
        padded.append(cell.rjust(room) if width > 0 else cell.ljust(room))
    return " ".join(padded)


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if 1000 <= abs(value) < 1e8 else f"{value:.4g}"
