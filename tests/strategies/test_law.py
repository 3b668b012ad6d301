import math
from copy import deepcopy
from itertools import pairwise
from operator import sub
from statistics import pstdev

import pytest

from flotdose.intake.readings import Reading
from flotdose.learning.soft.sensor import SoftSensor
from flotdose.settings.schema import Learning
from tests.strategies.bank import TARGET, Bank, Loop, commissioned, make_settings


def movement(values):
    return sum(abs(math.log(after / before)) for before, after in pairwise(values))


@pytest.mark.parametrize("has_tailings", [True, False])
def test_holds_ash_tightly_with_less_movement_than_a_ratio(has_tailings):
    loop = commissioned(calm=False, has_tailings=has_tailings)
    decision = loop.run(1440)
    day = loop.decisions[-1440:]
    assert decision.advice.basis == "response model"
    assert loop.rms(1440) < 0.12  # the flow alone would leave 0.2 to a ratio
    assert movement(d.setpoints["collector"] for d in day) < movement(d.view.load for d in day)


@pytest.mark.parametrize("true_gain", [2.0, 3.0, 4.5])
def test_a_change_of_coal_is_mended_without_ringing_even_if_the_gain_is_off(loop, true_gain):
    loop.bank.gain = true_gain
    loop.run(240)
    loop.bank.coal += 0.8
    loop.run(360)
    assert min(loop.bank.errors[-360:]) > -0.3
    assert loop.rms(60) < 0.05
    assert loop.decisions[-1].advice.predicted_ash == pytest.approx(TARGET, abs=0.05)


def test_a_new_target_is_reached_without_overshoot(loop):
    loop.target = 10.0
    loop.run(180)
    assert loop.bank.ash == pytest.approx(10, abs=0.05)
    assert min(loop.bank.errors[-180:]) > -0.6


@pytest.mark.parametrize("typed", [105.0, 15.0, 1.05])
def test_a_mistyped_assay_moves_no_pump(loop, typed):
    before = loop.correction
    loop.run(2, clean_ash=Reading(typed, loop.bank.now + 60, loop.bank.now + 30))
    assert loop.correction == before


def test_a_corrected_result_undoes_the_wrong_one(loop):
    loop.bank.period_min = 0
    before, sampled = loop.correction, loop.bank.now + 30
    loop.run(2, clean_ash=Reading(12.5, loop.bank.now + 60, sampled))
    assert 0.9 * before < loop.correction < 0.99 * before  # one wild result counts for little
    loop.run(2, clean_ash=Reading(TARGET, loop.bank.now + 60, sampled))
    assert loop.correction == pytest.approx(before, rel=0.003)


def test_results_count_the_same_in_either_order(loop):
    loop.bank.period_min = 0
    loop.run(20)
    other, now = deepcopy(loop), loop.bank.now
    results = [(10.8, now - 600), (10.4, now - 300)]
    for each, order in ((loop, results), (other, results[::-1])):
        for value, sampled in order:
            each.run(1, clean_ash=Reading(value, each.bank.now + 60, sampled))
    assert other.correction == pytest.approx(loop.correction, rel=0.002)


def test_stale_ash_freezes_the_correction_and_feed_forward_goes_on(loop):
    loop.bank.coal += 1
    loop.run(200)
    loop.bank.period_min, before, dose = 0, loop.correction, loop.bank.doses["collector"]
    loop.bank.throughput = 1.1
    loop.run(1000)  # with two searches
    assert loop.alarms == {"ash_stale"}
    assert loop.correction == pytest.approx(before, rel=0.02)
    assert loop.bank.doses["collector"] > 1.15 * dose


def test_a_drifting_analyser_cannot_walk_a_pump_to_its_end_and_nothing_winds_up(loop):
    for _ in range(24):
        loop.bank.bias -= 0.15
        loop.run(30)
    assert loop.correction == pytest.approx(2)
    assert "correction_at_bound" in loop.alarms
    loop.bank.bias = 0.0
    loop.run(180)
    assert abs(loop.bank.errors[-1]) < 0.15


def test_says_when_dosing_cannot_fix_the_ash(loop):
    loop.bank.coal += 2.8
    loop.run(300)
    assert "ash_unreachable" in loop.alarms


def test_advice_that_is_not_taken_stays_at_what_would_mend_the_ash(loop):
    in_use = dict(loop.bank.doses)
    loop.bank.coal += 0.6
    advised = loop.run(600, enable=0.0).advised
    assert advised["collector"] / in_use["collector"] == pytest.approx(math.exp(-0.2), rel=0.04)


