"""What the `target` strategy keeps and forgets when the pumps change hands."""

import math
from itertools import chain

import pytest

from flotdose.control.explanation import explain
from flotdose.intake.readings import Reading
from flotdose.strategies.ash.estimator import Estimator
from flotdose.strategies.ash.handover import TRANSITIONS, State
from flotdose_adapters.explaining import explained
from tests.strategies.bank import TARGET, USUAL, Bank, Loop, commissioned, make_settings


def scaled(doses, frother=1.0, collector=1.0):
    return {"frother": frother * doses["frother"], "collector": collector * doses["collector"]}


@pytest.mark.parametrize("minutes", [3, 10, 40])
@pytest.mark.parametrize("upset", ["priming", "thin feed"])
def test_minutes_in_manual_leave_no_mark_a_day_later(loop, minutes, upset):
    before = dict(loop.bank.doses)
    if upset == "priming":
        loop.bank.doses = scaled(before, frother=2.3)
    else:
        loop.bank.throughput = 0.4
    loop.run(minutes, enable=0.0)
    loop.bank.throughput = 1.0
    if minutes < 15:
        assert loop.run(1).setpoints == pytest.approx(before, rel=0.05)
    assert loop.run(1440).setpoints == pytest.approx(before, rel=0.03)


def test_a_drifting_analyser_cannot_walk_the_doses_through_short_disables(loop):
    usual = loop.bank.doses["collector"] / loop.correction
    for _ in range(36):
        loop.bank.bias -= 0.15
        loop.run(40)
        loop.run(2, enable=0.0)
    assert loop.run(30).setpoints["collector"] == pytest.approx(2 * usual, rel=0.08)
    assert "correction_at_bound" in loop.alarms


def test_hours_in_manual_set_the_baseline(loop):
    loop.bank.doses = by_hand = scaled(loop.bank.doses, frother=1 / 1.4, collector=1.4)
    loop.run(150, enable=0.0)
    assert loop.run(600).setpoints == pytest.approx(by_hand, rel=0.03)


def test_a_spell_in_manual_goes_on_through_a_stop(loop):
    loop.bank.doses = by_hand = scaled(loop.bank.doses, frother=1 / 1.4, collector=1.4)
    for throughput, minutes in ((1.0, 90), (0.0, 480), (1.0, 90)):
        loop.bank.throughput = throughput
        loop.run(minutes, enable=0.0)
    assert loop.run(600).setpoints == pytest.approx(by_hand, rel=0.03)


def test_the_operators_g_t_stays_until_a_result_comes(loop):
    loop.bank.coal += 1
    loop.run(200)
    loop.bank.period_min = 0
    loop.bank.doses = by_hand = {"frother": 120.0, "collector": 600.0}
    loop.run(20, enable=0.0)
    assert loop.run(60).setpoints == pytest.approx(by_hand, rel=0.02)


@pytest.mark.parametrize(("hours", "whim"), [(240, 0.05), (24, 0), (0, 0)])
def test_enabled_soon_after_a_start_it_keeps_the_g_t_in_use_on_every_rung(hours, whim):
    bank = Bank(period_min=60, late_min=50, timed=True, drift=0.002)
    history = bank.operated(hours, whim=whim)
    bank = Bank(period_min=60, late_min=50, timed=True, wander=1e-4, drift=0, noise=0.005)
    bank.minute, bank.coal, bank.doses = 60 * (hours + 100) + 1, -1.216, scaled(USUAL, 1.5, 1.5)
    in_use = dict(bank.doses)
    loop = Loop(bank, history, make_settings(recipe={"frother": 104, "collector": 726}))
    loop.run(3, enable=0.0, clean_ash=Reading(TARGET, bank.now + 60, bank.now - 3000))
    loop.run(300)
    for decision in loop.decisions[3:]:
        assert decision.setpoints == pytest.approx(in_use, rel=0.03)


