"""The soft sensor learns from half-hourly results, and then runs on the rows that follow."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from flotdose.intake.readings import Result
from flotdose.intake.window import Row, Window
from flotdose.learning.soft import model as soft
from flotdose.learning.soft.model import SoftModel
from flotdose.learning.soft.sensor import SoftSensor
from flotdose.reasons import Why
from tests.strategies.bank import START, make_settings

pytestmark = pytest.mark.filterwarnings("error")

NAMES, LEARNT, DELAY_MIN = ["f0", "f1", "f2", "f3"], 9000, 32
SETTINGS = make_settings(indicators=NAMES)


def learnt(shown, sampled=lambda ash: ash, span_s=0):
    """The features show `shown` of the ash, `DELAY_MIN` before the lab gets `sampled` of it."""
    random = np.random.default_rng(0)
    ash = lfilter([0.012], [1, -1.9, 0.9016], random.normal(size=LEARNT + 900))
    features = shown(np.roll(ash, -DELAY_MIN))[:, None] + random.normal(0, 0.02, (len(ash), 4))
    rows = [
        Row(START + 60 * minute, dict(zip(NAMES, values, strict=True)), True, True)
        for minute, values in enumerate(features.tolist())
    ]
    window = Window(SETTINGS.columns, LEARNT, NAMES)
    for row in rows[:LEARNT]:
        window.add(row)
    times = {minute: START + 60 * minute for minute in range(0, LEARNT, 30)}
    assays = 10 + sampled(ash)
    window.samples.extend(
        Result("clean_ash", assays[minute] + random.normal(0, 0.03), time, time + 1800, span_s)
        for minute, time in times.items()
    )
    return soft.optimise(window.record(), SETTINGS, None, SoftModel()), window, rows, ash


def live_error(model, window, rows, ash):
    """Less its bias, and against the ash at the times for which the sensor gives it."""
    sensor = SoftSensor()
    view = SimpleNamespace(settled_since=-math.inf, rows=rows[LEARNT:-100], results=[])
    sensor.update(view, model, window, SETTINGS, None)
    return np.std([each.clean - ash[round((each.time - START) / 60)] for each in sensor.inferred])


def test_the_estimate_is_for_the_time_when_that_coal_is_sampled():
    outcome, *rest = learnt(lambda ash: ash)
    assert outcome.model.dynamics.delay == DELAY_MIN and not outcome.model.curve
    assert live_error(outcome.model, *rest) < 0.05


@pytest.mark.parametrize(
    ("sampled", "span_s"),
    [
        (lambda ash: lfilter(np.ones(120) / 120, [1], ash), 7200),
        (lambda ash: lfilter([1 / 50], [1, 1 / 50 - 1], ash), 0),
        (lambda ash: ash + 6 * (np.arange(len(ash)) % 900 == 450), 0),
    ],
    ids=["composites", "tank", "blunders"],
)
def test_the_labs_way_of_sampling_does_not_hide_the_skill(sampled, span_s):
    outcome, *_ = learnt(lambda ash: ash, sampled, span_s)
    assert outcome.model.clean.response > 0.95 and outcome.model.clean.error < 0.15


def test_a_sensor_that_does_not_steer_is_less_sure_once_results_contradict_it():
    outcome, window, rows, ash = learnt(lambda ash: ash)
    sensor, sds = SoftSensor(), []
    for minute in range(LEARNT, LEARNT + 480, 60):
        off, time = 2 * (minute >= LEARNT + 360), START + 60 * (minute + 50)
        window.samples.extend(
            [result := Result("clean_ash", 10 + ash[minute + 50] + off, time, time)]
        )
        view = SimpleNamespace(settled_since=0, rows=rows[minute:][:60], results=[result])
        sensor.update(view, outcome.model, window, SETTINGS, None)
        sds.append(sensor.estimate(view.rows[-1].time).sd)
    assert sds[5] < 0.2 and sds[7] > 1


def test_features_that_show_nothing_of_the_ash_fail_the_test_of_skill():
    outcome, *_ = learnt(lambda ash: ash[::-1])
    assert outcome.model is None and outcome.reason.code is Why.SOFT_USELESS


def test_features_that_saturate_get_a_curve_that_serves_live_and_is_stored():
    outcome, *rest = learnt(lambda ash: np.logaddexp(0, 2 * ash))
    model = SoftModel.model_validate_json(outcome.model.model_dump_json())
    straight = model.model_copy(update={"curve": None})
    assert model == outcome.model
    assert live_error(model, *rest) < 0.8 * live_error(straight, *rest)
