"""Files from real historians. The expected figures come from the csv module, or from the notes
that came with the files."""

import csv
from collections import defaultdict
from statistics import fmean

import pytest

from flotdose_adapters.history.reader import read_history
from flotdose_adapters.history.series import iso


@pytest.mark.parametrize(
    ("name", "separator", "columns", "start", "end"),
    [
        ("wincc_long_multitag", ";", (0, 2), "2025-11-10T00:00:57Z", "2025-11-11T12:42:57Z"),
        ("ifix_long_influent_flow", ",", (0, 2), "2019-08-29T15:32:07Z", "2019-08-29T16:31:53Z"),
        ("cn_flotation_long_poll", ",", (1, 2), "2025-10-16T16:50:24Z", "2025-10-16T16:53:25Z"),
    ],
)
def test_long_exports(shared_data, name, separator, columns, start, end):
    path = shared_data / "exports" / f"{name}.csv"
    expected = defaultdict(list)
    _, *rows = csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=separator)
    for row in rows:
        tag, value = (row[index] for index in columns)
        if value != "-9999" and row[3:4] in ([], ["1"]):
            expected[tag].append(float(value.replace(",", ".")))
    series = read_history([path]).series
    assert {tag: len(each.values) for tag, each in series.items()} == {
        tag: len(values) for tag, values in expected.items()
    }
    for tag, values in expected.items():
        assert series[tag].values.mean() == pytest.approx(fmean(values))
    assert iso(min(each.times[0] for each in series.values())) == start
    assert iso(max(each.times[-1] for each in series.values())) == end


def test_pi_workbook_with_three_header_rows_and_a_time_per_tag(shared_data):
    series = read_history([shared_data / "exports" / "pi_wide_paa_dosing.xlsx"]).series
    pump, lab = series["North PAA Dosing Pump Flow"], series["North Final Effluent E. coli"]
    assert (len(pump.values), pump.unit) == (12_148, "gpm")
    assert (iso(lab.times[0]), lab.values[0]) == ("2018-12-06T11:44:00Z", 104)


@pytest.mark.parametrize(
    ("name", "columns", "rows"),
    [("iron_flotation_hourly.csv", 23, 3948), ("debutanizer.txt", 8, 2394)],
)
def test_whole_tables(shared_data, name, columns, rows):
    series = read_history([shared_data / name]).series
    assert [len(each.values) for each in series.values()] == [rows] * columns
