import json
import math
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from flotdose_adapters.cli.main import main
from flotdose_adapters.config.load import load_config
from flotdose_adapters.simulation.plant.camera import feature_names
from flotdose_adapters.simulation.plant.instruments import write_history
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.site import Operator
from flotdose_adapters.simulation.plant.spec import Optics, PlantSpec
from flotdose_adapters.simulation.scoring import run
from tests.processes import invoked

FEED = {"feed_concentration": 80, "feed_flow": 600, "makeup_water": 60, "tailings_ash": 57}
DOSES = {"frother": 110, "collector": 670}


def flotdose(*arguments, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin)
    assert result.exit_code == 0, result.output
    return result


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def line(minute, **signals):
    time = datetime(2027, 1, 4, tzinfo=UTC) + timedelta(minutes=minute)
    return json.dumps({"time": time.isoformat(), **FEED, **DOSES, "clean_ash": 10.5, **signals})


@pytest.fixture
def config(tmp_path):
    flotdose("init", "--clean-ash", 10.5, "-o", tmp_path / "bank.toml")
    return tmp_path / "bank.toml"


def lockstep(config, lines, *options):
    return parsed(flotdose("replay", config, "-", *options, stdin="\n".join(lines)).stdout)


def test_each_line_is_answered_before_the_next_is_sent_and_no_state_is_left(config):
    command = [sys.executable, "-m", "flotdose_adapters.cli", "replay", config, "-", "--auto"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as p:
        print(line(0), file=p.stdin, flush=True)
        first = json.loads(p.stdout.readline())
    time = "2027-01-04T00:00:00+00:00"
    assert first == {"time": time, "mode": "auto", "setpoints": DOSES, "alarms": []}
    assert list(config.parent.iterdir()) == [config]


def test_a_line_chooses_a_grade_by_name_or_code_until_another_does(config):
    with config.open("a") as file:
        file.write("[grades.low-ash]\nclean_ash = 9.5\n[grades.steam]\nclean_ash = 11.5\n")
    chosen = {20: {"grade": "low-ash"}, 60: {"grade": "coke"}, 64: {"grade": 2}}
    lines = [line(n, clean_ash=10.5 + n // 5 % 2 / 100, **chosen.get(n, {})) for n in range(110)]
    answers = lockstep(config, lines, "--auto")
    assert [answers[n].get("grade") for n in (19, 20, 63, 64)] == [None, *["low-ash"] * 2, "steam"]
    assert (answers[59]["alarms"], answers[63]["alarms"]) == ([], ["grade_rejected"])
    frother = [answer["setpoints"]["frother"] for answer in answers]
    assert frother[59] < 0.95 * frother[19] and frother[-1] > 1.1 * frother[59]


def test_high_ash_lowers_the_doses_the_same_way_each_time(config):
    lines = [line(n, clean_ash=11.5 + n // 10 % 2 / 10) for n in range(240)]
    answers = lockstep(config, lines, "--auto")
    assert answers[-1]["setpoints"]["frother"] < 0.97 * DOSES["frother"]
    assert answers == lockstep(config, lines, "--auto")


def test_a_mistyped_assay_moves_no_pump(config):
    clean = lockstep(config, [line(n) for n in range(90)], "--auto")
    typo = lockstep(
        config, [line(n, clean_ash=105 if n > 30 else 10.5) for n in range(90)], "--auto"
    )
    assert [a["setpoints"] for a in typo] == [a["setpoints"] for a in clean]
    assert typo[31]["alarms"] == ["assay_rejected"]


def test_a_plant_that_names_no_doses_starts_where_its_history_ended(tmp_path):
    history, config = tmp_path / "history.csv", tmp_path / "bank.toml"
    flotdose("example", history)
    flotdose("init", history, "--clean-ash", 10.5, "-o", config)
    [first] = lockstep(config, [json.dumps({"time": 0, **FEED})], "--auto")
    assert (first["mode"], first["alarms"]) == ("auto", [])


def test_a_coarse_history_teaches_the_model_but_does_not_coarsen_the_service(tmp_path):
    history, config = tmp_path / "history.csv", tmp_path / "bank.toml"
    flotdose("example", history)
    flotdose("init", history, "--clean-ash", 10.5, "-o", config)
    assert load_config(config).control.row_s == 60
    assert len(flotdose("replay", config, history).stdout.splitlines()) == 14 * 96
    for step_min in (1, 15):
        lines = [line(n, clean_ash=11.5 + n // 15 % 2 / 10) for n in range(0, 180, step_min)]
        result = flotdose("replay", config, "-", "--auto", stdin="\n".join(lines))
        assert '"basis": "response model"' in result.stderr
        assert parsed(result.stdout)[-1]["setpoints"]["frother"] < 0.85 * DOSES["frother"]


def test_null_is_bad_and_absent_is_no_news(config):
    quiet = json.dumps({"time": "2027-01-04T00:01:00Z"})
    answers = lockstep(config, [line(0), quiet, line(2, feed_flow=None), line(3)], "--auto")
    assert [a["mode"] for a in answers] == ["auto", "auto", "hold", "auto"]


def test_without_auto_it_advises_or_says_why_not(config):
    good, bad = lockstep(config, [line(0), line(1, feed_flow="#N/A")])
    assert (good["mode"], good["setpoints"].keys()) == ("advise", DOSES.keys())
    assert (bad["setpoints"], bad["reason"]) == (None, "feed_flow is bad")


@pytest.mark.parametrize(
    "bad", ["{", "[1]", "[" * 9000, "x" * 200_000, '{"time": "noon"}', line(0)], ids=range(6)
)
def test_a_bad_line_is_answered_with_its_cause_and_changes_nothing(config, bad):
    first, refusal, last = lockstep(config, [line(0), bad, line(1)], "--auto")
    assert refusal["error"].startswith("line 2: ")
    assert refusal["setpoints"] == first["setpoints"]
    assert [first, last] == lockstep(config, [line(0), line(1)], "--auto")


def test_the_iron_plant_gets_advice_or_a_reason_for_every_row(shared_data, tmp_path):
    history, config = shared_data / "iron_flotation_hourly.csv", tmp_path / "iron.toml"
    inputs = "Ore Pulp Density,Ore Pulp Flow,Ore Pulp pH,% Silica Feed,% Silica Concentrate"
    choice = ["--inputs", inputs, "--outputs", "Amina Flow,Starch Flow", "--strategy", "paper"]
    flotdose("init", history, *choice, "-o", config)
    result = flotdose("replay", config, history)
    answers, summary = parsed(result.stdout), parsed(result.stderr)[-1]
    assert len(answers) == summary["rows"] == 3948
    for answer in answers:
        assert answer.get("reason") or all(map(math.isfinite, answer["setpoints"].values()))
    assert answers[0]["setpoints"] is None, "the file must not be its own warm start"
    assert summary["reoptimisations"] > 100
    assert summary["error_against_recorded"]["amina_flow"]["rmse"] < 57.3  # repeating the last


def test_a_file_with_a_camera_and_a_moving_target_is_followed_and_drawn(tmp_path):
    history, config, page = tmp_path / "h.csv", tmp_path / "bank.toml", tmp_path / "page.html"
    spec = PlantSpec(stop_h=0, camera=Optics(features=6))
    write_history(history, run(Plant(spec), Operator(spec), 1440).panels, 1.8e9)
    flotdose("init", history, "--clean-ash", 10.5, "--indicators", "Froth_*", "-o", config)
    assert load_config(config).indicators == feature_names(6)

    def last_advice(*options):
        return json.loads(flotdose("replay", config, history, *options).stdout.splitlines()[-1])

    plain = last_advice()
    title, header, *rows = history.read_text().splitlines()
    targets = ["10.5", *[""] * 999, "11.5", *[""] * 439]
    rows = map(",".join, zip(rows, targets, strict=True))
    history.write_text("\n".join([title, header + ",clean_ash_target", *rows]))
    moved = last_advice("--report", page)
    assert moved["setpoints"]["frother"] > 1.1 * plain["setpoints"]["frother"]
    for label in ("operators", "advised", "measured", "predicted", "soft sensor", "target"):
        assert f"{label}</span>" in page.read_text()
    assert "--force" in invoked("replay", config, history, "--report", page).stderr
