import pytest

from flotdose.intake.readings import UNDATED, Quality, Reading, Result
from flotdose.intake.screening import Assay, Gauge
from tests.control.rig import Rig, alarms, make_settings

SIGNALS = make_settings().signals


def gauge_after(values):
    gauge = Gauge(SIGNALS["feed_flow"])
    for second, value in enumerate(values):
        gauge.update(second, None if value is ... else Reading(value, second))
    return gauge


@pytest.mark.parametrize(
    ("later", "quality"),
    [
        ([None], Quality.BAD),
        ([float("inf")], Quality.BAD),
        ([-9999], Quality.BAD),
        ([3.4e38], Quality.BAD),
        ([5000], Quality.OUT_OF_RANGE),
        ([...] * 61, Quality.STALE),
        ([1500] * 3, Quality.SPIKE),
    ],
)
def test_a_faulty_reading_is_named_and_not_believed(later, quality):
    gauge = gauge_after([600, *later])
    assert (gauge.quality, gauge.value) == (quality, 600)


def test_a_lasting_step_is_believed():
    assert gauge_after([600] + [1500] * 6).value == 1500


def test_a_noisy_signal_that_freezes_is_flat_but_one_that_never_moved_is_not():
    assert gauge_after([600, 601] * 50 + [600] * 1900).quality is Quality.FLAT
    assert gauge_after([600] * 4000 + [650] * 4000).quality is Quality.GOOD


def results(*readings):
    assay = Assay("clean_ash", SIGNALS["clean_ash"])
    taken = [assay.update(Reading(*reading), spacing_s=30) for reading in readings]
    return [result.value for result in taken if result]


def test_a_held_assay_is_one_result_unless_its_sampling_time_moves():
    assert results((10.5, 0), (10.5, 600), (None, 660), (10.5, 720), (10.6, 900)) == [10.5, 10.6]
    assert results((10.5, 0, -60), (10.5, 300, -60), (10.5, 600, 540)) == [10.5, 10.5]


@pytest.mark.parametrize("typo", [105, 1.05, 15.0])
def test_a_mistyped_assay_is_no_result_however_long_it_is_held(typo):
    assert results((10.5, 0), (typo, 600), (typo, 1200), (10.4, 1800)) == [10.5, 10.4]


def test_a_jump_in_ash_is_believed_when_the_next_result_confirms_it():
    assert results((10.5, 0), (14.5, 600), (14.2, 1200)) == [10.5, 14.2]


def test_a_sample_from_the_future_or_the_distant_past_is_no_result():
    assert results((10.5, 0, 3600), (10.6, 60, -86400)) == []


def test_a_frozen_analyser_stops_giving_results_although_its_stamp_moves():
    assert len(results(*[(10.5, 300 * n, 300 * n) for n in range(30)])) == 11


def test_a_result_from_before_a_restart_is_not_news():
    assay = Assay("clean_ash", SIGNALS["clean_ash"])
    assay.resume(Result("clean_ash", 10.5, 0, 0))
    assert assay.update(Reading(10.5, 100), spacing_s=30) is None


def test_old_ash_raises_an_alarm_and_is_left_out_of_rows():
    rig = Rig(signals__clean_ash__stale_s=120)
    assert alarms(rig.run(110)) == set()
    assert alarms(rig.run(200)) == {"ash_stale clean_ash"}
    assert "clean_ash" not in [row for d in rig.decisions for row in d.view.rows][-1].values


def test_a_persons_entry_arrives_at_the_next_step_and_so_does_its_withdrawal():
    rig = Rig()
    rig.run(2)
    rig.controller.enter(result := Result("feed_ash", 25.0, rig.now - 1, rig.now))
    assert (view := rig.run(1).view).results == [result] and view.values["feed_ash"] == 25
    rig.controller.enter(result, withdrawn=True)
    assert (view := rig.run(1).view).withdrawn == [result] and "feed_ash" not in view.values


def test_a_flickering_fault_is_one_alarm():
    rig = Rig()
    for _ in range(20):
        rig.run(3, makeup_water=None)
        rig.run(3, makeup_water=60.0)
    rig.run(40)
    changes = [change.raised for d in rig.decisions for change in d.alarm_changes]
    assert changes == [True, False]


def test_a_result_without_a_date_is_shown_but_is_no_result_and_renews_no_other():
    assay = Assay("clean_ash", SIGNALS["clean_ash"])
    assert (assay.update(Reading(10.5, 100, UNDATED), 30), assay.value) == (None, 10.5)
    assay.resume(result := Result("clean_ash", 10.4, -18000, -18000))
    assay.stand_on(result)
    assert (assay.update(Reading(10.4, 200, UNDATED), 30), assay.time) == (None, -18000)
