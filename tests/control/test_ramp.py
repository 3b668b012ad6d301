import pytest

from flotdose.control.limits import Limit, limit
from flotdose.control.modes import Mode
from tests.control.rig import Rig, alarms, make_settings

FROTHER = make_settings().reagents["frother"]


@pytest.mark.parametrize(
    ("wanted", "solids_tph", "before", "expected"),
    [
        (100, 49.8, 100, (100, None)),
        (10, 49.8, None, (40, Limit.GPT_MIN)),
        (290, 49.8, 190, (200, Limit.GPT_MAX)),
        (290, 49.8, 280, (250, Limit.RATE)),  # the rate outranks the band...
        (290, 49.8, 400, (300, Limit.PUMP_MAX)),  # ...and the pump's range outranks the rate
        (0, None, None, (10, Limit.PUMP_MIN)),
    ],
)
def test_limits_bind_in_order(wanted, solids_tph, before, expected):
    dose, bound = limit(wanted, FROTHER, solids_tph, before, dt=60)
    assert (round(dose, 6), bound) == expected


def test_a_feed_stop_zeroes_the_doses_and_the_restart_keeps_the_last_gpt():
    rig = Rig().in_auto()
    before = rig.run(3000).setpoints
    assert rig.run(4, feed_flow=0.0, feed_concentration=0.0).setpoints == pytest.approx(
        before, 0.01
    )
    assert rig.run(1).setpoints == {"frother": 0, "collector": 0}
    stopped = rig.run(900)
    assert (stopped.mode, alarms(stopped)) == (Mode.AUTO, {"feed_stopped"})
    restarted = rig.run(5, feed_flow=300.0, feed_concentration=80.0).setpoints
    assert restarted == pytest.approx({name: dose / 2 for name, dose in before.items()}, 0.01)


def test_flow_between_the_two_thresholds_does_not_restart():
    rig = Rig().in_auto()
    rig.run(10, feed_flow=0.0)
    assert rig.run(60, feed_flow=40.0).setpoints["frother"] == 0


def test_rows_around_a_stop_are_not_learnt_from():
    rig = Rig(feed__settle_s=300)
    rig.run(300)
    rig.run(120, feed_flow=0.0)
    rig.run(600, feed_flow=600.0)
    record = rig.controller.learner.window.record()
    assert record.manual_rows.matrix(["feed_flow"]).min() == 600
    assert 7 <= (~record.rows.settled).sum() <= 9


def test_a_new_basis_does_not_bump():
    rig = Rig().in_auto()
    before = rig.run(100).setpoints
    rig.wish.basis, rig.wish.doses = "another", {"frother": 60.0, "collector": 400.0}
    assert rig.run(1).setpoints == pytest.approx(before, rel=0.002)  # the rate would allow 0.4%
    assert rig.run(2000).setpoints == pytest.approx(rig.wish.doses, rel=0.01)


def test_new_limits_are_reached_at_the_allowed_rate():
    rig = Rig().in_auto()
    before = rig.run(3000).setpoints["frother"]
    rig.controller.reconfigure(make_settings(reagents__frother__max_gpt=80))
    assert rig.run(1).setpoints["frother"] == pytest.approx(before - 0.5)
    assert rig.run(200).limits == {"frother": Limit.GPT_MAX}
