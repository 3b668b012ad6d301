import re

import pytest

from flotdose.intake.window import Row
from flotdose_adapters.journal.database import opened
from flotdose_adapters.journal.records import Alarmed, Assayed, Decided, Remembered
from tests.journal.bank import HOUR, START, Bank
from tests.processes import invoked

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def bank(tmp_path):
    """48 t/h. Three hours in manual about 1 point off target, one not running, four in auto."""
    bank = Bank(tmp_path)
    records = [Alarmed(START + 5 * HOUR, "link_down", "mqtt", HOSTILE, True)]
    for minute in [*range(180), *range(240, 480)]:
        time, manual = START + 60 * minute, minute < 180
        feed = {"feed_concentration g/l": 80, "feed_flow m3/h": 600}
        doses = {"frother ml/min": 120 if manual else 100, "collector ml/min": 700}
        alarms = ["link_down mqtt"] if 300 <= minute < 310 else []
        records += [
            Row(time, feed | doses, manual, True),
            Decided(time, "ready" if manual else "auto", "why", "recipe", 10.0, 1, doses, alarms),
            Assayed(time, "clean_ash %", 10 + manual + 0.01 * (minute // 60 % 2), time),
        ]
    bank.directory.mkdir()
    with opened(bank.journal, create=True) as database:
        database.add([*records, Remembered(START + 8 * HOUR, {})])
    return bank


def report(bank, *options):
    page = bank.path.with_name("page.html")
    done = invoked("report", bank.path, "-o", page, *options)
    if done.exit_code:
        return done.stderr
    html = page.read_text("utf-8")
    assert HOSTILE not in html
    return " ".join(re.sub(r"<svg.*</svg>|<[^>]*>", " ", html, flags=re.S).split())


def test_the_figures_are_those_worked_out_by_hand(bank):
    text = report(bank)
    assert "In auto for 50% of the period" in text
    assert "in spec for 57% of the 7.0 h" in text
    kg = (120 * 180 + 100 * 240) * 0.83 / 1000
    assert f"frother 108.6 mL/min {1000 * kg / (7 * 48):.4g} {kg:.4g}" in text
    assert "on 336 t of dry solids" in text
    assert "Nothing to compare" in text  # A shift that is partly in auto has no partner.
    assert "link_down mqtt 1 10" in text and "not running 0.99" in text


def test_a_period_counts_only_what_lies_in_it(bank):
    text = report(bank, "--since", "2026-01-01T05:05Z", "--until", "2026-01-01T06:05Z")
    assert "In auto for 100%" in text and "on 48 t of" in text and "Nothing to compare" in text
    assert "link_down mqtt 0 5 before" in text


def test_a_period_in_which_the_service_was_not_running(bank):
    assert "In auto for 0%" in report(
        bank, "--since", "2026-01-01T03:10Z", "--until", "2026-01-01T03:20Z"
    )


def test_a_plant_with_no_target_and_no_known_units(bank):
    bank.configure(
        control__strategy="paper",
        target=None,
        signals={"入料": {"unit": HOSTILE}},
        reagents={"amine": {"max": 9, "max_change_per_min": 1, "unit": "strokes"}},
        control__write=False,
        mqtt=None,
    )
    assert "amine – strokes – –" in report(bank)


def test_refusals(bank):
    assert "holds nothing of that period" in report(bank, "--since", "2026-02-01")
    assert "ends before it starts" in report(bank, "--since", "1h", "--until", "2h")
    bank.path.with_name("page.html").write_text("mine")
    assert "--force" in report(bank) and bank.path.with_name("page.html").read_text() == "mine"
    bank.journal.write_text("no database" * 100)
    assert "is damaged" in report(bank, "--force")
    bank.journal.unlink()
    assert "has not yet run" in report(bank, "--force")


@pytest.mark.parametrize("command", ["report", "export"])
def test_not_even_force_replaces_the_config_or_the_journal(bank, command):
    for precious in (bank.path, bank.journal):
        content = precious.read_bytes()
        assert "reads" in invoked(command, bank.path, "-o", precious, "--force").stderr
        assert precious.read_bytes() == content


@pytest.fixture
def priced(tmp_path):
    """A day by hand and a day in auto, at 48 t/h. Auto's ash is higher, and so is its tailings."""
    prices = {f"reagents__{name}__price_per_kg": 2.0 for name in ("frother", "collector")}
    target = {"clean_ash": 10.0, "clean_coal_price_per_t": 100, "currency": "CNY"}
    bank = Bank(tmp_path, target=target, **prices)
    values = {"feed_concentration g/l": 80, "feed_flow m3/h": 600}
    doses = {"frother ml/min": 100, "collector ml/min": 700}

    def records(minutes, manual, clean, tailings):
        for minute in minutes:
            time, wobble = START + 60 * minute, 0.1 * (minute // 100 % 2) - 0.05
            target = 10.2 if minute == 2879 else 10.0
            yield Row(time, values | doses, manual, True)
            yield Decided(time, "ready" if manual else "auto", "", "recipe", target, 1, doses, [])
            yield Assayed(time, "clean_ash %", clean, time)
            yield Assayed(time, "feed_ash %", 25, time)
            yield Assayed(time, "tailings_ash %", tailings + wobble, time)

    bank.directory.mkdir()
    with opened(bank.journal, create=True) as database:
        database.add([*records(range(1440), True, 9.5, 53), Remembered(START + 48 * HOUR, {})])
        database.add(records(range(1440, 2880), False, 10.0, 60))
    with opened(bank.directory / "history.sqlite", create=True) as database:
        database.add(records(range(-9000, -6000, 15), True, 10.0, 50))
    return bank


def test_yield_and_value_are_those_worked_out_by_hand(priced):
    text = report(priced, "--since", "2026-01-01T00:00Z")
    # At the mean ash of 9.75, tailings would have been 59 in auto, and 49 before installation.
    assert f"differed by an estimated {100 * (34 / 49.25 - 24 / 39.25):+.2f}" in text
    assert "could rise by 0.50 points" in text and "CNY a day" in text
    assert re.search(r"Target changes change from, % to, % \S+ \S+ 10 10.2", text)
