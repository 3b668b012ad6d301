"""A connection sends each request once, and one at a time.

pymodbus builds and reads the frames. Its client is not used, as that connects again by itself, does
not tell why it could not connect, and waits out its time-out on a socket that has closed.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import cast
from urllib.parse import urlsplit

from pymodbus import ModbusException, ModbusPdu
from pymodbus.framer.base import FramerSocket
from pymodbus.pdu import PDUexception
from pymodbus.pdu import data_message as pdus

from flotdose_adapters.links.errors import Hangup, LinkError, discard_unsent_on_close
from flotdose_adapters.links.modbus.config import ModbusConfig
from flotdose_adapters.links.modbus.registers import BIT_TABLES, Place
from flotdose_adapters.translation import Text

READS: dict[str, type[pdus.PDUreadCoils | pdus.PDUreadHoldingRegisters]] = {
    "coil": pdus.PDUreadCoils,
    "discrete": pdus.PDUreadDiscreteInputs,
    "input": pdus.PDUreadInputRegisters,
    "holding": pdus.PDUreadHoldingRegisters,
}
NO_FUNCTION, NO_ADDRESS, BAD_VALUE, NO_PATH, NO_ANSWER = 1, 2, 3, 10, 11
FAILED, WRITE_FUNCTIONS = 4, (5, 6, 15, 16)
EXCEPTIONS = {
    NO_FUNCTION: Text(
        "it lacks this function. Check the table or, for a write, try write_multiple"
    ),
    NO_ADDRESS: Text(
        "it has no such address. Check the table, and whether its manual counts from 1"
    ),
    BAD_VALUE: Text("it refuses the request's value or length. Check the type and the scale"),
    FAILED: Text("the device has failed"),
    6: Text("the device is busy"),
    NO_PATH: Text("the gateway has no path to it. Check `unit`"),
    NO_ANSWER: Text("it does not answer the gateway. Check `unit`, the device and its cable"),
}
NOT_MODBUS = Text(
    "its answer is not Modbus TCP. Check the port, and that a gateway is not in RTU mode"
)

logging.getLogger("pymodbus").setLevel(logging.CRITICAL + 1)


class Refusal(Exception):
    """The peer has answered with an exception code."""

    def __init__(self, unit: int, code: int) -> None:
        why = EXCEPTIONS.get(code, Text("its manual lists the codes"))
        super().__init__(
            Text("unit {unit}, exception {code}: {why}", unit=unit, code=code, why=why)
        )
        self.code = code


class Silence(Hangup):
    """A unit has given no answer that fits the request, though the connection stands."""

    def __init__(self, request: ModbusPdu, came: bytes) -> None:
        super().__init__(_instead_of_an_answer(request, came))


def _instead_of_an_answer(request: ModbusPdu, came: bytes) -> str:
    unit, asked = request.dev_id, request.transaction_id
    if not came:
        return Text(
            "no answer in time from unit {unit}. Check `unit`, the device, and that it takes "
            "one more connection. A slow one may need connect_pause_s or request_pause_s",
            unit=unit,
        )
    if len(came) < FramerSocket.MIN_SIZE or any(came[2:4]):
        return Text("{why}. It began with {start}", why=NOT_MODBUS, start=came[:8].hex(" "))
    if (transaction := int.from_bytes(came[:2])) != asked:
        return Text(
            "unit {unit} answered request {asked} with the transaction id {transaction}. "
            "Its answers are late, or its firmware or gateway does not keep the id",
            unit=unit,
            asked=asked,
            transaction=transaction,
        )
    if came[6] not in (unit, 0):
        return Text(
            "unit {other} answered for unit {unit}. Check the gateway's time-out",
            other=came[6],
            unit=unit,
        )
    return Text(
        "the answer of unit {unit} does not echo our request: {start}",
        unit=unit,
        start=came[7:12].hex(" "),
    )


class Connection(asyncio.Protocol):
    """A late answer is known by its transaction id, its unit or its echo, and is dropped."""

    _transport: asyncio.Transport

    def __init__(self, config: ModbusConfig) -> None:
        self._config = config
        self._framer = FramerSocket(False, None)
        self._turn = asyncio.Lock()
        self._transaction, self._next_at = 0, 0.0
        self._sent = self._received = self._came = b""
        """The last request, the start of an unfinished answer, and what followed the request."""
        self._answer: asyncio.Future[ModbusPdu | None] = asyncio.Future()
        self._end: Exception | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        url, loop = urlsplit(self._config.url), asyncio.get_running_loop()
        async with asyncio.timeout(self._config.timeout_s):
            await loop.create_connection(lambda: self, url.hostname or "", url.port or 0)
        self._next_at = time.monotonic() + self._config.connect_pause_s
        try:
            yield
        finally:
            if self._answer.cancelled():  # its request may still be unsent
                self.abort()
            self._transport.close()

    async def read(self, unit: int, table: str, address: int, count: int) -> Sequence[int]:
        answer = await self._ask(READS[table](True, unit, address=address, count=count))
        cells = answer.bits if table in BIT_TABLES else answer.registers
        if len(cells) != (8 * math.ceil(count / 8) if table in BIT_TABLES else count):
            raise LinkError(
                Text(
                    "unit {unit} answers a read of {count} with {value} values",
                    unit=unit,
                    count=count,
                    value=len(cells),
                )
            )
        return cells

    async def write(self, place: Place, cells: Sequence[int], deadline: float) -> None:
        """Both halves of a 32-bit value go in one request, or a scan might see one of each."""
        several = self._config.write_multiple or len(cells) > 1
        request: ModbusPdu
        if place.table in BIT_TABLES:
            coils = pdus.PDUwriteMultipleCoils if several else pdus.PDUwriteSingleCoil
            request = coils(True, place.unit, address=place.address, bits=[*map(bool, cells)])
        else:
            words = pdus.PDUwriteMultipleRegisters if several else pdus.PDUwriteSingleRegister
            request = words(True, place.unit, address=place.address, registers=cells)
        await self._ask(request, deadline)

    async def _ask(self, request: ModbusPdu, deadline: float = math.inf) -> ModbusPdu:
        async with self._turn:
            if (pause_s := self._next_at - time.monotonic()) > 0:
                await asyncio.sleep(pause_s)
            if self._end:
                raise self._end
            if time.monotonic() > deadline:
                raise LinkError(Text("it is too slow to take a cycle's writes. Raise timeout_s"))
            self._transaction = self._framer.next_transaction_id(self._transaction)
            request.transaction_id, self._answer = self._transaction, asyncio.Future()
            self._sent, self._came = self._framer.buildFrame(request), b""
            self._transport.write(self._sent)
            try:
                async with asyncio.timeout(self._config.timeout_s):
                    answer = await self._answer
            except TimeoutError:
                raise Silence(request, self._came) from None
            finally:
                self._next_at = time.monotonic() + self._config.request_pause_s
        if answer is None or answer.function_code & 0x7F != request.function_code:
            raise self._end or LinkError(NOT_MODBUS)
        if isinstance(answer, PDUexception):
            raise Refusal(request.dev_id, answer.exception_code)
        return answer

    def abort(self, why: Exception | None = None) -> None:
        self.connection_lost(why)
        discard_unsent_on_close(self._transport.get_extra_info("socket"))
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, why: Exception | None) -> None:
        hangup = Hangup(
            Text("the connection was closed. If this repeats, it may take no more clients")
        )
        self._end = self._end or (why if isinstance(why, LinkError) else hangup)
        if not self._answer.done():
            self._answer.set_result(None)

    def data_received(self, data: bytes) -> None:
        self._came = (self._came + data)[: self._framer.MAX_SIZE]
        self._received += data
        while self._received:
            try:
                used, answer = self._framer.handleFrame(self._received, 0, 0)
            except ModbusException:
                self.abort(LinkError(NOT_MODBUS))
                return
            frame, self._received = self._received[:used], self._received[used:]
            if not used:
                return
            if answer and self._answers_us(frame) and not self._answer.done():
                self._answer.set_result(answer)

    def _answers_us(self, frame: bytes) -> bool:
        """Some devices always answer as unit 0. A write's answer repeats its next four bytes."""
        sent = self._sent
        if frame[:2] != sent[:2] or frame[6] not in (sent[6], 0):
            return False
        return frame[7] not in WRITE_FUNCTIONS or frame[7:12] == sent[7:12]
