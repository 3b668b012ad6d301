from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from flotdose.intake.readings import Frame, Reading
from flotdose.lockstep import Lockstep
from flotdose.settings.schema import Settings
from flotdose.study import baselines, forward
from flotdose.study.result import score
from flotdose_adapters.reports.study import conclusion
from tests.model.processes import linear, rmse
from tests.study.tables import table

pytestmark = pytest.mark.filterwarnings("error")


def wandering(rows=300):
    """Doses that follow the inputs, and also a level that no input shows."""
    x, y = linear(rows)
    return x, y + 0.3 * np.random.default_rng(1).normal(size=y.shape).cumsum(axis=0)


def errors(study):
    metrics = study.tested.metrics.items()
    return {model: np.array([each.rmse for each in outputs.values()]) for model, outputs in metrics}


@pytest.mark.parametrize("lags", [0, 2])
def test_no_prediction_sees_its_own_dose_or_a_later_row(lags):
    x, y = wandering()
    other_x, other_y = x.copy(), y.copy()
    other_x[221:] *= 3
    other_y[220:] += 100
    one, other = (forward.study(table(*data).lagged(lags)) for data in [(x, y), (other_x, other_y)])
    known = one.tested.rows.times <= 220 * 3600
    for part in ("tested", "inputs_alone"):
        for model, predicted in getattr(one, part).predicted.items():
            changed = getattr(other, part).predicted[model]
            assert_array_equal(predicted[known], changed[known], err_msg=model)
            assert (predicted[~known] != changed[~known]).any()


def test_predicts_as_the_service_advises():
    x, y = wandering()
    rows = table(x, y)
    pump = {"max": 1000, "max_change_per_min": 1000}
    settings = Settings(
        control={"strategy": "paper", "row_s": 3600},
        signals={name: {} for name in rows.inputs},
        reagents=dict.fromkeys(rows.outputs, pump),
    )
    service = Lockstep(settings, auto=False)
    frames = [
        Frame(time, {n: Reading(v, time) for n, v in zip(settings.columns, values, strict=True)})
        for time, values in zip(rows.times.tolist(), np.hstack([x, y]).tolist(), strict=True)
    ]
    # Row 150 only closes the one before it. So both search at the same rows.
    service.warm(frames[:151], frames[150].time)
    by_service = np.array([list(service.step(frame).doses.values()) for frame in frames[150:]])
    by_study = forward.study(rows).tested.predicted["pso-pls"]
    assert np.median(np.abs(by_service - by_study)) < 0.01 * rmse(by_study, y[150:])
    assert rmse(by_service, y[150:]) == pytest.approx(rmse(by_study, y[150:]), rel=0.05)


def test_no_lag_spans_a_gap():
    values = np.arange(8.0)[:, None]
    rows = replace(table(values, -values, 60), times=60 * np.array([0.0, 1, 2, 3, 9, 10, 11, 12]))
    lagged = rows.lagged(2)
    assert lagged.x_names == ["x0", "x0[-1]", "y0[-1]", "x0[-2]", "y0[-2]"]
    assert_array_equal(lagged.x, [[i, i - 1, 1 - i, i - 2, 2 - i] for i in (2, 3, 6, 7)])


def test_baselines_find_the_noise_of_a_steady_plant_and_follow_one_that_changes():
    x, y = linear(rows=5000)
    y[3000:] = y[3000:, ::-1]
    found = baselines.predict(table(x, y, 60), 2500, lambda part: None)
    for model in ("ols", "pcr", "pls"):
        predicted = found[model]
        assert_allclose(rmse(predicted[:500], y[2500:3000]), 0.1, rtol=0.1)
        assert rmse(predicted[1000:], y[3500:]) < 0.15


def test_every_regression_sees_the_last_doses():
    x, y = linear(rows=600)
    swinging = 50 + np.sin(np.arange(600.0)[:, None] / [9, 14]) + 0.001 * y
    error = errors(forward.study(table(x, swinging)))
    for model in ("ols", "pcr", "pls", "pso-pls"):
        assert (error[model] < 0.5 * error["last"]).all(), model


def test_doses_near_zero_do_not_swamp_the_relative_error():
    actual = np.array([100.0, 100, 0.01, 0])
    assert score(actual, actual + 5).mape == pytest.approx(5)


@pytest.mark.parametrize(
    ("doses", "answer"),
    [
        (lambda y, noise: y, "support a dose model."),
        (lambda y, noise: np.c_[y[:, 0], noise[:, 1]], "only for y0"),
        (lambda y, noise: y + 2 * y.std(axis=0) * noise, "only weakly"),
        (lambda y, noise: noise, "do not support"),
        (lambda y, noise: noise.cumsum(axis=0), "do not support"),
        (lambda y, noise: 0 * y, "do not support"),
    ],
)
def test_verdict(doses, answer):
    x, y = linear(rows=400)
    noise = np.random.default_rng(5).normal(size=y.shape)
    assert answer in conclusion(forward.study(table(x, doses(y, noise), 60)))[0]


@pytest.mark.parametrize(("lags", "reach"), [(0, [34.7, 648]), (2, [33.5, 631])])
def test_iron_ore_plant(shared_data, lags, reach):
    data = pl.read_csv(shared_data / "iron_flotation_hourly.csv", infer_schema_length=None)
    inputs = ["Ore Pulp Density", "Ore Pulp Flow", "Ore Pulp pH", "% Silica Feed"]
    x = data.select(*inputs, "% Silica Concentrate").to_numpy()
    y = data.select("Amina Flow", "Starch Flow").to_numpy()
    error = errors(forward.study(table(x, y).lagged(lags)))
    assert (error["pso-pls"] <= reach).all()
    assert (
        error["pso-pls"] <= (1.02 if lags else 1.025) * np.min(list(error.values()), axis=0)
    ).all()


@pytest.mark.parametrize("lags", [0, 2])
def test_debutanizer(shared_data, lags):
    x, y = np.hsplit(np.loadtxt(shared_data / "debutanizer.txt"), [7])
    error = errors(forward.study(table(x, y, 60).lagged(lags)))
    assert error["pso-pls"] <= 1.02 * min(error.values())


def with_wandering_slopes(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(400, 5))
    slopes = 0.1 * random.normal(size=(400, 5, 2)).cumsum(axis=0)
    y = np.einsum("ni,nim->nm", x, slopes) + 0.3 * random.normal(size=(400, 2))
    return errors(forward.study(table(x, y)))


def test_follows_plants_whose_slopes_wander_between_searches():
    plants = [with_wandering_slopes(seed) for seed in range(6)]
    assert all((each["pso-pls"] <= 0.3 * each["last"]).all() for each in plants)
    # One plant's ratio is mostly the luck of which memory each model has chosen.
    ratios = [
        each["pso-pls"] / np.min([each[m] for m in ("ols", "pcr", "pls")], 0) for each in plants
    ]
    assert np.mean(ratios) <= 1.05 and np.max(ratios) <= 1.2


def test_doses_that_are_held_for_long_spells_give_finite_predictions():
    x, y = linear(rows=210)
    predicted = forward.study(table(x, y[::7].repeat(7, axis=0))).tested.predicted["pso-pls"]
    assert np.isfinite(predicted).all()
