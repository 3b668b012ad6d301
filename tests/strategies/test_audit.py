"""The audit judges the search by raw results, whatever the search believes."""

from statistics import fmean

import pytest

from flotdose.reasons import Why
from flotdose.strategies.ash import tuning
from flotdose.strategies.ash.optimum import Belief, Optimum
from flotdose_adapters.explaining import learnt, searching
from tests.strategies.bank import commissioned, make_settings
from tests.strategies.test_split import probing, splits


def audits(loop):
    return [fields for d in loop.decisions for event, fields in d.advice.notes if event == "audit"]


def believing(monkeypatch, best):
    monkeypatch.setattr(Optimum, "belief", lambda self, demand: Belief(best, 0.1, 7.0))


def test_a_true_gain_is_proved_at_its_size_and_outlasts_a_restart():
    loop = probing(best_split=0.6, drift=0.003)
    proof = loop.run(5 * 1440).advice.search.proof
    # Tailings ash rises by 5 × 0.6² from 58.2, and each point of it is 0.64 of yield.
    assert proof.gain == pytest.approx(1.15, abs=0.3) and proof.margin < proof.gain
    assert {audit["verdict"] for audit in audits(loop)} == {"won"}
    assert "That proves a gain" in learnt(loop.decisions[-1])[-1]
    assert loop.restarted(5).run(1).advice.search.proof == proof


def test_a_search_that_keeps_believing_in_a_bad_split_is_kept_from_it(monkeypatch):
    believing(monkeypatch, -2.0)
    loop = probing(best_split=0.2, drift=0.003)
    loop.run(6 * 1440)
    start = splits(loop)[20]
    assert audits(loop)[0]["verdict"] == "lost"
    assert min(splits(loop)) - start > -tuning.STRIDE - tuning.MOST_SWING
    assert fmean(splits(loop)[-3 * 1440 :]) - start > -0.27
    assert loop.decisions[-1].advice.search.proof.gain < 0


def test_it_goes_far_only_by_way_of_audits_that_it_wins(monkeypatch):
    believing(monkeypatch, 1.4)
    loop = probing(best_split=1.4, drift=0.003)
    loop.run(2 * 1440)
    first = next(i for i, d in enumerate(loop.decisions) if d.advice.search.proof)
    assert max(splits(loop)[:first]) - splits(loop)[20] < tuning.STRIDE + tuning.MOST_SWING
    assert max(splits(loop)) - splits(loop)[20] > 1.3


@pytest.mark.parametrize("lab", [{"tank_min": 45}, {"tank_min": 45, "late_min": 50}])
def test_a_tank_before_the_clean_sampler_does_not_turn_the_search_round(lab):
    loop = probing(best_split=0.5, period_min=60 if "late_min" in lab else 5, hours=240, **lab)
    loop.run(4 * 1440)
    assert fmean(splits(loop)[-2 * 1440 :]) == pytest.approx(0.5, abs=0.3)


def test_with_a_result_a_shift_it_rests_and_says_why():
    settings = make_settings(probe_split=True)
    loop = commissioned(settings, calm=False, tailings_min=480, hours=96)
    decision = loop.run(600)
    assert decision.advice.search.resting == Why.RESULTS_TOO_RARE()
    assert "every four hours" in searching(decision)[0]
    assert max(splits(loop)[60:]) - min(splits(loop)[60:]) < 0.01


def test_the_search_is_told_the_coals_demand_for_reagent():
    loop = probing(best_split=0, drift=0)
    loop.run(600)
    before = loop.lockstep.controller.memory().strategy["optimum"]["demand"]
    loop.bank.coal -= 0.9
    loop.run(240)
    after = loop.lockstep.controller.memory().strategy["optimum"]["demand"]
    assert after - before == pytest.approx(0.9 / loop.bank.gain, abs=0.1)
