"""A config is written as commented TOML, with the explanations that its models hold."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import tomlkit

from flotdose.settings.signals import KNOWN_SIGNALS
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.layout import Layout

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_KINDS = {"string": "text", "boolean": "true or false", "array": "list", "object": "table"}

ORDER = ("control", "target", "reagents", "signals")
"""What a user must check comes first."""
IMPLIED = ("role", "essential", "assay")
"""A known signal's name already says these."""
REFERENCE = "Every other key has a default. docs/config.md lists them all."
LINKS = """
## Wire the tags on one link or more. `flotdose browse URL` lists lines to paste.
# [opcua]
# url = "opc.tcp://plc:4840"
# [opcua.tags]
# feed_flow = "nsu=urn:plc;s=Feed.Flow"
"""


@dataclass(frozen=True)
class Key:
    """The facts of one config key, for a comment or the reference."""

    name: str
    doc: str
    values: str  # what it accepts, in words
    default: Any
    required: bool
    keys: tuple["Key", ...] = ()  # if it is a section
    entry: "Key | None" = None  # if it is a table whose names are the user's

    @property
    def is_table(self) -> bool:
        return bool(self.keys or self.entry)


@cache
def config_keys() -> tuple[Key, ...]:
    schema = Config.model_json_schema()
    return _key("", schema, True, schema["$defs"]).keys


def toml_key(name: str) -> str:
    return tomlkit.key(name).as_string()


def toml(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, dict):
        pairs = (f"{toml_key(key)} = {toml(each)}" for key, each in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    if isinstance(value, str):  # single quotes spare a node id or a Windows path its backslashes
        literal = ('"' in value or "\\" in value) and "'" not in value and value.isprintable()
        return tomlkit.string(value, literal=literal).as_string()
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return str(tomlkit.item(int(value) if whole else value).as_string())


def _key(name: str, given: dict[str, Any], required: bool, models: dict[str, Any]) -> Key:
    schema = given.get("anyOf", [{}])[0] | given  # of `X | None`, the X
    schema = models.get(schema.get("$ref", "").rpartition("/")[2], {}) | schema
    keys = tuple(
        _key(key, each, key in schema.get("required", ()), models)
        for key, each in schema.get("properties", {}).items()
    )
    entry = schema.get("additionalProperties") or next(
        iter(schema.get("patternProperties", {}).values()), None
    )
    return Key(
        name,
        " ".join(schema.get("description", "").split()),
        _values(schema),
        schema.get("default"),
        required,
        keys,
        _key("NAME", entry, False, models) if entry else None,
    )


def _values(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(f"`{toml(choice)}`" for choice in schema["enum"])
    kind = "path" if schema.get("format") == "path" else schema.get("type", "")
    bounds = [f"{sign} {schema[bound]:g}" for bound, sign in _BOUNDS.items() if bound in schema]
    return f"{_KINDS.get(kind, kind)} {', '.join(bounds)}".strip()


def document(config: Config) -> dict[str, Any]:
    """The keys that are set, as plain data that `Config.model_validate` takes back."""
    return config.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def render_config(config: Config, heading: str = "") -> str:
    """Only the keys that are set are written, each explained where it first stands."""
    given, explained = document(config), set[str]()
    for name, signal in given["signals"].items():
        usual = KNOWN_SIGNALS.get(name, {})
        for key in [key for key in IMPLIED if key in usual and signal.get(key) == usual[key]]:
            del signal[key]
    keys = {key.name: key for key in config_keys()}
    lines = [line for text in (*heading.splitlines(), REFERENCE) for line in _comment(text)]
    for name in (name for name in dict.fromkeys([*ORDER, *keys]) if given.get(name)):
        lines += _table(keys[name], name, given[name], explained)
    return "\n".join(lines) + "\n" + ("" if config.link_sections() else LINKS)


def render_layout(layout: Layout) -> str:
    """The lines of a config that hold it, without comments."""
    history = next(key for key in config_keys() if key.name == "history")
    lines = _table(history, "history", {"layout": layout.as_data()}, set())
    return "\n".join(line for line in lines if not line.startswith("#"))


def _table(key: Key, path: str, given: dict[str, Any], explained: set[str]) -> Iterator[str]:
    if key.entry and key.entry.keys and key.name != "tags":  # A tag stays on one line.
        for name, table in given.items():
            yield from _table(key.entry, f"{path}.{toml_key(name)}", table, explained)
        return
    if key.entry or not given or any(e.name in given and not e.is_table for e in key.keys):
        yield f"\n[{path}]"
    if key.entry:
        yield from (f"{toml_key(name)} = {toml(value)}" for name, value in given.items())
    for each in key.keys:
        if each.name in given and not each.is_table:
            yield from [] if each.doc in explained else _comment(each.doc)
            explained.add(each.doc)
            yield f"{each.name} = {toml(given[each.name])}"
    for each in key.keys:
        if each.is_table and given.get(each.name):
            yield from _table(each, f"{path}.{each.name}", given[each.name], explained)


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return [f"## {line}" for line in textwrap.wrap(printable, 97)]
