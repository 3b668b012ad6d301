"""A bank with hourly lab results, 45 minutes late, and twelve features of a camera."""

import math
from copy import deepcopy
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

from flotdose.control.decision import Memory, outputs
from flotdose.intake.readings import Reading
from flotdose.strategies.ash import trust
from flotdose_adapters.simulation.plant.spec import Optics, random_plant
from flotdose_adapters.simulation.trial import Trial
from flotdose_adapters.wording import words
from tests.strategies.bank import FEATURES, commissioned, make_settings

pytestmark = pytest.mark.filterwarnings("error")


def with_lab(camera, indicators=FEATURES, **target):
    settings = make_settings(indicators=indicators, **target)
    lab = {"period_min": 60, "late_min": 45, "timed": True, "drift": 0.025}
    return commissioned(settings, calm=False, hours=168, camera=camera, **lab)


def fork(loop):
    return deepcopy(loop, {id(loop.decisions): loop.decisions[-1:]})


@pytest.fixture(scope="module")
def seeing():
    return with_lab(1.0)


@pytest.fixture(scope="module")
def unaided():
    loop = with_lab(None, ())
    loop.run(1440)
    return loop


def soft_misses(loop, minutes):
    pairs = zip(loop.decisions[-minutes:], loop.bank.errors[-minutes:], strict=True)
    return [d.advice.figures["soft_ash"] - 10.5 - error for d, error in pairs]


def fault(loop):
    return next(words(c.detail) for c in loop.decisions[-1].alarms if c.alarm.value.code == 48)


def largest_gap(one, other, minutes):
    """In the log of the frother doses."""
    pairs = zip(one.decisions[-minutes:], other.decisions[-minutes:], strict=True)
    return max(abs(math.log(a.setpoints["frother"] / b.setpoints["frother"])) for a, b in pairs)


def test_a_camera_cuts_the_ash_error_and_says_how_sure_it_is(seeing, unaided):
    loop = fork(seeing)
    last = loop.run(1440)
    assert loop.rms(1440) < 0.7 * unaided.rms(1440)
    error = math.sqrt(fmean(miss**2 for miss in soft_misses(loop, 1440)))
    assert error == pytest.approx(outputs(last)["soft_ash_sd"], rel=0.5)
    assert outputs(last)["soft_ash"] == last.advice.figures["soft_ash"]
    assert all(c.alarm.value.code != 48 for d in loop.decisions for c in d.alarms)


def test_composites_that_are_stamped_at_their_start_do_not_make_the_camera_ring():
    spec = replace(random_plant(3016, "lab"), stop_h=0)
    assert (spec.lab.stamp, spec.lab.span_min) == ("start", 60)
    trials = (Trial(replace(spec, camera=optics), 3 * 1440) for optics in (Optics(), None))
    aided, alone = (trial.run("target").score().rms_ash_error for trial in trials)
    assert aided < 1.05 * alone


def test_a_search_for_the_soft_sensor_that_fails_costs_control_no_model(monkeypatch):
    monkeypatch.setattr("flotdose.learning.soft.model.optimise", lambda *_: 1 / 0)
    loop = with_lab(1.0)
    assert loop.run(5).advice.basis == "response model" and "learning_failed" in loop.alarms


def test_features_that_say_nothing_of_ash_change_nothing(unaided):
    loop = with_lab(0.0)
    last = loop.run(1440)
    assert largest_gap(loop, unaided, 1440) < 0.02 and "soft_ash" not in outputs(last)


@pytest.mark.parametrize("trouble", ["dirty", "lost", "frozen"])
def test_one_bad_feature_is_named_and_the_rest_carry_on(seeing, trouble):
    loop, twin = fork(seeing), fork(seeing)
    if trouble == "dirty":
        loop.bank.feature_offsets["f3"] = 15
    else:
        value = None if trouble == "lost" else loop.decisions[-1].view.values["f3"]
    for _ in range(25 if trouble == "dirty" else 45):
        loop.run(1, **({} if trouble == "dirty" else {"f3": Reading(value, loop.bank.now)}))
        twin.run(1)
    assert fault(loop) == "the soft sensor goes on without f3"
    assert loop.alarms == {"indicator_fault"}
    for each in (loop, twin):
        each.run(120)
    assert not loop.alarms and largest_gap(loop, twin, 140) < 0.03
    assert np.abs(np.subtract(soft_misses(loop, 140), soft_misses(twin, 140))).max() < 0.15


@pytest.mark.parametrize("trouble", ["light", "lens", "cable"])
def test_when_the_whole_camera_lies_control_falls_back_without_a_bump(seeing, trouble):
    loop, twin = fork(seeing), fork(seeing)
    if trouble == "cable":
        loop.bank.overrides = dict.fromkeys(FEATURES, Reading(None, 0))
    else:
        loop.bank.feature_offsets = {
            name: 20 * (light if trouble == "light" else math.cos(i) + math.sin(i * i))
            for i, (name, (_, _, light)) in enumerate(FEATURES.items())
        }
    last = loop.run(20)
    twin.run(20)
    assert "is out" in fault(loop) and "soft_ash" not in outputs(last)
    assert largest_gap(loop, twin, 20) < 0.04
    loop.bank.overrides = {}
    last = loop.run(300)
    assert not loop.alarms and "soft_ash" in outputs(last) and loop.rms(320) < 0.25


def drifted(loop, minutes, points):
    """Over four hours the features come to show so much more ash, in perfect agreement."""
    for minute in range(minutes):
        shown = points * min(minute / 240, 1)
        loop.bank.feature_offsets = {
            name: shown * (clean + 4 * tailings) for name, (clean, tailings, _) in FEATURES.items()
        }
        loop.run(1)
    return loop


