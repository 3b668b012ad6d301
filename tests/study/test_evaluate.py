import csv
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from flotdose.intake.view import digest
from flotdose_adapters.cli.main import main
from flotdose_adapters.commissioning.proposal import propose
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.reader import read_history
from flotdose_adapters.simulation.plant.instruments import write_history
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.site import Operator, Site
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.steady import doses_on_target, operators_split, settled
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.simulation.scoring import run
from tests.model.processes import linear

MODELS = ["last", "ols", "pcr", "pls", "pso-pls"]
METRICS = ["mse", "rmse", "mape", "r2", "r2_explained"]
CHINESE = ["入料浓度", "入料流量", "补水量", "精煤灰分", "尾煤灰分", "起泡剂", "捕收剂"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(header=CHINESE, values=None, timed=False):
    rows = [header, *(np.hstack(linear(rows=90)) if values is None else values).tolist()]
    if timed:
        start = datetime(2027, 1, 1, tzinfo=UTC)
        times = ["time", *((start + timedelta(hours=i)).isoformat() for i in range(len(rows) - 1))]
        rows = [[time, *row] for time, row in zip(times, rows, strict=True)]
    with Path("history.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def evaluate(*options, file="history.csv"):
    return CliRunner().invoke(main, ["evaluate", file, *options], catch_exceptions=False)


def predictions():
    return list(csv.DictReader(Path("p.csv").read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize("lags", ["0", "2"])
def test_on_the_mock_plant_no_other_model_is_better(lags):
    CliRunner().invoke(main, ["example"])
    result = evaluate("--json", "--lags", lags, file="simulated_history.csv")
    models = json.loads(result.stdout)["models"]
    for output, ours in models["pso-pls"].items():
        assert ours["rmse"] <= 1.02 * min(each[output]["rmse"] for each in models.values())


@pytest.mark.parametrize(("options", "rows"), [([], 45), (["--paper"], 90)])
def test_json_scores_the_predictions_that_are_written(options, rows):
    write(timed=True)
    models = json.loads(evaluate(*options, "--json", "--predictions", "p.csv").stdout)["models"]
    written = predictions()
    assert list(models) == MODELS
    assert list(written[0]) == ["time", "model", "output", "actual", "predicted"]
    assert written[-1]["time"] == "2027-01-04T17:00:00Z"
    for model in MODELS:
        own = [row for row in written if (row["model"], row["output"]) == (model, "起泡剂")]
        misses = [float(row["actual"]) - float(row["predicted"]) for row in own]
        assert len(misses) == rows
        assert list(models[model]["起泡剂"]) == METRICS
        assert models[model]["起泡剂"]["mse"] == pytest.approx(np.mean(np.square(misses)))


def test_the_papers_study_prints_its_tables_and_ends_with_a_verdict():
    write()
    text = evaluate("--paper").stdout
    for part in ("eigenvalue", "Q²", "起泡剂 = ", "× 入料流量", "fitted rows", "held-out rows"):
        assert part in text
    assert text.endswith("Verdict: The data support a dose model.\n")


def test_the_rows_are_those_that_the_service_would_learn_from():
    site = Site(PlantSpec(seed=3), 1.8e9, 2 * 1440)
    write_history(Path("history.csv"), site.history, site.start_utc)
    result = evaluate("--json")
    history = read_history([Path("history.csv")])
    config = propose(history, None, strategy="paper")
    rows, _ = digest(frames(history, config.history, config), config)
    fit = sum(row.settled and len(row.values) == len(config.columns) for row in rows)
    assert json.loads(result.stdout)["rows"] == pytest.approx(fit, abs=1)
    assert fit < 0.7 * len(rows) and "at a feed stop or an upset" in result.stderr


def test_a_table_that_fits_no_plant_loses_only_its_rows_in_auto_and_at_a_stop():
    values = np.c_[np.hstack(linear(rows=90)), np.arange(90) >= 80]
    values[30:35, 1] = 0
    write([*CHINESE, "auto"], values, timed=True)
    result = evaluate("--json")
    assert "taken as recorded" in result.stderr
    assert "10 rows dosed in auto" in result.stderr
    assert "5 rows at a feed stop" in result.stderr
    assert json.loads(result.stdout)["rows"] == 75


def test_a_slipped_decimal_point_is_left_out_and_named_but_a_zero_dose_stays():
    values = np.hstack(linear(rows=90)) + 100
    values[20, 0], values[60, 5], values[70, 6] = 1000, 10, 0
    values[40:43, 2] = 40, 10, 40  # a real dip
    write(values=values)
    result = evaluate("--json")
    assert "1 row with a wild value of '入料浓度', such as 1000" in result.stderr
    assert "1 row with a wild value of '起泡剂', such as 10" in result.stderr
    assert json.loads(result.stdout)["rows"] == 88


def test_an_input_that_most_rows_lack_is_left_out_unless_it_was_named():
    values = np.hstack(linear(rows=90))
    values[30:, 4] = np.nan
    write(values=values)
    assert json.loads(evaluate("--json").stdout)["inputs"] == CHINESE[:4]
    named = evaluate("--inputs", "尾煤灰分", "--outputs", "起泡剂")
    assert "60 rows without a good value of '尾煤灰分'" in named.stderr


def test_names_stay_text_in_the_page_the_csv_and_the_terminal():
    names = ["<script>", "$a^$", "_补水量", "[/b]x", "e", "=1+1", "捕收剂"]
    write(names)
    chosen = ["--inputs", ",".join(names[:5]), "--outputs", ",".join(names[5:])]
    result = evaluate(*chosen, "--report", "r.html", "--predictions", "p.csv")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "[/b]x" in result.stdout
    assert "<script" not in page
    for label in ("&lt;script&gt;", "$a^$", "_补水量", "捕收剂"):
        assert f">{label}</text>" in page
    assert page.count("<svg") == 5
    assert {row["output"] for row in predictions()} == {"'=1+1", "捕收剂"}


@pytest.mark.parametrize("option", ["--predictions", "--report"])
def test_replaces_its_own_output_and_nothing_else(option):
    write()
    before = Path("history.csv").read_bytes()
    assert "holds something else" in evaluate(option, "history.csv").stderr
    assert Path("history.csv").read_bytes() == before
    assert "no folder" in evaluate(option, "missing/out").stderr
    assert "writes a file" in evaluate(option, "-").stderr
    assert [evaluate(option, "out").exit_code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (20, ["--outputs", "起泡剂"], "needs 24 rows"),
        (8, ["--paper"], "needs 10 rows"),
        (30, ["--lags", "10"], "there are 20"),
        (90, ["--lags", "1000000"], "fewer --inputs or --lags"),
    ],
)
def test_what_cannot_be_studied_is_refused(rows, options, message):
    write(values=np.hstack(linear(rows)))
    result = evaluate(*options)
    assert result.exit_code == 65
    assert message in result.stderr


def test_it_leads_with_the_ash_response_also_where_columns_get_their_roles():
    CliRunner().invoke(main, ["example"])
    found = json.loads(evaluate("--json", file="simulated_history.csv").stdout)["ash_response"]
    spec = PlantSpec()
    doses = doses_on_target(spec, operators_split(spec))
    true = (
        settled(spec, Doses(*(1.1 * d for d in doses))).clean_ash - settled(spec, doses).clean_ash
    )
    assert found["figures"]["ash_for_10_pct"] == pytest.approx(true, rel=0.25)
    assert found["figures"]["rmse"] < found["figures"]["rmse_of_last_result"]

    text = Path("simulated_history.csv").read_text()
    for name, tag in {"feed_flow": "FT1", "clean_ash": "AT2", "tailings_ash": "AT3"}.items():
        text = text.replace(name, tag)
    Path("history.csv").write_text(text)
    assert "Missing: clean ash. List clean_ash=COLUMN" in evaluate().stdout
    lines = evaluate("--inputs", "feed_concentration,feed_flow=FT1,clean_ash=AT2").stdout.split(
        "\n"
    )
    assert (
        lines[1].startswith("10% more reagent gives +0.3") and "Missing: tailings_ash" in lines[4]
    )


def test_by_default_it_gives_one_answer_and_the_dose_tables_only_on_request():
    spec = PlantSpec(stop_h=0)
    write_history(Path("history.csv"), run(Plant(spec), Operator(spec), 1440).panels, 1.8e9)
    text, page = evaluate("--report", "r.html").stdout, Path("r.html").read_text()
    assert text.startswith("The service can control") and "--outputs" in text
    assert "dose model" not in (text + page).lower() and "RMSE" not in text + page

    text = evaluate("--outputs", "frother,collector", "--report", "r.html").stdout
    assert text.startswith("The service can control") and "Errors one row ahead" in text
    assert "Verdict" not in text and Path("r.html").read_text().count('class="verdict"') == 1


def test_doses_that_never_moved_call_for_a_step_test():
    plant = Plant(PlantSpec(stop_h=0))
    write_history(Path("history.csv"), run(plant, lambda panel: panel.doses, 1440).panels, 1.8e9)
    text = evaluate().stdout
    assert text.startswith("The response of ash is not known yet") and "step-test" in text


def test_the_iron_plants_hourly_means_show_no_response(shared_data):
    inputs = "clean_ash=% Silica Concentrate,feed_flow=Ore Pulp Flow,Ore Pulp pH"
    options = "--inputs", inputs, "--outputs", "Amina Flow,Starch Flow"
    said = evaluate(*options, file=str(shared_data / "iron_flotation_hourly.csv")).stdout
    assert "not known yet" in said and "cause from effect" in " ".join(said.split())
