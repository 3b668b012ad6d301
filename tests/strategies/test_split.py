import math
from statistics import fmean

import pytest

from flotdose.intake.readings import Reading
from flotdose.reasons import Why
from flotdose.strategies.ash.tuning import MOST_SWING
from tests.strategies.bank import commissioned, make_settings


def splits(loop):
    return [math.log(d.setpoints["collector"] / d.setpoints["frother"] / 7) for d in loop.decisions]


def probes(loop):
    return [fields for d in loop.decisions for event, fields in d.advice.notes if event == "split"]


def swing(loop, minutes):
    return (max(splits(loop)[-minutes:]) - min(splits(loop)[-minutes:])) / 2


def probing(split_band=10, **changes):
    return commissioned(make_settings(probe_split=True, split_band=split_band), False, **changes)


def test_without_probing_the_split_stays_where_people_left_it():
    loop = commissioned(calm=False)
    loop.run(600)
    assert swing(loop, 840) < 0.005


@pytest.mark.parametrize("best", [0.4, -0.4])
def test_probing_finds_the_best_split_through_changes_of_coal(best):
    loop = probing(best_split=best)
    for change in (0.8, -0.8, -0.6, 0.6):
        loop.bank.coal += change
        loop.run(720)
    assert fmean(splits(loop)[-1000:]) == pytest.approx(best, abs=0.2)
    assert loop.rms(300) < 0.15
    swings = [abs(math.log(p["probe"] / p["centre"])) for p in probes(loop) if p["probe"] != 1]
    assert max(swings) < MOST_SWING + 0.01  # An audit, at 1, is no probe.


@pytest.mark.parametrize("side", [1, -1])
def test_it_follows_new_blends_within_hours_past_the_authority_and_keeps_the_ash(side):
    loop = probing(best_split=0)
    loop.run(1440)
    for best in (0.75 * side, 1.5 * side):
        loop.bank.best_split = best
        loop.run(480)
        assert math.log(probes(loop)[-1]["centre"]) == pytest.approx(best, abs=0.35)
        assert loop.rms(480) < 0.2
        loop.run(960)


@pytest.mark.parametrize("best", [1.5, -1.2])
def test_told_that_low_tailings_are_usual_it_follows_a_far_blend_as_its_audits_allow(best):
    settings = make_settings(probe_split=True, split_band=10, usual_tailings_ash=40)
    loop = commissioned(settings, False, best_split=0)
    loop.run(1440)
    loop.bank.best_split = best
    loop.run(1200)
    assert fmean(splits(loop)[-120:]) == pytest.approx(best, abs=0.35)
    assert loop.rms(480) < 0.2


def test_it_rests_at_the_operators_split_while_coal_is_being_lost():
    loop = probing(best_split=0.3)
    loop.run(1440)
    loop.bank.best_split = 2.0
    decision = loop.run(600)
    assert "coal_loss" in loop.alarms and decision.advice.search.resting == Why.LOSING_COAL()
    assert splits(loop)[-400:] == pytest.approx([splits(loop)[20]] * 400, abs=0.01)


def test_the_swing_shrinks_when_there_is_nothing_to_gain():
    loop = probing(best_split=0)
    loop.run(2 * 1440)
    widths = [abs(math.log(p["probe"] / p["centre"])) for p in probes(loop)]
    assert fmean(widths[-20:]) < widths[0] / 2


def test_a_drifting_tailings_analyser_does_not_lead_it_away():
    loop = probing(best_split=0)
    for _ in range(48):
        loop.bank.tailings_bias -= 0.1
        loop.run(60)
    assert abs(fmean(splits(loop)[-720:])) < 0.2


@pytest.mark.parametrize("trouble", ["tailings lost", "ash out of spec"])
def test_probing_rests_in_trouble(trouble):
    loop = probing()
    if trouble == "tailings lost":
        loop.bank.overrides = {"tailings_ash": Reading(None, 0)}
    else:
        loop.bank.coal += 6
    loop.run(120)
    before = len(probes(loop))
    loop.run(180)
    assert before and len(probes(loop)) == before
    assert probes(loop)[-1]["probe"] in (probes(loop)[-1]["centre"], 1)
    assert loop.decisions[-1].advice.search.resting


def test_a_restart_keeps_the_split_and_what_is_known_of_it():
    loop = probing(best_split=1)
    loop.bank.coal -= 1
    loop.run(1440)
    again = loop.restarted(2)
    again.run(35)
    assert probes(again)[0]["best"] == pytest.approx(probes(loop)[-1]["best"], rel=0.15)


def test_probing_keeps_to_its_band():
    loop = probing(split_band=1.25, best_split=1)
    loop.run(1440)
    assert max(splits(loop)) - splits(loop)[20] == pytest.approx(math.log(1.25), abs=0.04)


def test_a_dear_collector_turns_the_search_round():
    settings = make_settings(probe_split=True, clean_coal_price_per_t=100)
    dear = settings.reagents["collector"].model_copy(update={"price_per_kg": 20.0})
    reagents = settings.reagents | {"collector": dear}
    loop = commissioned(settings.model_copy(update={"reagents": reagents}), calm=False)
    loop.run(1440)
    assert fmean(splits(loop)[-600:]) < -0.1


@pytest.mark.parametrize("best", [0.5, -0.5])
def test_a_collector_that_lowers_the_ash_goes_where_the_tailings_say(best):
    loop = probing(collector_share=-0.2, best_split=best, drift=0.003)
    loop.run(2 * 1440)
    assert fmean(splits(loop)[-1440:]) == pytest.approx(best, abs=0.25)
    assert all(probe["probe"] <= probe["centre"] for probe in probes(loop) if probe["centre"] > 1)
