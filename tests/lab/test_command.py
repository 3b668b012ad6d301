"""A lab's day at the command line."""

import asyncio
import re
import time
from datetime import datetime, timedelta

import pytest
import xlsxwriter

from flotdose_adapters.lab.desk import Entry
from flotdose_adapters.times import iso, local
from tests.journal.bank import HOUR, Bank
from tests.processes import invoked


@pytest.fixture
def bank(tmp_path):
    """It has only a lab, and its service is down."""
    return Bank(tmp_path, mqtt__tags__clean_ash=None, mqtt__tags__tailings_ash=None)


def lab(bank, *arguments):
    return invoked("lab", bank.path, *arguments)


def results(bank):
    return [(each.signal, each.value) for each in bank.desk().ledger.results()]


async def test_a_whole_sample_is_taken_while_the_service_is_down_and_counts_when_it_starts(bank):
    said = lab(bank, "10,9", "--tailings=61.5", "--feed=26", "--span=2h", "--sampled=30m")
    assert said.exit_code == 0 and "will count once the service is back" in said.stdout
    bank.start, bank.tags = time.time(), bank.tags - {"clean_ash", "tailings_ash"}
    async with bank.service():
        (sample,) = bank.controller.window().samples
    assert {name: each.value for name, each in sample.assays.items()} == {
        "clean_ash": 10.9,
        "tailings_ash": 61.5,
        "feed_ash": 26,
    }
    assert sample.end - sample.start == 2 * HOUR


def test_the_same_age_typed_again_a_little_later_is_a_correction(bank, monkeypatch):
    start = time.time()
    for later_s, value, age in ((0, 12.6, "30m"), (130, 10.6, "30m"), (140, 10.1, "25m")):
        monkeypatch.setattr(time, "time", lambda later_s=later_s: start + later_s)
        lab(bank, value, "--sampled", age)
    assert results(bank) == [("clean_ash", 10.6), ("clean_ash", 10.1)]
    assert "struck out: clean_ash 12.6" in lab(bank, "--list").stdout


def test_an_outlier_counts_only_with_confirm_however_often_it_is_typed(bank):
    lab(bank, 10.5, "--sampled=2h")
    for _ in range(2):
        refused = lab(bank, 16.5, "--tailings=60", "--sampled=1h")
        assert refused.exit_code and "add --confirm" in refused.stderr
    assert results(bank) == [("clean_ash", 10.5)]
    assert lab(bank, 16.5, "--sampled=1h", "--confirm").exit_code == 0
    assert results(bank)[-1] == ("clean_ash", 16.5)


def test_a_sample_keeps_its_identity_when_its_time_and_assay_are_corrected(bank):
    lab(bank, 10.5, "--feed=25", "--sampled=5h")
    lab(bank, 10.7, "--sampled=3h")
    taken = re.search(r"\d\d-\d\d \d\d:\d\d", lab(bank, "--list").stdout.splitlines()[1])[0]
    assert "another sample has that time" in lab(bank, "--correct=1", "--sampled", taken).stderr
    assert lab(bank, "--correct=1", "--sampled=1h", "--tailings=55").exit_code == 0
    assert "feed_ash = 25" in lab(bank, "--withdraw=1", "--assay=feed_ash").stdout
    assert results(bank) == [("clean_ash", 10.7), ("clean_ash", 10.5), ("tailings_ash", 55)]
    assert "is withdrawn" in lab(bank, "--withdraw=1").stdout
    assert results(bank) == [("clean_ash", 10.7)]
    assert "withdrawn already" in lab(bank, "--withdraw=1").stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["105", "--sampled=now"], "outside the configured range"),
        (["nan", "--sampled=now"], "no measurement"),
        (["ten", "--sampled=now"], "not a number"),
        (["10.5", "--sampled=soon"], "not a time"),
        (["10.5", "--sampled=2999-01-01"], "in the future"),
        (["10.5", "--sampled=999d"], "Check the date"),
        (["10.5", "--sampled=now", "--span=13h"], "12 h at most"),
        (["10.5", "--sampled=now", "--assay=feed_flow"], "not an assay"),
        (["10.5"], "and --sampled"),
        (["--correct=1' OR '1'='1"], "no sample"),
        (["--list", "10.5"], "or one of"),
        ([], "or one of"),
    ],
)
def test_refusals(bank, arguments, words):
    refused = lab(bank, *arguments)
    assert refused.exit_code and words in refused.stderr and not results(bank)


