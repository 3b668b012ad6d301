"""Sparkplug's payloads are protocol buffers. Only the fields that we use are declared."""

import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from flotdose_adapters.links.values import fit
from flotdose_adapters.translation import Text

MAX_BYTES = 4 << 20
COMPRESSED = "SPBV1.0_COMPRESSED"
REBIRTH, BD_SEQ = "Node Control/Rebirth", "bdSeq"
GOOD = 192

_FIELDS = {
    "Payload": "timestamp=1:uint64 metrics=2:Metric* seq=3:uint64 uuid=4:string body=5:bytes",
    "Metric": """name=1:string alias=2:uint64 timestamp=3:uint64 datatype=4:uint32
        is_historical=5:bool is_null=7:bool properties=9:PropertySet int_value=10:uint32
        long_value=11:uint64 float_value=12:float double_value=13:double boolean_value=14:bool
        string_value=15:string template_value=18:Template""",
    "Template": "metrics=2:Metric* is_definition=5:bool",
    "PropertySet": "keys=1:string* values=2:PropertyValue*",
    "PropertyValue": "type=1:uint32 int_value=3:uint32 long_value=4:uint64 boolean_value=7:bool",
}
"""Each is name=number:type, with a star if it repeats. Those named `*_value` exclude each other."""


class DataType(NamedTuple):
    """A metric's type, and the field in which its value travels."""

    name: str
    field: str
    range: str | None = None
    """Its name in `values.RANGES`, if we can write it."""


UINT32, BOOLEAN = 7, 11
TYPES = {
    1: DataType("Int8", "int_value", "int8"),
    2: DataType("Int16", "int_value", "int16"),
    3: DataType("Int32", "int_value", "int32"),
    4: DataType("Int64", "long_value", "int64"),
    5: DataType("UInt8", "int_value", "uint8"),
    6: DataType("UInt16", "int_value", "uint16"),
    UINT32: DataType("UInt32", "long_value", "uint32"),
    8: DataType("UInt64", "long_value", "uint64"),
    9: DataType("Float", "float_value", "float32"),
    10: DataType("Double", "double_value", "float64"),
    BOOLEAN: DataType("Boolean", "boolean_value", "boolean"),
    12: DataType("String", "string_value"),
    13: DataType("DateTime", "long_value"),
    14: DataType("Text", "string_value"),
}
SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}


def _payload_class() -> Any:
    file, kinds = descriptor_pb2.FileDescriptorProto(name="b"), descriptor_pb2.FieldDescriptorProto
    for message_name, fields in _FIELDS.items():
        message = file.message_type.add(name=message_name)
        if "_value" in fields:
            message.oneof_decl.add(name="value")
        for text in fields.split():
            name, number, kind = text.rstrip("*").replace("=", ":").split(":")
            field = message.field.add(name=name, number=int(number))
            field.label = kinds.LABEL_REPEATED if text.endswith("*") else kinds.LABEL_OPTIONAL
            if kind in _FIELDS:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
            if name.endswith("_value"):
                field.oneof_index = 0
    pool = DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def decode(data: bytes | bytearray) -> Any:
    """Raises ValueError, with the reason."""
    payload = _parse(bytes(data))
    if payload.uuid != COMPRESSED:
        return payload
    try:  # The header tells GZIP from DEFLATE.
        return _parse(zlib.decompressobj(32 + 15).decompress(payload.body, MAX_BYTES + 1))
    except zlib.error:
        raise ValueError(Text("a compressed payload is damaged")) from None


def _parse(data: bytes) -> Any:
    if len(data) > MAX_BYTES:
        raise ValueError(
            Text(
                "a payload is over {value} MiB. Spread its tags over devices", value=MAX_BYTES >> 20
            )
        )
    try:
        return Payload.FromString(data)
    except DecodeError:
        raise ValueError(
            Text("a payload is not Sparkplug B. Set the node's format to protobuf")
        ) from None


def new_payload() -> Any:
    return Payload(timestamp=round(1000 * time.time()))


def rebirth_request() -> bytes:
    payload = new_payload()
    payload.metrics.add(name=REBIRTH, datatype=BOOLEAN, boolean_value=True)
    return bytes(payload.SerializeToString())


def walk(parent: Any, aliases: Mapping[int, str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each metric of a payload with its full name, and after a template's instance its members."""
    for metric in parent.metrics:
        if metric.name:
            name = f"{prefix}{metric.name}"
        elif not (metric.HasField("alias") and (name := aliases.get(metric.alias, ""))):
            continue
        yield name, metric
        if metric.HasField("template_value") and not metric.template_value.is_definition:
            for each in walk(metric.template_value, aliases, f"{name}/"):
                each[1].is_historical |= metric.is_historical
                yield each


def value_of(metric: Any, datatype: int) -> Any:
    """None if it has none. A signed integer travels unsigned, as wide as its type or its field."""
    field = metric.WhichOneof("value")
    if metric.is_null or field is None or datatype not in TYPES:
        return None
    value = getattr(metric, field)
    if (bits := SIGNED_BITS.get(datatype)) and type(value) is int:
        half = 1 << (bits - 1)
        return (value + half) % (2 * half) - half
    return value


def field_of(declared: Any) -> str:
    """Where a command must put this metric's value. Nodes differ on that of a UInt32."""
    if declared.datatype == UINT32 and declared.HasField("int_value"):
        return "int_value"
    return TYPES[declared.datatype].field if declared.datatype in TYPES else ""


def property_of(metric: Any, key: str) -> object:
    pairs: Iterable[tuple[object, Any]] = zip(
        metric.properties.keys, metric.properties.values, strict=False
    )
    for name, value in pairs:
        if str(name).lower() == key.lower() and (field := value.WhichOneof("value")):
            return getattr(value, field)
    return None


def on_the_wire(raw: float, datatype: int, field: str) -> float:
    """Raises ValueError if it does not fit."""
    value = fit(raw, TYPES[datatype].range or "")
    bits = 32 if field == "int_value" else 64
    return value % (1 << bits) if datatype in SIGNED_BITS else value
