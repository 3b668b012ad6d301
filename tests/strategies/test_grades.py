import math
from copy import deepcopy
from statistics import fmean

import pytest
from pydantic import ValidationError

from flotdose.errors import InputError
from flotdose.intake.readings import Reading
from flotdose.settings.schema import Settings
from tests.strategies.bank import TARGET, Bank, Loop, make_settings

GRADES = {"coking": {"clean_ash": TARGET}, "low-ash": {"clean_ash": 9.5, "tolerance": 0.3}}


def graded(grades=GRADES, **target):
    keys = make_settings().model_dump(exclude_unset=True)
    return Settings.model_validate(keys | {"grades": grades, "target": target})


@pytest.fixture(scope="module")
def running():
    bank = Bank(timed=True)
    loop = Loop(bank, bank.operated(48), graded())
    bank.wander, bank.drift, bank.noise = 1e-4, 0.0, 0.005
    choose(loop, 1, TARGET)
    loop.run(300)
    return loop


@pytest.fixture
def loop(running):
    return deepcopy(running, {id(running.decisions): running.decisions[-1:]})


def choose(loop, code, target):
    loop.target, loop.bank.overrides = target, {"grade": Reading(code, math.inf)}


def split(loop):
    return math.log(loop.bank.doses["collector"] / loop.bank.doses["frother"])


@pytest.mark.parametrize("back", [False, True])
def test_a_change_of_grade_glides_to_the_new_target_without_an_alarm(loop, back):
    for code, ash in [(2, 9.5), (1, TARGET)][: 1 + back]:
        choose(loop, code, ash)
        loop.run(120)
    doses = [math.log(each.setpoints["collector"]) for each in loop.decisions[-121:]]
    assert abs(doses[1] - doses[0]) < abs(doses[-1] - doses[0]) / 4
    assert fmean(loop.bank.errors[-30:]) + TARGET == pytest.approx(ash, abs=0.1)
    assert not any(each.alarms for each in loop.decisions)


def test_each_grade_remembers_its_baseline_and_split_across_a_restart(loop):
    coking = split(loop)
    choose(loop, 2, 9.5)
    loop.bank.doses = {"frother": 60.0, "collector": 650.0}
    loop.run(8 * 60, enable=0.0)
    loop.run(90)
    assert split(loop) == pytest.approx(low_ash := math.log(650 / 60), abs=0.02)
    choose(loop, 1, TARGET)
    loop.run(60)
    loop = loop.restarted(2)
    loop.run(60)
    assert split(loop) == pytest.approx(coking, abs=0.02) and low_ash > coking + 0.3
    choose(loop, 2, 9.5)
    loop.run(60)
    assert split(loop) == pytest.approx(low_ash, abs=0.02)


@pytest.mark.parametrize("code", [None, 3, 1.5, -1])
def test_a_tag_that_names_no_grade_changes_nothing(loop, code):
    choose(loop, 2, 9.5)
    loop.run(1)
    choose(loop, code, 9.5)
    assert loop.run(3).settings.grade == "low-ash" and loop.alarms == {"grade_rejected"}


def test_the_last_grades_target_tag_does_not_count_until_it_changes(loop):
    choose(loop, 2, TARGET)
    assert loop.run(3).target == 9.5 and loop.alarms == {"target_rejected"}
    loop = loop.restarted(2)
    assert loop.run(3).target == 9.5
    loop.target = 9.8
    assert loop.run(1).target == 9.8


def test_a_command_cannot_overrule_the_tag(loop):
    with pytest.raises(InputError, match="the grade tag has chosen coking"):
        loop.lockstep.controller.grades.choose("low-ash", loop.settings)


def test_the_grade_to_start_in():
    assert graded().grade == "coking" and graded(grade="low-ash").target.tolerance == 0.3
    plain = graded(clean_ash=11)
    assert (plain.grade, plain.target.clean_ash) == (None, 11)
    assert Settings.model_validate(graded().model_dump(mode="json")) == graded()


@pytest.mark.parametrize(
    ("keys", "target", "error"),
    [
        ({}, {"grade": "b"}, "no such .grades.NAME."),
        ({"clean_ash": 95}, {}, "grades.a.clean_ash: 95 is outside"),
        ({"code": 1}, {}, "same code"),
        ({"penalties": [[11, 5], [10.5, 9]]}, {}, "more ash than the last"),
        ({"penalties": [[0.5, 5]]}, {}, "grades.a.penalties: 0.5% is below the target"),
    ],
)
def test_a_bad_grade_is_refused(keys, target, error):
    with pytest.raises(ValidationError, match=error) as refusal:
        graded(GRADES | {"a": {"clean_ash": 10} | keys}, **target)
    assert refusal.value.error_count() == 1
