from dataclasses import replace

import numpy as np
import pytest

from flotdose.errors import InputError
from flotdose.intake.readings import Quality
from flotdose.intake.screening import check
from flotdose.intake.view import digest
from flotdose.settings.units import dose_at
from flotdose_adapters.commissioning.plausibility import check_workable
from flotdose_adapters.commissioning.proposal import propose
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.series import History, Series

MINUTES = 3000
TIMES = 1_800_000_000 + 60.0 * np.arange(MINUTES)


def plant(flow=600, ash_min=10, ash_sd=0.4):
    """Frother at 100 g/t and collector at 700, with a step of 40% in the flow."""
    random = np.random.default_rng(0)

    def around(mean, sd=0.02):
        return mean * (1 + sd * random.standard_normal(MINUTES))

    flows = around(flow) * np.where(np.arange(MINUTES) > 2500, 1.4, 1)
    per_gpt = flows * 0.080 / 0.83 / 60
    values = {
        "Feed concentration": around(80),
        "Feed flow": flows,
        "Frother": around(100) * per_gpt,
        "Collector": around(700) * per_gpt,
    }
    series = {name: Series(TIMES, each) for name, each in values.items()}
    series["Clean ash"] = Series(TIMES[::ash_min], around(10.5, ash_sd / 10.5)[::ash_min])
    return series


@pytest.mark.parametrize("name", ["collector", "diesel"])
def test_a_dose_in_the_wrong_unit_is_refused_under_any_usual_name(name):
    series = plant()
    series["Oil"] = Series(TIMES, series.pop("Collector").values / 60, "mL/min")
    config = propose(History(series), 10.5, outputs=["Frother", f"{name}=Oil"])
    with pytest.raises(InputError, match=f"{name} comes to 11.* 200-3000 is common"):
        check_workable(config, History(series))


@pytest.mark.parametrize("flow", [40, 600, 6000])
def test_limits_suit_the_plant_and_leave_feedback_room(flow):
    config = propose(History(plant(flow)), 10.5)
    assert list(config.signals) == ["feed_concentration", "feed_flow", "clean_ash"]
    assert 0.05 * flow < config.feed.stop_below < 0.3 * flow
    for name, gpt in (("frother", 100), ("collector", 700)):
        pump = config.reagents[name]
        assert pump.recipe_gpt == pytest.approx(gpt, rel=0.02)
        assert pump.min_gpt < gpt / 2.5 < 2.5 * gpt < pump.max_gpt
        assert pump.max > dose_at(2 * gpt, pump, 1.4 * flow * 0.080)
    flows = [check(share * flow, config.signals["feed_flow"]) for share in (0, 2, 10)]
    assert flows == [Quality.GOOD, Quality.GOOD, Quality.OUT_OF_RANGE]
    ashes = [check(ash, config.signals["clean_ash"]) for ash in (1.05, 7, 16, 105)]
    assert ashes == [Quality.OUT_OF_RANGE, Quality.GOOD, Quality.GOOD, Quality.OUT_OF_RANGE]


def test_its_own_history_passes_the_screening_whole():
    series = plant(ash_sd=0.8)
    config = propose(History(series), 10.5)
    rows, results = digest(frames(History(series), config.history, config), config)
    assert [row.values["feed_flow"] for row in rows] == series["Feed flow"].values[:-1].tolist()
    assert [result.value for result in results] == series["Clean ash"].values.tolist()


def test_stops_and_outliers_distort_nothing():
    clean, dirty = plant(), plant()
    for name in ("Feed flow", "Frother", "Collector"):
        dirty[name].values[200:2000] = 0.01
    dirty["Feed concentration"].values[200:2000] = 2
    for each in dirty.values():
        each.values[::47] *= 10
    expected, found = (propose(History(series), 10.5) for series in (clean, dirty))
    for name, signal in expected.signals.items():
        assert found.signals[name].max == pytest.approx(signal.max, rel=0.1)
        assert found.signals[name].max_step < 1.5 * signal.max_step
    for name, pump in expected.reagents.items():
        assert found.reagents[name].recipe_gpt == pytest.approx(pump.recipe_gpt, rel=0.02)
        assert found.reagents[name].max_gpt == pytest.approx(pump.max_gpt, rel=0.1)
        assert found.reagents[name].max < 1.5 * pump.max


