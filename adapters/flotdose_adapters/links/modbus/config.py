"""The `[modbus]` section."""

import itertools
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from flotdose.settings.tags import Tag
from flotdose_adapters.links.config import LinkConfig, Wire
from flotdose_adapters.links.modbus import registers
from flotdose_adapters.links.modbus.registers import Place, TypeName, WordOrder


class RegisterWire(Wire):
    """A tag on a Modbus device."""

    bare = "address"

    address: str
    """`holding:N`, `input:N`, `coil:N` or `discrete:N`, counted from 0; or a number such as
    `40001`, which is `holding:0`."""
    type: TypeName | None = None
    """What a register holds. The 32-bit types take two. It is required, except with `bit`."""
    bit: int | None = Field(default=None, ge=0, le=15)
    """Read a flag from this bit of a register. 0 is the lowest."""
    unit: int | None = Field(default=None, ge=0, le=255)
    """Its unit id, if not the section's."""
    word_order: WordOrder | None = None
    """Its word order, if not the section's."""

    @property
    def place(self) -> Place:
        table, address = registers.parse_address(self.address)
        layout = self.type or "uint16", self.word_order or "high-first"
        return Place(self.unit or 0, table, address, *layout, self.bit)

    def reaches(self, other: Self, its_tag: Tag) -> bool:
        return self.place.overlaps(other.place)

    def misfit(self, tag: Tag) -> str | None:
        table = self.place.table
        if tag.direction == "write" and table not in registers.WRITABLE_TABLES:
            return f"the {table} table cannot be written. Use a holding register or a coil"
        if tag.direction == "write" and self.bit is not None:
            return (
                "writing one bit would undo the PLC's changes to the others. Use a coil or a type"
            )
        takes_a_bit = tag.kind == "flag" or (tag.kind, tag.direction) == ("integer", "read")
        if not takes_a_bit and (table in registers.BIT_TABLES or self.bit is not None):
            return "one bit cannot hold it. Use a register, with its type"
        return None

    @field_validator("address", mode="before")
    @classmethod
    def _accept_a_bare_number(cls, address: Any) -> Any:
        return str(address) if isinstance(address, int) else address

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        place = self.place
        if place.table in registers.BIT_TABLES:
            if self.type or self.bit is not None:
                raise ValueError(f"{place} is one bit. Leave out type and bit")
        elif self.bit is not None:
            if place.width > 1:
                raise ValueError("a bit lies in one register. Leave out type")
        elif self.type is None:
            raise ValueError(
                f"a register does not tell its type. Write {{ address = {self.address!r}, "
                f"type = ... }} with one of {', '.join(registers.FORMATS)}"
            )
        if place.end - 1 not in registers.ADDRESSES:
            raise ValueError(f"a {self.type} at {place} would run past the table's end")
        return self


class ModbusConfig(LinkConfig):
    """A Modbus TCP device or gateway. `flotdose browse` shows its registers."""

    default_ports: ClassVar[Mapping[str, int]] = {"modbus": 502}
    under_hint = "Every address there holds 0, or does not exist"

    url: str
    """The device, such as `modbus://skid:502`. It needs `plain_text`."""
    unit: int = Field(default=1, ge=0, le=255)
    """The unit id, which behind a gateway is the device's serial address."""
    word_order: WordOrder = "high-first"
    """Which half of a 32-bit value comes first. Manuals call these ABCD and CDAB."""
    poll_s: float = Field(default=0.5, ge=0.001, le=5)
    """The pause between two reads of every tag."""
    max_gap: int = Field(default=16, ge=0, le=2000)
    """Tags this many addresses apart share a read. With 0, no other address is ever read."""
    connect_pause_s: float = Field(default=0, ge=0, le=5)
    """The wait after connecting, for a device that ignores a request that comes at once."""
    request_pause_s: float = Field(default=0, ge=0, le=0.5)
    """The pause between an answer and the next request, for a device that needs one."""
    write_multiple: bool = False
    """Write even one coil or register by function 15 or 16, for a device without 5 or 6."""
    tags: dict[str, RegisterWire] = Field(default={}, max_length=256)
    """Each tag's `address` and `type`. A coil or discrete input needs only its address."""

    def wire(self, name: str) -> RegisterWire:
        wire = self.tags[name]
        unit = self.unit if wire.unit is None else wire.unit
        order = wire.word_order or self.word_order
        return wire.model_copy(update={"unit": unit, "word_order": order})

    @model_validator(mode="after")
    def _check_halves(self) -> Self:
        places = {name: self.wire(name).place for name in self.tags if self.tags[name].bit is None}
        for (name, one), (other, its) in itertools.combinations(places.items(), 2):
            if one.overlaps(its) and (one.address, one.end) != (its.address, its.end):
                raise ValueError(
                    f"{name} at {one} and {other} at {its} share a register. "
                    "A 32-bit value takes two, so check both addresses and types"
                )
        return self

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if not self.plain_text:
            raise ValueError(
                "Modbus TCP has no security, so anyone on its network can dose. "
                "To accept that, set plain_text = true"
            )
        return self
