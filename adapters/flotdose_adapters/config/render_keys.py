"""The config's keys as a tree, from the models, for a commented file and the reference."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import tomlkit

from flotdose_adapters.config.schema import Config

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_KINDS = {"string": "text", "boolean": "true or false", "array": "list", "object": "table"}


@dataclass(frozen=True)
class Key:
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
