"""Devices and gateways that bend the protocol, on loopback."""

import asyncio
import math
import struct
import time
from contextlib import asynccontextmanager, closing, suppress

import pytest

from flotdose_adapters.links.modbus.config import ModbusConfig
from flotdose_adapters.links.modbus.connection import Connection, Silence
from flotdose_adapters.links.modbus.registers import Place
from flotdose_adapters.links.modbus.scanner import Scanner

FLOW = Place(1, "holding", 10, "uint16", "high-first")


def frame(transaction, unit, body):
    return struct.pack(">HHHB", transaction, 0, len(body) + 1, unit) + body


def registers(*values):
    return struct.pack(f">BB{len(values)}H", 3, 2 * len(values), *values)


@asynccontextmanager
async def device(answer, **keys):
    """`answer` gets the transaction id, the address and the count or value."""

    async def serve(requests, answers):
        with closing(answers), suppress(EOFError, OSError):
            while request := await requests.readexactly(12):
                answers.write(answer(*struct.unpack(">H6xHH", request)))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"modbus://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        connection = Connection(ModbusConfig(url=url, plain_text=True, timeout_s=1, **keys))
        async with connection.opened():
            yield connection


@pytest.mark.parametrize("unit", [1, 0])
async def test_another_units_late_answer_is_not_taken_for_ours(unit):
    def answer(transaction, *_):
        return frame(transaction, 2, registers(5600)) + frame(transaction, unit, registers(600))

    async with device(answer) as connection:
        assert list(await connection.read(1, "holding", 10, 1)) == [600]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (frame(1, 2, registers(5600)), "unit 2 answered for unit 1"),
        (frame(0, 1, registers(600)), "transaction id 0"),
        (frame(256, 1, registers(600)), "transaction id 256"),
        (frame(2, 1, registers(600)), "transaction id 2"),
        (b"\x01" + registers(600) + b"\xb8\xde", "RTU mode. It began with 01 03 02 02 58"),
        (b"", "connect_pause_s or request_pause_s"),
    ],
)
async def test_it_says_what_came_in_place_of_an_answer(answer, words):
    async with device(lambda *_: answer) as connection:
        with pytest.raises(Silence, match=words):
            await connection.read(1, "holding", 10, 1)


async def test_a_write_counts_only_with_its_own_echo():
    def answer(transaction, address, value):
        return frame(transaction, 1, struct.pack(">BHH", 6, address, min(value, 100)))

    async with device(answer) as connection:
        await connection.write(FLOW, [100], math.inf)
        with pytest.raises(Silence, match="does not echo"):
            await connection.write(FLOW, [120], math.inf)


async def test_it_keeps_the_pauses_that_a_slow_device_needs():
    times = [time.monotonic()]

    def answer(transaction, *_):
        times.append(time.monotonic())
        return frame(transaction, 1, registers(600))

    async with device(answer, connect_pause_s=0.2, request_pause_s=0.1) as connection:
        for _ in range(2):
            await connection.read(1, "holding", 10, 1)
    assert times[1] - times[0] >= 0.19 and times[2] - times[1] >= 0.09


@pytest.mark.parametrize("refusal", [None, 4, 11])
async def test_a_read_across_a_gap_is_split_however_it_fails(refusal):
    counts = []

    def answer(transaction, address, count):
        counts.append(count)
        if count == 1:
            return frame(transaction, 1, registers(address))
        return frame(transaction, 1, bytes([0x83, refusal])) if refusal else b""

    async with device(answer) as connection:
        scanner = Scanner(connection, [FLOW, FLOW._replace(address=14)], max_gap=16)
        for _ in range(2):
            assert [value async for _, value in scanner.scan()] == [10, 14]
    assert counts == [5, 1, 1, 1, 1]
