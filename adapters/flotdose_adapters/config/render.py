"""A config as a commented TOML file. `##` explains; a key behind `#` shows its default."""

import textwrap
from collections.abc import Iterator
from typing import Any

from flotdose_adapters.config.render_keys import Key, config_keys, toml, toml_key
from flotdose_adapters.config.schema import Config

LEGEND = "`##` explains. A key behind `#` is not set, and shows its default if it has one."


def document(config: Config) -> dict[str, Any]:
    """The keys that are set, as plain data that `Config.model_validate` takes back."""
    return config.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def render_config(config: Config, heading: str = "") -> str:
    given = document(config)
    lines = [line for text in (*heading.splitlines(), LEGEND) for line in _comment(text)]
    for key in config_keys():
        if key.entry:  # the first entry explains the keys for all
            for place, (name, entry) in enumerate(given[key.name].items()):
                lines += _table(key.entry, f"{key.name}.{toml_key(name)}", entry, brief=place > 0)
        else:
            optional = key.default is None and key.name not in given
            lines += _table(key, key.name, None if optional else given.get(key.name, {}))
    return "\n".join(lines) + "\n"


def _table(key: Key, path: str, given: dict[str, Any] | None, brief: bool = False) -> Iterator[str]:
    """A table that is not `given` is written behind `#`, to be filled in."""
    yield ""
    yield from [] if brief else _comment(key.doc)
    yield f"# [{path}]" if given is None else f"[{path}]"
    if key.entry:
        yield from (f"{toml_key(name)} = {toml(value)}" for name, value in (given or {}).items())
    for each in key.keys:
        is_set = given is not None and each.name in given
        if each.is_table or (brief and not is_set):
            continue
        yield from [] if brief else _comment(each.doc)
        if given and is_set:
            yield f"{each.name} = {toml(given[each.name])}"
        else:
            yield f"# {each.name} = {'' if each.default is None else toml(each.default)}".rstrip()
    for each in key.keys:
        if each.is_table:
            inner = None if given is None else given.get(each.name, {})
            yield from _table(each, f"{path}.{each.name}", inner)


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return [f"## {line}" for line in textwrap.wrap(printable, 97)]
