import math
from dataclasses import replace
from itertools import pairwise
from statistics import fmean, median

import pytest

from flotdose_adapters.simulation.baselines import RatioPi
from flotdose_adapters.simulation.plant.day import WIDEST_COAL
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.site import Operator
from flotdose_adapters.simulation.plant.spec import (
    PlantSpec,
    Sampling,
    random_plant,
    with_ash_source,
)
from flotdose_adapters.simulation.plant.steady import (
    best_split,
    doses_on_target,
    net_value_per_t,
    operators_split,
    settled,
    target_ash,
)
from flotdose_adapters.simulation.plant.streams import Coal, Doses
from flotdose_adapters.simulation.scoring import DAY_MIN, run

both_banks = pytest.mark.parametrize("structure", ["kinetic", "partition"])


def quiet(structure):
    return PlantSpec(structure=structure, feed_wander=0, coal_spread=0, stop_h=0)


def scaled(doses, frother=1.0, collector=1.0):
    return Doses(doses.frother * frother, doses.collector * collector)


@both_banks
@pytest.mark.parametrize("reagent", ["frother", "collector"])
def test_more_reagent_raises_both_ashes_and_yield_with_diminishing_returns(structure, reagent):
    spec = quiet(structure)
    products = [
        settled(spec, scaled(spec.design_doses, **{reagent: factor}))
        for factor in (0.5, 1.0, 1.5, 2.0)
    ]
    for quantity in ("clean_ash", "tailings_ash", "clean_yield"):
        rises = [getattr(b, quantity) - getattr(a, quantity) for a, b in pairwise(products)]
        assert rises[0] > rises[1] > rises[2] > 0


@both_banks
def test_ash_is_conserved(structure):
    spec = quiet(structure)
    clean, tailings, clean_yield, feed, _ = settled(spec, spec.design_doses, Coal(0.1, 0.2))
    assert clean * clean_yield + tailings * (100 - clean_yield) == pytest.approx(100 * feed)


@both_banks
def test_ash_answers_after_the_dead_time_and_then_settles(structure):
    plant = Plant(quiet(structure))
    more = scaled(plant.panel.doses, collector=1.3)
    ash = [product.clean_ash for product in run(plant, lambda _: more, 120).products]
    assert ash[: plant.spec.dead_time_min] == pytest.approx([plant.target_ash] * 10)
    assert ash[plant.spec.dead_time_min] > plant.target_ash + 0.01
    assert ash[-1] == pytest.approx(settled(plant.spec, more).clean_ash)


@both_banks
def test_steps_of_a_second_agree_with_steps_of_a_minute(structure):
    by_minute, by_second = (Plant(PlantSpec(structure=structure)) for _ in range(2))
    doses = scaled(by_minute.panel.doses, 1.2, 1.2)
    for _ in range(90):
        by_minute.advance(doses)
        for _ in range(60):
            by_second.advance(doses, dt_s=1)
        assert by_second.feed == by_minute.feed
        assert by_second.product.clean_ash == pytest.approx(by_minute.product.clean_ash, abs=0.1)


@both_banks
def test_the_bank_survives_pumps_at_zero_and_a_feed_stop(structure):
    plant = Plant(quiet(structure))
    doses = plant.panel.doses
    assert run(plant, lambda _: Doses(0, 0), 2 * DAY_MIN).products[-1].clean_yield < 10
    plant.trip()
    assert run(plant, lambda _: doses, 60).panels[-1].feed.flow_m3_h == 0
    plant.upset = None
    assert run(plant, lambda _: doses, 600).products[-1].clean_ash == pytest.approx(
        plant.target_ash, abs=0.01
    )


@both_banks
def test_a_day_has_a_stop_that_misleads_the_meters_and_a_start_up_that_upsets_the_ash(structure):
    spec = replace(quiet(structure), stop_h=8)
    plant = Plant(spec)
    days = run(plant, RatioPi(plant), 8 * DAY_MIN)
    flows, concentrations = zip(*(panel.feed[1::-1] for panel in days.panels), strict=True)
    assert flows.count(0) / 8 == pytest.approx(8 * 60, abs=2)
    assert max(flows) > 3 * spec.feed.flow_m3_h
    assert max(concentrations) > 3 * spec.feed.concentration_g_l
    assert any(c < 3 and flow > 500 for flow, c in zip(flows, concentrations, strict=True))
    starts = [now for before, now in pairwise(days.ash) if math.isnan(before) and now > 0]
    assert len(starts) == 8
    assert min(starts) < plant.target_ash - 0.5


def test_the_operators_switch_off_early_and_prime():
    spec = replace(quiet("kinetic"), stop_h=8)
    panels = run(Plant(spec), Operator(spec), 8 * DAY_MIN).panels
    assert any(not panel.doses.frother and panel.feed.solids_t_h > 45 for panel in panels)
    splits = [p.doses.frother / p.doses.collector for p in panels if p.doses.collector]
    assert max(splits) > 2 * median(splits)


