"""Whatever people and tags do, every reader finds the same results."""

import asyncio
import csv
import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from flotdose.errors import InputError
from flotdose_adapters.journal.period import period_of
from flotdose_adapters.journal.recorder import JournalWriter
from flotdose_adapters.lab.desk import Entry
from flotdose_adapters.reports.timeline import Timeline
from flotdose_adapters.times import iso
from tests.journal.bank import HOUR, START, Bank
from tests.processes import invoked

ASSAYS = ("clean_ash", "tailings_ash", "feed_ash")


def lab_by_tag(folder):
    bank = Bank(folder, mqtt__tags__clean_ash_sampled="sampled")
    bank.tags |= {"clean_ash_sampled"}
    bank.forced = {"clean_ash": 10.5, "clean_ash_sampled": START}
    return bank


def in_service(bank):
    results = bank.controller.learner.window.samples.results()
    return {(each.signal, iso(each.sampled), each.value) for each in results}


def exported(bank, *options):
    lines = csv.DictReader(io.StringIO(invoked("export", bank.path, *options).stdout))
    return {
        (name, line[f"{name}_sampled"], float(line[f"{name} (%)"]))
        for line in lines
        for name in (*ASSAYS, "clean_ash_lab")
        if line.get(f"{name} (%)")
    }


def drawn(source):
    return {
        (name, iso(time), value)
        for name in (*ASSAYS, "clean_ash_lab")
        for time, value in zip(*source.samples(name), strict=True)
    }


ASH, MINUTE, NTH = st.sampled_from([10.0, 10.4, 11.2]), st.integers(1, 5), st.integers(0, 5)
ACTS = st.one_of(
    st.tuples(st.just("enter"), MINUTE, ASH, st.sampled_from([None, 25.0])),
    st.tuples(st.just("correct"), NTH, ASH, st.none() | MINUTE),
    st.tuples(st.just("withdraw"), NTH),
    st.tuples(st.just("tag"), MINUTE, ASH),
    st.tuples(st.sampled_from(["stop", "start", "kill"])),
)


def entry_for(desk, act, *facts):
    if act == "enter":
        minute, ash, feed = facts
        values = {desk.clean_ash: ash} | ({"feed_ash": feed} if feed else {})
        return Entry(values, START + 2400 * minute)
    if not (listed := [each for each in desk.listed(START - 1) if each.results]):
        return None
    sample = listed[facts[0] % len(listed)]
    if act == "withdraw":
        return Entry(dict.fromkeys(sample.results), sample=sample.id)
    return Entry({"clean_ash": facts[1]}, facts[2] and START + 2400 * facts[2], sample=sample.id)


async def play(bank, acts):
    running, is_up = AsyncExitStack(), False
    for act, *facts in [("start",), *acts, ("start",)]:
        if act == "start" and not is_up:
            await running.enter_async_context(bank.service())
            await bank.advance(3.5 * HOUR if bank.now() == START else 40)
            is_up = True
        elif act == "tag":
            bank.forced = {"clean_ash": facts[1], "clean_ash_sampled": START + 2400 * facts[0]}
        elif act in ("stop", "kill") and is_up:
            with pytest.MonkeyPatch.context() as patch:
                if act == "kill":  # The last result never reaches the disk.
                    patch.setattr(JournalWriter, "_write", lambda _: None)
                    bank.forced["clean_ash"] += 0.1
                    await bank.advance(60)
                await running.aclose()
            is_up = False
        elif act in ("enter", "correct", "withdraw"):
            with suppress(InputError):  # Two samples may not have one time.
                if entry := entry_for(bank.desk(), act, *facts):
                    await bank.enter(entry, tell=is_up)
        if is_up:
            await bank.advance(60)
    served = in_service(bank)
    await running.aclose()
    return served


@settings(max_examples=25)
@given(st.lists(ACTS, max_size=12))
@example([("tag", 5, 11.2), ("correct", 0, 10.0, None), ("stop",)])
@example([("tag", 5, 11.2), ("withdraw", 0), ("kill",), ("enter", 5, 10.0, 25.0)])
def test_the_service_the_trend_the_report_and_the_export_agree(acts):
    with TemporaryDirectory() as folder:
        bank = lab_by_tag(Path(folder))
        bank.configure(mqtt__tags__clean_ash_sampled="sampled", control__cycle_s=30)
        served = asyncio.run(play(bank, acts))
        with period_of(bank.directory, bank.config, None, None) as period:
            assert drawn(period.trend()) == drawn(Timeline(period)) == served
        assert exported(bank) == {(name, time, round(v, 4)) for name, time, v in served}