def test_a_feed_stop_leaves_no_mark(loop):
    before = dict(loop.bank.doses)
    loop.bank.throughput, loop.bank.ash = 0.0, 9.0
    loop.run(60)
    loop.bank.throughput = 1.0
    loop.run(120)
    for decision in loop.decisions[-115:]:
        assert decision.setpoints == pytest.approx(before, rel=0.07)


def test_outside_the_model_it_leans_on_the_ratio_and_names_the_input(loop):
    before, loop.bank.period_min = loop.bank.doses["collector"], 0
    loop.bank.throughput = 1.6
    decision = loop.run(20)
    assert [c.detail for c in decision.alarms if str(c.alarm) == "outside_model"] == ["feed_flow"]
    assert 1.6 < decision.setpoints["collector"] / before < 0.9 * 1.6**2


def test_one_reagent_makes_up_for_the_other_at_its_limit():
    loop = commissioned(make_settings(frother={"min_gpt": 90}), drift=0.003)
    loop.bank.coal = 1.0
    assert loop.run(300).limits.keys() == {"frother"}
    assert loop.rms(30) < 0.08


@pytest.mark.parametrize(
    "lab", [{}, {"lab_late_min": 45}, {"lab_late_min": 45, "lab_timed": False}]
)
def test_the_lab_corrects_the_analyser_and_stands_in_for_it(lab):
    settings = make_settings(("clean_ash", "clean_ash_lab"))
    loop = commissioned(settings, has_lab=True, bias=0.8, **lab)
    assert "lab_disagrees" in loop.alarms
    assert loop.rms(60) < 0.1
    loop.bank.period_min = 0
    loop.bank.coal += 0.8
    loop.run(480)
    assert loop.rms(120) < 0.2


def test_with_no_history_it_starts_from_the_recipe_and_trims_toward_the_target():
    settings = make_settings(recipe={"frother": 104, "collector": 726})
    loop = Loop(Bank(coal=1.0, wander=1e-4, drift=0, noise=0.005), settings=settings)
    decision = loop.run(2)
    assert decision.advice.basis == "recipe"
    assert decision.advice.doses == pytest.approx({"frother": 100, "collector": 700}, rel=0.01)
    loop.run(120)  # too soon for a response model, which would hide a wrong trim
    assert loop.decisions[-1].advice.basis == "recipe"
    assert loop.bank.errors[-1] < 0.6
    loop.run(600)
    assert loop.rms(60) < 0.05


def trimming(**changes):
    settings = make_settings(recipe={"frother": 104, "collector": 726}, **changes)
    frozen = settings.model_copy(update={"learning": Learning(frozen=True)})
    return Loop(Bank(wander=1e-4, drift=0, noise=0.005), settings=frozen)


def test_the_trim_does_not_wind_up_while_every_pump_is_at_a_limit():
    def error_after(hours):
        loop = trimming(frother={"min": 90}, collector={"min": 630})
        loop.bank.coal = 2.0
        assert loop.run(60 * hours).limits.keys() == {"frother", "collector"}
        assert loop.correction > math.exp(-2.0 / 3)  # No further than would mend the ash.
        loop.bank.coal = 0.0
        loop.run(300)
        return loop.bank.errors[-1]

    assert error_after(30) == pytest.approx(error_after(6), abs=0.02)
    assert abs(error_after(30)) < 0.1


def test_the_trim_does_not_integrate_in_manual():
    loop = trimming()
    loop.run(30)
    loop.bank.coal = 1.5
    loop.run(20)
    loop.run(100, enable=0.0)
    before = loop.correction
    loop.run(15, enable=0.0)
    assert loop.correction == pytest.approx(before, rel=0.02)
    assert before > math.exp(-1.5 / 3)  # No further than would mend the ash.


def test_making_up_for_a_limited_reagent_stays_within_the_authority():
    loop = commissioned(make_settings(frother={"max": 120}), drift=0.003)
    usual = loop.bank.doses["collector"] / loop.correction
    for _ in range(24):
        loop.bank.bias -= 0.15
        loop.run(30)
    assert loop.bank.doses["collector"] / usual == pytest.approx(2, rel=0.08)


