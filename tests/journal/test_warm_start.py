import asyncio
import time

import numpy as np
import pytest
from structlog.testing import capture_logs

from flotdose.errors import ConfigError
from flotdose_adapters.simulation.plant.instruments import write_history
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.site import Operator
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.scoring import run
from tests.journal.bank import HOUR, START, Bank


def export(path, minutes, start=START - 24 * HOUR):
    path.unlink(missing_ok=True)
    panels = run(Plant(PlantSpec()), Operator(PlantSpec()), minutes + 1).panels
    write_history(path, panels, start)


async def start(bank, run_s=0):
    """The rows that it comes to start with, and what it says of the history."""
    with capture_logs() as logs:
        async with bank.service():
            await imported(bank)
            rows = bank.controller.learner.window.rows_seen
            if run_s:
                await bank.advance(run_s)
    return rows, [line["event"] for line in logs if line["event"].startswith("history")]


async def imported(bank):
    while bank.controller.learner.awaits_history:  # noqa: ASYNC110
        await asyncio.sleep(0.02)


async def test_history_is_imported_when_it_changes_and_outlasts_its_file(tmp_path):
    bank, history = Bank(tmp_path, history__files=["past.csv"]), tmp_path / "past.csv"
    export(history, 100)
    assert await start(bank, HOUR) == (100, ["history_imported"])
    assert await start(bank) == (160, [])
    export(history, 200)
    assert await start(bank) == (260, ["history_imported"])
    history.write_text("")
    assert await start(bank) == (260, ["history_not_imported"])
    history.unlink()
    assert await start(bank) == (260, [])
    bank.configure()
    assert await start(bank) == (60, [])


async def test_a_history_that_was_never_there_is_the_configs_fault(tmp_path):
    with pytest.raises(ConfigError, match=r"history\.files: .*past\.csv: No such file"):
        await start(Bank(tmp_path, history__files=["past.csv"]))


async def test_a_bank_with_state_doses_first_and_then_learns_as_if_it_had_waited(tmp_path):
    bank, history = Bank(tmp_path, history__files=["past.csv"]), tmp_path / "past.csv"
    export(history, 100)
    await start(bank, HOUR)
    export(history, 200)
    async with bank.service():
        assert bank.controller.learner.window.rows_seen == 60
        assert (await bank.advance(60)).beats
        await imported(bank)
        merged = bank.controller.window()
    async with bank.service():
        whole = bank.controller.window()
    for ours, theirs in zip(merged[:2], whole[:2], strict=True):
        np.testing.assert_array_equal(ours.time, theirs.time)
        np.testing.assert_array_equal(ours.values, theirs.values)
    assert merged.samples[:-1] == whole.samples[: len(merged.samples) - 1]


async def test_a_price_is_no_reason_to_import_and_a_failed_import_is_an_alarm(tmp_path):
    bank, history = Bank(tmp_path, history__files=["past.csv"]), tmp_path / "past.csv"
    export(history, 100)
    await start(bank, 600)
    bank.configure(history__files=["past.csv"], reagents__frother__price_per_kg=3)
    assert (await start(bank, 60))[1] == [] and "history_failed" not in bank.alarms()
    history.write_text("")
    await start(bank, 60)
    assert "past.csv: the file is empty" in bank.alarms()["history_failed"]


async def test_only_what_the_window_keeps_is_imported(tmp_path):
    bank = Bank(tmp_path, history__files=["past.csv"], learning__window_rows=200)
    export(tmp_path / "past.csv", 1000)
    async with bank.service():
        rows, manual_rows, *_ = bank.controller.window()
    assert len(rows.time) == len(manual_rows.time) == 200 and not rows.settled.all()
    assert rows.time[-1] == START - 24 * HOUR + 1000 * 60


async def test_a_history_from_the_future_is_named_and_gives_no_fresh_result(tmp_path):
    now, history = time.time() // 60 * 60, tmp_path / "past.csv"
    bank = Bank(tmp_path, now, history__files=["past.csv"], history__time_zone="UTC")
    export(history, 600, now - 6 * HOUR)
    history.write_text(history.read_text().replace("Z", ""))
    for _ in range(2):
        async with bank.service():
            ends = [s.end for s in bank.controller.window().samples if s.end < now - 600]
            await bank.advance(60)
        assert now - 4 * HOUR < max(ends) < now - 2.9 * HOUR
        assert "in the future" in (said := bank.alarms()["history_failed"]) and "UTC" in said


async def test_the_history_shows_an_analyser_before_the_service_has_heard_it_twice(tmp_path):
    wire = {"mqtt__tags__clean_ash_sampled": "sampled"}
    bank = Bank(tmp_path, history__files=["past.csv"], **wire)
    export(tmp_path / "past.csv", 100)
    assert bank.desk().clean_ash == "clean_ash"
    await start(bank)
    assert bank.desk().clean_ash == "clean_ash_lab"
