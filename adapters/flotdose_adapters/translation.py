"""Text for people is translated by gettext. It is English, except within `speaking`."""

import gettext
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Self

DOMAIN = "flotdose"
LOCALES = Path(__file__).with_name("locale")
ENGLISH = "en"
LANGUAGES = {ENGLISH: "English", "zh": "中文"}
"""Each has its own name for itself."""
TERM = "term"
"""The context of names that programs read too: modes, alarms, signals and so on."""

_SPELLINGS = {
    "plc": "PLC",
    "opcua": "OPC UA",
    "mqtt": "MQTT",
    "modbus": "Modbus",
    "sparkplug": "Sparkplug",
}
_current = ContextVar("language", default=ENGLISH)


def language() -> str:
    return _current.get()


@contextmanager
def speaking(code: str) -> Iterator[None]:
    """It holds for this thread or task alone, so the log stays English meanwhile."""
    token = _current.set(first_known([code]))
    try:
        yield
    finally:
        _current.reset(token)


def first_known(tags: Iterable[str]) -> str:
    """The first language that we have, among tags like zh-CN or zh_CN.UTF-8."""
    codes = (re.split(r"\W|_", tag.strip().lower())[0] for tag in tags)
    return next((code for code in codes if code in LANGUAGES), ENGLISH)


def locale_language() -> str:
    """The variables count in gettext's order."""
    values = map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    return first_known(next(filter(None, values), "").split(":"))


def tr(message: str, /, **values: object) -> str:
    """The message in the current language, with the values in its {fields}."""
    return _catalogue(language()).gettext(message).format(**values)


class Text(str):
    """An English sentence that can be translated later, by whoever shows it."""

    message: str
    values: dict[str, object]

    def __new__(cls, message: str, /, **values: object) -> Self:
        text = super().__new__(cls, message.format(**values))
        text.message, text.values = message, values
        return text

    def translated(self) -> str:
        values = {k: v.translated() if isinstance(v, Text) else v for k, v in self.values.items()}
        return tr(self.message, **values)


def text_of(error: BaseException) -> str:
    """Like `str`, but a `Text` stays one."""
    return error.args[0] if error.args and isinstance(error.args[0], Text) else str(error)


def term(name: str) -> str:
    """A name like `clean_ash` in the current language. One that a site made up stays as it is."""
    return _catalogue(language()).pgettext(TERM, name)


def label(name: str) -> str:
    """A term as a heading: `plc_lost` is `PLC lost`. Letter case that a site chose is kept."""
    text = spelt(term(name).replace("_", " "))
    return text[:1].upper() + text[1:] if text[1:2].islower() else text


def spelt(text: str) -> str:
    return re.sub(rf"\b({'|'.join(_SPELLINGS)})\b", lambda word: _SPELLINGS[word[0]], text)


@cache
def _catalogue(code: str) -> gettext.NullTranslations:
    return gettext.translation(DOMAIN, LOCALES, [code], fallback=code == ENGLISH)
