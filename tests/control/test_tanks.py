import pytest

from flotdose.alarms import Alarm
from flotdose.reasons import Why
from tests.benchmarks.tanks import DESIGN, Pump
from tests.control.rig import Rig, alarms


@pytest.mark.parametrize("seed", range(4))
def test_refills_and_stops_are_no_alarm_and_a_blocked_line_is_named_within_two_hours(seed):
    pump = Pump(seed)
    assert pump.false_alarms(8 * 1440) == 0
    assert pump.hours_until(True, delivers=0) <= 2
    *_, last = pump.run(180, delivers=0)
    assert last[Alarm.TANK_DISAGREES].code is Why.TANK_STILL
    assert pump.hours_until(False, delivers=1) < 12 and pump.false_alarms(1440) == 0


@pytest.mark.parametrize(("delivers", "cause"), [(0.6, Why.TANK_SLOW), (1.5, Why.TANK_FAST)])
def test_with_the_tanks_size_a_pump_that_was_always_off_shows(delivers, cause):
    pump = Pump(0, litres_per_level=Pump(0).mock.litres / 100)
    *_, last = pump.run(1440, delivers)
    assert last[Alarm.TANK_DISAGREES].code is cause


def test_a_drum_that_is_away_for_a_while_is_no_alarm_but_a_siphon_is():
    pump = Pump(0)
    reads = pump.mock.reads
    for _ in range(5):
        assert pump.false_alarms(1443) == 0
        pump.mock.reads = lambda: 0.0
        assert pump.false_alarms(25) == 0
        pump.mock.reads = reads
    assert pump.false_alarms(600) == 0 and pump.hours_until(True, delivers=6) < 3


def test_it_warns_hours_before_the_tank_is_empty():
    pump = Pump(0)
    pump.mock.is_tended = False
    next(each for each in pump.run(10 * 1440) if Alarm.TANK_LOW in each)
    assert pump.mock.level / 100 * pump.mock.litres / (DESIGN * 0.06) == pytest.approx(8, abs=3)


def test_the_alarm_names_the_reagent_and_what_was_learnt_outlasts_a_restart():
    rig, level = Rig(control__cycle_s=60, control__row_s=60), 90.0

    def minutes(count, fall):
        nonlocal level
        for minute in range(count):
            level, rig.now = level - fall, rig.now + 59
            decision = rig.run(1, collector_level=level + 0.05 * (minute * 7 % 3))
        return decision

    assert minutes(720, 0.05).tanks == {"collector": pytest.approx(18, abs=0.5)}
    rig.restart()
    assert "tank_disagrees collector" in alarms(minutes(90, 0))