@pytest.mark.parametrize("in_a_stop", [False, True])
def test_a_recalibrated_analyser_is_believed_within_two_hours(in_a_stop):
    loop = commissioned(make_settings(("clean_ash", "clean_ash_lab")), has_lab=True, bias=0.9)
    loop.bank.noise = 0.2
    loop.run(725)
    if in_a_stop:
        loop.bank.throughput = 0.0
        loop.run(60)
    loop.bank.bias, loop.bank.throughput = 0.0, 1.0
    loop.run(150 if in_a_stop else 120)
    assert loop.rms(15) < 0.25
    assert "lab_disagrees" not in loop.alarms
    loop.run(600)
    assert loop.rms(600) < 0.15


def test_feedback_is_back_soon_after_a_restart(loop):
    before, loop.bank.throughput = loop.correction, 0.0
    loop.run(480)
    loop.bank.throughput, loop.bank.coal = 1.0, loop.bank.coal + 1
    loop.run(30)
    assert loop.correction < 0.9 * before
    assert not loop.alarms


@pytest.mark.parametrize("lab", [{}, {"period_min": 60, "late_min": 60}])
def test_the_trim_does_not_ring_on_the_strongest_and_slowest_plant(lab):
    bank = Bank(gain=7, dead_min=40, coal=1.0, wander=1e-4, drift=0, noise=0.005, **lab)
    Loop(bank).run(1200)
    assert min(bank.errors) > -0.5
    assert abs(bank.errors[-1]) < 0.1


def test_a_history_without_a_gain_gives_the_dose_model_with_trim():
    bank = Bank(wander=1e-4, drift=0)
    loop = Loop(bank, bank.operated(24, whim=0))
    assert loop.run(2).advice.basis == "dose model with trim"
    bank.coal, bank.noise = 1.0, 0.005
    loop.run(420)
    assert loop.rms(30) < 0.2


def test_outside_the_dose_model_the_doses_lean_on_the_ratio():
    bank = Bank(wander=1e-3, drift=0)
    loop = Loop(bank, bank.operated(24, whim=0))
    loop.run(2)
    bank.throughput, bank.period_min = 1.3, 0
    assert loop.run(25).setpoints["collector"] == pytest.approx(1.3 * 700, rel=0.03)
    assert "outside_model" in loop.alarms


def test_a_meter_that_drops_out_every_few_minutes_does_not_starve_the_feedback(loop):
    loop.bank.coal += 0.8
    for _ in range(30):
        loop.run(8, feed_flow=Reading(None, loop.bank.now + 60))
    assert loop.rms(30) < 0.1


@pytest.mark.parametrize("blunder", [2.0, -2.5])
def test_one_wrong_lab_result_is_not_taken_for_a_new_coal(blunder):
    loop = commissioned(calm=False, hours=240, period_min=60, late_min=45, timed=True)
    loop.run(600)
    twin = deepcopy(loop)
    loop.bank.bias = blunder
    loop.run(60)
    loop.bank.bias = 0.0
    loop.run(300)
    twin.run(360)
    harm = map(sub, loop.bank.errors[-360:], twin.bank.errors[-360:])
    assert max(map(abs, harm)) < abs(blunder) / 3


def test_a_collector_that_lowers_the_ash_is_never_raised():
    loop = commissioned(make_settings(frother={"max": 130}), collector_share=-0.3, drift=0.003)
    before = dict(loop.bank.doses)
    loop.bank.coal -= 1.5
    loop.run(600)
    assert loop.bank.doses["frother"] == pytest.approx(130)
    assert loop.bank.doses["collector"] == pytest.approx(before["collector"], rel=0.03)


def test_where_more_reagent_lowers_the_ash_it_says_so_and_raises_nothing():
    bank = Bank(gain=-3, drift=0.003)
    loop = Loop(bank, bank.operated(48, reaction=0))
    bank.wander, bank.coal = 1e-4, -1.0
    decision = loop.run(600)
    assert "model_refuted" in loop.alarms and decision.advice.basis != "response model"
    assert max(d.advice.figures["correction"] for d in loop.decisions) <= 1


def test_operators_who_left_the_pumps_alone_are_not_imitated_in_that():
    bank = Bank(wander=0.1, drift=0, flow_slope=0, period_min=0)
    loop = Loop(bank, bank.operated(24, whim=0))
    assert loop.run(600).advice.basis == "dose model with trim"
    per_tonne = [d.setpoints["collector"] / d.view.load for d in loop.decisions[60:]]
    assert pstdev(map(math.log, per_tonne)) < 0.04


def test_an_error_in_the_soft_sensor_leaves_the_advice(loop, monkeypatch):
    monkeypatch.setattr(SoftSensor, "update", lambda *_: 1 / 0)
    assert loop.run(5).advice.basis == "response model"
    assert loop.alarms == {"internal_error"}
