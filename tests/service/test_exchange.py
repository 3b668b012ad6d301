"""The inbox and the outbox. Real protocols are tested in interop and scenarios."""

import asyncio

import pytest

from flotdose.inbox import Inbox
from flotdose.intake.readings import UNDATED, Reading
from flotdose.service import Outbox
from flotdose_adapters.wording import words
from tests.control.rig import make_settings


class HandClock:
    time = 1000.0
    offset_s = 0.0
    settings = make_settings()
    cut_off = ()

    def now(self):
        return self.time

    def utc_offset_s(self):
        return self.offset_s


def inbox_with(*stamps):
    clock = HandClock()
    inbox = Inbox(make_settings(), frozenset({"clean_ash", *stamps}), clock)

    def cycles(count, **tags):
        taken = set()
        for _ in range(count):
            clock.time += 1
            for tag, value in tags.items():
                inbox.put(tag, value)
            if reading := inbox.take(clock.time, clock.settings, clock.cut_off).get("clean_ash"):
                taken.add((reading.value, reading.sampled))
        return taken

    return cycles, clock


def test_the_inbox_keeps_the_latest_reading_once_and_nan_is_bad():
    inbox = Inbox(make_settings(), frozenset(), HandClock())
    for value in (1.0, 2.0, float("nan")):
        inbox.put("feed_flow", value)
    assert inbox.take(1000, make_settings()) == {"feed_flow": Reading(None, 1000)}
    assert inbox.take(1001, make_settings()) == {}


def test_a_value_is_never_paired_with_the_sampling_time_of_the_one_before():
    cycles, _ = inbox_with("clean_ash_sampled")
    assert cycles(5, clean_ash=10.5, clean_ash_sampled=500) == {(10.5, 500)}
    assert cycles(1, clean_ash=11.0) | cycles(5, clean_ash_sampled=900) == {(11.0, 900)}


def test_a_wall_clock_jump_does_not_make_an_old_assay_new():
    cycles, clock = inbox_with("clean_ash_sampled")
    cycles(5, clean_ash=10.5, clean_ash_sampled=500)
    clock.offset_s = 3600
    assert cycles(5, clean_ash=10.5, clean_ash_sampled=500) == {(10.5, 500)}
    assert cycles(5, clean_ash=10.7, clean_ash_sampled=4600) == {(10.7, 1000)}


def test_with_a_counter_only_the_counter_makes_news():
    cycles, _ = inbox_with("clean_ash_counter")
    first = cycles(30, clean_ash=10.5, clean_ash_counter=1)
    assert cycles(5, clean_ash=10.9) == first
    assert len(cycles(5, clean_ash=10.5, clean_ash_counter=2) - first) == 1


@pytest.mark.parametrize("stamps", [(), ("clean_ash_counter",)])
def test_a_result_found_in_its_tag_at_a_start_or_after_an_outage_has_no_date(stamps):
    cycles, clock = inbox_with(*stamps)
    assert cycles(30, clean_ash=10.5, clean_ash_counter=1) == {(10.5, UNDATED)}
    [(_, sampled)] = cycles(5, clean_ash=10.6, clean_ash_counter=2)
    assert sampled != UNDATED
    clock.cut_off = ["clean_ash"]
    cycles(700, clean_ash=None, clean_ash_counter=None)
    clock.cut_off = ()
    assert cycles(5, clean_ash=10.9, clean_ash_counter=7) == {(10.9, UNDATED)}


def test_a_reloaded_delay_dates_the_next_result():
    cycles, clock = inbox_with("clean_ash_counter")
    cycles(30, clean_ash=10.5, clean_ash_counter=1)
    clock.settings = make_settings(signals__clean_ash__delay_s=900)
    assert cycles(3, clean_ash=10.6, clean_ash_counter=2) == {(10.6, clock.time - 900)}


def test_with_a_submit_half_typed_results_are_not_seen_and_a_correction_is():
    cycles, _ = inbox_with("clean_ash_sampled", "clean_ash_counter")
    cycles(5, clean_ash=10.5, clean_ash_sampled=500, clean_ash_counter=1)
    assert cycles(20, clean_ash=11.0) | cycles(20, clean_ash_sampled=900) == {(10.5, 500)}
    assert cycles(5, clean_ash_counter=2) == {(11.0, 900)}
    assert cycles(5, clean_ash=11.1, clean_ash_counter=3) == {(11.1, 900)}


def test_without_a_submit_a_value_typed_before_its_time_gives_the_last_result_back():
    cycles, _ = inbox_with("clean_ash_sampled")
    cycles(5, clean_ash=10.5, clean_ash_sampled=500)
    assert cycles(20, clean_ash=11.0) == {(11.0, 500)}
    assert cycles(3, clean_ash_sampled=900) == {(10.5, 500)}
    assert cycles(5) == {(11.0, 900)}


class Wire:
    name, connected = "wire", True

    def __init__(self, *tags):
        self.tags = frozenset(tags)
        self.written, self.refused = [], {}
        self.open = asyncio.Event()
        self.open.set()

    async def write(self, values):
        await self.open.wait()
        self.written.append(dict(values))
        return self.refused


async def send(outbox, tasks, setpoint):
    outbox.send({"frother_setpoint": setpoint, "mode": 2}, beats=True, tasks=tasks)
    for _ in range(5):
        await asyncio.sleep(0)


async def test_the_heartbeat_waits_for_setpoints_on_another_link_and_nothing_is_queued():
    beats, pumps = Wire("heartbeat"), Wire("frother_setpoint")
    outbox = Outbox([beats, pumps])
    async with asyncio.TaskGroup() as tasks:
        pumps.open.clear()
        await send(outbox, tasks, 1)
        await send(outbox, tasks, 2)
        assert beats.written == []
        pumps.open.set()
        await outbox.drained()
        await send(outbox, tasks, 3)
    assert pumps.written == [{"frother_setpoint": 1}, {"frother_setpoint": 3}]
    first, second = (write["heartbeat"] for write in beats.written)
    assert second == first % 30_000 + 1


async def test_a_refused_setpoint_stops_the_heartbeat_but_refused_advice_does_not():
    plc = Wire("heartbeat", "frother_setpoint", "mode")
    outbox = Outbox([plc])
    async with asyncio.TaskGroup() as tasks:
        plc.refused = {"frother_setpoint": "BadNotWritable"}
        await send(outbox, tasks, 1)
        assert [words(c.detail) for c in outbox.conditions()] == [
            "frother_setpoint: BadNotWritable"
        ]
        assert len(plc.written) == 1
        plc.refused = {"mode": "BadNotWritable"}
        await send(outbox, tasks, 1)
    assert list(plc.written[-1]) == ["heartbeat"]
