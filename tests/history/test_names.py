import pytest

from flotdose.errors import InputError
from flotdose_adapters.history.names import (
    choose_columns,
    find_column,
    map_signals,
    signal_of,
    split_unit,
)

SPELT = {
    "feed_concentration": ["入料浓度", "Feed Conc. [g/L]", "FeedConcentration", "Feed solids (%)"],
    "feed_flow": ["入料流量/(m³·h⁻¹)", "FT-101 Feed flow rate", "Bank1.FeedFlow.PV", "Feed.Flow"],
    "makeup_water": ["补水量（m3/h）", "Make-up water", "Dilution water flow", "makeup_water_m3_h"],
    "clean_ash": [
        "精煤灰分",
        "Clean coal ash, %",
        "Concentrate ash",
        "Ash (clean coal)",
        "精煤灰分%",
        "精煤灰分Ad/%",
    ],
    "tailings_ash": ["尾煤灰分(%)", "Tails ash", "tailings_ash_pct"],
    "frother": ["起泡剂", "起泡剂添加量", "Frother dosage (L/h)", "Frother (drops/min)"],
    "collector": ["捕收剂", "捕收剂添加量(mL/min)", "COLLECTOR FLOW", "Diesel (L/h)"],
    None: ["Air.Flow", "Air flow", "Clean ash target", "Frother tank level", "Feed rate (t/h)"],
}


@pytest.mark.parametrize(("signal", "name"), [(s, name) for s in SPELT for name in SPELT[s]])
def test_ordinary_spellings(signal, name):
    assert signal_of(name) == signal


@pytest.mark.parametrize(
    ("header", "parts"),
    [
        ("Feed flow (m3/hr)", ("Feed flow", "m³/h")),
        ("Frother, ml/min", ("Frother", "mL/min")),
        ("Residual (1 min)", ("Residual (1 min)", None)),
        ("% Silica Feed", ("% Silica Feed", None)),
    ],
)
def test_units_in_headers(header, parts):
    assert split_unit(header) == parts


def test_a_lab_beside_an_analyser_is_a_signal_apart():
    assert map_signals(["Lab clean ash"]) == {"clean_ash": "Lab clean ash"}
    assert map_signals(["Lab clean ash", "Clean ash"]) == {
        "clean_ash": "Clean ash",
        "clean_ash_lab": "Lab clean ash",
    }


def test_a_pump_rate_is_preferred_to_its_setpoint_and_to_grams_per_tonne():
    columns = ["Frother SP", "Frother (g/t)", "Frother (mL/min)"]
    assert find_column("frother", columns) == "Frother (mL/min)"


def test_a_column_may_be_named_loosely():
    columns = ["% Silica Feed", "Flow (m3/h)", "column 8"]
    assert [find_column(name, columns) for name in ("silica_feed", "flow", "8")] == columns


def test_two_candidates_are_not_guessed_between():
    with pytest.raises(InputError, match=r"'A\.Frother' or 'B\.Frother'"):
        find_column("frother", ["A.Frother", "B.Frother"])


@pytest.mark.parametrize("named", [{}, {"outputs": ["Colector"]}])
def test_a_missing_column_lists_those_that_exist(named):
    with pytest.raises(InputError, match="Feed flow, Frother, Oil"):
        choose_columns(["Feed flow", "Frother", "Oil"], **named)


def test_a_name_with_a_comma_is_listed_as_it_can_be_typed():
    columns = ["Amine, L/h"]
    with pytest.raises(InputError, match="It has: Amine L/h"):
        find_column("L/h", columns)
    assert find_column("Amine L/h", columns) == columns[0]


def test_a_banks_prefix_leaves_a_name_its_role():
    names = ["2#起泡剂流量", "一号浮选机精煤灰分", "Bank 2 collector", "#3 Feed flow", "2# Flow"]
    assert [*map(signal_of, names)] == ["frother", "clean_ash", "collector", "feed_flow", None]
