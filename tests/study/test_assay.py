import csv
import json
from pathlib import Path

import numpy as np
import pytest

from flotdose.model import local
from flotdose.study import assay
from tests.model.processes import nonlinear
from tests.processes import invoked
from tests.study.tables import table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def process(rows=500, delay=7):
    """Three of twelve signals show the assay `delay` rows ahead, and its bias drifts."""
    random = np.random.default_rng(0)
    cause = np.convolve(random.normal(size=rows + delay), np.ones(4) / 2, "same")
    x = random.normal(size=(rows, 12))
    x[:, :3] = 0.3 * x[:, :3] + cause[delay:, None]
    y = cause[:rows] + 0.03 * random.normal(size=rows).cumsum()
    return x, y[:, None]


def errors(found):
    return {model: each["y0"].rmse for model, each in found.tested.metrics.items()}


def test_the_swarm_finds_the_delay_and_the_signals_that_plain_pls_misses():
    found = assay.study(table(*process()), late_rows=6)
    assert found.dynamics.delay == 7 and set(found.telling[:3]) == {"x0", "x1", "x2"}
    assert errors(found)["pso-pls"] < 0.4 * min(errors(found)["pls"], errors(found)["last"])


def test_a_locality_is_found_on_a_nonlinear_plant_and_slips_do_not_spoil_it(monkeypatch):
    monkeypatch.setattr(assay, "STRETCHES", 2)
    x, y = nonlinear(0, rows=900)
    found = assay.study(table(x, y), late_rows=3)
    assert found.locality and errors(found)["pso-pls"] < 0.85 * errors(found)["pls"]

    x[5::97, 3], x[9::131, 8], y[7:440:83] = -9999, 10 * x[9::131, 8], 10 * y[7:440:83]
    assert errors(assay.study(table(x, y), 3))["pso-pls"] < 1.1 * errors(found)["pso-pls"]


def test_no_prediction_sees_a_later_row_or_a_result_that_is_still_to_come(monkeypatch):
    monkeypatch.setattr(local, "LEAST_GAIN", -1)  # The local model then always takes part.
    x, y = process(200)
    y += np.abs(x[:, :1])
    other_x, other_y = x.copy(), y.copy()
    other_x[151:] *= 3
    other_y[146:] += 100
    one, other = (assay.study(table(*data), 5).tested for data in [(x, y), (other_x, other_y)])
    for model, predicted in one.predicted.items():
        assert np.array_equal(predicted[:51], other.predicted[model][:51]), model
        assert predicted[51] != other.predicted[model][51]


def test_the_command_scores_only_rows_with_a_result_and_writes_them():
    x, y = process(600, delay=0)
    lines = [",".join([*(f"Cam {i}" for i in range(12)), "other", "ash"])]
    for i, row in enumerate(np.c_[x, x[:, 0]].tolist()):
        lines.append(",".join([*map(str, row), "" if i % 3 else str(y[i, 0])]))
    Path("t.csv").write_text("\n".join(lines))
    options = "--assay", "ash", "--late-rows", 2, "--indicators", "cam*", "--predictions", "p.csv"
    found = json.loads(
        invoked("evaluate", "t.csv", *options, "--json", "--report", "r.html").stdout
    )
    rows = csv.DictReader(Path("p.csv").read_text().splitlines())
    ours = [row for row in rows if (row["model"], row["output"]) == ("pso-pls", "ash")]
    misses = [float(row["actual"]) - float(row["predicted"]) for row in ours]
    assert len(found["inputs"]) == 12 and len(ours) == 100
    assert found["models"]["pso-pls"]["ash"]["mse"] == pytest.approx(np.mean(np.square(misses)))
    assert found["models"]["pso-pls"]["ash"]["rmse"] < 0.3 and "<svg" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--assay", "c"], "go together"),
        (["--assay", "c", "--late-rows", 1, "--lags", 1], "--indicators alone"),
        (["--assay", "c", "--late-rows", 1, "--indicators", "z*"], "no free column matches"),
        (["--assay", "c", "--late-rows", 1, "--indicators", "a,c"], "another role"),
        (["--assay", "c", "--late-rows", 20], "smaller --late-rows"),
    ],
)
def test_what_cannot_be_studied_is_refused(options, message):
    np.savetxt("t.csv", process(80)[0][:, :3], delimiter=",", header="a,b,c", comments="")
    assert message in invoked("evaluate", "t.csv", *options).stderr


@pytest.mark.parametrize(
    ("file", "column", "late_rows", "indicators", "best_other"),
    [
        ("iron_flotation_hourly.csv", "% Silica Concentrate", 2, "*Feed,*Flow,Ore*,*Level", 0.8317),
        ("debutanizer.txt", "8", 8, "*", 0.035),
    ],
)
def test_real_plants(shared_data, file, column, late_rows, indicators, best_other):
    options = "--assay", column, "--late-rows", late_rows, "--indicators", indicators, "--json"
    models = json.loads(invoked("evaluate", shared_data / file, *options).stdout)["models"]
    [ours], [plain] = models["pso-pls"].values(), models["pls"].values()
    assert ours["rmse"] < min(best_other, plain["rmse"])
