"""A Modbus gateway with a PLC and an analyser behind it, which refuse any unused address."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pymodbus import ExcCodes, ModbusException
from pymodbus.framer.base import FramerSocket

from flotdose.settings.tags import Tag
from flotdose_adapters.links.modbus.registers import BIT_TABLES, Place, TypeName, WordOrder
from flotdose_adapters.simulation.servers.base import LOOPBACK, MockServer, accepting

PLC, ANALYSER = 1, 2
WORD_ORDERS: dict[int, WordOrder] = {PLC: "high-first", ANALYSER: "low-first"}
BY_KIND: dict[str, TypeName] = {"number": "float32", "integer": "int16", "time": "uint32"}
SCALES = {"makeup_water": 0.01, "collector_setpoint": 0.001}
"""These are 32-bit integers."""
TABLES = {1: "coil", 2: "discrete", 3: "holding", 4: "input", 5: "coil", 15: "coil"}
"""By function. Those that write registers are left to the default."""
FIRST_ADDRESS, HOLE_AFTER = 10, 6
NO_VALUE = {"float32": math.nan, "int16": -9999, "int32": -9999}
HEADER_BYTES = 6


class MockModbusServer(MockServer):
    """A gateway that takes a 32-bit value only whole."""

    def __init__(
        self, tags: Sequence[Tag], on_write: Callable[[str, float], None], port: int = 0
    ) -> None:
        super().__init__(tags, on_write, port)
        self.away: set[int] = set()
        """The units that do not answer the gateway."""
        self._places = _laid_out(tags)
        self._cells: dict[tuple[int, str, int], int] = {}
        self._listener: asyncio.Server | None = None
        self._clients: set[asyncio.Task[None]] = set()
        for tag in tags:
            self._store(tag.name, 0 if tag.direction == "write" else None)

    async def start(self) -> None:
        self._listener = await asyncio.start_server(
            accepting(self._serve, self._clients), LOOPBACK, self.port
        )
        self.port = self._listener.sockets[0].getsockname()[1]

    async def stop(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            listener.close()
            for client in self._clients:
                client.cancel()
            await asyncio.gather(*self._clients, return_exceptions=True)

    async def publish(self, values: Mapping[str, float | None]) -> None:
        for name in self.tags.keys() & values.keys():
            self._store(name, values[name])

    def section(self, port: int | None = None) -> dict[str, Any]:
        tags: dict[str, dict[str, Any]] = {}
        for name, place in self._places.items():
            tags[name] = {"address": str(place)}
            if place.table not in BIT_TABLES:
                tags[name]["type"] = place.type
            if name in SCALES:
                tags[name]["scale"] = SCALES[name]
            if place.unit != PLC:
                tags[name] |= {"unit": place.unit, "word_order": place.word_order}
        return {"url": f"modbus://{LOOPBACK}:{port or self.port}", "plain_text": True, "tags": tags}

    def _store(self, name: str, value: float | None) -> None:
        place = self._places[name]
        raw = NO_VALUE.get(place.type, 0) if value is None else value / SCALES.get(name, 1)
        cells = place.encode(raw) if math.isfinite(raw) else [0x7FC0] * place.width
        self._cells |= {
            (place.unit, place.table, address): cell
            for address, cell in enumerate(cells, place.address)
        }

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        framer = FramerSocket(True, None)
        with suppress(OSError, EOFError, ModbusException):
            while self._listener:
                header = await reader.readexactly(HEADER_BYTES)
                body = await reader.readexactly(int.from_bytes(header[-2:]))
                if request := framer.handleFrame(header + body, 0, 0)[1]:
                    writer.write(
                        framer.buildFrame(await request.build_response(self._get, self._set))
                    )

    async def _get(self, unit: int, function: int, first: int, count: int) -> list[int] | ExcCodes:
        if unit in self.away or unit not in WORD_ORDERS:
            return ExcCodes.GATEWAY_NO_RESPONSE
        table = TABLES.get(function, "holding")
        try:
            return [self._cells[unit, table, address] for address in range(first, first + count)]
        except KeyError:
            return ExcCodes.ILLEGAL_ADDRESS

    async def _set(
        self, unit: int, function: int, first: int, cells: Sequence[int]
    ) -> ExcCodes | None:
        if isinstance(refusal := await self._get(unit, function, first, len(cells)), ExcCodes):
            return refusal
        asked = unit, TABLES.get(function, "holding"), first, len(cells)
        for name, place in self._places.items():
            if (*place[:3], place.width) == asked and self.tags[name].direction == "write":
                value = place.decode(cells) * SCALES.get(name, 1)
                self._store(name, value)
                self._on_write(name, value)
                return None
        return ExcCodes.ILLEGAL_ADDRESS


def _laid_out(tags: Sequence[Tag]) -> dict[str, Place]:
    places, used, counts = {}, Counter[tuple[int, str]](), Counter[tuple[int, str]]()
    for tag in tags:
        unit, is_written = ANALYSER if tag.held else PLC, tag.direction == "write"
        if tag.kind == "flag":
            table = "coil" if is_written else "discrete"
        else:
            table = "holding" if is_written or tag.held else "input"
        kind = "int32" if tag.name in SCALES else BY_KIND.get(tag.kind, "uint16")
        address = FIRST_ADDRESS + used[unit, table] + counts[unit, table] // HOLE_AFTER
        places[tag.name] = Place(unit, table, address, kind, WORD_ORDERS[unit])
        used[unit, table] += places[tag.name].width
        counts[unit, table] += 1
    return places
