"""Each fault through real sockets. Every test also checks the promises in watch.py."""

from contextlib import asynccontextmanager

import pytest

from flotdose_adapters.simulation.faults import FAULTS
from flotdose_adapters.simulation.plant.spec import PlantSpec
from tests.scenarios.watch import watched

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")


@pytest.fixture
def bank(tmp_path):
    @asynccontextmanager
    async def start(protocol, enabled=True):
        async with watched(PlantSpec(), protocol, tmp_path) as rig:
            if enabled:
                await enable(rig)
            yield rig
        assert rig.site.violations == []

    return start


async def enable(rig):
    await rig.run_for(4)
    rig.configure("control", cycle_s=10)
    await rig.run_for(20)
    assert state(rig)[0] == "ready"
    rig.site.press(on=True)
    await rig.run_for(30)
    assert state(rig) == ("auto", "enabled")


def state(rig):
    return str(rig.site.decisions[0].mode), rig.site.handshake.state


def alarms(rig):
    return {str(condition.alarm) for condition in rig.site.decisions[0].alarms}


def rates(rig):
    return [pump.in_use for pump in rig.site.pumps.values()]


def doses_per_tonne(rig):
    return [rate / rig.site.plant.feed.solids_t_h for rate in rates(rig)]


def fault(rig, name):
    return FAULTS[name].holds(rig, FAULTS[name].victim(rig))


async def stays_out_until_enabled(rig):
    await rig.run_for(120)
    assert (state(rig), alarms(rig)) == (("ready", "fallback"), {"plc_fallback"})
    await enable(rig)
    await rig.run_for(20)
    assert alarms(rig) == set()


@pytest.mark.parametrize(
    ("protocol", "name", "alarm"),
    [
        ("opcua", "frozen", "plc_lost"),
        ("opcua", "link-stalled", "plc_lost"),
        ("opcua", "shifted-namespace", "link_down"),
        ("opcua", "plc-stopped", "plc_lost"),
        ("mqtt", "killed", "link_down"),
        ("mqtt", "link-cut", "link_down"),
        ("mqtt", "frozen", "plc_lost"),
        ("mqtt", "retained", "plc_lost"),
        ("mqtt", "garbage", "plc_lost"),
        ("sparkplug", "killed", "link_down"),
        ("sparkplug", "node-death", "link_down"),
        ("sparkplug", "plc-stopped", "plc_lost"),
        ("modbus", "frozen", "plc_lost"),
        ("modbus", "units-away", "link_down"),
    ],
)
async def test_in_an_outage_the_plc_keeps_the_last_g_t_until_the_operator_enables_again(
    bank, protocol, name, alarm
):
    async with bank(protocol) as rig:
        before = doses_per_tonne(rig)
        if name in ("frozen", "link-stalled"):
            rig.site.stalled_writes = {"frother", "collector"}
        async with fault(rig, name):
            await rig.run_for(120)
            assert state(rig) == ("hold", "fallback")
            assert alarm in alarms(rig)
            assert doses_per_tonne(rig) == pytest.approx(before, rel=0.05)
        await stays_out_until_enabled(rig)


@pytest.mark.parametrize("protocol", ["opcua", "mqtt", "sparkplug", "modbus"])
async def test_it_starts_while_its_peer_is_down_and_doses_once_that_is_up(bank, protocol):
    async with bank(protocol, enabled=False) as rig:
        async with fault(rig, "down-at-start"):
            await rig.run_for(10)
            assert "link_down" in alarms(rig)
            assert rig.site.received == {}
        await enable(rig)


async def test_a_stall_shorter_than_the_time_outs_is_ridden_out(bank):
    async with bank("opcua") as rig:
        async with fault(rig, "link-stalled"):
            await rig.run_for(10)
        await rig.run_for(30)
        assert state(rig) == ("auto", "enabled")


async def test_losing_the_broker_that_has_only_assays_does_not_stop_dosing(bank):
    async with bank("both") as rig:
        async with FAULTS["killed"].holds(rig, rig.peers["mqtt"]):
            await rig.run_for(120)
            assert state(rig) == ("auto", "enabled")
            assert alarms(rig) == {"link_down"}
        await rig.run_for(60)
        assert alarms(rig) == set()