def test_a_time_of_day_that_is_a_little_ahead_is_not_yesterdays(bank):
    assert "in the future" in lab(bank, 10.5, "--sampled", local(time.time() + 300, "%H:%M")).stderr


def workbook(path, rows):
    with xlsxwriter.Workbook(path) as book:
        sheet, form = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
        sheet.write(0, 0, "浮选化验日报")
        sheet.write_row(1, 0, ["采样时间", "精煤灰分", "尾煤灰分"])
        for at, (taken, *ashes) in enumerate(rows, 2):
            sheet.write_datetime(at, 0, taken, form)
            sheet.write_row(at, 1, ashes)
    return path


def test_a_workbook_changes_nothing_the_second_time_and_undoes_no_correction(bank, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    time.tzset()
    try:
        hour = datetime.fromisoformat(local(time.time(), "%Y-%m-%d %H:00"))
        ashes = [(10.5, 60), (10.5, 61), (19.5, 62), (10.7, 59)]
        rows = [(hour - timedelta(hours=4 - n), *each) for n, each in enumerate(ashes)]
        path = workbook(bank.path.with_name("day.xlsx"), rows)
        first = lab(bank, "--file", path)
        assert "entered: 7" in first.stdout and "19.5 was not taken" in first.stderr
        assert bank.desk().ledger.results()[0].sampled == rows[0][0].timestamp()
        assert len(bank.desk().listed(0)) == 4
        lab(bank, 10.1, "--correct=1")
        lab(bank, "--withdraw=2")
        before = bank.desk().ledger.entered()
        assert "entered: 0. Known already: 7" in lab(bank, "--file", path).stdout
        assert bank.desk().ledger.entered() == before
        workbook(path, [*rows[:2], (rows[2][0], 10.9, 62), (rows[3][0], 10.8, 59)])
        assert lab(bank, "--file", path).exit_code == 0
        assert [ash for name, ash in results(bank) if name == "clean_ash"] == [10.1, 10.9, 10.8]
    finally:
        monkeypatch.undo()
        time.tzset()


async def test_beside_an_analyser_a_typed_result_is_the_labs_with_no_config(tmp_path):
    bank = Bank(tmp_path)
    async with bank.service():
        await bank.shift(manual_h=1, auto_h=1)
        for _ in range(3):
            read = (await bank.advance(HOUR)).view.values["clean_ash"]
            typed = read - 1.2, "--sampled", iso(bank.now() - 60)
            done = asyncio.create_task(asyncio.to_thread(lab, bank, *typed))
            while not (await asyncio.wait([done], timeout=0.2))[0]:
                await bank.advance(20)
            assert "The service has clean_ash_lab" in done.result().stdout
        assert "lab_disagrees" in bank.alarms()
        assert all(
            each.by == ""
            for each in bank.desk().ledger.events(0, bank.now())
            if each.signal == "clean_ash"
        )
        await bank.advance(4 * HOUR)
        assert "ash_stale" not in bank.raised


def test_a_wired_lab_needs_no_signal_of_its_own(tmp_path):
    assert "clean_ash_lab" in Bank(tmp_path, mqtt__tags__clean_ash_lab="lab").config.signals


async def test_a_withdrawn_typo_stops_steering(tmp_path):
    corrections = []
    for typo in (False, True):
        (folder := tmp_path / str(typo)).mkdir()
        bank = Bank(folder, mqtt__tags__clean_ash=None)
        bank.forced = {"clean_ash": None}
        async with bank.service():
            await bank.shift(manual_h=0.5, auto_h=2)
            if typo:
                await bank.enter(Entry({"clean_ash": 12.9}, bank.now() - 600))
                assert bank.cycle.decision.advice.figures["correction"] < 0.99
                await bank.enter(Entry({"clean_ash": None}, sample="1"))
            corrections.append((await bank.advance(60)).advice.figures["correction"])
    assert corrections[1] == pytest.approx(corrections[0], abs=0.002)
