"""The `[mqtt]` section. A preset is only the paths and template of a known gateway."""

import json
import re
from collections.abc import Callable, Mapping
from string import Template
from typing import Annotated, Any, ClassVar, Literal, Self

import jmespath
from pydantic import AfterValidator, Field, PositiveFloat, field_validator, model_validator

from flotdose.settings.tags import Tag
from flotdose_adapters.links.config import LoginConfig, SecretPath, Wire
from flotdose_adapters.paths import ConfigPath

SPARKPLUG = "spBv1.0"
PLACEHOLDERS = ("value", "time", "time_ms", "sequence", "uuid")


def kepware(tag_id: str) -> dict[str, str]:
    """The IoT Gateway's standard template. A message may hold several values of one tag."""
    latest = f"last_with(values, 'id', {_literal(tag_id)})"
    return {
        "path": f"{latest}.v",
        "quality": f"{latest}.q",
        "time": f"{latest}.t",
        "published": "timestamp",
        "template": f'[{{"id": {_in_template(tag_id)}, "v": $value}}]',
    }


def neuron(tag_id: str) -> dict[str, str]:
    """Both of Neuron's upload formats, "values" and "tags". Groups may share a topic."""
    if tag_id.count("/") < 2:
        raise ValueError('id: for "neuron", write it as "node/group/tag"')
    node, group, tag = tag_id.split("/", 2)
    own = f"[@][?node == {_literal(node)} && group == {_literal(group)}] | [0]"
    key, entry = json.dumps(tag), f"last_with(tags, 'name', {_literal(tag)})"
    return {
        "path": f"{own} | not_null(values.{key}, {entry}.value)",
        "quality": f"{own} | not_null(errors.{key}, {entry}.error, `0`) == `0`",
        "time": "timestamp",
        "template": (
            f'{{"uuid": "$uuid", "node": {_in_template(node)}, "group": {_in_template(group)}, '
            f'"tag": {_in_template(tag)}, "value": $value}}'
        ),
    }


PRESETS: dict[str, Callable[[str], dict[str, str]]] = {"kepware": kepware, "neuron": neuron}


def _literal(text: str) -> str:
    return "`" + json.dumps(text).replace("`", "\\`") + "`"


