"""A value lies in one of four tables, in one bit or in one or two 16-bit registers."""

import re
import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple

from flotdose_adapters.links.values import fit

TypeName = Literal["int16", "uint16", "int32", "uint32", "float32"]
WordOrder = Literal["high-first", "low-first"]

FORMATS = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
TABLES = {"0": "coil", "1": "discrete", "3": "input", "4": "holding"}
"""By the first digit of a number such as 40001."""
BIT_TABLES, WRITABLE_TABLES = ("coil", "discrete"), ("coil", "holding")
ADDRESSES = range(1 << 16)
OTHER_ORDER: dict[WordOrder, WordOrder] = {"high-first": "low-first", "low-first": "high-first"}


def parse_address(text: str) -> tuple[str, int]:
    """The table, and the address as it is sent, which counts from 0."""
    table, address = "", -1
    if named := re.fullmatch(r"([a-z]+) ?: ?(\d{1,5}|0x[0-9a-f]{1,4})", text.strip().lower()):
        table, address = named[1], int(named[2], 16 if "x" in named[2] else 10)
    elif numbered := re.fullmatch(r"([0134])(\d{4,5})", text.strip()):
        table, address = TABLES[numbered[1]], int(numbered[2]) - 1
    if table not in TABLES.values() or address not in ADDRESSES:
        raise ValueError(
            f"{text!r} is no address. The first holding register is 'holding:0' or '40001'; "
            "the other tables are input (30001), discrete (10001) and coil ('00001')"
        )
    return table, address


class Place(NamedTuple):
    """Where a value lies, and how. Its cells are bits or registers, as its table has."""

    unit: int
    table: str
    address: int
    type: TypeName = "uint16"
    word_order: WordOrder = "high-first"
    bit: int | None = None

    def __str__(self) -> str:
        return f"{self.table}:{self.address}"

    @property
    def width(self) -> int:
        return 2 if self.type.endswith("32") else 1

    @property
    def end(self) -> int:
        return self.address + self.width

    def overlaps(self, other: "Place") -> bool:
        together = (self.unit, self.table) == (other.unit, other.table)
        return together and self.address < other.end and other.address < self.end

    def decode(self, cells: Sequence[int]) -> float:
        if self.table in BIT_TABLES:
            return bool(cells[0])
        packed = struct.pack(f">{self.width}H", *self._ordered(cells))
        value: float = struct.unpack(FORMATS[self.type], packed)[0]
        return value if self.bit is None else bool(int(value) >> self.bit & 1)

    def encode(self, raw: float) -> Sequence[int]:
        """Raises ValueError if it does not fit."""
        if self.table in BIT_TABLES:
            return [bool(fit(raw, "boolean"))]
        packed = struct.pack(FORMATS[self.type], fit(raw, self.type))
        return self._ordered(struct.unpack(f">{self.width}H", packed))

    def _ordered(self, words: Sequence[int]) -> Sequence[int]:
        return words if self.word_order == "high-first" else words[::-1]
