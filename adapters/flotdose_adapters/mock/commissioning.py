"""What an engineer would do for the mock plant: export its history, run `init`, wire the tags."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from flotdose.control import signals, tags
from flotdose_adapters.config.propose import propose
from flotdose_adapters.config.render import document
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.reader import read_history
from flotdose_adapters.mock.history import write_history
from flotdose_adapters.mock.servers.front import Front
from flotdose_adapters.mock.servers.mqtt import MqttFront
from flotdose_adapters.mock.servers.opcua import OpcUaFront
from flotdose_adapters.mock.site import Site

Protocol = Literal["opcua", "mqtt", "both"]

FRONTS: dict[str, type[Front]] = {"opcua": OpcUaFront, "mqtt": MqttFront}
GATEWAY_TAGS = (signals.MAKEUP_WATER, signals.CLEAN_ASH, signals.TAILINGS_ASH, tags.PREDICTED_ASH)
"""With both protocols, tags whose names start so are on MQTT, and the rest on OPC UA."""


def proposed(site: Site, folder: Path) -> Config:
    history_file = folder / "history.csv"
    write_history(history_file, site.history, site.start_utc)
    source = HistoryConfig(files=(history_file,))
    return propose(read_history([history_file]), site.plant.target_ash, source=source)


def fronts_for(
    site: Site, config: Config, protocol: Protocol, ports: Mapping[str, int]
) -> dict[str, Front]:
    """A server for each protocol in use, not yet started, by the name of its config section."""
    shown, homes = site.readings(), dict[str, list[tags.Tag]]()
    for tag in tags.tag_list(config):
        if tag.direction == "write" or tag.name in shown:
            either = "mqtt" if tag.name.startswith(GATEWAY_TAGS) else "opcua"
            homes.setdefault(either if protocol == "both" else protocol, []).append(tag)
    return {
        name: FRONTS[name](own, site.receive, ports.get(name, 0)) for name, own in homes.items()
    }


def wired(config: Config, sections: Mapping[str, Any]) -> Config:
    """The proposal with these link sections, confirmed and allowed to write."""
    keys = document(config) | dict(sections)
    keys["control"] |= {"write": True, "limits_confirmed": True}
    return Config.model_validate(keys)
