"""The `[sparkplug]` section."""

import re
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, PositiveFloat, field_validator, model_validator

from flotdose.settings.tags import Tag
from flotdose_adapters.links.config import Wire
from flotdose_adapters.links.mqtt.config import SPARKPLUG, BrokerConfig

ID = r"[^/+#\x00-\x1f]{1,250}"
CONTROLS = ("Node Control/", "Device Control/", "bdSeq")


class Source(NamedTuple):
    """A source of metrics is an edge node, or one of its devices."""

    group: str
    node: str
    device: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, self))

    @property
    def edge_node(self) -> "Source":
        return Source(self.group, self.node)

    @property
    def topic_filter(self) -> str:
        """All that its edge node says and is told, since one `seq` counts for every device."""
        return f"{SPARKPLUG}/{self.group}/+/{self.node}/#"

    def topic(self, verb: str) -> str:
        """The verb is BIRTH, DATA, DEATH or CMD."""
        kind, device = ("D", f"/{self.device}") if self.device else ("N", "")
        return f"{SPARKPLUG}/{self.group}/{kind}{verb}/{self.node}{device}"


def parse_topic(topic: str) -> tuple[Source, str] | None:
    """Its source and verb, unless it is a host's STATE or no Sparkplug at all."""
    pattern = rf"{re.escape(SPARKPLUG)}/({ID})/([ND])(BIRTH|DATA|DEATH|CMD)/({ID})(?:/({ID}))?"
    parts = re.fullmatch(pattern, topic)
    if not parts or (parts[2] == "D") != bool(parts[5]):
        return None
    return Source(parts[1], parts[4], parts[5] or ""), parts[3]


def _check_source(source: str) -> str:
    if not re.fullmatch(f"{ID}(/{ID}){{1,2}}", source) or source.startswith(f"{SPARKPLUG}/"):
        raise ValueError('write it like "group/node/device" or, for the node\'s own, "group/node"')
    return source


SourceName = Annotated[str, AfterValidator(_check_source)]


class MetricWire(Wire):
    """A metric of a Sparkplug edge node or device."""

    bare = "metric"

    metric: str = Field(min_length=1)
    """Its name in the birth, such as `Feed/Flow`. A UDT's member is `Instance/Member`."""
    source: SourceName | None = None
    """Whose it is, if not the section's `source`."""

    def reaches(self, other: Self, its_tag: Tag) -> bool:
        return (self.source, self.metric) == (other.source, other.metric)

    def misfit(self, tag: Tag) -> str | None:
        if tag.direction == "write" and self.metric.startswith(CONTROLS):
            return f"{self.metric} controls the node itself. Use a metric of the plant"
        return None


class SparkplugConfig(BrokerConfig):
    """A broker with Sparkplug B nodes. `flotdose browse` lists their metrics."""

    under_hint = "Name a node, as group/node, so that it is asked for its births"

    max_age_s: PositiveFloat = 30
    """A message that has been this long on its way, by the node's own clock, is not live data."""
    source: SourceName | None = None
    """Whose metrics the tags are: `group/node/device`, or `group/node` for the node's own."""
    refresh_s: float = Field(default=1, ge=0.001, le=5)
    """How often the broker must answer, which renews the values that have not changed."""
    reorder_s: float = Field(default=2, ge=0, le=10)
    """How long to wait for a message that others have overtaken, before asking for a rebirth."""
    max_messages_per_s: int = Field(default=1000, ge=1)
    """More than this from one edge node is a flood."""
    tags: dict[str, MetricWire] = Field(default={}, max_length=256)
    """Each tag's metric name, or a table with `metric`, `source`, `scale` and `offset`."""

    def wire(self, name: str) -> MetricWire:
        wire = self.tags[name]
        return wire.model_copy(update={"source": wire.source or self.source})

    def source_of(self, name: str) -> Source:
        return Source(*(self.wire(name).source or "").split("/"))

    @field_validator("status_topic")
    @classmethod
    def _keep_out_of_sparkplug(cls, topic: str | None) -> str | None:
        if topic and topic.startswith((f"{SPARKPLUG}/", "STATE/")):
            raise ValueError("edge nodes could take that for their primary host. Use another topic")
        return topic

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if lacking := [name for name in self.tags if not self.wire(name).source]:
            raise ValueError(f'set source = "group/node/device", here or for {", ".join(lacking)}')
        return self
