import asyncio
import io
import json
import math
import re
import socket
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from flotdose.errors import ConfigError
from flotdose_adapters.lab.desk import Entry
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.runtime.assembly import usual_logs
from flotdose_adapters.runtime.client import SOCKET, NotLive, address, ask
from flotdose_adapters.runtime.console import MAX_REQUEST_BYTES
from flotdose_adapters.runtime.reload import Reloader
from flotdose_adapters.times import iso
from tests.journal.bank import HOUR, Bank
from tests.processes import invoked

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")

MONTH = 30 * 24 * HOUR
"""Plant time races while a command starts up, but never by this much."""


@pytest.fixture
async def bank(tmp_path):
    """In a folder too deep for a socket's address."""
    (folder := tmp_path / ("deep" * 30)).mkdir()
    bank = Bank(folder, signals__clean_ash_lab={"stale_s": MONTH})
    async with bank.service():
        await bank.shift(manual_h=0.5, auto_h=0.5)
        yield bank


async def flotdose(bank, command, *arguments):
    done = asyncio.create_task(asyncio.to_thread(invoked, command, bank.path, *arguments))
    await (bank.advance_until(done.done) if command == "lab" else done)
    return done.result()


async def test_status_shows_mode_inputs_doses_and_alarms(bank):
    shown = await flotdose(bank, "status", "--json")
    status = json.loads(shown.stdout)
    assert (shown.exit_code, status["live"], status["mode"]) == (0, True, "auto")
    flow = bank.plant.panel.feed.flow_m3_h
    good = {"value": flow, "unit": "m3/h", "age_s": 0, "quality": "good"}
    assert status["inputs"]["feed_flow"] == good
    assert status["doses"]["frother"]["setpoint"] == bank.cycle.decision.setpoints["frother"]

    bank.forced = {"makeup_water": 5000.0}
    await bank.advance(180)
    shown = await flotdose(bank, "status")
    assert shown.exit_code == 1
    assert "3 min  out of range: 5000" in shown.stdout and "WARNING signal_fault" in shown.stdout

    bank.forced = {"feed_flow": None}
    await bank.advance(60)
    shown = await flotdose(bank, "status")
    assert shown.exit_code == 2 and shown.stdout.startswith("HOLD")


async def test_the_log_and_status_give_the_same_explanation(tmp_path):
    bank, stream = Bank(tmp_path, control__cycle_s=60), io.StringIO()
    with logging_to(stream):
        async with bank.service(usual_logs()):
            await bank.shift(manual_h=36, auto_h=1)
            shown = " ".join((await flotdose(bank, "status")).stdout.split())
    last = {line["event"]: line for line in map(json.loads, stream.getvalue().splitlines())}
    assert last["dose"]["words"] in shown and "is expected to be" in last["dose"]["words"]
    assert last["learnt"]["words"] in shown
    response = bank.cycle.decision.models.response
    assert f"raises clean ash by {response.gain * math.log(1.1):.2f} ± " in shown
    assert f"answer a dose after {response.clean.timing.dead_s / 60:.0f} min" in shown