def test_a_history_that_is_moved_back_to_fit_does_not_anchor_the_model():
    history = Bank().operated(48)
    bank = Bank(wander=1e-4, drift=0, period_min=0, doses=scaled(USUAL, 1.4, 1.4))
    assert Loop(bank, history).run(60).setpoints == pytest.approx(scaled(USUAL, 1.4, 1.4), 0.01)


@pytest.mark.parametrize("silent_min", [20, 70])
def test_the_correction_outlasts_a_silent_plc(loop, silent_min):
    loop.bank.coal += 1
    loop.run(200)
    before, loop.bank.period_min = dict(loop.bank.doses), 0
    loop.run(silent_min, enable=None)
    assert loop.run(60).setpoints == pytest.approx(before, rel=0.01)


@pytest.mark.parametrize(("absent_min", "clock_set"), [(10, False), (10, True), (600, False)])
def test_a_restart_keeps_the_g_t(loop, absent_min, clock_set):
    loop.bank.coal += 1
    loop.run(200)
    before, loop.bank.period_min = dict(loop.bank.doses), 0
    again = loop.restarted(absent_min, clock_set=clock_set)
    assert again.run(60).setpoints == pytest.approx(before, rel=0.01)
    assert again.correction == pytest.approx(loop.correction, rel=0.01)


def test_a_restart_keeps_the_age_of_the_ash(loop):
    loop.bank.period_min = 0
    loop.run(170)
    again = loop.restarted(5)
    assert "clean_ash" not in again.run(1).view.lost
    again.run(15)
    assert again.alarms == {"ash_stale"}


def test_a_g_t_that_is_kept_during_a_run_up_does_not_rise_with_the_feed(loop):
    per_tonne = loop.bank.doses["collector"]
    loop.bank.period_min = 0
    loop.run(30, enable=0.0)
    loop.bank.throughput = 0.0
    loop.run(480, enable=0.0)
    for loop.bank.throughput in (0.7, 0.7, 0.7, 0.7, 0.7, 0.8, 0.9, 1.0):
        loop.run(1)
    assert loop.run(20).setpoints["collector"] == pytest.approx(per_tonne, rel=0.1)


def test_a_take_over_solves_its_offsets_once(loop, monkeypatch):
    calls, assume = [], Estimator.assume
    monkeypatch.setattr(Estimator, "assume", lambda *given: calls.append(assume(*given)))
    loop.bank.period_min = 0
    loop.run(20, enable=0.0)
    loop.run(300)
    assert len(calls) == 1


@pytest.mark.parametrize("state", State)
def test_no_state_is_a_dead_end(state):
    reached = {state}
    for _ in State:
        reached |= {to for each in reached for to, _ in TRANSITIONS[each].values()}
    assert reached == {*State}


def test_a_restart_in_a_stop_without_a_history_can_explain_its_first_doses():
    settings = make_settings(recipe={"frother": 104, "collector": 726})
    loop = Loop(Bank(throughput=0.0), settings=settings)
    loop.run(5)
    loop = loop.restarted(1)
    for loop.bank.throughput in (0.0, 0.5, 1.0):
        loop.run(3)
    for decision in loop.decisions:
        assert all(map(math.isfinite, chain(*explain(decision).values())))
        explained(decision)
    assert loop.decisions[-1].setpoints == pytest.approx(USUAL, rel=0.2)


def test_after_an_outage_it_expects_no_ash_until_a_result_has_come():
    loop = commissioned(period_min=20)
    loop.bank.doses = {name: 0.6 * dose for name, dose in loop.bank.doses.items()}
    for _ in range(41):
        loop.bank.advance()
    again = loop.restarted(0)
    again.run(90)
    expected = [
        (d.advice.predicted_ash, again.bank.errors[i - 90]) for i, d in enumerate(again.decisions)
    ]
    assert expected[8][0] is None and again.bank.errors[-82] < -1
    assert expected[-1][0] == pytest.approx(10.5 + expected[-1][1], abs=0.3)
