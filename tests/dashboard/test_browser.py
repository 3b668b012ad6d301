import re
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from flotdose_adapters.dashboard.users import set_user
from tests.dashboard.browser import DESKTOP, PHONE, chromium, dashboard, needs_chromium
from tests.dashboard.room import HOSTILE, PASSWORD
from tests.processes import mock_plant, running, wait_for

pytestmark = needs_chromium
expect.set_options(timeout=30_000)

COLOURED = """() => [...document.querySelectorAll("body *")]
    .filter(each => each.checkVisibility() && !each.closest(".dead, .error, .warning"))
    .map(each => getComputedStyle(each))
    .flatMap(style => [style.color, style.backgroundColor, style.fill, style.stroke])
    .filter(colour => new Set(colour.match(/\\d+/g)?.slice(0, 3)).size > 1)"""


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """bank1 doses a mock plant, and bank2 is down."""
    folder = tmp_path_factory.mktemp("plant")
    config, users = folder / "bank1.toml", folder / "users"
    set_user(users, HOSTILE, PASSWORD)
    with mock_plant(config), running("run", config, stdout=subprocess.PIPE) as service:
        shutil.copy(config, folder / "bank2.toml")
        with dashboard(folder, "--users", users) as server, chromium() as browser:
            wait_for(service.stdout, event="mode", mode="auto")
            yield SimpleNamespace(service=service, server=server, url=server.url, browser=browser)


@contextmanager
def tab(plant, path, **options):
    """It fails on a script error, a dialog, a broken policy or a request to another server."""
    with plant.browser.new_context(**options) as context:
        page, complaints = context.new_page(), []
        page.on("pageerror", complaints.append)
        page.on("dialog", complaints.append)
        page.on("console", lambda line: "Content Security" in line.text and complaints.append(line))
        page.on("request", lambda r: r.url.startswith(plant.url) or complaints.append(r))
        page.goto(plant.url + path)
        yield page
        assert not complaints


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize(
    ("locale", "ash", "month", "report"),
    [("en-GB", "Clean ash", "Month", "Report"), ("zh-CN", "精煤灰分", "30 天", "报表")],
    ids=["en", "zh"],
)
def test_every_screen_fits_and_is_grey_but_for_trouble(plant, viewport, locale, ash, month, report):
    with tab(plant, "", viewport=viewport, locale=locale) as page:
        expect(page.locator(".tile").first).to_contain_text(ash)
        expect(page.locator(".tile .dead")).to_be_visible()
        assert fits(page) and not page.evaluate(COLOURED)
        page.get_by_text("bank1").click()
        page.get_by_role("link", name=month).scroll_into_view_if_needed()
        place = page.evaluate("window.kept = true, scrollY")
        page.get_by_role("link", name=month).click()
        expect(page.locator("[aria-current]")).to_have_text(month)
        assert page.evaluate("window.kept && scrollY") == pytest.approx(place, abs=60)
        expect(page.locator("figure.tall")).to_contain_text(ash)
        expect(page.locator(".dose .sum")).to_have_count(2)
        assert fits(page) and not page.evaluate(COLOURED)
        page.get_by_role("link", name=report).click()
        expect(page.locator("figure.tall")).to_be_visible()
        assert fits(page)


def send(page, fields, button="Enter", **click):
    for label, text in (fields | {"Your name": HOSTILE, "Password": PASSWORD}).items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name=button).click(**click)
    return expect(page.locator("output"))


def test_a_sample_is_refused_entered_corrected_and_withdrawn_and_its_user_stays_text(plant):
    with tab(plant, "banks/bank1", viewport=PHONE) as page:
        sample = {"Clean ash lab": "10.5", "Feed ash": HOSTILE[:20], "Sampled": "50m"}
        send(page, sample).to_contain_text(f"{HOSTILE[:20]}' is not a number")
        send(page, {"Feed ash": "26,5", "Span of a composite": "2h"}).to_contain_text(
            "The service has feed_ash = 26.5"
        )
        expect(page.get_by_label("Password")).to_be_empty()
        row = page.locator(".entries tr", has_text="26.5")
        expect(row).to_contain_text(HOSTILE)
        row.get_by_role("button").click()
        send(page, {"Clean ash lab": "10.1"}).to_contain_text("It replaces 10.5")
        expect(row.locator("del")).to_have_text(["10.5"])
        assert not page.locator("img").count() and fits(page)
        row.get_by_role("button").click()
        send(page, {}, "Withdraw").to_contain_text("is withdrawn")
        expect(row).to_contain_text("withdrawn")
    assert wait_for(plant.service.stdout, event="lab")["by"] == HOSTILE


def test_no_number_of_clicks_on_enter_confirms_an_outlier(plant):
    with tab(plant, "banks/bank1") as page:
        outlier = {"Clean ash lab": "19.5", "Sampled": "2h"}
        send(page, outlier, click_count=2, delay=150).to_contain_text("tick the box")
        send(page, {}).to_contain_text("tick the box")
        page.get_by_role("checkbox").check()
        send(page, {"Clean ash lab": "19.6"}).to_contain_text("19.6 was not taken")
        page.get_by_role("checkbox").check()
        send(page, {}).to_contain_text("The service has clean_ash_lab = 19.6")


def test_a_hung_service_takes_its_values_off_the_screen_until_it_is_back(plant):
    with tab(plant, "banks/bank1") as page:
        expect(page.locator(".mode")).to_be_visible()
        with frozen(plant.service):
            expect(page.locator("#live .dead")).to_be_visible()
            assert "mL/min" not in page.locator("#live").inner_text()
        expect(page.locator(".mode")).to_be_visible()


def test_so_does_a_lost_connection_and_dosing_goes_on(plant):
    with tab(plant, "banks/bank1") as page:
        expect(page.locator(".mode")).to_have_text("Auto")
        with frozen(plant.server):
            expect(page.locator("#lost")).to_be_visible()
            assert not page.locator(".big:visible").count()
        expect(page.locator("#lost")).to_be_hidden()
        expect(page.locator(".mode")).to_have_text("Auto")


def test_values_are_gone_within_five_seconds_of_the_pages_own_clock(plant):
    with tab(plant, "") as page:
        page.clock.install()
        page.reload()
        expect(page.locator(".mode")).to_be_visible()
        page.context.set_offline(True)
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 4.5)
        assert page.locator("#lost").is_visible() and page.locator(".mode").is_hidden()


def test_without_its_script_the_page_never_looks_live(plant):
    with tab(plant, "", java_script_enabled=False) as page:
        assert page.locator("#lost").is_visible() and page.locator(".mode").is_hidden()


def test_another_site_can_neither_read_post_nor_frame(plant, tmp_path):
    fields = {"name": HOSTILE, "password": PASSWORD, "ash.feed_ash": "25", "sampled": "now"}
    (tmp_path / "index.html").write_text(f'<iframe src="{plant.url}"></iframe><form method="post">')
    serve = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), serve) as site, plant.browser.new_page() as page:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
        assert not page.frames[1].locator(".tile").count()
        assert not page.evaluate("url => fetch(url).then(() => true, () => false)", plant.url)
        post = """([action, fields]) => {
            for (const [name, value] of Object.entries(fields))
                document.forms[0].append(
                    Object.assign(document.createElement("input"), {name, value}));
            Object.assign(document.forms[0], {action}).submit();
        }"""
        page.evaluate(post, [plant.url + "banks/bank1/lab", fields])
        expect(page.locator("body")).to_have_text(re.compile("Other web sites may only link"))
