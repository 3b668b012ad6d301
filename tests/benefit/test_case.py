"""The plant here is linear and is not the mock, so its true ash can be worked out by hand."""

import json
import re
from datetime import datetime

import numpy as np
import pytest
from scipy.signal import lfilter

from flotdose.strategies.ash.strategy import TargetStrategy
from flotdose_adapters.benefit import spread
from flotdose_adapters.benefit.case import Earnings, business_case
from flotdose_adapters.benefit.spread import Spreads, spreads, surrogate_of
from flotdose_adapters.cli.benefit import _recorded
from flotdose_adapters.config.load import load_config
from flotdose_adapters.reports.benefit import case_page, case_text
from flotdose_adapters.times import iso
from flotdose_adapters.translation import speaking
from tests.benefit.shifts import START, wandering
from tests.processes import invoked

CONFIG = """
[target]
clean_ash = 10
{target}
[signals.feed_flow]
[signals.feed_concentration]
[signals.clean_ash]
{signals}
[reagents.collector]
max = 3000
max_change_per_min = 100
price_per_kg = 5
[history]
files = ["history.csv"]
"""
PRICED = 'currency = "<b>¥"\nclean_coal_price_per_t = 1000'


def bank(folder, *, days=2, every=2, noise=0.4, whim=0.12, target="", signals="", **columns):
    """Rows of 5 min at about 48 t/h. Returns the config, and the spread of the true ash."""
    random, count = np.random.default_rng(1), days * 288
    flow = 600 * np.exp(0.06 * wandering(random, count, 0.9))
    concentration = 80 * np.exp(0.01 * random.normal(size=count))
    dose = 700 * np.exp(whim * random.normal(size=count // 12).repeat(12))
    dose *= 1 if whim else flow * concentration / 48000
    settled = 4 * np.log(dose / 700 * 48000 / flow / concentration)
    settled += 0.3 * wandering(random, count, 0.98)
    ash = 10 + np.roll(lfilter([0.6], [1, -0.4], settled), 3)
    read = random.normal(ash + columns.get("clean_ash_target", 10) - 10, noise)
    columns |= {"feed_flow": flow, "feed_concentration": concentration, "collector": dose}
    table = np.column_stack([each * np.ones(count) for each in columns.values()])
    lines = [",".join(["time", *columns, "clean_ash"])]
    for i, row in enumerate(table):
        result = "" if i % every else f"{read[i]:.2f}"
        lines.append(",".join([iso(START + 300 * i), *(f"{v:.2f}" for v in row), result]))
    (folder / "history.csv").write_text("\n".join(lines))
    path = folder / "bank.toml"
    path.write_text(CONFIG.format(target=target, signals=signals), "utf-8")
    return path, ash.std()


def surrogate(path):
    config = load_config(path)
    return surrogate_of(_recorded(config), config)


@pytest.fixture(autouse=True)
def one_run(monkeypatch):
    monkeypatch.setattr(spread, "RUNS", 1)


def test_the_spread_is_that_of_the_true_ash_and_money_needs_prices(tmp_path):
    path, true_sd = bank(tmp_path, noise=0.5)
    found = json.loads(invoked("benefit", path, "--json").stdout)
    manual, auto = found["ash_sd_manual"], found["ash_sd_auto"]
    assert manual["middle"] == pytest.approx(true_sd, rel=0.12)  # The results scatter 30% more.
    assert manual["low"] < true_sd < manual["high"] and auto["middle"] < 0.7 * true_sd
    assert found["feed_t_per_year"] == pytest.approx(48 * 8760, rel=0.03)
    assert found["money_per_year"] is found["currency"] is None and found["upgrades"] == {}


def test_the_gain_is_that_of_the_services_own_step(tmp_path, monkeypatch):
    advise = TargetStrategy.advise
    monkeypatch.setattr(TargetStrategy, "advise", lambda *both: advise(*both)._replace(doses=None))
    case = business_case(surrogate(bank(tmp_path)[0]))
    assert case.figures["target_rise"].middle < 0 and "No gain is claimed" in case_text(case)


def test_a_change_of_target_is_no_spread(tmp_path):
    path, true_sd = bank(tmp_path, noise=0.2, clean_ash_target=np.repeat([10, 11.2], 288))
    plant = surrogate(path)
    assert np.median(spreads(plant, plant.sampling).manual) == pytest.approx(true_sd, rel=0.12)


@pytest.mark.parametrize(
    ("penalties", "rise"), [("", 0.25), ("penalties = [[10.2, 30]]", 0.1)], ids=["spec", "penalty"]
)
def test_yield_and_money_are_those_worked_out_by_hand(tmp_path, penalties, rise):
    wobble = 0.01 * (np.arange(576) % 2)
    path, _ = bank(
        tmp_path,
        target=f"{PRICED}\nusual_tailings_ash = 60\n{penalties}",
        signals="[signals.feed_ash]",
        feed_ash=25 + wobble,
    )
    plant, ones = surrogate(path), np.ones(20_000)
    earnings = Earnings(plant)
    found = {
        k: np.median(v) for k, v in earnings.of(Spreads(0.6 * ones, 0.3 * ones, 0, ones)).items()
    }
    # The yield is 35/50. At the typical ratio of 4, a point of ash adds (0.7 + 4 × 0.3) / 50.
    assert found["target_rise"] == pytest.approx(rise)
    assert found["yield_points"] == pytest.approx(3.8 * rise, rel=0.01)
    reagent = 700 * 60 * 0.83 / 48 / 1000 * 5 * np.expm1(rise / 4)
    assert found["money_per_year"] / earnings.tonnes == pytest.approx(38 * rise - reagent, rel=0.01)


def test_a_lab_plant_is_told_what_an_analyser_adds_in_either_language(tmp_path):
    case = business_case(surrogate(bank(tmp_path, days=4, every=12, noise=0.1, target=PRICED)[0]))
    assert case.upgrades["analyser"]["ash_sd_auto"].middle < case.figures["ash_sd_auto"].middle
    english = case_page("<script>", case)
    assert re.search(r"analyser with a result every 10 min would add about [\d,]+ &lt;b", english)
    assert "Nothing is claimed for a better split" in english and "no feed ash" in english
    assert "<script>" not in english and "<b>" not in english
    with speaking("zh"):
        chinese = re.sub(r"<style>.*?</style>|<[^>]*>", "", case_page("", case), flags=re.S)
    assert set(re.findall("[a-z]{3,}", chinese)) == {"flotdose", "benefit", "plan"}


def test_the_report_is_written_but_replaces_nothing(tmp_path):
    path, page = bank(tmp_path)[0], tmp_path / "page.html"
    assert "points of yield" in invoked("benefit", path, "--report", page).stdout
    assert "No money is shown" in page.read_text("utf-8")
    assert "--force" in invoked("benefit", path, "--report", page).stderr
    assert "reads" in invoked("benefit", path, "--report", path, "--force").stderr


@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        ({"whim": 0}, "gain from doses to ash is not known.*step-test"),
        ({"every": 24}, "gain from doses to ash is not known.*longer history"),
        ({"auto": np.arange(576) > 100}, "8 h of steady manual dosing"),
    ],
)
@pytest.mark.parametrize("options", [[], ["--plan"]])
def test_refusals(tmp_path, plant, cause, options):
    done = invoked("benefit", bank(tmp_path, **plant)[0], *options)
    assert done.exit_code == 65 and re.search(cause, done.stderr) and not done.stdout


