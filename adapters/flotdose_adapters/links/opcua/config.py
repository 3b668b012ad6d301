"""The `[opcua]` section."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, field_validator

from flotdose.settings.tags import Tag
from flotdose_adapters.links.config import LoginConfig, SecretPath, Wire
from flotdose_adapters.paths import ConfigPath

NODE_ID = re.compile(
    r"(?:nsu=(?P<uri>.+?);|ns=(?P<index>\d{1,5});)?"
    r"(?P<identifier>i=\d{1,10}|s=.+|g=[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|b=\S+)"
)


def parse_node_id(text: str) -> re.Match[str]:
    parts = NODE_ID.fullmatch(text)
    if not parts or (parts["identifier"][0] == "i" and int(parts["identifier"][2:]) >= 2**32):
        raise ValueError(
            f"{text!r} is no node id. Write it like 'nsu=urn:plc;s=Feed.Flow' or 'ns=3;i=1001'"
        )
    return parts


class NodeWire(Wire):
    """A tag on an OPC UA server."""

    bare = "node"

    node: str
    """Its node id: `nsu=URI;s=NAME`, or `ns=INDEX;s=NAME`, which a PLC download may shift."""

    def reaches(self, other: Self, its_tag: Tag) -> bool:
        return self.node == other.node

    @field_validator("node")
    @classmethod
    def _check_node(cls, node: str) -> str:
        return parse_node_id(node.strip())[0]


class OpcUaConfig(LoginConfig):
    """An OPC UA server. `flotdose browse` lists its nodes."""

    default_ports: ClassVar[Mapping[str, int]] = {"opc.tcp": 4840}
    under_hint = "Name a node that has variables below it"
    url_has_path = True

    url: str
    """The server, such as `opc.tcp://plc:4840`."""
    certificate: SecretPath = Field(default=Path("opcua-client.der"), validate_default=True)
    """Our certificate, which the server must trust. `flotdose certificate` makes it."""
    private_key: SecretPath = Field(default=Path("opcua-client.key"), validate_default=True)
    """Its key. A systemd credential of the same name is used first."""
    server_certificate: ConfigPath = Field(default=Path("opcua-server.der"), validate_default=True)
    """The only certificate that the server may show. `flotdose trust` stores it. For a link such as
    `[opcua.lab]` it is `opcua-lab-server.der`."""
    publishing_interval_s: float = Field(default=0.25, ge=0, le=5)
    """How often the server samples and sends changes. 0 asks for its fastest."""
    reread_s: float = Field(default=1, ge=0.001, le=5)
    """How often every tag is read outright, to know that a constant value is still good."""
    write_timestamps: bool = False
    """Send a source timestamp with each write. Most PLCs refuse one; a few need it."""
    tags: dict[str, NodeWire] = Field(default={}, max_length=256)
    """Each tag's node id, or a table with `node`, `scale` and `offset`."""

    @classmethod
    def defaults_for(cls, name: str) -> dict[str, Any]:
        return {"server_certificate": f"opcua-{name}-server.der"}
