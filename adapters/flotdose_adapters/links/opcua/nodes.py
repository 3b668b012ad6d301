"""A config's node ids become a server's nodes, and floats become those nodes' types."""

from collections.abc import Sequence
from contextlib import suppress

from asyncua import ua
from asyncua.common.ua_utils import data_type_to_variant_type
from asyncua.ua.uaerrors import UaError, UaStatusCodeError

from flotdose.settings.tags import Tag
from flotdose_adapters.links.errors import LinkError
from flotdose_adapters.links.opcua.config import parse_node_id
from flotdose_adapters.links.opcua.security import TRUST_US
from flotdose_adapters.links.opcua.session import Session
from flotdose_adapters.links.values import fit
from flotdose_adapters.translation import Text

Type = ua.VariantType
TYPE_NAMES = {
    Type.Boolean: "boolean",
    Type.SByte: "int8",
    Type.Byte: "uint8",
    Type.Int16: "int16",
    Type.UInt16: "uint16",
    Type.Int32: "int32",
    Type.UInt32: "uint32",
    Type.Int64: "int64",
    Type.UInt64: "uint64",
    Type.Float: "float32",
    Type.Double: "float64",
}
NAMESPACES = ua.NodeId(ua.Int32(ua.ObjectIds.Server_NamespaceArray))
WRITABLE = 1 << ua.AccessLevel.CurrentWrite
MISSING = Text("the server has no such node. `flotdose browse` lists those that it has")


_LOG_IN = Text("Check username and password_file, and that user's rights")
_ENCRYPT = Text("The server wants encryption: remove plain_text")

FIXES = {
    "BadSecurityChecksFailed": TRUST_US,
    "BadCertificateUntrusted": TRUST_US,
    "BadCertificateInvalid": TRUST_US,
    "BadCertificateTimeInvalid": TRUST_US,
    "BadUserAccessDenied": _LOG_IN,
    "BadIdentityTokenInvalid": _LOG_IN,
    "BadIdentityTokenRejected": _LOG_IN,
    "BadSecurityPolicyRejected": _ENCRYPT,
    "BadSecurityModeRejected": _ENCRYPT,
    "BadSecurityModeInsufficient": _ENCRYPT,
    "BadTooManySessions": Text("Close another client, or allow more sessions on the server"),
    "BadWriteNotSupported": Text("Try the other setting of write_timestamps"),
}
OF_A_READ = {
    "BadNodeIdUnknown": MISSING,
    "BadNodeIdInvalid": MISSING,
    "BadAttributeIdInvalid": Text("not a variable. `flotdose browse` lists those that are"),
    "BadNotReadable": Text("not readable. Allow it on the server"),
    "BadUserAccessDenied": Text("not readable. {log_in}", log_in=_LOG_IN),
}
"""These are faults of wiring. Any other Bad status is the instrument's."""


class Address:
    """A node id that follows its namespace's URI, wherever the server puts it."""

    def __init__(self, text: str) -> None:
        parts = parse_node_id(text)
        self.uri: str | None = parts["uri"]
        self._index = int(parts["index"] or 0)
        self._identifier = parts["identifier"]

    def resolve(self, namespaces: Sequence[str]) -> ua.NodeId | None:
        """An id given by index keeps to the URI that the index had when it was first seen."""
        if self.uri is None and self._index < len(namespaces):
            self.uri = namespaces[self._index]
        if self.uri not in namespaces:
            return None
        return ua.NodeId.from_string(f"ns={namespaces.index(self.uri)};{self._identifier}")


def spell(node: ua.NodeId, namespaces: Sequence[str]) -> str:
    """A node's id in the form that survives a shift of namespaces."""
    identifier = ua.NodeId(node.Identifier).to_string()
    return f"nsu={namespaces[node.NamespaceIndex]};{identifier}"


def status(value: ua.DataValue) -> ua.StatusCode:
    return value.StatusCode or ua.StatusCode()


def failed(error: Exception) -> ua.DataValue:
    """What stands for the value of a node whose read has failed."""
    codes = ua.StatusCodes
    code = codes.BadTimeout if isinstance(error, TimeoutError) else codes.BadDecodingError
    return ua.DataValue(StatusCode=ua.StatusCode(ua.UInt32(getattr(error, "code", code))))


async def writable_type(session: Session, node: ua.NodeId, tag: Tag) -> Type:
    """The type that writes to this node must have. Raises ValueError if it takes none of ours."""
    [data_type] = await session.read([node], ua.AttributeIds.DataType)
    if not status(data_type).is_good():
        unknown = status(data_type).value == ua.StatusCodes.BadNodeIdUnknown
        raise ValueError(
            MISSING if unknown else Text("not a variable ({value})", value=status(data_type).name)
        )
    for level in (ua.AttributeIds.AccessLevel, ua.AttributeIds.UserAccessLevel):
        [access] = await session.read([node], level)
        if not (access.to_python() or 0) & WRITABLE:
            raise ValueError(
                Text("not writable. Allow it on the server, for the user that we log in as")
            )
    [rank] = await session.read([node], ua.AttributeIds.ValueRank)
    wanted, is_array = Type.Variant, False
    with suppress(UaError, ValueError):  # a vendor's type may not lead back to a built-in one
        wanted = await data_type_to_variant_type(session.client.get_node(data_type.to_python()))
    if wanted is Type.Variant or rank.to_python() != ua.ValueRank.Scalar:
        held = await _held(session, node)
        is_array = bool(held.is_array)
        if wanted is Type.Variant:
            wanted = _type_of(held, data_type.to_python())
    if is_array or wanted not in TYPE_NAMES or (wanted is Type.Boolean and tag.kind != "flag"):
        shape = Text("an array of ") if is_array else ""
        raise ValueError(
            Text(
                "its type is {shape}{name}. Use a node that holds one number",
                shape=shape,
                name=wanted.name,
            )
        )
    return wanted


async def _held(session: Session, node: ua.NodeId) -> ua.Variant:
    try:
        [current] = await session.read([node])
    except TimeoutError:
        raise ValueError(Text("no answer in time to a read of it. Check its device")) from None
    return current.Value or ua.Variant()


def _type_of(held: ua.Variant, data_type: ua.NodeId) -> Type:
    """Where the declared type leaves it open, we keep to what the node holds."""
    if held.Value is not None:
        return held.VariantType
    if data_type.NamespaceIndex:
        raise ValueError(
            Text("its type is the vendor's own, and it holds no value to show it. Set one")
        )
    return Type.Double


def variant(raw: float, wanted: Type) -> ua.Variant:
    """A PLC takes only the node's own type."""
    return ua.Variant(fit(raw, TYPE_NAMES[wanted]), wanted)


def word(status: ua.StatusCode) -> str:
    return Text(
        "{status}. {fix}", status=status.name, fix=FIXES.get(status.name, status.doc.rstrip("."))
    )


def translate(error: Exception) -> Exception:
    if isinstance(error, UaStatusCodeError):
        return LinkError(word(ua.StatusCode(error.code)))
    if isinstance(error, UaError) and "No matching endpoints" in str(error):
        return LinkError(_ENCRYPT)
    return error