@pytest.mark.parametrize(("ash_min", "stale_min"), [(5, 30), (20, 60), (60, 180)])
@pytest.mark.parametrize("held", [False, True])
def test_staleness_follows_the_interval_between_results(ash_min, stale_min, held):
    series = plant(ash_min=ash_min)
    if held:
        series["Clean ash"] = Series(TIMES, np.repeat(series["Clean ash"].values, ash_min))
    assert propose(History(series), 10.5).signals["clean_ash"].stale_s == 60 * stale_min


def test_a_labs_delay_comes_from_its_sampling_times():
    series = plant(ash_min=60)
    sampled = Series(TIMES[::60], TIMES[::60] - 2400)
    config = propose(History(series, {"Taken": sampled}), 10.5)
    assert config.history.sampled == {"clean_ash": "Taken"}
    assert config.signals["clean_ash"].delay_s == 2400


def test_a_lab_stamped_at_sampling_is_reported_later():
    series = plant(ash_min=60)
    series["Clean ash"] = replace(series["Clean ash"], stamped_by="采样时间")
    config = propose(History(series), 10.5)
    assert config.history.stamps == {"clean_ash": "sampled"}
    assert config.signals["clean_ash"].delay_s == 2700


def test_the_sites_units_give_the_same_grams_per_tonne():
    series = plant()
    series["Frother"] = Series(TIMES, series["Frother"].values * 0.06, "L/h")
    series["Feed concentration"] = Series(TIMES, np.full(MINUTES, 7.79), "%")  # 80 g/L
    frother = propose(History(series), 10.5).reagents["frother"]
    assert (frother.unit, frother.recipe_gpt) == ("L/h", pytest.approx(100, rel=0.02))


def test_instrument_tags_can_be_given_roles():
    names = {"Feed flow": "FT1", "Frother": "P1"}
    history = History({names.get(name, name): each for name, each in plant().items()})
    inputs, outputs = ["feed_flow=FT1", "feed_concentration"], ["frother=P1", "collector"]
    config = propose(history, 10.5, inputs=inputs, outputs=outputs)
    assert config.reagents == propose(History(plant()), 10.5).reagents
    assert config.history.columns["clean_ash"] == "Clean ash"


@pytest.mark.parametrize(
    ("change", "clean_ash", "message"),
    [
        ({}, 45, "far from the history's clean ash"),
        ({"Frother": Series(TIMES, TIMES * 0)}, 10.5, "never above zero"),
        ({"Frother": Series(TIMES, TIMES * 0 + 100, "g/t")}, 10.5, "sets pump rates"),
    ],
)
def test_what_would_dose_wrongly_is_refused(change, clean_ash, message):
    with pytest.raises(InputError, match=message):
        propose(History(plant() | change), clean_ash)


@pytest.mark.parametrize("solids_tph", [18, 150])
@pytest.mark.parametrize("clean_ash", [8, 12])
def test_without_history_it_suits_any_throughput(solids_tph, clean_ash):
    config = propose(None, clean_ash)
    assert check(10 * clean_ash, config.signals["clean_ash"]) is Quality.OUT_OF_RANGE
    for name, usual in (("frother", (40, 170)), ("collector", (300, 1500))):
        pump = config.reagents[name]
        assert pump.min_gpt < usual[0] < pump.recipe_gpt < usual[1] < pump.max_gpt
        assert dose_at(usual[1], pump, solids_tph) < pump.max


def test_usual_trade_names_get_their_roles_and_no_prices():
    series = plant()
    series |= {"mibc": series.pop("Frother"), "diesel": series.pop("Collector")}
    series["Tailings ash"] = replace(series["Clean ash"], values=6 * series["Clean ash"].values)
    config = propose(History(series), 10.5, outputs=["mibc", "diesel"])
    assert config.roles == ["frother", "collector"] and config.target.probe_split
    assert not any(reagent.price_per_kg for reagent in config.reagents.values())
    assert not config.target.clean_coal_price_per_t