async def test_status_speaks_the_locales_language_but_not_to_programs(bank, monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    bank.forced = {"makeup_water": 5000.0}
    await bank.advance(180)
    shown = (await flotdose(bank, "status")).stdout
    assert "警告 信号故障 补水量: 超量程：5000" in shown and "起泡剂" in shown
    assert set(re.findall("[a-z]{4,}", shown)) <= {"flotdose", "bank", "signals"}
    assert "out of range: 5000" in (await flotdose(bank, "status", "--json")).stdout


async def test_a_service_whose_cycle_has_stopped_is_not_live(bank, monkeypatch):
    monkeypatch.setattr(type(bank.config.control), "at_least", lambda *_: 0)
    with pytest.raises(NotLive, match="did not answer"):
        await asyncio.to_thread(ask, bank.directory, "status", 0.1)


async def test_a_dead_service_is_not_live_but_an_assay_is_stored(tmp_path):
    bank = Bank(tmp_path)
    async with bank.service():
        await bank.advance(60)
    (bank.directory / SOCKET).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as dead, address(bank.directory) as path:
        dead.bind(path)  # as a killed service leaves it
    status = await flotdose(bank, "status", "--json")
    assert status.exit_code == 3 and json.loads(status.stdout)["live"] is False
    lab = invoked("lab", bank.path, "10.4", "--sampled", "now")
    assert lab.exit_code == 0 and "not running" in lab.stdout


async def test_lab_enters_and_corrects_an_assay(bank):
    bank.offset_s = 5 * HOUR
    sampled = bank.now() + bank.offset_s - 1200
    first = await flotdose(bank, "lab", "10,9", "--sampled", iso(sampled + 20))
    assert first.exit_code == 0 and "clean_ash_lab = 10.9" in first.stdout
    assert "stale" not in first.stdout
    assert bank.cycle.decision.view.values["clean_ash_lab"] == 10.9
    second = await flotdose(bank, "lab", "10.4", "--sampled", iso(sampled))
    assert "replaces 10.9" in second.stdout
    assert bank.cycle.decision.view.values["clean_ash_lab"] == 10.4
    stored = [(each.value, each.sampled) for each in bank.desk().ledger.entered() if each.by]
    assert stored == [(10.9, sampled + 20), (10.4, sampled + 20)]


async def test_lab_says_when_a_result_is_too_old_to_be_fresh(bank):
    old = await flotdose(bank, "lab", "10.4", "--sampled", iso(bank.now() - 2 * MONTH))
    assert old.exit_code == 0 and "stale by that age" in old.stdout


async def test_lab_reports_no_success_before_a_step_has_the_assay(bank):
    await bank.enter(Entry({"feed_ash": 25}, bank.now()), tell=False)
    with pytest.raises(NotLive):
        await asyncio.to_thread(ask, bank.directory, "lab", 0.2)


@pytest.mark.parametrize(
    "line",
    [
        b"hello",
        b"[]",
        b'{"command": "dance"}',
        b'{"command": "lab", "value": 10, "sampled": NaN}',
        b"[" * 4000,
        b"x" * (MAX_REQUEST_BYTES + 1),
    ],
    ids=lambda line: line[:20].decode(),
)
async def test_a_request_that_makes_no_sense_is_refused(bank, line):
    with address(bank.directory) as path:
        answers, requests = await asyncio.open_unix_connection(path)
    requests.write(line + b"\n")
    assert "does not understand" in json.loads(await answers.readline())["refused"]
    requests.close()


async def test_without_a_socket_it_doses_on_and_says_so(tmp_path):
    bank = Bank(tmp_path)
    (bank.directory / SOCKET).mkdir(parents=True)
    async with bank.service():
        assert str((await bank.shift(0.1, 0.1)).mode) == "auto"
        assert SOCKET in bank.alarms()["journal_failed"]


def test_status_imports_nothing_heavy():
    code = "import sys, flotdose_adapters.cli.status; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "asyncio", "rich"} & set(modules)


async def test_a_grade_outlasts_a_restart_and_is_journalled(tmp_path):
    grades = {"coking": {"clean_ash": 10.5}, "low-ash": {"clean_ash": 9.8, "tolerance": 0.3}}
    bank = Bank(tmp_path, grades=grades, target=None)
    async with bank.service():
        await bank.shift(manual_h=0.1, auto_h=0.1)
        refused = await flotdose(bank, "grade", "steam")
        assert refused.exit_code and "The service has coking, low-ash" in refused.stderr
        assert "9.8 ± 0.3% ash  (in force)" in (await flotdose(bank, "grade", "low-ash")).stdout
        assert (await bank.advance(60)).target == 9.8
        systemd = SimpleNamespace(reloading=nullcontext)
        reloader = Reloader(bank.path, bank.config, bank.controller, systemd)
        bank.configure(grades={"coking": grades["coking"]}, target=None)
        with pytest.raises(ConfigError, match="low-ash is in force"):
            reloader.reload()
        bank.configure(grades=grades, target=None)
        assert reloader.reload() == {} and (await bank.advance(60)).target == 9.8
    async with bank.service():
        await bank.advance(60)
        assert "grade low-ash, ash target 9.8" in (await flotdose(bank, "status")).stdout
    await flotdose(bank, "report", "-o", page := tmp_path / "page.html")
    assert page.read_text("utf-8").count("<td>coking</td><td>low-ash</td>") == 1
