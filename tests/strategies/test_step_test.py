import signal
import subprocess

import pytest

from flotdose.learning.response.identification import optimise
from flotdose.strategies.step_test import StepTest, plan
from flotdose_adapters.wording import words
from tests.processes import FLOTDOSE, mock_plant, wait_for
from tests.strategies.bank import USUAL, Bank, Loop


def started(**changes):
    test = StepTest(plan(list(USUAL), 0.1, rounds=2), hold_s=3600, band=1.5)
    loop = Loop(Bank(wander=1e-4, drift=0.003, **changes), strategy=test)
    return test, loop


def test_a_whole_test_stays_in_bounds_ends_at_the_first_dose_and_shows_the_gain():
    test, loop = started()
    while not test.finished:
        assert loop.run(1).setpoints == pytest.approx(USUAL, rel=0.102)
    assert not test.stopped_by
    assert loop.bank.doses == pytest.approx(USUAL, rel=0.002)
    controller = loop.lockstep.controller
    model = optimise(controller.learner.window.record(), controller.settings, None).model
    assert model.gain == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize(("coal", "stopped"), [(0, False), (2.5, True)])
def test_a_stop_only_pauses_it_unless_the_ash_then_stays_outside_its_band(coal, stopped):
    test, loop = started()
    loop.run(90)
    loop.bank.throughput = 1e-4
    assert not any(loop.run(480).setpoints.values()) and not test.finished
    loop.bank.throughput, loop.bank.coal = 1, coal
    assert loop.run(25).setpoints == pytest.approx(USUAL, rel=0.102)
    loop.run(800)
    steps = [
        fields["step"]
        for d in loop.decisions
        for name, fields in d.advice.notes
        if name == "step_test"
    ]
    assert test.finished and bool(test.stopped_by) is stopped
    assert steps == [*range(1, 3 if stopped else 13)]


def test_it_waits_for_the_operator():
    test, loop = started()
    assert "not in auto" in words(loop.run(200, enable=0.0).advice.reason)
    assert loop.run(10).setpoints["frother"] == pytest.approx(90, rel=0.01)
    assert not test.finished


@pytest.mark.parametrize(
    ("upset", "why"),
    [({"coal": 2.2}, "outside"), ({"period_min": 0}, "no current"), ({"bias": 30}, "rejected")],
)
def test_it_stops_itself_and_goes_back(upset, why):
    test, loop = started()
    loop.run(30)
    vars(loop.bank).update(upset)
    loop.run(200)
    assert test.finished
    assert why in words(test.stopped_by)
    assert loop.bank.doses == pytest.approx(USUAL, rel=0.002)


def test_the_command_goes_back_to_the_first_dose_when_interrupted(tmp_path):
    path = tmp_path / "mock.toml"
    command = [*FLOTDOSE, "step-test", path, "--size", "3", "--band", "5"]
    with mock_plant(path), subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert wait_for(process.stdout, event="step_test")["frother"] == 0.97
        finally:
            process.send_signal(signal.SIGINT)
        assert "going back" in wait_for(process.stdout, event="basis")["reason"]
        assert wait_for(process.stdout, event="summary")["stopped_by"] == "it was interrupted"
    assert process.returncode == 1