def _in_template(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("$", "$$")


def _check_topic(topic: str) -> str:
    if not re.fullmatch(r"[^+#\x00-\x1f]{1,1000}", topic):
        raise ValueError("name one topic, without the wildcards + and #")
    return topic


def _check_path(path: str) -> str:
    try:
        jmespath.compile(path)
    except (ValueError, RecursionError):
        raise ValueError(
            f"{path!r} is no JMESPath. Write it like 'data.flow' or 'values[0].v', with "
            """double quotes round a key of other than ASCII letters: 'data."feed-flow"'"""
        ) from None
    return path


Topic = Annotated[str, AfterValidator(_check_topic)]
JsonPath = Annotated[str, AfterValidator(_check_path)]
WriteAs = Literal["float", "boolean", "integer", "int16", "uint16", "int32", "uint32"]


class TopicWire(Wire):
    """A tag on an MQTT broker."""

    bare = "topic"

    topic: Topic
    """Where it is published."""
    path: JsonPath = "@"
    """Where its value stands in a JSON payload, as JMESPath. `@` is the whole payload."""
    quality: JsonPath | None = None
    """Where its quality stands: true, 1, 192 and "good" are Good. It may be a comparison."""
    time: JsonPath | None = None
    """Where its time stands. Without one, a gateway's back-fill cannot be told from live data."""
    published: JsonPath | None = None
    """Where the message's own time stands. It shows that a constant with an old `time` is live."""
    template: str = '{"value": $value, "time": $time_ms, "sequence": $sequence}'
    """What a write sends, with $value, $time (ISO), $time_ms, $sequence and $uuid filled in."""
    write_as: WriteAs | None = None
    """The type of the tag that is written, which $value must fit. `integer` is `int16`. Unless set,
    flags and counts are integers and the rest floats, or whatever Neuron turns out to take."""
    response_topic: Topic | None = None
    """Where Neuron answers writes. A topic that ends in `write/req` implies `write/resp`."""
    preset: Literal["kepware", "neuron"] | None = None
    """A gateway's format. With `id`, it sets `path`, `quality`, `time` and `template`."""
    id: str | None = None
    """For a preset: `Channel1.Device1.Tag1` on Kepware, `node/group/tag` on Neuron."""

    def expanded(self) -> Self:
        """With its preset's keys filled in, except those that the user has set."""
        keys = PRESETS[self.preset](self.id) if self.preset and self.id is not None else {}
        if self.preset == "neuron" and self.topic.endswith("write/req"):
            keys["response_topic"] = self.topic.removesuffix("req") + "resp"
        unset = keys.keys() - self.model_fields_set
        return self.model_copy(update={key: keys[key] for key in unset})

    def reaches(self, other: Self, its_tag: Tag) -> bool:
        # Writes may share a topic, if their templates name their tags.
        alike = self.expanded().template == other.expanded().template
        return self.topic == other.topic and (alike or its_tag.direction == "read")

    @model_validator(mode="after")
    def _check_preset(self) -> Self:
        if (self.preset is None) != (self.id is None):
            raise ValueError("preset and id go together: give both, or use path and template")
        wire = self.expanded()
        if wire.response_topic and "uuid" not in Template(wire.template).get_identifiers():
            raise ValueError("an answer is known by its write's $uuid. Put that in the template")
        return self

    @field_validator("template")
    @classmethod
    def _check_template(cls, text: str) -> str:
        template = Template(text)
        if not (
            template.is_valid() and {"value"} <= {*template.get_identifiers()} <= {*PLACEHOLDERS}
        ):
            others = ", ".join(f"${name}" for name in PLACEHOLDERS[1:])
            raise ValueError(f"needs $value, and may hold {others}. Write $$ for a dollar sign")
        return text


class BrokerConfig(LoginConfig):
    """The keys that reach an MQTT broker, whatever its payloads are."""

    default_ports: ClassVar[Mapping[str, int]] = {"mqtts": 8883, "mqtt": 1883}

    url: str
    """The broker, such as `mqtts://broker:8883`. `mqtt://` needs `plain_text`."""
    version: Literal["3.1.1", "5"] = "3.1.1"
    """The protocol version. With 5 a broker can say why it drops us."""
    ca_certificate: ConfigPath | None = None
    """The authority that signed the broker's certificate (PEM), if the system does not know it."""
    certificate: SecretPath | None = None
    """Our certificate (PEM), if the broker asks for one."""
    private_key: SecretPath | None = None
    """Its key. A systemd credential of the same name is used first."""
    client_id: str | None = None
    """Our name to the broker. Without one, each connection takes a random one."""
    status_topic: Topic | None = None
    """Where to keep a retained `online` or `offline`."""
    max_age_s: PositiveFloat = 30
    """A reading whose own time is further than this from ours is not live data."""

    def as_visitor(self) -> Self:
        client_id = self.client_id and f"{self.client_id}-visitor"
        return self.model_copy(update={"client_id": client_id, "status_topic": None})

    @field_validator("version", mode="before")
    @classmethod
    def _accept_a_bare_five(cls, version: Any) -> Any:
        return "5" if version == 5 else version

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if self.url.startswith("mqtt://") != self.plain_text:
            raise ValueError(
                "for TLS use an mqtts:// url alone. "
                "To go unencrypted, use mqtt:// and set plain_text = true",
            )
        if self.private_key and not self.certificate:
            raise ValueError("private_key needs its certificate")
        return self


class MqttConfig(BrokerConfig):
    """An MQTT broker. `flotdose browse` lists its topics."""

    under_hint = "End it with /# for the topics below it, or --listen for longer"

    max_messages_per_s: int = Field(default=100, ge=1)
    """More than this on one topic is a flood, and the excess is dropped."""
    tags: dict[str, TopicWire] = Field(default={}, max_length=256)
    """Each tag's topic, or a table with `topic` and how to read or write its payload."""
