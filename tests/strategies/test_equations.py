"""Each numbered equation of the controller, against numbers worked by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from flotdose.intake.window import Row
from flotdose.learning.response.model import AshResponse, ResponseModel, Timing
from flotdose.learning.series import Noise, Smoother
from flotdose.learning.soft import regression as soft
from flotdose.learning.soft.model import SoftModel
from flotdose.strategies.ash.audit import Block, Standing
from flotdose.strategies.ash.incremental import incremental_ash
from flotdose.strategies.ash.kalman import Dynamics, Instrument, KalmanFilter, Measurement
from flotdose.strategies.ash.law import Directions, Law
from flotdose.strategies.ash.optimum import Optimum, SavedOptimum
from flotdose.strategies.ash.trace import Trace
from flotdose.value import Estimate, at_target, clean_yield, yield_per_point
from tests.strategies.bank import Bank, make_settings
from tests.strategies.test_response import learn

AT_ONCE = Timing(0, 1e-3, 0, (0,) * 4)
AT_50_T_H = SimpleNamespace(load=50.0, solids_tph=50.0)


def model_with(variance=0.05, drift_per_s=0.0):
    clean = AshResponse(
        gains=(1, 2),
        slopes=(),
        timing=AT_ONCE,
        period_s=300,
        noise=Noise(variance, drift_per_s),
        components=0,
    )
    return ResponseModel(
        reagents=("frother", "collector"),
        inputs=(),
        clean=clean,
        tailings=clean.model_copy(update={"gains": (3, 6)}),
        shared_drift_per_s=0,
        gain_error=0,
        identified=0,
        envelope=None,
    )


def law_with(gains, split=0.0):
    baseline = [math.log(2), math.log(14)]
    return Law.of(Directions.of(gains, [-1, 1]), baseline, split, [0, 0], authority=2)


@pytest.mark.parametrize(
    ("dead_min", "lag_min", "span_min", "share"),
    [
        (15, 1e-3, 0, 0.0),  # The step has not arrived.
        (14, 1e-3, 0, 1.0),
        (10, 5, 0, 0.636),  # One lag has passed: (1 − e⁻¹) / (1 − e⁻⁵), as five lags are kept.
        (10, 1e-3, 20, 0.25),  # The last 5 of the composite's 20 minutes have seen it.
    ],
)
def test_1_what_a_sample_has_seen_of_a_step_15_minutes_ago(dead_min, lag_min, span_min, share):
    settings = make_settings()
    trace, feed = Trace(settings), {"feed_concentration": 100, "feed_flow": 500}
    for minute in range(75):
        doses = {"frother": 100 * math.e if minute >= 60 else 100, "collector": 700}
        trace.add(Row(60 * minute, feed | doses, False, True), settings, steady=True)
    timing = Timing(60 * dead_min, 60 * lag_min, 60 * dead_min, ())
    seen = trace.seen(75 * 60, 60 * span_min, timing)
    assert seen.doses == pytest.approx([math.log(2) + share, math.log(14)], abs=1e-3)


def test_2_an_innovation_is_a_value_less_the_mean_before_it():
    halving = Smoother(np.array([0.0, 60, 120]), 60 / math.log(2))
    # The means are 1, and then (3 + 1 / 2) / (1 + 1 / 2).
    assert halving.innovations(np.array([1.0, 3, 7])) == pytest.approx([2, 7 - 7 / 3])


def test_3_without_noise_the_fit_gives_each_reagents_gain():
    bank = Bank(gain=4, collector_share=0.25, flow_slope=-2, noise=0.002, drift=0)
    clean = learn(bank.operated(48)).model.clean
    assert clean.gains == pytest.approx((3, 1), abs=0.1)
    assert clean.slopes == pytest.approx((0, -2), abs=0.1)


def test_4_5_and_6_a_step_of_the_filter():
    # Six tenths of the measured drift count as steady, so 1000 s add a variance of 0.01.
    dynamics = Dynamics(model_with(drift_per_s=0.01 / 600), SoftModel(), make_settings())
    before = KalmanFilter(0, [0, 0], [10, 10, 60, 0, 0, 0, 0], np.diag([0.04, 0, 0, 0, 0, 0, 0]))
    result = Measurement(1000, Instrument.ANALYSER, 10.73, 0.05, [0.1, 0.1])
    after = before.after(result, dynamics)
    # With its margin the gain is 3.3, so it expects 10.33. P is 0.05 like R, so K is a half.
    assert after.level == pytest.approx(10.53)
    assert after.covariance[0, 0] == pytest.approx(0.025, rel=1e-4)


def test_no_run_of_results_takes_the_frothers_gain_away():
    """Here ash falls with each step toward frother, as it may by chance while the coal changes."""
    dynamics = Dynamics(model_with(), SoftModel(), make_settings())
    kalman = KalmanFilter(0, [0, 0], [10, 10, 60, 0, 0, 0, 0], np.diag([0, 0, 0, 0, 0, 9.0, 0]))
    for hour, split in enumerate([0.3, -0.3] * 5, 1):
        ash, doses = 10 + 8 * split, [-split, split]
        kalman = kalman.after(
            Measurement(3600 * hour, Instrument.ANALYSER, ash, 0.05, doses), dynamics
        )
    assert kalman.gains(dynamics) == pytest.approx([0.7 * 1.1, 2.2 + 0.3 * 1.1])


def test_7_the_correction_is_the_error_over_the_gain_within_the_authority():
    law = law_with([1, 2])
    assert law.correction(10.5, 11.1) == pytest.approx(-0.2)
    assert law.correction(10.5, 5.0) == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    ("gains", "split", "frother", "collector"),
    [
        ([1, 2], 0.0, 122.14, 854.98),  # Both rise by e^0.2.
        ([1, 2], 0.4, 100.00, 1044.28),  # The split adds e^-0.2 to one, and e^0.2 to the other.
        ([2, 0.3], 0.0, 122.14, 773.62),  # Half of the gain for a full share gives e^0.1.
        ([3, -1], 0.0, 122.14, 700.00),
    ],
)
def test_8_each_reagent_moves_by_its_own_gain(gains, split, frother, collector):
    doses = law_with(gains, split).doses(0.2, 0.2, AT_50_T_H, make_settings())
    assert doses == pytest.approx({"frother": frother, "collector": collector}, abs=0.01)


@pytest.mark.parametrize(("gains", "collector"), [([3, -1], 573.11), ([3, -2], 602.50)])
def test_8_a_cut_takes_a_collector_that_kills_the_froth_along(gains, collector):
    # With a gain of −2 it joins by three quarters, which leaves half of the frother's gain.
    doses = law_with(gains).doses(-0.2, -0.2, AT_50_T_H, make_settings())
    assert doses == pytest.approx({"frother": 81.87, "collector": collector}, abs=0.01)


@pytest.mark.parametrize(("gains", "collector"), [([1, 2], 944.90), ([3, -1], 700.00)])
def test_8_only_a_reagent_that_works_makes_up_for_one_at_its_limit(gains, collector):
    # Frother lacks 0.2, which is 0.1 of a collector with twice its gain: 700 e^0.3.
    doses = law_with(gains).doses(0.2, 0.2, AT_50_T_H, make_settings(frother={"max": 100}))
    assert doses["collector"] == pytest.approx(collector, abs=0.01)


def test_9_the_two_product_formula():
    assert clean_yield(25, 10, 70) == pytest.approx(45 / 60)
    assert yield_per_point(25, 10, 70) == pytest.approx(15 / 3600)


def test_tailings_that_came_with_too_much_clean_ash_count_for_less():
    assert at_target(60.0, 11.0, 10.5, gain_ratio=4) == 58


def test_10_the_belief_finds_the_parabola_and_its_coupling_to_the_coals_demand():
    optimum = Optimum(SavedOptimum())
    for demand in (0, 0.5, -0.5) * 4:
        for split in (-0.3, 0.3, 0.9):
            optimum.drift(1800)
            tailings = 60 - 7 / 2 * (split - 0.3 - 0.8 * demand) ** 2
            optimum.update(split, tailings, demand, noise=0.05)
    assert optimum.belief(0).curvature == pytest.approx(7, rel=0.01)
    assert [optimum.belief(n).best for n in (0, 1)] == pytest.approx([0.3, 1.1], abs=0.02)


def test_11_the_soft_sensor_relates_changes_since_the_last_known_result():
    minutes, times = np.arange(10.0), np.array([3.0, 6, 9])
    assays = soft.Assays(times, np.array([10.0, 11, 13]), times + 1, 0 * times)
    design = soft.Design(minutes, minutes[None] ** 2, assays, alone=False)
    x, y, base = design.table(soft.Dynamics(delay=2))
    # Two minutes before each sample, the indicator read 1, 16 and 49.
    assert (x.ravel().tolist(), y.tolist(), base.tolist()) == ([15, 33], [1, 2], [10, 11])


def test_12_a_blocks_score():
    block = Block(0)
    block.ran_s, block.bills, block.splits = 7200, [0.4, 0.6], [0.3]
    block.results = {"clean_ash": {0: 10.8, 1: 11.2}, "tailings_ash": {0: 61, 1: 63}}
    # The ratio is 9 / 3, so S = 62 − 3 (11 − 10.5) − 0.5.
    assert block.score(model_with(), target=10.5).points == pytest.approx(60)


def test_13_incremental_ash():
    model, fraction = model_with(), Estimate(0.7, 0.7, 0.7)
    assert incremental_ash(model, fraction, 10, 60) is None  # The tailings' gain is only assumed.
    model = model.model_copy(update={"tailings": model.tailings.model_copy(update={"timed": 1})})
    # The ratio is 3, so 0.01 more clean ash takes the tailings to 60.03.
    more = clean_yield(25, 10.01, 60.03)
    ash = incremental_ash(model, fraction, 10, 60)
    assert ash.best == pytest.approx((more * 10.01 - 7) / (more - 0.7), abs=0.03)
    assumed = incremental_ash(model, Estimate(0.7, 0.5, 0.9), 10, 60)
    assert assumed.low < ash.low < ash.best < ash.high < assumed.high


def test_the_interval_of_the_proof():
    standing = Standing(audits=3, total=1 + 2 + 3, squares=1 + 4 + 9, scatter=4, per_point=0.5)
    # The squares about the mean are 2, and the scatter adds 3. Student's t is 2.571 for 5.
    assert standing.proof() == pytest.approx((3, 2, 2.571 / 3**0.5), rel=0.011)
