import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from flotdose.control.modes import Mode
from flotdose.intake.window import Row
from flotdose_adapters.journal.records import Alarmed, Assayed, Configured, Decided, Modelled
from flotdose_adapters.wording import words
from tests.journal.bank import HOUR, START, Bank


@pytest.fixture
async def bank(tmp_path):
    """Stopped in auto, with a model."""
    bank = Bank(tmp_path)
    async with bank.service():
        await bank.shift(manual_h=4, auto_h=2)
    assert bank.cycle.decision.mode is Mode.AUTO and bank.controller.learner.models.dose
    return bank


async def test_a_restart_has_the_window_models_and_correction(bank):
    before = bank.controller
    async with bank.service():
        was, now = before.learner.window.record(), bank.controller.learner.window.record()
        for rows, same in ((was.rows, now.rows), (was.manual_rows, now.manual_rows)):
            np.testing.assert_equal(tuple(rows), tuple(same))
        assert was.samples == now.samples
        assert bank.controller.learner.models == before.learner.models
        # The weights of the best split's hypotheses are stored rounded.
        saved = (each.memory().strategy | {"optimum": None} for each in (before, bank.controller))
        assert next(saved) == next(saved)
        was, now = (each.memory().strategy["optimum"] for each in (before, bank.controller))
        for name, value in was.items():
            assert now[name] == pytest.approx(value, rel=0.05, abs=0.002), name


async def test_a_restart_resumes_auto_without_a_bump(bank):
    doses = bank.cycle.decision.setpoints
    async with bank.service():
        decision = await bank.advance(20)  # it takes two cycles to see the PLC's heartbeat
        assert decision.mode is Mode.AUTO
        assert decision.setpoints == pytest.approx(doses, rel=0.005)


async def test_everything_of_note_is_recorded(bank):
    async with bank.service():
        bank.forced = {"makeup_water": None}
        await bank.advance(120)
        bank.configure(target__clean_ash=9.9)
        bank.controller.reconfigure(bank.config)
        await bank.advance(120)
    rows = bank.stored(Row)
    assert [row.manual for row in rows[1:239]] == [True] * 238
    assert not any(row.manual for row in rows[240:])
    assert {each.mode for each in bank.stored(Decided)} == {"ready", "auto"}
    assert len(bank.stored(Assayed)) > 100 and bank.stored(Modelled)[0].models["dose"]
    assert ("signal_fault", "makeup_water") in [each[1:3] for each in bank.stored(Alarmed)]
    *_, restart, reload = bank.stored(Configured)
    assert restart.settings["target"]["clean_ash"] != reload.settings["target"]["clean_ash"] == 9.9
    assert "mqtt" not in reload.settings


async def test_records_carry_utc_after_the_wall_clock_was_set(tmp_path):
    bank = Bank(tmp_path)
    bank.offset_s = 10 * HOUR
    async with bank.service():
        await bank.advance(HOUR)
    times = [each.time for kind in (Row, Decided, Assayed) for each in bank.stored(kind)]
    times += [each.sampled for each in bank.stored(Assayed)]
    assert all(9.5 * HOUR <= time - START <= 11 * HOUR for time in times)


async def test_a_clock_set_back_does_not_stop_the_window(bank):
    bank.start -= 100 * HOUR
    async with bank.service():
        await bank.advance(HOUR)
        assert 58 <= bank.controller.learner.window.rows_seen <= 61
    assert len(bank.stored(Row)) > 410


async def test_a_signal_in_a_new_unit_leaves_its_past_and_the_models_behind(bank):
    bank.configure(signals__makeup_water={"unit": "L/s"}, signals__ph={}, mqtt__tags__ph="ph")
    async with bank.service():
        rows = bank.controller.learner.window.record().rows
        assert bank.controller.learner.models.dose is None
    assert np.isnan(rows.matrix(["makeup_water", "ph"])).all()
    assert np.isfinite(rows.matrix(["feed_flow"])).sum() > 350

    bank.configure()
    async with bank.service():
        rows = bank.controller.learner.window.record().rows
    assert np.isfinite(rows.matrix(["makeup_water"])).sum() > 350


