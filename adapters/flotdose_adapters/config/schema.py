"""The whole config is the controller's settings and one section for each adapter."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, Self

from pydantic import (
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH_LAB
from flotdose.settings.tags import Tag, tag_list
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.journal.config import JournalSection
from flotdose_adapters.links.config import LinkConfig
from flotdose_adapters.links.modbus.config import ModbusConfig
from flotdose_adapters.links.mqtt.config import MqttConfig
from flotdose_adapters.links.opcua.config import OpcUaConfig
from flotdose_adapters.links.protocols import SECTIONS
from flotdose_adapters.links.several import UNNAMED, link_name, validate_links
from flotdose_adapters.links.sparkplug.config import SparkplugConfig


class Config(Settings):
    """The config of one flotation bank."""

    history: HistoryConfig = HistoryConfig()
    journal: JournalSection = JournalSection()
    opcua: OpcUaConfig | dict[str, OpcUaConfig] | None = None
    mqtt: MqttConfig | dict[str, MqttConfig] | None = None
    sparkplug: SparkplugConfig | dict[str, SparkplugConfig] | None = None
    modbus: ModbusConfig | dict[str, ModbusConfig] | None = None

    def link_sections(self) -> dict[str, LinkConfig]:
        sections: dict[str, LinkConfig] = {}
        for protocol in SECTIONS:
            links = getattr(self, protocol) or {}
            named = links if isinstance(links, dict) else {UNNAMED: links}
            sections |= {link_name(protocol, name): link for name, link in named.items()}
        return sections

    def tags_of(self, section: LinkConfig) -> list[Tag]:
        return [tag for tag in tag_list(self) if tag.name in section.tags]

    def scales(self) -> dict[str, tuple[float, float]]:
        """The scale and offset of each wired signal and dose in use."""
        wires = (item for section in self.link_sections().values() for item in section.tags.items())
        return {name: (wire.scale, wire.offset) for name, wire in wires if name in self.columns}

    def unwired(self) -> list[str]:
        """The tags that the service needs and that no link has."""
        needs = ("always", "to write") if self.control.write else ("always",)
        wired = self.wired()
        return [tag.name for tag in tag_list(self) if tag.needed in needs and tag.name not in wired]

    @model_validator(mode="before")
    @classmethod
    def _declare_a_wired_lab(cls, keys: Any) -> Any:
        """Its tag says that there is a lab, so the config need not say it twice."""
        if not (isinstance(keys, dict) and isinstance(signals := keys.get("signals"), dict)):
            return keys
        links = [table for name in SECTIONS if isinstance(table := keys.get(name), dict)]
        tables = (
            each for link in links for each in (link, *link.values()) if isinstance(each, dict)
        )
        wired = any(
            isinstance(tags := t.get("tags"), dict) and CLEAN_ASH_LAB in tags for t in tables
        )
        return (
            keys | {"signals": signals | {CLEAN_ASH_LAB: signals.get(CLEAN_ASH_LAB, {})}}
            if wired
            else keys
        )

    def wired(self) -> set[str]:
        return {name for section in self.link_sections().values() for name in section.tags}

    @field_validator(*SECTIONS, mode="wrap")
    @classmethod
    def _take_several(cls, table: object, _: object, info: ValidationInfo) -> object:
        if table is None:
            return None
        links = validate_links(SECTIONS[info.field_name or ""], table, info.context)
        return links[UNNAMED] if list(links) == [UNNAMED] else links

    @field_serializer(*SECTIONS, mode="wrap")
    def _write_as_given(self, links: object, dump: SerializerFunctionWrapHandler) -> Any:
        tables = dump(links)
        return tables and tables.pop(UNNAMED, {}) | tables

    def _clashes(self, link: str, section: LinkConfig) -> Iterator[str]:
        """Links to one peer must not write to each other's tags, nor oust each other."""
        others = {
            name: other
            for name, other in self.link_sections().items()
            if name != link and other.url == section.url
        }
        alike = [other for other in others.values() if type(other) is type(section)]
        beside = [(tag, other.wire(tag.name)) for other in alike for tag in self.tags_of(other)]
        yield from (
            f"{link}.tags.{each}" for each in section.problems(self.tags_of(section), beside)
        )
        for name, other in others.items():
            if (client_id := getattr(other, "client_id", None)) and client_id == getattr(
                section, "client_id", None
            ):
                yield f"{link}.client_id: also that of {name}, on the same broker. Change one"

    @model_validator(mode="after")
    def _check_tags(self) -> Self:
        known = Counter(tag.name for tag in tag_list(self))
        problems = [
            f"signals, reagents: the name {name} is taken. Choose another"
            for name, count in known.items()
            if count > 1
        ]
        owners: dict[str, str] = {}
        for link, section in self.link_sections().items():
            problems += self._clashes(link, section)
            for name in section.tags:
                if name not in known:
                    problems.append(f"{link}.tags.{name}: no such tag. {suggest(name, known)}")
                if owners.setdefault(name, link) != link:
                    problems.append(f"{link}.tags.{name}: also in {owners[name]}.tags. Keep one")
        if self.control.write and not problems and (missing := self.unwired()):
            problems.append(f"control.write: it needs tags for {', '.join(missing)}. Wire them")
        if problems:
            raise ValueError("\n".join(problems))
        return self


def suggest(mistake: str, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(mistake.lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Remove it, or use one of: {', '.join(dict.fromkeys(known))}" if known else "Remove it"