async def test_a_restart_undoes_no_correction_or_withdrawal_of_what_came_by_tag(tmp_path):
    bank, held = lab_by_tag(tmp_path), lambda: {r for r in in_service(bank) if r[0] == "clean_ash"}
    bank.forced["clean_ash"] = 12.6
    async with bank.service():
        await bank.advance(600)
    await bank.enter(Entry({"clean_ash": 10.6}, START), tell=False)
    async with bank.service():
        assert (await bank.advance(120)).view.values["clean_ash"] == 10.6
        assert held() == {("clean_ash", iso(START), 10.6)}
        await bank.enter(Entry({"clean_ash": None}, sample=f"t{START:.0f}"))
    async with bank.service():
        assert "clean_ash" not in (await bank.advance(120)).view.values and not held()


async def test_an_export_keeps_late_entries_and_holds_no_back_dated_one(tmp_path):
    bank = Bank(tmp_path, signals__clean_ash_lab={})
    async with bank.service():
        await bank.advance(HOUR)
        await bank.enter(Entry({"clean_ash_lab": 10.1}, START + 3000))
        await bank.advance(600)
        await bank.enter(Entry({"clean_ash_lab": 10.2}, START + 600))
        await bank.advance(HOUR)
        await bank.enter(Entry({"clean_ash_lab": 10.3}, START + 5400))
        await bank.advance(120)
    period = "--since", iso(START), "--until", iso(START + 2 * HOUR)
    lines = list(csv.DictReader(io.StringIO(invoked("export", bank.path, *period).stdout)))
    shown = [line["clean_ash_lab (%)"] for line in lines if line["clean_ash_lab (%)"]]
    assert (shown.count("10.2"), shown[-2:]) == (1, ["10.1", "10.3"])


KILLED = """
import os, signal, sys
from pathlib import Path
from flotdose_adapters.lab.desk import Entry, desk_of
config, directory = map(Path, sys.argv[1:])
desk_of(config, directory).enter(Entry({"feed_ash": 25}, 1000.0), "lab1", 2000.0)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_an_entry_is_on_disk_before_it_is_acknowledged(tmp_path):
    bank = Bank(tmp_path)
    assert (
        subprocess.run([sys.executable, "-c", KILLED, bank.path, bank.directory]).returncode == -9
    )
    assert [each[:3] for each in bank.desk().ledger.results()] == [("feed_ash", 25, 1000)]


@pytest.mark.parametrize(("release", "by"), [("f36200e", ""), ("5e77dc5", "lab1")])
async def test_a_released_journal_keeps_its_results_and_they_can_be_changed(tmp_path, release, by):
    """That release took 10.2, and 12.6 which was corrected to 10.6."""
    bank = Bank(tmp_path, start=START + HOUR, signals__clean_ash_lab={})
    bank.directory.mkdir()
    shutil.copyfile(Path(__file__).parents[1] / f"journal/typed-{release}.sqlite", bank.journal)
    with sqlite3.connect(bank.journal) as stored:
        query = "SELECT count(*) FROM (SELECT DISTINCT signal, sampled FROM assays)"
        assert [(len(exported(bank)),)] == stored.execute(query).fetchall()
    newer, older = (each for each in bank.desk().listed(START) if "clean_ash_lab" in each.results)
    assert ([each.value for each in newer.struck], newer.last.by) == ([12.6], by)
    async with bank.service():
        assert (await bank.advance(20)).view.values["clean_ash_lab"] == 10.6
        await bank.enter(Entry({"clean_ash_lab": None}, sample=newer.id))
        assert (await bank.advance(20)).view.values["clean_ash_lab"] == 10.2
    typed = {each for each in exported(bank) if each[0] == "clean_ash_lab"}
    assert typed == {("clean_ash_lab", iso(older.sampled), 10.2)}


async def test_results_can_be_entered_while_the_config_is_half_edited(tmp_path):
    bank = Bank(tmp_path)
    async with bank.service():
        await bank.advance(120)
    bank.path.write_text("[target")
    assert "clean_ash" in bank.desk().assays
    # Settings that an earlier release stored may be ones that this release refuses.
    with sqlite3.connect(bank.journal) as stored:
        stored.execute("UPDATE configs SET settings = json_set(settings, '$.target.authority', 0)")
    with pytest.raises(InputError, match="not TOML"):
        bank.desk()


async def test_a_damaged_ledger_is_set_aside_and_costs_the_journal_nothing(tmp_path):
    bank = Bank(tmp_path)
    async with bank.service():
        await bank.advance(600)
    bank.desk().ledger.path.write_bytes(b"no database" * 100)
    async with bank.service():
        await bank.advance_until(lambda: "journal_damaged" in bank.alarms())
        assert len(bank.controller.window().rows.time) >= 10
        await bank.enter(Entry({"feed_ash": 25}, bank.now()))
        assert (await bank.advance(20)).view.values["feed_ash"] == 25
