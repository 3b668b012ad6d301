import json
import re

import pytest
from click.testing import CliRunner

from flotdose.intake.view import digest
from flotdose_adapters.cli.main import main
from flotdose_adapters.config.load import load_config
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.reader import read_history

HISTORY = "时间;入料浓度(g/L);入料流量(m?/h);精煤灰分(%);起泡剂(L/h);捕收剂(L/h)\n" + "".join(
    f"01.02.2027 08:{minute:02};8{minute % 3},5;60{minute % 7};10,{minute // 5};6,1;40,2\n"
    for minute in range(50)
)
INIT = "init bank.csv --clean-ash 10.5 --date-order dmy --time-zone Asia/Shanghai"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "bank.csv").write_text(HISTORY, encoding="gbk")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def flotdose(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


def test_inspect_prints_the_good_values_by_the_files_names():
    shown = json.loads(flotdose("inspect bank.csv --json --date-order dmy").stdout)["signals"]
    frother = shown["起泡剂(L/h)"]
    assert (frother["count"], frother["mean"]) == (50, pytest.approx(6.1))
    assert (frother["start"], frother["end"]) == ("2027-02-01T08:00:00Z", "2027-02-01T08:49:00Z")


def test_inspect_says_what_was_left_out_and_why(folder):
    (folder / "lab.csv").write_text("time,[bold]ash\n2027-01-14,10.5\n2027-01-15,#N/A\n")
    shown = flotdose("inspect lab.csv").stdout
    assert "Left out 1 of [bold]ash: not a number: #N/A" in shown
    assert shown.partition("layout")[0].count("[bold]ash") == 2


def test_the_config_replays_its_history_as_written(folder):
    assert "every dose was manual" in flotdose(f"{INIT} -o bank.toml").stdout
    config = load_config(folder / "bank.toml")
    assert config.history.files == (folder / "bank.csv",)
    assert not config.control.write and not config.control.limits_confirmed
    lines = [json.loads(line) for line in flotdose("replay bank.toml bank.csv").stdout.splitlines()]
    assert (len(lines), lines[0]["time"]) == (50, "2027-02-01T00:00:00Z")
    assert lines[-1]["setpoints"]["frother"] == pytest.approx(6.1, rel=0.1)


def test_a_config_in_another_folder_still_finds_its_history(folder):
    (folder / "etc").mkdir()
    flotdose(f"{INIT} -o etc/bank.toml")
    assert load_config(folder / "etc/bank.toml").history.files == (folder / "bank.csv",)


def test_no_file_is_overwritten_unasked(folder):
    (folder / "bank.toml").write_text("mine")
    assert "--force" in flotdose(f"{INIT} -o bank.toml").stderr
    assert (folder / "bank.toml").read_text() == "mine"
    assert flotdose(f"{INIT} -o bank.csv --force").exit_code == 65
    assert (folder / "bank.csv").read_text(encoding="gbk") == HISTORY
    assert flotdose(f"{INIT} -o bank.toml --force").exit_code == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("init", "--clean-ash 10.5"),
        ("init --clean-ash 105", "between 1 and 50"),
        ("init --clean-ash nan", "between 1 and 50"),
        ("init bank.csv --clean-ash 10.5", "--date-order"),
        ("inspect bank.csv --time-zone Mars", "not a zone"),
        ("inspect bank.csv --encoding rot13", "not an encoding"),
    ],
)
def test_a_mistake_names_its_fix(line, message):
    result = flotdose(line)
    assert result.exit_code and message in result.stderr


def test_another_plant_gets_its_own_inputs_and_reagents(shared_data, folder):
    history = shared_data / "iron_flotation_hourly.csv"
    columns = "--inputs 'Ore Pulp pH,% Silica Feed' --outputs 'Amina Flow,Starch Flow'"
    flotdose(f"init '{history}' {columns} --strategy paper -o iron.toml")
    config = load_config(folder / "iron.toml")
    assert config.columns == ("ore_pulp_ph", "silica_feed", "amina_flow", "starch_flow")
    assert config.control.row_s == 60
    assert config.reagents["amina_flow"].max_gpt is None


