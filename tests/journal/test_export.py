import csv

import pytest

from flotdose.intake.view import digest
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.reader import read_history
from flotdose_adapters.lab.desk import Entry
from tests.journal.bank import Bank
from tests.processes import invoked


def flotdose(*arguments):
    done = invoked(*arguments)
    assert done.exit_code == 0, done.output
    return done.stdout


async def test_an_export_reads_back_as_what_the_service_saw(tmp_path):
    bank, file = Bank(tmp_path), tmp_path / "out.csv"
    async with bank.service():
        await bank.shift(manual_h=4, auto_h=1.05)
    flotdose("export", bank.path, "-o", file)
    seen = bank.controller.learner.window.record()
    rows, results = digest(
        frames(read_history([file]), bank.config.history, bank.config), bank.config
    )
    assert [row.manual for row in rows] == list(seen.rows.manual[:-1])
    for name in ("feed_flow", "frother"):
        assert [row.values[name] for row in rows] == pytest.approx(seen.rows.matrix([name])[:-1, 0])
    assert {result[:3] for result in results} == {
        result[:3] for sample in seen.samples for result in sample.assays.values()
    }

    flotdose("init", file, "--clean-ash", 10.5, "-o", tmp_path / "new.toml")
    assert "pso-pls" in flotdose("evaluate", file, "--json")


async def test_no_lab_result_is_lost_and_no_cell_is_a_formula(tmp_path):
    bank = Bank(tmp_path, signals__clean_ash_lab={"unit": '%",=1+1'})
    async with bank.service():
        await bank.advance(600)
        for value, sampled_s in [(10.1, 0), (12.9, 100), (10.2, 100), (10.3, 200)]:
            await bank.enter(Entry({"clean_ash_lab": value}, bank.start + sampled_s), tell=False)
        await bank.advance(120)
        await bank.enter(Entry({"clean_ash_lab": 10.4}, bank.start + 300))
        await bank.advance(20)
    text = flotdose("export", bank.path)
    lines = list(csv.DictReader(text.splitlines()))
    assert {line["clean_ash_lab"] for line in lines} == {"", "10.1", "10.2", "10.3", "10.4"}
    assert "=" not in text
