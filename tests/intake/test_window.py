import numpy as np
import pytest

from flotdose.intake.readings import Result
from flotdose.intake.window import Row, RowBuilder, Window
from flotdose.settings.units import Solids
from tests.control.rig import Rig, make_settings


def rows_from(steps):
    builder = RowBuilder()
    return [row for time, values in steps for row in builder.add(Row(time, values, True, True), 60)]


def test_a_row_is_the_mean_of_the_good_values_in_its_interval():
    rows = rows_from([(0, {"a": 1, "b": 5}), (30, {"a": 3}), (60, {})])
    assert rows == [Row(0, {"a": 2, "b": 5}, True, True)]


def test_slow_steps_fill_their_rows_but_a_gap_stays_a_gap():
    rows = rows_from([(0, {}), (180, {}), (3600, {}), (3660, {})])
    assert [row.time for row in rows] == [0, 60, 120, 180, 3600]


def test_the_window_is_bounded_and_manual_rows_outlast_it():
    window = Window(("a",), capacity=30)
    for n in range(100):
        window.add(Row(n, {"a": n}, manual=n < 10, settled=True))
        if n % 20 == 0:
            window.samples.extend([Result("ash", 10.5, n, n)])
    record = window.record()
    assert [sample.reported for sample in record.samples] == [80]
    assert record.rows.matrix(["a"])[:, 0].tolist() == list(range(70, 100))
    assert record.manual_rows.time.tolist() == list(range(10))


def test_rows_record_who_dosed_and_hold_no_bad_reading():
    rig = Rig()
    rig.run(179)
    rig.run(180, enable=1.0, makeup_water=1e9)
    rows = rig.controller.learner.window.record().rows
    assert rows.manual.tolist() == [True, True, True, False, False]
    assert np.isnan(rows.matrix(["makeup_water"])[3:]).all()


def test_the_fallback_of_the_plc_is_not_a_person_dosing():
    rig = Rig({"plc_fallback": 1.0})
    rig.run(119)
    rig.run(121, plc_fallback=0.0)
    assert rig.controller.learner.window.record().rows.manual.tolist() == [False, False, True, True]


def test_solids_come_out_the_same_in_other_units():
    signals = make_settings(
        signals__feed_flow={"unit": "L/s"}, signals__feed_concentration={"unit": "% solids"}
    ).signals
    # 80 g/L of solids at 1.5 g/mL make a slurry of 1026.67 g/L.
    values = {"feed_flow": 600 / 3.6, "feed_concentration": 100 * 80 / (1000 + 80 / 3)}
    assert Solids(signals, 1.5).tph(values) == pytest.approx(48)
