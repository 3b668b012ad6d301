import asyncio
import re
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from flotdose.alarms import Alarm, Condition
from flotdose_adapters.dashboard import banks
from flotdose_adapters.links.errors import at, explain
from flotdose_adapters.runtime.client import SOCKET, ask
from flotdose_adapters.simulation.plant.camera import feature_names
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.spec import Optics, PlantSpec
from flotdose_adapters.times import local
from tests.dashboard.room import HOSTILE, control_room, text_of
from tests.journal.bank import START, Bank
from tests.processes import invoked

LIVE = "/banks/bank/live"
CHINESE = {"Accept-Language": "fr, zh-CN;q=0.9, en;q=0.8"}


async def test_a_banks_screen_shows_what_status_tells(bank, room):
    status = await asyncio.to_thread(ask, bank.directory, "status")
    text = await room.until("/banks/bank", "flotdose sets the doses")
    assert f"{status['inputs']['clean_ash']['value']:.2f} %" in text
    assert f"target {status['target']:.2f} ± 0.5" in text
    assert all(sentence in text for sentence in status["learnt"])
    for dose in status["doses"].values():
        assert f"Setpoint {dose['explanation']['words'].split()[1]} Heading for" in text


async def test_it_says_who_doses_and_what_to_do(bank, room):
    bank.forced = {"feed_flow": None}
    await bank.advance(60)
    text = await room.until(LIVE, "Hold")
    assert "Input lost · Feed flow" in text and "What to do: Look at the instrument" in text
    assert "For the engineer: Check its tag" in text
    assert "Feed unknown" in text and "Expected ash – %" in text and "Yield – %" in text
    assert "Held" in text and "Baseline" not in text
    assert "Feed flow – m3/h bad" in text  # and not the last value that was good
    await bank.advance(660)
    await room.until(LIVE, "Shed The PLC sets the doses")
    bank.forced = {"plc_heartbeat": None}
    await bank.advance(60)
    await room.until(LIVE, "who doses is unknown")


async def test_a_soft_sensor_shows_everywhere_without_its_good_indicators(tmp_path):
    plant = Plant(PlantSpec(camera=Optics()))
    features = feature_names(len(plant.panel.camera))
    camera = {f"signals__{name}": {"role": "downstream"} for name in features}
    camera |= {f"mqtt__tags__{name}": name for name in features}
    bank = Bank(tmp_path, control__cycle_s=60, **camera)
    bank.plant, bank.tags = plant, bank.tags | {*features}
    async with bank.service(), control_room(bank.path) as room:
        figures = (await bank.shift(manual_h=30, auto_h=0.1)).advice.figures
        reading = f"{figures['soft_ash']:.2f} ± {figures['soft_ash_sd']:.2f}"
        text = await room.until(LIVE, f"Soft sensor {reading} %")
        assert f"Good indicators {len(features)} / {len(features)}" in text and "Froth " not in text
        await room.until("/metrics", f'soft_ash_percent{{bank="bank"}} {figures["soft_ash"]}')
        await room.until("/banks/bank/trends", "soft sensor")
        shown = await asyncio.to_thread(invoked, "status", bank.path)
        assert f"soft sensor reads {reading}% ash" in shown.stdout


async def test_the_browser_chooses_the_language_and_a_link_overrules_it(room):
    text = await room.until("/banks/bank", "自动", headers=CHINESE)
    assert all(term in text for term in ("精煤灰分", "尾煤灰分", "起泡剂", "捕收剂"))
    await room.until("/banks/bank?lang=en", "Clean ash", headers=CHINESE)
    await room.until("/banks/bank?lang=../../x", "Clean ash")


@pytest.mark.parametrize("path", ["/", *(f"/banks/bank{p}" for p in ("", "/trends", "/report"))])
async def test_no_english_is_left_on_a_chinese_screen(bank, room, path):
    bank.forced = {"feed_flow": None}
    await bank.advance(720)
    await room.until(LIVE, "Shed")
    await room.until(LIVE, "退出自动", headers=CHINESE)
    status, markup = await room.request(path, headers=CHINESE)
    text = re.sub(r"<style.*?</style>|<[^>]*>", " ", markup, flags=re.S)
    names = {"bank", "flotdose", "English", "min", "plc", "hold_s", "signals", "benefit", "plan"}
    assert status == 200 and set(re.findall(r"\b[A-Z]?[a-z_]{3,}", text, re.ASCII)) <= names


async def test_a_dead_or_hung_bank_shows_no_values_and_spoils_no_other(bank, tmp_path):
    for name in ("dead", "hung"):
        shutil.copy(bank.path, tmp_path / f"{name}.toml")
    (tmp_path / "dead.toml").write_text("[contr")
    (tmp_path / "hung.state").mkdir()
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.bind(str(tmp_path / "hung.state" / SOCKET))
        deaf.listen()
        async with control_room(tmp_path) as room:
            await room.until("/", "dead NOT LIVE")
            await room.until("/", "hung NOT LIVE")
            assert "Auto" in await room.until(LIVE, "dead: NOT LIVE hung: NOT LIVE")
            assert "mL/min" not in await room.until("/banks/hung", "NOT LIVE")
            await room.until("/banks/dead", "NOT LIVE")
            await room.until("/banks/dead/trends", "Nothing has been recorded")
            assert (await room.request("/banks/dead/report"))[0] == 503


