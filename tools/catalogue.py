"""`make translations` runs this script, to gather the texts and compile their translations."""

import ast
import io
import sys
from collections.abc import Iterator
from pathlib import Path

import jinja2
from babel.messages import Catalog, mofile, pofile
from jinja2.ext import extract_from_ast

from flotdose.alarms import Alarm, Severity
from flotdose.control.modes import Mode
from flotdose.intake.feed import FeedState
from flotdose.intake.readings import Quality
from flotdose.limits import Limit
from flotdose.settings import signals, tags
from flotdose.strategies.base import Basis
from flotdose_adapters.translation import DOMAIN, ENGLISH, LANGUAGES, LOCALES, TERM
from flotdose_adapters.wording import DOSERS, MODES, WORDING

TRANSLATED = [code for code in LANGUAGES if code != ENGLISH]
OTHER_TERMS = (
    "up",
    "down",
    "no_alarm",
    "not running",
    "doses in use",
    "strategy",
    "console",
    "ledger",
    "unknown",
)
"""These are names that no table lists."""


def po_path(code: str) -> Path:
    return LOCALES / code / "LC_MESSAGES" / f"{DOMAIN}.po"


def gathered(code: str) -> Catalog:
    """A language's catalogue, with exactly the texts that the code has now."""
    template = Catalog()
    for text in _texts():
        template.add(text)
    for name in _terms():
        template.add(name, context=TERM)
    with po_path(code).open("rb") as file:
        catalogue = pofile.read_po(file)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    for message in catalogue:
        message.flags.discard("python-format")  # Babel takes "10% more" for a placeholder.
    return catalogue


def missing(catalogue: Catalog) -> list[str]:
    return [str(each.id) for each in catalogue if each.id and (each.fuzzy or not each.string)]


def compiled(catalogue: Catalog) -> bytes:
    mofile.write_mo(file := io.BytesIO(), catalogue)
    return file.getvalue()


def _texts() -> Iterator[str]:
    """Those in the tables, and each that stands in a call of `tr` or `Text`."""
    for alarm in Alarm:
        yield from filter(None, alarm.value[3:])
    yield from (*WORDING.values(), *MODES.values(), *DOSERS.values())
    for path in sorted(LOCALES.parent.rglob("*.py")):
        # Before Python 3.12, Babel's own reader would miss a call within an f-string.
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(ast.Name("tr" | "Text"), [ast.Constant(str(text))]):
                    yield text
    for path in sorted(LOCALES.parent.rglob("*.html")):
        template = jinja2.Environment().parse(path.read_text("utf-8"))
        calls = extract_from_ast(template, ["tr"], babel_style=False)
        yield from (str(texts[0]) for _, _, texts in calls if texts)


def _terms() -> Iterator[str]:
    for table in (Mode, Alarm, FeedState, Quality, Limit, Basis):
        yield from map(str, table)
    yield from (severity.name.lower() for severity in Severity)
    yield from (*signals.KNOWN_SIGNALS, signals.FROTHER, signals.COLLECTOR)
    yield from (tags.ENABLE, tags.PLC_HEARTBEAT, tags.ASH_TARGET, tags.GRADE, *OTHER_TERMS)


if __name__ == "__main__":
    complaints = []
    for code in TRANSLATED:
        catalogue, path = gathered(code), po_path(code)
        with path.open("wb") as file:
            pofile.write_po(file, catalogue, width=0, ignore_obsolete=True)
        path.with_suffix(".mo").write_bytes(compiled(catalogue))
        complaints += [f"{path}: fill in the msgstr of {text!r}" for text in missing(catalogue)]
    sys.exit("\n".join(complaints) or 0)
