"""Stops, flushes and restarts, at the live cycle of one second."""

from copy import deepcopy

import pytest

from flotdose.control.modes import Mode
from flotdose.intake.feed import FeedState
from tests.control.rig import Rig, alarms, gpt

STEADY = 120 * 49.8 / 48


@pytest.fixture(scope="module")
def running():
    rig = Rig(reagents__frother__min=0, reagents__collector__min=0).in_auto()
    assert gpt(rig.run(4000)) == pytest.approx(STEADY, rel=0.001)
    return rig


@pytest.fixture
def rig(running):
    return deepcopy(running, {id(running.decisions): list(running.decisions)})


def ramp(rig, seconds, **ends):
    """Returns the true g/t of each second in which there was coal to speak of."""
    starts, ratios = {tag: rig.tags[tag] for tag in ends}, []
    for second in range(1, seconds + 1):
        tags = {t: starts[t] + (ends[t] - starts[t]) * second / seconds for t in ends}
        decision = rig.run(1, **tags)
        flow, concentration = rig.tags["feed_flow"], rig.tags["feed_concentration"]
        if flow * concentration > 0.25 * 48000:
            ratios.append(gpt(decision, flow, concentration))
    return ratios


def restarts_at(rig, seconds=120, **tags):
    rig.wish.doses = {"frother": 180.0, "collector": 1200.0}  # which must wait for a steady feed
    rig.run(seconds, **({"feed_flow": 600.0, "feed_concentration": 80.0} | tags))
    return [gpt(decision) for decision in rig.decisions[5 - seconds :]]


def is_steady(ratios):
    return ratios == pytest.approx([STEADY] * len(ratios), rel=0.06)


def test_a_stop_zeroes_the_doses_after_its_delay(rig):
    assert gpt(rig.run(4, feed_flow=0.0, feed_concentration=0.0)) == pytest.approx(STEADY, 0.01)
    assert rig.run(1).setpoints == {"frother": 0, "collector": 0}
    stopped = rig.run(3600)
    assert (stopped.mode, alarms(stopped)) == (Mode.AUTO, {"feed_stopped"})
    assert rig.run(60, feed_flow=40.0, feed_concentration=80.0).setpoints["frother"] == 0
    assert gpt(rig.run(6, feed_flow=300.0), flow=300) == pytest.approx(STEADY, 0.01)


@pytest.mark.parametrize("reading", [2.0, 0.0, -1.5])
def test_clear_water_gets_no_dose_and_a_warning_if_it_lasts(rig, reading):
    flush = rig.run(900, feed_concentration=reading)
    assert (flush.mode, flush.setpoints["frother"]) == (Mode.AUTO, 0)
    assert alarms(flush) == {"feed_stopped"}
    assert "concentration_suspect feed_concentration" in alarms(rig.run(1000))
    assert is_steady(restarts_at(rig))


def test_a_narrow_range_on_a_feed_meter_does_not_turn_a_stop_into_a_hold():
    narrow = {"signals__feed_flow__min": 300, "signals__feed_concentration__min": 50}
    for tags in ({"feed_flow": 0.0}, {"feed_concentration": 2.0}):
        assert Rig(**narrow).in_auto().run(10, **tags).setpoints["frother"] == 0