@pytest.mark.parametrize("models_fit", [True, False])
async def test_a_shed_outlasts_a_restart_even_if_the_models_do_not(bank, models_fit):
    async with bank.service():
        await bank.advance(100)
        bank.forced = {"frother": 1.0}
        await bank.advance_until(lambda: bank.cycle.decision.mode is Mode.SHED)
    if not models_fit:
        with closing(sqlite3.connect(bank.journal)) as connection, connection:
            other_shape = json.dumps({"dose": {"weights": [1, 2]}})
            connection.execute(
                "UPDATE memory SET memory = json_set(memory, '$.models', json(?))", [other_shape]
            )
    bank.forced = {}
    async with bank.service():
        assert bool(bank.controller.learner.models.dose) == models_fit
        assert (await bank.advance(200)).mode is Mode.SHED
        assert bank.controller.learner.models.dose  # learnt again from the rows


async def test_retention_spares_the_window_and_as_many_manual_rows(tmp_path):
    bank = Bank(tmp_path, journal__retention_days=1 / 24, learning__window_rows=90)
    async with bank.service():
        await bank.shift(manual_h=3, auto_h=5)
    rows = bank.stored(Row)
    assert [row.manual for row in rows] == [True] * 90 + [False] * 90
    assert 60 <= len(bank.stored(Decided)) <= 65
    assert len(bank.stored(Assayed)) <= 92
    async with bank.service():
        record = bank.controller.learner.window.record()
    assert len(record.manual_rows.time) == 90 and not record.rows.manual.any()


async def test_a_clock_far_ahead_does_not_empty_the_journal(bank):
    bank.configure(learning__window_rows=30)
    kept = len(bank.stored(Decided))
    bank.start += 10 * 365 * 24 * HOUR
    async with bank.service():
        await bank.advance(HOUR)
    assert len(bank.stored(Decided)) > kept


@pytest.mark.parametrize("step_s", [-26 * HOUR, -2 * HOUR, 2 * HOUR])
async def test_a_restart_after_the_wall_clock_was_set_keeps_the_correction(bank, step_s):
    async with bank.service():
        bank.offset_s = step_s
        before = await bank.advance(600)
    bank.start, bank.offset_s = bank.start + step_s, 0.0
    async with bank.service():
        after = await bank.advance(40)
    assert abs(before.advice.figures["correction"] - 1) > 0.01
    assert after.advice.figures["correction"] == pytest.approx(
        before.advice.figures["correction"], rel=0.005
    )


async def test_a_restart_does_not_make_an_old_result_fresh(tmp_path):
    bank = Bank(tmp_path, mqtt__tags__clean_ash_counter="counter")
    bank.tags, bank.forced = bank.tags | {"clean_ash_counter"}, {"clean_ash_counter": 1.0}
    async with bank.service():
        await bank.advance(100)
        bank.forced = {"clean_ash_counter": 2.0, "clean_ash": 10.4}
        await bank.advance(5 * HOUR)
    async with bank.service():
        assert words((await bank.advance(100)).view.lost["clean_ash"]) == "stale"
        assert [r.signal for r in bank.controller.learner.window.samples.results()].count(
            "clean_ash"
        ) == 1


async def test_a_corrected_scale_leaves_the_wrongly_scaled_past_behind(tmp_path):
    bank = Bank(tmp_path, mqtt__tags__feed_flow={"topic": "feed_flow", "scale": 0.4})
    bank.forced = {"feed_flow": 240.0}
    async with bank.service():
        await bank.shift(manual_h=3, auto_h=0.1)
    in_use, bank.forced = bank.cycle.decision.setpoints, {"feed_flow": 600.0}
    bank.configure()
    for _ in range(2):  # The next start must still know when the scale changed.
        async with bank.service():
            decision = await bank.advance(900)
            flows = bank.controller.learner.window.record().rows.column("feed_flow")
        assert decision.setpoints == pytest.approx(in_use, rel=0.15)
        assert np.nanmin(flows) == 600
    assert len(bank.stored(Row)) > 200
