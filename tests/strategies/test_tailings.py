import pytest

from flotdose.intake.readings import Reading
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.simulation.scoring import DAY_MIN, run
from flotdose_adapters.simulation.trial import Trial
from flotdose_adapters.wording import words
from tests.strategies.bank import TARGET, commissioned, make_settings


def detail(loop, alarm):
    return next(words(c.detail) for c in loop.decisions[-1].alarms if str(c.alarm) == alarm)


def test_coal_loss_stands_for_days_and_through_a_restart_until_the_tailings_recover():
    loop = commissioned(calm=False)
    assert "coal_loss" not in loop.alarms
    loop.bank.tailings_bias = -12
    loop.run(45)
    assert "t/h" in detail(loop, "coal_loss") and "a reagent" in detail(loop, "coal_loss")
    loop.run(3 * 1440)
    loop = loop.restarted(120)
    loop.run(120)
    assert "coal_loss" in loop.alarms
    loop.bank.tailings_bias = 0
    loop.run(60)
    assert "coal_loss" not in loop.alarms


def test_a_slow_fall_is_not_learnt_away_and_is_put_down_to_the_coal():
    loop = commissioned(calm=False)
    for _ in range(48):
        loop.bank.tailings_bias -= 0.25
        loop.run(60)
    assert "change of coal" in detail(loop, "coal_loss")


def test_an_analyser_that_reads_high_gets_the_blame():
    loop = commissioned(make_settings(authority=4), calm=False)
    for _ in range(12):
        loop.bank.bias += 0.25
        loop.run(60)
    loop.run(120)
    assert "analyser" in detail(loop, "coal_loss")


def test_ordinary_running_and_a_lower_target_raise_no_coal_loss():
    loop = commissioned(calm=False)
    loop.run(1440)
    loop.target -= 1.5
    loop.run(720)
    assert all(str(c.alarm) != "coal_loss" for d in loop.decisions for c in d.alarms)


def test_the_tailings_floor_outranks_the_ash_target_for_as_long_as_it_must():
    loop = commissioned(make_settings(min_tailings_ash=57))
    assert "tailings_floor" not in loop.alarms
    loop.bank.best_split = 1.1
    loop.run(720)
    assert loop.bank.tailings == pytest.approx(57, abs=0.3)
    assert loop.bank.ash > TARGET + 0.5 and "aims for 11." in detail(loop, "tailings_floor")
    loop.bank.best_split = 0.4
    loop.run(720)
    assert "tailings_floor" not in loop.alarms and loop.bank.ash == pytest.approx(TARGET, abs=0.05)


def test_the_loss_is_given_in_tonnes_of_coal(loop):
    usual = loop.bank.tailings
    loop.bank.tailings_bias = -12
    loop.run(45)
    [alarm] = loop.decisions[-1].alarms
    # Of 48 t/h of feed at 25% ash.
    lost = 48 * ((usual - 25) / (usual - TARGET) - (usual - 37) / (usual - 12 - TARGET))
    assert alarm.detail.parameters["size"].parameters["tph"] == pytest.approx(lost, rel=0.15)


def test_a_configured_usual_tailings_ash_follows_the_target():
    loop = commissioned(make_settings(usual_tailings_ash=59, max_shift=2.5, authority=3))
    loop.target -= 2
    loop.run(600)
    assert loop.bank.tailings < 52
    assert all(str(c.alarm) != "coal_loss" for d in loop.decisions for c in d.alarms)


def test_the_tailings_floor_lets_go_while_people_dose():
    loop = commissioned(make_settings(min_tailings_ash=57))
    loop.bank.tailings_bias = -6
    loop.run(720)
    assert "tailings_floor" in loop.alarms
    loop.bank.tailings_bias = 0
    loop.run(600, enable=0.0)
    assert "tailings_floor" not in loop.alarms
    loop.run(120)
    assert loop.bank.ash == pytest.approx(TARGET, abs=0.1)


def test_a_result_too_bad_to_believe_warns_of_both_causes_at_once(loop):
    loop.bank.period_min = 0
    loop.run(1, tailings_ash=Reading(28.0, loop.bank.now + 60, loop.bank.now))
    assert loop.alarms == {"assay_rejected", "coal_loss"}
    assert "Either that result is wrong, or a reagent has stopped" in detail(loop, "coal_loss")


@pytest.mark.parametrize("hours", [12, 72])
def test_a_blocked_line_is_not_learnt_as_coal(hours):
    trial = Trial(PlantSpec(stop_h=0, coal_spread=0.3), 0)
    plant, policy = trial.plant, trial.contenders["target"]()
    usual = run(plant, policy, DAY_MIN).score()
    plant.delivery = Doses(frother=1.0, collector=0.0)
    run(plant, policy, 30)
    for _ in range(hours):
        assert "coal_loss" in {str(condition.alarm) for condition in policy.decision.alarms}
        last = run(plant, policy, 60).score()
    said = [words(condition.detail) for condition in policy.decision.alarms]
    assert any("a blocked line" in each for each in said)
    assert last.collector_g_t < 1.5 * usual.collector_g_t
    plant.delivery = Doses(1.0, 1.0)
    assert run(plant, policy, 780)[60:].score().rms_ash_error < 2 * usual.rms_ash_error
    assert not policy.decision.alarms
