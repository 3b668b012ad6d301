import time

import pytest

from flotdose.intake.window import Row
from flotdose.settings.schema import Settings
from flotdose_adapters.journal.database import opened, prune
from flotdose_adapters.journal.records import Assayed, Configured, Decided, Remembered
from tests.journal.bank import START, Bank
from tests.reports.test_shift import report

PRICES = {f"reagents__{name}__price_per_kg": 2.0 for name in ("frother", "collector")}
TARGET = {"clean_ash": 10.0, "clean_coal_price_per_t": 100, "currency": "CNY"}
COST = 637.4  # of a shift: 800 mL/min at 0.83 g/mL and 2 a kilogram


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


class Journal:
    """A bank at 48 t/h, or 384 t a shift, whose records are written by hand."""

    def __init__(self, folder):
        self.bank, self.now, self.records = Bank(folder), START, []

    def configure(self, **changes):
        self.bank.configure(**{"target": {**TARGET}, **PRICES} | changes)
        stored = self.bank.config.model_dump(mode="json", include=set(Settings.model_fields))
        self.records.append(Configured(self.now, stored))

    def run(self, hours=8, clean=10.0, tailings=60.0, feed=25.0, auto=True, lab=None, **row):
        values = {"feed_concentration g/l": 80, "feed_flow m3/h": 600}
        values |= {"frother ml/min": 100, "collector ml/min": 700}
        values |= {f"{name} t/h": value for name, value in row.items()}
        target = self.bank.config.target.clean_ash
        for minute in range(60 * hours):
            mode = "auto" if auto else "ready"
            self.records.append(Row(self.now, values, not auto, True))
            self.records.append(Decided(self.now, mode, "", "recipe", target, 1, {}, []))
            assays = {"clean_ash": clean, "tailings_ash": tailings} if minute % 10 == 0 else {}
            assays |= {"feed_ash": feed, "clean_ash_lab": lab} if minute == 0 else {}
            self.records += [
                Assayed(self.now, f"{n} %", v, self.now) for n, v in assays.items() if v
            ]
            self.now += 60

    def report(self, since="2026-01-01T00:00Z"):
        self.bank.directory.mkdir(exist_ok=True)
        with opened(self.bank.journal, create=True) as database:
            database.add([*self.records, Remembered(self.now, {})])
        self.records = []
        return report(self.bank, "--since", since, "--force")


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path)


def line(text, title):
    """auto, tonnes, ash, in spec, yield, difference, coal, cost and value."""
    table = text[text.index("Yield and value") :]
    return table[table.index(title) + len(title) :].split()[:9]


def money(text, title):
    return float(line(text, title)[-1].replace(",", ""))


def test_an_unsteady_feed_is_still_time_in_auto(journal):
    journal.configure()
    journal.run()
    journal.records[1] = journal.records[1]._replace(settled=False)
    assert line(journal.report(), "01 00:00")[0] == "100"


def test_a_shift_over_the_limit_is_worth_no_more_than_any_in_spec(journal):
    journal.configure()
    for clean in (10.0, 9.5, 12.07):
        journal.run(clean=clean, tailings=60 + 4 * (clean - 10))
    text = journal.report()
    assert line(text, "01 00:00")[:5] == ["100", "384", "10", "100", "70"]
    assert money(text, "01 00:00") == pytest.approx(384 * 0.7 * 100 - COST, abs=1)
    assert money(text, "01 16:00") < money(text, "01 00:00") and "net value, CNY" in text
    assert money(text, "01 16:00") <= money(text, "01 08:00")


def test_the_highest_penalty_that_a_shift_passes_counts(journal):
    journal.configure(target=TARGET | {"penalties": [[10.5, 10], [11, 30]]})
    for clean in (10.5, 10.6, 11.1):
        journal.run(clean=clean, tailings=(25 - 0.7 * clean) / 0.3)
    text = journal.report()
    for start, price in (("00:00", 100), ("08:00", 90), ("16:00", 70)):
        assert money(text, f"01 {start}") == pytest.approx(384 * 0.7 * price - COST, abs=1)