def test_says_when_the_history_is_thin_or_the_target_is_outside_it(tmp_path):
    file = tmp_path / "thin.csv"
    file.write_text("feed_flow,clean_ash,frother,collector\n600,10,90,500\n620,11,95,520\n")
    arguments = ["init", str(file), "--clean-ash", "15", "-o", str(tmp_path / "thin.toml")]
    said = CliRunner().invoke(main, arguments).stdout
    assert "only 2 rows" in said
    assert "15% is outside the history's usual 10-11%" in said


def bank(folder, header, frother=90):
    rows = [
        f"2027-01-14 08:{n:02},80,60{n % 7},10.{n % 9},5{n % 3},{frother},500" for n in range(50)
    ]
    (folder / "bank.csv").write_text("\n".join([header, *rows]))
    return flotdose("init bank.csv --clean-ash 10.5 -o bank.toml")


def test_the_everyday_chinese_names_of_the_ashes_are_known(folder):
    bank(folder, "时间,入料浓度,入料流量,浮精灰分,浮尾灰分,起泡剂,捕收剂")
    columns = load_config(folder / "bank.toml").history.columns
    assert (columns["clean_ash"], columns["tailings_ash"]) == ("浮精灰分", "浮尾灰分")


def test_no_config_is_written_without_the_ash_and_the_advice_works(folder):
    result = bank(folder, "time,feed conc,feed flow,AT1,AT2,frother,collector")
    assert result.exit_code == 65 and "among AT1, AT2" in result.stderr
    assert not (folder / "bank.toml").exists()
    option = re.search("--inputs '.*?'", result.stderr)[0].replace("COLUMN", "AT1")
    assert 'clean_ash = "AT1"' in flotdose(f"init bank.csv --clean-ash 10.5 {option}").stdout


def test_a_dose_far_from_any_recipe_is_doubted_or_refused(folder):
    header = "time,feed conc,feed flow,clean ash,tails ash,frother ({}),collector"
    result = bank(folder, header.format("L/min"))
    assert result.exit_code == 65 and "frother in L/min" in result.stderr
    assert not (folder / "bank.toml").exists()
    assert "Warning: frother comes to" in bank(folder, header.format("L/h")).stdout
    (folder / "bank.toml").unlink()
    assert "Warning" not in bank(folder, header.format("mL/min")).stdout


def test_ash_from_another_period_is_doubted(folder):
    bank(folder, "time,feed conc,feed flow,a,b,frother,collector")
    (folder / "lab.csv").write_text("time,clean ash\n2026-01-14,10\n2026-01-15,11\n")
    assert "different periods" in flotdose("init bank.csv lab.csv --clean-ash 10.5").stdout


@pytest.mark.parametrize(
    ("time", "option", "span_s", "said"),
    [
        ("{0}:00-{1}:00", "", 7200, "composite of 120 min"),
        ("{1}:00", "--span 60", 3600, "composite of 60 min"),
        ("{1}:00", "", 0, "Are they composites?"),
    ],
)
def test_a_composite_is_read_from_the_sheet_or_asked_about(folder, time, option, span_s, said):
    rows = (f"2027-02-01 {m // 60:02}:{m % 60:02},8{m % 3},60{m % 7},100,700" for m in range(1300))
    header = "time,Feed concentration,Feed flow,Frother,Collector"
    (folder / "feed.csv").write_text("\n".join([header, *rows]))
    rows = (f"2027-02-01,{time.format(h, h + 2)},10.{h}" for h in range(0, 20, 2))
    (folder / "lab.csv").write_text("\n".join(["Date,Sample time,Clean ash", *rows]))
    assert said in flotdose(f"init feed.csv lab.csv --clean-ash 10.5 -o b.toml {option}").stdout
    config = load_config(folder / "b.toml")
    history = read_history(config.history.files)
    first = digest(frames(history, config.history, config), config)[1][0]
    assert (first.span_s, first.sampled % 86400) == (span_s, 7200)