async def test_a_broker_restart_does_not_reject_the_result_of_a_silent_analyser(bank):
    async with bank("both") as rig:
        broker = rig.peers["mqtt"]
        async with FAULTS["killed"].holds(rig, broker):
            await rig.run_for(20)
        broker.tags = {tag for tag in broker.tags if "_ash" not in tag}  # which it no longer shows
        await rig.run_for(90)
        assert alarms(rig) == set()


async def test_tags_that_appear_late_are_found(bank):
    async with bank("opcua") as rig:
        async with fault(rig, "late-tags"):
            await rig.run_for(60)
            assert state(rig)[0] == "hold"
            assert {"tag_failed", "input_lost"} <= alarms(rig)
        await rig.run_for(60)
        assert state(rig) == ("auto", "enabled")


@pytest.mark.parametrize(
    ("protocol", "name"),
    [("mqtt", "back-fill"), ("sparkplug", "history-flush"), ("all", "lost-message")],
)
async def test_old_readings_are_not_taken_for_live_ones(bank, protocol, name):
    async with bank(protocol) as rig, fault(rig, name):
        await rig.run_for(120)
        assert state(rig) == ("auto", "enabled")


async def test_a_bad_flow_is_no_stop_but_a_hold_and_after_ten_minutes_a_shed(bank):
    async with bank("opcua") as rig:
        async with fault(rig, "bad-flow"):
            await rig.run_for(20)
            held = rates(rig)
            await rig.run_for(560)
            assert (state(rig), rates(rig)) == (("hold", "enabled"), pytest.approx(held, rel=0.05))
            assert min(held) > 0
            await rig.run_for(60)
            assert rig.site.handshake.state == "fallback"
        await stays_out_until_enabled(rig)


async def test_a_feed_stop_zeroes_the_setpoints_and_they_restart_at_the_last_g_t(bank):
    async with bank("opcua") as rig:
        before = doses_per_tonne(rig)
        async with fault(rig, "feed-stop"):
            await rig.run_for(10)
            assert rig.site.received["frother_setpoint"] == 0
            assert rig.site.received["collector_setpoint"] == 0
            await rig.run_for(300)
        await rig.run_for(30)
        assert state(rig) == ("auto", "enabled")
        assert doses_per_tonne(rig) == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize("name", ["blocked-pump", "pump-in-local"])
async def test_a_pump_that_does_not_follow_is_handed_back(bank, name):
    async with bank("opcua") as rig:
        async with fault(rig, name):
            await rig.run_for(100)
            assert rig.site.handshake.state == "fallback"
            assert "shed" in {str(decision.mode) for decision in rig.site.decisions}
        await stays_out_until_enabled(rig)


async def test_what_the_plc_doses_by_its_fallback_is_not_learnt_as_an_operators(bank):
    async with bank("opcua") as rig:
        async with fault(rig, "pump-in-local"):
            await rig.run_for(300)
        assert state(rig) == ("ready", "fallback")
        rows = rig.service.controller.learner.window.record().rows
        assert not rows.manual[-1]
        rig.site.press(on=False)
        await rig.run_for(180)
        assert rig.service.controller.learner.window.record().rows.manual[-1]


async def test_dosing_goes_on_through_a_clock_jump_a_mistyped_assay_and_a_crashed_search(bank):
    async with bank("opcua") as rig:
        rig.configure("control", cycle_s=20)
        for name, minutes, expected in [
            ("clock-jump", 3, set()),
            ("mistyped-assay", 6, {"assay_rejected"}),
            ("search-crash", 25, {"learning_failed"}),
        ]:
            async with fault(rig, name):
                await rig.run_for(60 * minutes)
                assert (state(rig), alarms(rig)) == (("auto", "enabled"), expected)
        assert all(
            r.value < 20
            for r in rig.service.controller.learner.window.samples.results()
            if r.signal == "clean_ash"
        )


async def test_in_advise_nothing_but_advice_is_written_even_with_enable_set(bank):
    async with bank("both") as rig:
        rig.configure("control", write=False)
        rig.site.received.clear()
        await rig.run_for(120)
        assert state(rig) == ("advise", "fallback")
        assert {"frother_advice", "collector_advice"} <= rig.site.received.keys()
        assert "frother_setpoint" not in rig.site.received
