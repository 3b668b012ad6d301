"""The dashboard as its own process: a month's trend, 20 viewers, a week's memory, and outages."""

import asyncio
import io
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import numpy as np
import psutil
import tomlkit
from playwright.async_api import async_playwright

from flotdose.intake.window import Row
from flotdose_adapters.cli.run import SWITCH_INTERVAL_S
from flotdose_adapters.dashboard.screens import SPANS_H, trends_last_s
from flotdose_adapters.journal.database import opened
from flotdose_adapters.journal.records import Assayed, Decided, Estimated, Labels, Remembered
from flotdose_adapters.logs.output import logging_to
from tests.benchmarks.figure import Figure
from tests.benchmarks.service import lateness_ms
from tests.dashboard.browser import CHROMIUM, chromium, dashboard
from tests.journal.bank import HOUR, Bank
from tests.processes import mock_plant, running, wait_for

VIEWERS = 20
UPDATES_AN_HOUR = 60


def measure():
    with TemporaryDirectory() as folder, logging_to(io.StringIO()):
        for part in (month, viewers, outages, week):
            (own := Path(folder, part.__name__)).mkdir()
            yield from part(own)


def a_month_of_minutes(bank):
    labels, noise, end = Labels(bank.config), random.Random(0), time.time() // 60 * 60
    for minute in range(-31 * 1440, 0):
        now = end + 60 * minute
        values = labels.put_on({name: noise.gauss(80, 5) for name in bank.config.columns})
        yield Row(now, values, False, True)
        yield Decided(now, "auto", "why", "recipe", 10.5, 1, {"frother ml/min": 80}, [])
        yield Estimated(now, noise.gauss(10.5, 0.1), None, noise.gauss(70, 1))
        for name, every in (("clean_ash", 5), ("tailings_ash", 5), ("clean_ash_lab", 60)):
            if minute % every == 0:
                yield Assayed(now, labels.of[name], noise.gauss(10.5, 0.3), now)
    yield Remembered(end, {})


def month(folder):
    """Each time a new server draws it, so nothing is shared from before."""
    bank, times = Bank(folder, signals__clean_ash_lab={}), []
    bank.directory.mkdir()
    with opened(bank.journal, create=True) as database:
        database.add(a_month_of_minutes(bank))
    with chromium() as browser:
        for _ in range(5):
            with dashboard(bank.path) as server, browser.new_page() as page:
                page.goto(f"{server.url}banks/bank?hours=720")
                drawn = "document.querySelector('.tall') && performance.now()"
                shown_ms = page.wait_for_function(f"() => {drawn}").json_value()
                fetch = "performance.getEntries().find(e => e.name.includes('/trends')).duration"
                times.append((page.evaluate(fetch), shown_ms))
    fetched, shown = np.median(times, axis=0) / 1000
    beside = f"from opening the page to seeing it {shown:.2f} s"
    yield Figure("a month's trend, median of 5", f"{fetched:.2f} s", beside, "", "≤ 0.5 s")


def watch(url):
    async def follow(client, address, every_s):
        await asyncio.sleep(random.random())
        while True:
            async with client.get(address, raise_for_status=True) as response:
                await response.read()
            await asyncio.sleep(every_s)

    async def everybody():
        async with aiohttp.ClientSession() as client, asyncio.TaskGroup() as tasks:
            for viewer in range(VIEWERS):
                bank, lang = f"{url}banks/mock", ("en", "zh")[viewer % 2]
                hours = SPANS_H[viewer % len(SPANS_H)]
                trends = f"{bank}/trends?lang={lang}&hours={hours}"
                tasks.create_task(follow(client, f"{bank}/live?lang={lang}", 1))
                tasks.create_task(follow(client, trends, trends_last_s(hours)))

    asyncio.run(everybody())


@contextmanager
def watched(path):
    with dashboard(path) as server:
        (crowd := get_context("spawn").Process(target=watch, args=[server.url])).start()
        yield
        assert crowd.is_alive()
        crowd.terminate()
        crowd.join()


def viewers(folder):
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    with mock_plant(path := folder / "mock.toml"):
        config = tomlkit.parse(path.read_text())
        config["control"]["cycle_s"] = 0.02
        path.write_text(tomlkit.dumps(config))
        pairs = []
        for _ in range(3):
            alone = asyncio.run(lateness_ms(path, False))
            with watched(path):
                pairs.append((alone, asyncio.run(lateness_ms(path, False))))
    alone, seen = np.median(pairs, axis=0)
    work = f"cycle lateness, p99, with {VIEWERS} viewers, median of 3"
    yield Figure(
        work, f"{seen:.1f} ms", f"no dashboard {alone:.1f} ms", f"{seen - alone:+.1f} ms", "+0"
    )


def outages(folder):
    with (
        mock_plant(path := folder / "mock.toml"),
        running("run", path, stdout=subprocess.PIPE) as service,
        dashboard(path) as server,
        chromium() as browser,
    ):
        wait_for(service.stdout, event="mode", mode="auto")
        (page := browser.new_page()).goto(f"{server.url}banks/mock")
        for name, process in (("service", service), ("dashboard", server)):
            times = []
            for _ in range(5):
                page.locator(".mode").wait_for()
                time.sleep(1 + random.random())
                process.send_signal(signal.SIGSTOP)
                start = time.monotonic()
                page.wait_for_function("() => !document.querySelector('.mode')?.checkVisibility()")
                times.append(time.monotonic() - start)
                process.send_signal(signal.SIGCONT)
            yield Figure(
                f"a frozen {name} shows, worst of 5", f"{max(times):.1f} s", "", "", "≤ 5 s"
            )


def week(folder):
    days = asyncio.run(_week(Bank(folder, control__cycle_s=60)))
    for name, values in zip(("server, MB", "page's heap, MB", "page's nodes"), days.T, strict=True):
        each = ", ".join(f"{value:.4g}" for value in values)
        yield Figure(f"after each day of a simulated week: {name}", each, "", "", "flat")


async def _week(bank):
    """The page is updated for each plant minute, and a report is made for each shift."""
    days = []
    update = f"""async () => {{
        for (let i = 0; i < {UPDATES_AN_HOUR}; i++) await refresh(live, 9000);
        await refreshRecords();
    }}"""
    async with bank.service(), async_playwright() as playwright, aiohttp.ClientSession() as client:
        await bank.shift(manual_h=24, auto_h=24)
        page = await (await playwright.chromium.launch(executable_path=CHROMIUM)).new_page()
        tools = await page.context.new_cdp_session(page)
        await tools.send("Performance.enable")
        with dashboard(bank.path) as server:
            await page.goto(f"{server.url}banks/bank?hours=24")
            for hour in range(1, 7 * 24 + 1):
                await bank.advance(HOUR)
                await asyncio.gather(page.evaluate(update), asyncio.sleep(1))
                for path in ("trends?hours=720", "report") if hour % 8 == 0 else ():
                    async with client.get(f"{server.url}banks/bank/{path}", raise_for_status=True):
                        pass
                if hour % 24 == 0:
                    await tools.send("HeapProfiler.collectGarbage")
                    metrics = (await tools.send("Performance.getMetrics"))["metrics"]
                    used = {each["name"]: each["value"] for each in metrics}
                    server_mb = psutil.Process(server.pid).memory_info().rss / 1e6
                    days.append((server_mb, used["JSHeapUsedSize"] / 1e6, used["Nodes"]))
    return np.array(days)