def planned(path, *options):
    done = invoked("benefit", path, "--plan", "--json", "--start", "2027-03-01", *options)
    return json.loads(done.stdout)


def test_a_noisy_assay_calls_for_more_pairs(tmp_path):
    precise, noisy = (planned(bank(tmp_path, noise=sd)[0]) for sd in (0.1, 0.6))
    assert precise["pairs_needed"] < noisy["pairs_needed"] == len(noisy["shifts"]) / 2


def test_the_schedule_is_balanced_drawn_by_lot_and_needs_no_history(tmp_path):
    path, _ = bank(tmp_path)
    path.write_text(path.read_text().split("[history]")[0])
    assert "history.files" in invoked("benefit", path).stderr
    plan = planned(path, "--pairs", 40)
    modes = [shift["mode"] for shift in plan["shifts"]]
    assert modes[::2].count("auto") == 20 and all(map(str.__ne__, modes[::2], modes[1::2]))
    assert planned(path, "--pairs", 40, "--seed", plan["seed"]) == plan
    assert planned(path, "--pairs", 40, "--seed", plan["seed"] + 1)["shifts"] != plan["shifts"]


def test_the_schedule_leaves_out_a_shift_in_which_the_plant_stands(tmp_path):
    path, _ = bank(tmp_path, days=3)
    header, *rows = (tmp_path / "history.csv").read_text().splitlines()
    by_day = [r for r in rows if 6 <= datetime.fromisoformat(r[:20]).astimezone().hour < 22]
    (tmp_path / "history.csv").write_text("\n".join([header, *by_day]))
    path.write_text(path.read_text() + '[shifts]\nstarts = ["06:00", "14:00", "22:00"]')
    text = invoked("benefit", path, "--plan", "--pairs", 6, "--start", "2027-03-01").stdout
    assert re.findall(r"(\d\d:\d\d)–", text) == ["06:00", "14:00"] * 6
    assert "--since 2027-03-01" in text


def test_a_meter_that_fails_for_an_hour_does_not_end_the_run(tmp_path):
    path, true_sd = bank(tmp_path)
    table = [line.split(",") for line in (tmp_path / "history.csv").read_text().splitlines()]
    for row in table[40:52]:
        row[1] = "-9999"
    (tmp_path / "history.csv").write_text("\n".join(map(",".join, table)))
    plant = surrogate(path)
    assert spreads(plant, plant.sampling).errors[1].std() < 0.45 * true_sd