def test_results_that_contradict_the_camera_take_its_say_and_raise_the_alarm(seeing, monkeypatch):
    loop = drifted(fork(seeing), 480, 3)
    said = {words(c.detail) for d in loop.decisions for c in d.alarms}
    assert any("contradict" in text for text in said)
    sds = [d.advice.figures["soft_ash_sd"] for d in loop.decisions[-480:]]
    assert np.mean(np.abs(soft_misses(loop, 480)) < 2 * np.array(sds)) > 0.7
    assert np.abs(soft_misses(loop, 120)).max() < 0.5

    monkeypatch.setattr(trust, "FAR_SDS", math.inf)
    by_results = drifted(fork(seeing), 480, 3)
    monkeypatch.setattr(trust, "BLUNDER", 1e9)  # No result then tells anything of the camera.
    assert by_results.rms(480) < 0.8 * drifted(fork(seeing), 480, 3).rms(480)


@pytest.mark.parametrize("points", [3, -3])
def test_a_camera_that_fakes_ash_is_no_worse_than_none(seeing, unaided, points, monkeypatch):
    without = math.sqrt(fmean(error**2 for error in unaided.bank.errors[-1440:][:720]))
    bounded = drifted(fork(seeing), 720, points).rms(720)
    assert bounded < 1.1 * without
    monkeypatch.setattr(trust, "FAR_SDS", math.inf)  # Only the results then judge it.
    assert drifted(fork(seeing), 720, points).rms(720) > 1.1 * bounded


def with_new_coal(loop):
    for _ in range(60):
        loop.bank.coal -= 1.5 / 60
        loop.run(1)
    loop.run(360)
    return loop


def test_a_true_change_that_is_too_far_to_believe_raises_no_alarm(seeing, monkeypatch):
    loop = with_new_coal(fork(seeing))
    assert all(c.alarm.value.code != 48 for d in loop.decisions for c in d.alarms)
    unbelieved = slice(75, 100)  # The change is complete, and its first result is yet to come.
    sds = [d.advice.figures["soft_ash_sd"] for d in loop.decisions[-420:][unbelieved]]
    assert np.all(np.abs(soft_misses(loop, 420)[unbelieved]) < 2 * np.array(sds))
    monkeypatch.setattr(trust, "USUAL_TRUST", 0)
    assert loop.rms(420) < with_new_coal(fork(seeing)).rms(420)


def test_a_lab_blunder_is_not_held_against_the_camera(seeing):
    loop = fork(seeing)
    loop.bank.bias = 2.5
    loop.run(60)
    loop.bank.bias = 0
    loop.run(120)
    assert all(c.alarm.value.code != 48 for d in loop.decisions for c in d.alarms)


def test_a_leap_in_which_all_features_agree_moves_no_dose(seeing):
    loop, twin = fork(seeing), fork(seeing)
    loop.bank.feature_offsets = {n: 1.2 * (c + 4 * t) for n, (c, t, _) in FEATURES.items()}
    for each in (loop, twin):
        each.run(90)
    assert largest_gap(loop, twin, 90) < 0.1


def test_the_alarm_for_a_lost_feature_stands_through_a_stop(seeing):
    loop = fork(seeing)
    loop.bank.overrides = {"f3": Reading(None, 0)}
    for throughput, minutes in ((1, 30), (0, 120), (1, 60)):
        loop.bank.throughput = throughput
        loop.run(minutes)
    changes = [c for d in loop.decisions for c in d.alarm_changes]
    assert [c.raised for c in changes if c.condition.alarm.value.code == 48] == [True]


def test_ash_that_moved_while_the_camera_was_out_is_not_moved_again(seeing):
    loop = fork(seeing)
    loop.run(200)
    loop.bank.overrides, loop.bank.drift = dict.fromkeys(FEATURES, Reading(None, 0)), 0
    loop.run(10)
    loop.target += 1
    loop.run(110)
    loop.bank.overrides = {}
    loop.run(150)
    assert max(loop.bank.errors[-150:]) < 1.4


def test_without_lab_results_the_camera_never_steers_alone(seeing):
    loop = fork(seeing)
    loop.run(200)  # A new model now, and none to come, leaves the same estimator at work.
    loop.bank.period_min = 0
    loop.run(240)
    before = loop.correction
    loop.bank.coal += 1
    loop.run(120)
    assert "ash_stale" in loop.alarms and loop.correction == pytest.approx(before, abs=0.005)


def test_it_outlasts_a_stop_and_a_restart(seeing):
    loop = fork(seeing)
    loop.bank.throughput = 0
    loop.run(480)
    loop.bank.throughput = 1
    assert "soft_ash" in outputs(loop.run(60)) and not loop.alarms
    memory = loop.lockstep.controller.memory()
    assert Memory.model_validate_json(memory.model_dump_json()).models == memory.models
    assert "soft_ash" in outputs(loop.restarted(2).run(150))


@pytest.mark.parametrize("indicators", [["f0"], ["f0", "f3"]])
def test_one_or_two_indicators_will_do(indicators):
    loop = with_lab(3.0, indicators)
    assert "soft_ash" in outputs(loop.run(120)) and not loop.alarms


def test_a_camera_that_drifts_does_not_lead_the_search_for_the_split_astray():
    loop = with_lab(1.0, probe_split=True, split_band=10)
    for minute in range(0, 2 * 1440, 60):
        drift = math.sin(minute / 200)
        loop.bank.feature_offsets = {name: drift * shows[1] for name, shows in FEATURES.items()}
        loop.run(60)
    notes = [fields for d in loop.decisions for event, fields in d.advice.notes if event == "split"]
    assert math.log(notes[-1]["centre"]) == pytest.approx(loop.bank.best_split, abs=0.25)
