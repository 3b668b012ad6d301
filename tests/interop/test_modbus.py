"""What only Modbus has, against modbus-serial and the mock's gateway."""

import asyncio
import re
import tomllib

import pytest

from flotdose_adapters.simulation.servers.modbus import ANALYSER, PLC
from tests.interop.checking import NEEDED, healthy, problems, scanning, write_config
from tests.links.rig import (
    ALL_BAD,
    READINGS,
    SETPOINTS,
    TAGS,
    alarms,
    flotdose,
    flowing,
    link_to,
    running,
    until,
)
from tests.processes import invoked

on_device = pytest.mark.parametrize("peer", ["modbus-serial"], indirect=True)
WRITE_FUNCTIONS = {5, 6, 15, 16}


@on_device
@pytest.mark.parametrize(
    ("multiple", "functions"), [(False, [16, 6, 5, 6]), (True, [16, 16, 15, 16])]
)
async def test_a_table_takes_one_read_and_a_value_one_write(peer, written, multiple, functions):
    await peer.publish(READINGS)
    link = link_to(peer.section(), poll_s=5, write_multiple=multiple)
    async with running(link) as heard:
        await until(lambda: link.connected)
        assert heard.shows(READINGS)
        assert (await peer.command())[:4] == [[1, 100], [2, 100], [3, 100], [4, 100]]
        assert await link.write(SETPOINTS) == {}
        assert [f for f, _ in await peer.command() if f in WRITE_FUNCTIONS] == functions
    assert written.shows(SETPOINTS)


@on_device
async def test_a_write_without_an_answer_is_never_sent_again(peer):
    link = link_to(peer.section(), timeout_s=1)
    async with running(link) as heard:
        await flowing(peer, heard)
        await until(lambda: link.connected)
        await peer.command(swallow_writes=True)
        assert (await link.write(SETPOINTS)).keys() == SETPOINTS.keys()
        await until(lambda: heard == ALL_BAD)
        await flowing(peer, heard)
        assert [each for each in await peer.command() if each[0] in WRITE_FUNCTIONS] == [[16, 100]]


@on_device
async def test_bits_negative_numbers_and_a_missing_address(peer, written):
    section = peer.section()
    section["tags"] |= {
        "enable": {"address": section["tags"]["plc_heartbeat"]["address"], "bit": 15},
        "clean_ash_sampled": {"address": "input:199", "type": "uint32"},
        "heartbeat": {"address": "holding:200", "type": "int16"},
    }
    link = link_to(section, max_gap=125)
    async with running(link) as heard:
        for beat, enable in ((32768, 1), (32767, 0)):
            await flowing(
                peer, heard, {"plc_heartbeat": beat, "enable": enable, "makeup_water": -5}
            )
        await until(lambda: link.connected)
        assert list(alarms(link)) == [("tag_failed", "clean_ash_sampled")]
        failures = await link.write(SETPOINTS | {"collector_setpoint": 3339.7})
    assert "no such address" in failures["heartbeat"] and "fit" in failures["collector_setpoint"]
    assert list(written) == ["frother_setpoint", "shed_request"]


@on_device
async def test_a_silent_unit_costs_only_its_own_tags(peer, written):
    section = peer.section()
    for name in ("makeup_water", "shed_request"):
        section["tags"][name]["unit"] = 9
    link = link_to(section, timeout_s=1)
    async with running(link) as heard:
        await flowing(peer, heard, READINGS | {"makeup_water": None})
        await until(lambda: link.connected)
        assert "no answer in time from unit 9" in alarms(link)["tag_failed", "makeup_water"]
        assert list(await link.write(SETPOINTS)) == ["shed_request"]
        await flowing(peer, heard, {"feed_flow": 500})
        assert link.outage == "" and len(written) == 3