def test_disturbances_and_noise_do_not_depend_on_the_doses():
    spec = PlantSpec(seed=3, coal_lasts_h=2)
    manual = run(Plant(spec), Operator(spec), DAY_MIN)
    fixed = run(Plant(spec), lambda _: spec.design_doses, DAY_MIN)
    assert [p.feed for p in manual.panels] == [p.feed for p in fixed.panels]
    assert [p.feed_ash for p in manual.products] == pytest.approx(
        [p.feed_ash for p in fixed.products]
    )


@pytest.mark.parametrize("seed", range(10))
def test_random_plants_can_reach_their_target_and_have_a_better_split(seed):
    spec = random_plant(seed)
    usual, best = operators_split(spec), best_split(spec)
    for sign in (1, -1):
        width = sign * spec.coal_spread
        coal = Coal(width * WIDEST_COAL.rock, -width * WIDEST_COAL.oxidation)
        doses = doses_on_target(spec, usual, coal)
        assert all(0 < dose < top for dose, top in zip(doses, spec.pump_max, strict=True))
        ash = settled(spec, doses, coal).clean_ash
        assert ash == pytest.approx(target_ash(spec), abs=0.001)
    others = [net_value_per_t(spec, split) for split in (usual, best / 1.2, best * 1.2)]
    assert net_value_per_t(spec, best) > max(others)


def test_the_lab_is_hourly_and_late_and_may_omit_the_sampling_time():
    def results(ash):
        spec = with_ash_source(PlantSpec(measures_tailings=False, stop_h=0), ash)
        panels = run(Plant(spec), Operator(spec), DAY_MIN).panels
        assert all(panel.analyser is None for panel in panels)
        assert all(panel.lab.reported_s <= panel.time_s for panel in panels if panel.lab)
        return list(dict.fromkeys(panel.lab for panel in panels if panel.lab))

    timed = results("lab")
    assert len(timed) == 24
    assert all(1800 <= result.reported_s - result.sampled_s <= 3600 for result in timed)
    assert all(result.tailings_ash is None for result in timed)
    assert results("lab-untimed") == [
        result._replace(sampled_s=None, history_sampled_s=None) for result in timed
    ]


def test_the_operator_takes_over_pumps_that_a_client_has_left_at_zero():
    plant = Plant(PlantSpec())
    assert min(Operator(plant.spec)(plant.panel._replace(doses=Doses(0, 0)))) > 0


def stepped(spec, minutes):
    """The run after both doses have risen by a fifth, at the start of an hour."""
    plant = Plant(replace(spec, feed_wander=0, coal_spread=0, stop_h=0))
    more = Doses(*(1.2 * dose for dose in plant.panel.doses))
    return plant.panel, run(plant, lambda panel: more, minutes)


def test_a_tank_slows_the_clean_sample_and_not_the_tailings():
    exact = Sampling(period_min=1, noise_sd=0)
    first, record = stepped(PlantSpec(analyser=exact, tank_min=60), 600)
    ashes = first.analyser[:2], record.panels[75].analyser[:2], record.panels[-1].analyser[:2]
    shares = [(then - was) / (last - was) for was, then, last in zip(*ashes, strict=True)]
    assert shares == pytest.approx([0.63, 1], abs=0.05)


@pytest.mark.parametrize(("stamp", "sampled_s"), [("start", 0), ("end", 7200), ("report", None)])
def test_a_composite_is_the_mean_over_its_span(stamp, sampled_s):
    lab = Sampling(period_min=120, span_min=120, noise_sd=0, stamp=stamp)
    record = stepped(PlantSpec(analyser=None, lab=lab), 120)[1]
    assert record.panels[-1].lab.clean_ash == pytest.approx(fmean(record.ash), abs=0.01)
    assert record.panels[-1].lab.sampled_s == sampled_s


@both_banks
def test_too_much_collector_kills_the_froth(structure):
    spec = replace(quiet(structure), froth_kill=0.4)
    usual = spec.design_doses
    before, after = (settled(spec, usual._replace(collector=f * usual.collector)) for f in (1.2, 2))
    assert after.clean_ash < before.clean_ash and after.clean_yield < before.clean_yield


def test_a_full_froth_carries_no_more():
    spec = replace(quiet("kinetic"), froth_capacity=0.5)
    assert 45 < settled(spec, Doses(*(3 * dose for dose in spec.design_doses))).clean_yield < 50


@pytest.mark.parametrize(("stiction", "moves"), [(0.1, True), (0.3, False)])
def test_a_sticking_pump_ignores_a_small_move(stiction, moves):
    ash = stepped(PlantSpec(stiction=stiction), 60)[1].ash
    assert (ash[-1] - ash[0] > 0.01) is moves
