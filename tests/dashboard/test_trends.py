import re

import numpy as np
import pytest

from flotdose.intake.window import Row
from flotdose_adapters.dashboard.screens import SPANS_H
from flotdose_adapters.journal.database import JOURNAL, opened
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.journal.records import Assayed, Decided, Estimated
from flotdose_adapters.journal.trend import LOAD, POINTS, Trend
from flotdose_adapters.reports.charts import of_journal
from tests.journal.bank import HOUR, START, Bank


@pytest.fixture
def trend_of(tmp_path):
    """The service ran for the first 6 and the last 6 hours of a day. One assay was corrected."""
    bank = Bank(tmp_path, signals__clean_ash_lab={})
    records = [
        Assayed(START + late, "clean_ash_lab %", ash, START) for late, ash in ((9, 19), (99, 11))
    ]
    for minute in [*range(360), *range(1080, 1440)]:
        time = START + 60 * minute
        feed = {
            "feed_flow m3/h": 600 * (minute % 2),
            "feed_concentration g/l": 200 - 120 * (minute % 2),
        }
        records += [
            Row(
                time, {"frother ml/min": 100 + minute % 3, "collector l/h": 40} | feed, False, True
            ),
            Decided(time, "auto", "", "recipe", 10.0, 1, {}, []),
            Estimated(time, 10.25, None, None),
        ]
        if minute % 2:
            records.append(Assayed(time, "tailings_ash %", 60, time))
        records.append(Assayed(time + 1, "tailings_ash %", 40 if minute == 7 else 60, time + 1))
    with opened(tmp_path / JOURNAL, create=True) as database:
        database.add(records)
    with opened(tmp_path / JOURNAL) as database:
        end, ledger = START + 24 * HOUR, Ledger(tmp_path, bank.config)
        yield lambda hours: Trend(database, ledger, end - hours * HOUR, end)


def test_means_gaps_corrections_and_other_units(trend_of):
    trend = trend_of(24)
    rows = trend.rows()
    assert rows["frother"][:480] == pytest.approx(
        [101] * 120 + [np.nan] * 240 + [101] * 120, nan_ok=True
    )
    assert np.isnan(rows["collector"]).all()
    assert np.concatenate(trend.samples("clean_ash_lab")).tolist() == [START, 11]


def test_a_line_stands_at_its_value_and_breaks_where_the_service_was_down(trend_of):
    ash = of_journal(trend_of(24)).charts[0]
    assert [text for _, text in ash.ticks] == ["9.5", "10", "10.5", "11"]
    paths = {each.style: each.path for each in ash.series}
    assert paths["lab"] == "M0.00 0.0h0"
    morning, evening = (
        np.array(run.split(), float) for run in re.findall("M(.*?)h0", paths["estimate"])
    )
    assert {*morning[1::2], *evening[1::2]} == {50}
    assert (morning[-2], evening[0]) == pytest.approx((25, 75), abs=0.2)
    assert ash.band.startswith("M0.00 100.0 25.00 100.0 25.00 33.3 0.00 33.3z")


def test_tonnage_is_the_mean_of_products_and_one_far_result_among_many_shows(trend_of):
    assert np.nanmean(trend_of(168).rows()[LOAD]) == pytest.approx(24, abs=0.5)
    tailings = next(each for each in of_journal(trend_of(168)).charts if "Tailings" in each.title)
    assert tailings.ticks[0][1] == "40"
    assert tailings.series[0].path.count("V100.0") == 1


@pytest.mark.parametrize("hours", SPANS_H)
def test_every_span_has_few_points_and_legible_ticks(trend_of, hours):
    assert len(trend_of(hours).time) <= POINTS + 1
    assert 3 <= len(of_journal(trend_of(hours)).time_ticks) <= 7