async def test_a_service_that_answers_but_has_stopped_cycling_is_not_live(tmp_path, monkeypatch):
    monkeypatch.setattr(banks, "FRESH_S", 1.0)
    monkeypatch.setattr("flotdose_adapters.runtime.console.TIMEOUT_S", 600)
    bank = Bank(tmp_path, control__cycle_s=1)
    async with bank.service(), control_room(bank.path) as room:
        await room.until(LIVE, "NOT LIVE A PLC that misses")
        await room.until(LIVE, "stopped answering")
        cycling = asyncio.create_task(room.until(LIVE, "Ready"))
        await bank.advance_until(cycling.done)


async def test_a_half_edited_config_takes_no_screen_away(bank, room):
    bank.path.write_text("[contr")
    assert "Auto" in await room.until("/banks/bank", "Lab entry")
    await room.until("/banks/bank/trends", "Frother, mL/min")


async def test_users_text_stays_text(tmp_path):
    reagent = {"max": 9, "max_change_per_min": 1, "unit": HOSTILE}
    bank = Bank(
        tmp_path,
        control={"strategy": "paper"},
        target=None,
        signals={"入料": {"unit": HOSTILE}},
        reagents={"amine": reagent},
        mqtt=None,
    )
    bank.path = bank.path.rename(bank.path.with_stem(HOSTILE + "一号?#%{}"))
    async with bank.service(), control_room(bank.path) as room:
        await bank.advance(120)
        link = re.search(r'href="(/banks/[^?]*)', (await room.request("/"))[1])[1]
        for path in ("/", link, f"{link}/trends", f"{link}/report"):
            await room.until(path, HOSTILE)
            assert "<img" not in (await room.request(path))[1]


async def test_the_first_releases_journal_has_trends_and_a_chinese_report(tmp_path, monkeypatch):
    monkeypatch.setattr("flotdose_adapters.dashboard.screens.time", SimpleNamespace(time=lambda: 0))
    bank = Bank(tmp_path)
    bank.directory.mkdir()
    shutil.copyfile(Path(__file__).parents[1] / "journal/format-1.sqlite", bank.journal)
    before = bank.journal.read_bytes()
    async with control_room(bank.path) as room:
        for hours in (1, 8, 24, 168, 720):
            _, markup = await room.request(f"/banks/bank/trends?hours={hours}")
            assert re.search(r'class="line *" d="M', markup) and "nan" not in markup
        await room.until("/banks/bank/report?lang=zh", "操作员已投入自动")
        assert bank.journal.read_bytes() == before
        bank.journal.write_text("no database" * 100)
        assert "is damaged" in text_of((await room.request("/banks/bank/trends"))[1])


@pytest.mark.parametrize(
    ("path", "status"),
    [("/banks/other", 404), ("/banks/bank/trends?hours=1e9", 400), ("/static/none.js", 404)],
)
async def test_an_address_that_makes_no_sense(room, path, status):
    assert (await room.request(path))[0] == status


async def test_a_links_own_sentence_is_translated_and_its_protocol_is_spelt(bank, room):
    why = at("opc.tcp://127.0.0.1", explain(ConnectionRefusedError()))
    bank.conditions = lambda: [Condition(Alarm.LINK_DOWN, "opcua", why)]
    await bank.advance(60)
    assert "nothing listens there" in await room.until(LIVE, "Link down · OPC UA")
    await room.until(LIVE, "opc.tcp://127.0.0.1：该地址上没有服务", headers=CHINESE)


async def test_a_blocked_line_shows_what_flows_and_not_what_was_asked(tmp_path):
    bank = Bank(tmp_path, mqtt__tags__collector_flow="flow")
    bank.tags, bank.forced = bank.tags | {"collector_flow"}, {"collector_flow": 0.0}
    async with bank.service(), control_room(bank.path) as room:
        await bank.advance(300)
        assert "Collector measured 0 mL/min" in await room.until(LIVE, "was asked for")


async def test_a_paused_service_blames_itself_and_not_the_plc(tmp_path):
    bank = Bank(tmp_path, control__cycle_s=1)
    async with bank.service():
        await bank.shift(manual_h=0.05, auto_h=0.02)
        publish, bank._publish = bank._publish, lambda: None
        bank.enable, sleep_until = False, bank.sleep_until

        async def frozen(due):
            bank.sleep_until, bank._publish = sleep_until, publish
            bank.plant.advance(bank.plant.panel.doses, 45)

        bank.sleep_until = frozen
        await bank.advance(70)
    assert "was paused for 44 s" in bank.alarms()["plc_fallback"]
    assert not {"plc_lost", "input_lost"} & {*bank.raised}


async def test_the_page_opens_any_finished_shift(tmp_path):
    bank = Bank(tmp_path)
    starts = [local(START + 60 * minute, "%H:%M") for minute in (0, 20, 40)]
    bank.configure(shifts__starts=starts)
    async with bank.service():
        await bank.advance(3000)
        async with control_room(bank.path) as room:
            assert f"<option selected>{starts[1]}" in (await room.request("/banks/bank"))[1]
            address = f"/banks/bank/report?day={local(START, '%F')}&shift="
            await room.until(address + starts[0], f"{local(START)} to {local(START + 1200)}")
            for query in (address + "03:33", "/banks/bank/report?day=x&shift=" + starts[0]):
                assert (await room.request(query))[0] == 404