@pytest.mark.parametrize("seconds", [60, 180, 300, 1200])
@pytest.mark.parametrize("meter", ["feed_flow", "feed_concentration"])
def test_a_run_down_is_followed_and_not_remembered(rig, meter, seconds):
    falling = ramp(rig, seconds, **{meter: 0.0})
    assert is_steady(falling[-len(falling) // 3 :])  # although the strategy wants the full dose
    rig.run(600, feed_flow=0.0)
    assert is_steady(restarts_at(rig))


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_thin_flush_is_not_remembered(rig, by_hand):
    flush = rig.run(1500, feed_concentration=20.0, enable=float(not by_hand))
    assert by_hand or gpt(flush, concentration=20) == pytest.approx(STEADY, 0.01)
    rig.run(600, feed_flow=0.0, enable=1.0)
    assert is_steady(restarts_at(rig))


def test_a_flow_that_swings_about_the_threshold_keeps_the_g_t(rig):
    for flow in (20.0, 200.0, 50.0, 25.0, 100.0) * 4:
        decision = rig.run(15, feed_flow=flow)
        assert gpt(decision, flow) == pytest.approx(STEADY if flow > 30 else 0, 0.01)
    assert is_steady(restarts_at(rig))


def test_a_feed_that_never_settles_raises_an_alarm(rig):
    for flow in (600.0, 200.0) * 30:
        decision = rig.run(60, feed_flow=flow)
    assert "feed_unsteady" in alarms(decision)


def test_pumps_switched_off_before_a_stop_are_not_remembered(rig):
    rig.run(180, enable=0.0, frother=0.0, collector=0.0)
    rig.run(600, feed_flow=0.0)
    rig.run(10, enable=1.0)
    assert is_steady(restarts_at(rig))


@pytest.mark.parametrize(("primed_s", "times"), [(895, 1), (1080, 1.6)])
def test_only_a_g_t_that_has_lasted_becomes_the_steady_one(rig, primed_s, times):
    rig.run(primed_s, enable=0.0, frother=1.6 * 120, collector=1.6 * 800)
    assert gpt(rig.run(2, enable=1.0)) == pytest.approx(times * STEADY, 0.02)


def test_a_spike_that_the_plc_dosed_at_a_start_is_not_offered_to_an_enable(rig):
    rig.run(600, enable=0.0, feed_flow=0.0)
    decision = rig.run(20, feed_flow=150.0, frother=120.0, collector=800.0)
    assert decision.mode is Mode.READY
    assert gpt(decision, 150) == pytest.approx(STEADY, 0.02)


def test_a_pump_that_was_off_starts_at_the_steady_g_t_on_a_heavy_feed(rig):
    rig.wish.doses = {name: 1.3 * dose for name, dose in rig.wish.doses.items()}
    rig.run(900, feed_flow=780.0)
    rig.run(180, enable=0.0, frother=0.0, collector=0.0, feed_flow=780.0)
    assert gpt(rig.run(2, enable=1.0), 780) == pytest.approx(STEADY, 0.02)


@pytest.mark.parametrize("after_s", [0, 3, 4, 20])
@pytest.mark.parametrize("spike", [1000.0, 3600.0])
def test_air_in_the_flow_meter_gives_no_overdose(rig, after_s, spike):
    rig.run(600, feed_flow=0.0)
    for seconds, flow in ((after_s, 600.0), (2, spike), (60, 600.0)):
        if seconds:
            rig.run(seconds, feed_flow=flow)
    assert max(map(gpt, rig.decisions[-90:])) == pytest.approx(STEADY, 0.01)


@pytest.mark.parametrize("then", [80.0, None])
@pytest.mark.parametrize("settled", [390.0, 600.0])
def test_the_reading_in_a_stopped_pipe_says_nothing_of_the_restart(rig, settled, then):
    rig.run(10, feed_flow=0.0)
    ramp(rig, 600, feed_concentration=settled)
    assert is_steady(restarts_at(rig, feed_concentration=settled))
    assert alarms(rig.decisions[-1]) == set()
    assert is_steady(restarts_at(rig, feed_concentration=then))
    assert ("input_lost feed_concentration" in alarms(rig.decisions[-1])) == (then is None)


def test_the_dose_follows_a_run_down_while_the_density_meter_is_bad(rig):
    rig.run(10, feed_concentration=None)
    for flow in range(600, 150, -5):
        decision = rig.run(1, feed_flow=float(flow))
        assert (decision.mode, gpt(decision, flow)) == (Mode.HOLD, pytest.approx(STEADY, 0.06))


@pytest.mark.parametrize("absent_s", [10, 4 * 3600])
@pytest.mark.parametrize("back_s", [0, 3])
def test_a_kill_during_a_stop_keeps_the_steady_g_t(rig, absent_s, back_s):
    rig.run(600, feed_flow=0.0)
    rig.restart(absent_s)
    if back_s:
        rig.run(back_s)
    assert is_steady(restarts_at(rig))


def test_the_strategy_is_back_within_minutes_and_the_ash_is_not_stale(rig):
    rig.run(8 * 3600, feed_flow=0.0, clean_ash=0.0)
    morning = rig.run(150, feed_flow=600.0)
    assert morning.view.feed is FeedState.RUNNING
    assert alarms(rig.run(3000)) == set()
    assert alarms(rig.run(4 * 3600)) == {"ash_stale clean_ash", "assay_rejected clean_ash"}


def test_a_stop_does_not_excuse_ash_that_was_stale_before_it():
    rig = Rig(signals__clean_ash__stale_s=600)
    rig.run(700)
    rig.run(3600, feed_flow=0.0)
    assert "ash_stale clean_ash" in alarms(rig.run(60, feed_flow=600.0))


def test_rows_around_a_stop_are_not_learnt_from():
    rig = Rig()
    rig.run(300)
    rig.run(120, feed_flow=0.0)
    rig.run(600, feed_flow=600.0)
    record = rig.controller.learner.window.record()
    assert record.manual_rows.matrix(["feed_flow"]).min() == 600
    assert 4 <= (~record.rows.settled).sum() <= 6


def test_thin_feed_excuses_the_ash_as_a_stop_does_but_not_for_ever():
    rig = Rig(signals__clean_ash__stale_s=600)
    rig.run(300)
    rig.run(900, feed_flow=200.0)
    assert "ash_stale clean_ash" not in alarms(rig.run(120, feed_flow=600.0))
    assert "ash_stale clean_ash" in alarms(rig.run(2 * 3600, feed_flow=200.0))


@pytest.mark.parametrize(("settled", "reads"), [(190, 95), (190, 80), (12, 80)])
def test_a_density_meter_that_comes_back_during_a_start_is_believed(rig, settled, reads):
    rig.run(600, feed_flow=0.0, feed_concentration=settled)
    rig.run(60, feed_concentration=None)
    rig.run(40, feed_flow=600.0)
    rig.run(30, feed_concentration=reads)
    loads = [decision.view.load for decision in rig.decisions[-30:]]
    assert rig.decisions[-1].view.feed is FeedState.STARTING
    assert min(loads) > 0.99 * 48 and loads[10:] == pytest.approx([0.6 * reads] * 20)


@pytest.mark.parametrize(("first", "believed"), [((6.1, 6.2), 10.5), ((15.1, 15.2), 15.2)])
def test_after_a_night_a_new_coal_is_believed_and_an_empty_belt_is_not(rig, first, believed):
    rig.run(4000, feed_flow=0.0, clean_ash=6.0)
    rig.run(300, feed_flow=600.0)
    for ash in first:
        decision = rig.run(300, clean_ash=ash)
    assert decision.view.values["clean_ash"] == believed