@pytest.mark.parametrize("lacking", ["target__currency", "reagents__frother__price_per_kg"])
def test_there_is_no_money_without_a_currency_and_every_price(journal, lacking):
    journal.configure(**{lacking: None})
    journal.run()
    text = journal.report()
    assert "No money is shown" in text and "net value" not in text and "26,2" not in text


def test_the_past_keeps_its_tolerance_and_prices_even_when_pruned(journal):
    journal.configure()
    journal.run(hours=16, clean=10.4, tailings=(25 - 0.7 * 10.4) / 0.3)
    journal.configure(target=TARGET | {"tolerance": 0.3, "clean_coal_price_per_t": 200})
    journal.run(clean=10.2, tailings=(25 - 0.7 * 10.2) / 0.3)
    journal.report()
    with opened(journal.bank.journal) as database:
        prune(database, journal.bank.config, 0.8)
    text = journal.report("2026-01-01T08:00Z")
    assert "in spec for 100%" in text
    for start, price in (("01 08:00", 100), ("01 16:00", 200)):
        assert money(text, start) == pytest.approx(384 * 0.7 * price - COST, abs=1)


def test_yield_is_a_range_until_feed_ash_is_assayed_or_the_coal_weighed(journal):
    journal.configure(signals__clean_solids={}, control__write=False)
    journal.run(feed=None)
    assert line(journal.report(), "01 00:00")[4] == "50–90"
    journal.run(feed=None, tailings=None, clean_solids=28.8)
    assert line(journal.report(), "01 08:00")[4] == "60"
    journal.run(feed=30.5)
    text = journal.report()
    assert [line(text, f"01 {start}")[4] for start in ("00:00", "08:00")] == ["59", "60"]


def test_the_analyser_is_corrected_to_the_lab(journal):
    journal.configure()
    journal.run(clean=10.8, lab=10.1)
    assert "in spec for 100% of the 8.0 h with feed and a fresh result. It averaged 10.10" in (
        journal.report()
    )


def test_grades_are_reported_apart_by_the_configured_shifts(journal):
    grades = {
        "coking": {"clean_ash": 10, "clean_coal_price_per_t": 100},
        "low-ash": {"clean_ash": 9, "clean_coal_price_per_t": 150},
    }
    for name, clean, hours in (("coking", 10, 10), ("low-ash", 9, 14)):
        target = {"currency": "CNY", "grade": name}
        journal.configure(grades=grades, target=target, shifts__starts=["19:30", "7:30"])
        journal.run(hours, clean, (25 - 0.7 * clean) / 0.3)
    text = journal.report()
    assert money(text, "low-ash") == pytest.approx(14 * (48 * 0.7 * 150 - COST / 8), abs=1)
    tonnes = {"31 19:30 coking": "360", "01 07:30 coking": "120", "01 10:00 low-ash": "456"}
    assert {title: line(text, title)[1] for title in tonnes} == tonnes
    assert "Grade changes change from to 2026-01-01 10:00 coking low-ash" in text


def test_shifts_of_one_grade_are_paired_at_equal_ash(journal):
    grades = {"a": {"clean_ash": 10}, "b": {"clean_ash": 9}}
    for grade, auto, clean in (("a", True, 10), ("b", False, 9), ("a", False, 9.5)):
        journal.configure(grades=grades, target={"grade": grade})
        journal.run(clean=clean, tailings=60 if auto else 53, auto=auto)
    text = journal.report()
    assert "Pairs: 1. Shifts without a partner: 1." in text
    assert "distance of clean ash from target, points 0.00 0.50 -0.50" in text
    # At equal ash, tailings in manual would have been 55: (55 - 25) / 45.
    assert "yield at equal ash, % 70.00 66.67" in text