async def test_a_gateway_tells_which_units_are_away(start_peer, monkeypatch):
    monkeypatch.setattr("flotdose_adapters.links.modbus.link.AWAY_S", 0.1)
    peer = await start_peer("mock-modbus", NEEDED)
    link = link_to(peer.section(), NEEDED)
    async with running(link) as heard:
        await peer.publish(healthy(1))
        await flowing(peer, heard, values := {"clean_ash": 10.5, "feed_flow": 600})
        peer.away = {ANALYSER}
        await until(lambda: ("tag_failed", "clean_ash") in alarms(link))
        assert heard.shows(values)  # a result stands until the next
        peer.away = {ANALYSER, PLC}
        await until(lambda: not link.connected)
        assert "does not answer the gateway" in link.outage and heard["feed_flow"] is None
        peer.away = set()
        await until(lambda: heard.shows(values) and not alarms(link))


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "It began with 48 54 54 50"),
        (bytes.fromhex("000100000003 01 7f 00"), "not Modbus TCP"),
        (bytes.fromhex("000100000005 01 03 02 0001"), "not Modbus TCP"),
        (bytes.fromhex("000100000005 01 04 02 0001"), "a read of 2 with 1"),
        (bytes.fromhex("000900000007 01 04 04 44172000"), "with the transaction id 9"),
    ],
)
async def test_a_wrong_answer_gives_no_value(answer, words):
    class Answering(asyncio.Protocol):
        def connection_made(self, transport):
            self.data_received = lambda _: transport.write(answer)

    server = await asyncio.get_running_loop().create_server(Answering, "127.0.0.1", 0)
    section = {"url": f"modbus://127.0.0.1:{server.sockets[0].getsockname()[1]}", "plain_text": 1}
    section["tags"] = {"feed_flow": {"address": 30001, "type": "float32"}}
    link = link_to(section, TAGS[:1], timeout_s=0.5)
    async with server, running(link) as heard:
        await until(lambda: words in link.outage)
    assert set(heard.of("feed_flow")) == {None}


def shifted(section, step, names=None):
    for name, wire in section["tags"].items():
        if name in (names or [name]):
            table, _, address = wire["address"].rpartition(":")
            wire["address"] = (
                f"{table}:{int(address) + step}" if table else f"{int(address) + step:05}"
            )
    return section


@pytest.mark.parametrize("kind", ["modbus-serial", "mock-modbus"])
@pytest.mark.parametrize("feed", [(600, 80), (604.537, 81.2391)], ids=["round", "noisy"])
async def test_check_names_a_wrong_word_order_and_addresses_off_by_one(
    kind, feed, start_peer, tmp_path, written, monkeypatch
):
    monkeypatch.setattr("flotdose_adapters.commissioning.slips.BEAT_S", 0.5)
    peer = await start_peer(kind, NEEDED)
    values = dict(zip(("feed_flow", "feed_concentration"), feed, strict=True))

    async def found(section):
        path = write_config(tmp_path, section)
        report = await flotdose("check", path, "--listen=1", exit_code=1)
        return problems(report)

    async with scanning(lambda beat: peer.publish(healthy(beat) | values)):
        other = "high-first" if kind == "modbus-serial" else "low-first"
        swapped = await found(peer.section() | {"word_order": other})
        assert f"be {feed[0]:g} with the other word_order" in swapped["feed_flow"]
        assert "make sense with the other word_order" in swapped["modbus"]
        for step, words in ((1, "one lower"), (-1, "one higher")):
            assert (
                f"sense with an address {words}"
                in (await found(shifted(peer.section(), step)))["modbus"]
            )
        path = write_config(tmp_path, shifted(peer.section(), -1, ["feed_concentration"]))
        report = (await asyncio.to_thread(invoked, "check", path)).output
        assert re.search(rf"feed_concentration .*be {feed[1]:g} with an address one higher", report)
    assert not written


@on_device
async def test_browse_shows_what_a_range_holds_as_lines_to_paste(peer, tmp_path):
    await peer.publish(READINGS)
    path = write_config(tmp_path, section := peer.section())
    listing = await flotdose("browse", path, "--under", "30101-30300")
    assert re.search(r"^input_100 = .*'float32' }  # 604\.5 ", listing, re.MULTILINE)
    assert re.search(r"^input_102 = .*  # .*\b612\b", listing, re.MULTILINE)
    pasted = {"feed_flow": tomllib.loads(listing)["modbus"]["tags"]["input_100"]}
    async with running(link_to(section | {"tags": pasted}, TAGS[:1])) as heard:
        await flowing(peer, heard, {"feed_flow": 500})
    assert "discrete_100 = 'discrete:100'" in await flotdose(
        "browse", path, "--under=discrete:90-110"
    )
    for under in ("holding:0-5000", "holding:9-1", "40001-30005", "hodling:0"):
        assert "holding:0-99" in await flotdose("browse", path, "--under", under, exit_code=65)
    assert "add --plain-text" in await flotdose("browse", section["url"], exit_code=2)


async def test_browse_reads_round_the_addresses_that_a_device_lacks(start_peer):
    peer = await start_peer("mock-modbus")
    await peer.publish(READINGS)
    listing = await flotdose("browse", peer.section()["url"], "--plain-text")
    assert "input_10 = { address = 'input:10', type = 'float32' }  # 604.5" in listing
