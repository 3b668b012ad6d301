"""A layout is decided once. After that, no change of the values changes how a file is read."""

import json

import pytest

from flotdose.errors import InputError
from flotdose_adapters.config.load import load_config
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.reader import read_configured
from flotdose_adapters.history.series import iso
from tests.processes import invoked


@pytest.fixture
def later(read, tmp_path):
    """Reads a later export as the service does, by the layout of the first."""

    def later(first, second):
        layout = read(first).layout
        (path := tmp_path / "file0.csv").write_text(second)
        return read_configured(HistoryConfig(files=[path], layout=layout, time_zone="UTC")).series

    return later


def test_what_the_first_export_showed_holds_where_the_next_does_not_show_it(later):
    header = "Date;Time;Ort;ash;flow;Quality\n"
    first = "".join(
        f"14/01/2027;{hour}:00;{place};10,5;1.204;0\n" for hour in (8, 20, 2) for place in "NS"
    )
    second = "02/03/2027;2:00;N;11;1.204;0\n02/03/2027;3:00;N;99;9;4\n02/03/2027;4:00;N;99;9;4\n"
    series = later(header + first, header + second)
    assert {name: (iso(*each.times), *each.values) for name, each in series.items()} == {
        "N ash": ("2027-03-03T02:00:00Z", 11),
        "N flow": ("2027-03-03T02:00:00Z", 1204),
    }


def test_titles_and_the_dates_across_the_top_may_change(later):
    series = later(
        "Item,2027-01-14,2027-01-15\nash,10,11\n",
        "Lab\nPrinted later\nItem,2027-02-14,2027-02-15,2027-02-16\nash,12,13,14\n",
    )
    assert series["ash"].values.tolist() == [12, 13, 14]


FIRST = "time,flow,ash\n2027-01-14 08:00,600,10\n"
SWAPPED = "time,ash,flow\n2027-01-14 09:00,10,600\n"


@pytest.mark.parametrize(("second", "place"), [(SWAPPED, "csv"), (FIRST + SWAPPED, "line 3")])
def test_the_service_refuses_a_header_that_its_layout_lacks(later, second, place):
    with pytest.raises(InputError, match=f"{place}: history.layout has no table with this header"):
        later(FIRST, second)


def test_a_config_without_a_layout_is_told_how_to_get_one(tmp_path):
    (path := tmp_path / "a.csv").write_text(FIRST)
    assert "flotdose inspect" in read_configured(HistoryConfig(files=[path])).notes[-1]


def test_init_stores_what_the_options_said_as_a_layout(tmp_path):
    example, config = tmp_path / "past.csv", tmp_path / "bank.toml"
    invoked("example", example)
    options = "--clean-ash", 10.5, "--tag-column", "none", "--header-row", 2
    assert invoked("init", example, "-o", config, *options).exit_code == 0
    section = load_config(config).history
    assert section.tag_column is None and section.layout.tables["1"].values.keys() == {"time"}
    assert not read_configured(section).notes
    with pytest.raises(ValueError, match="tag_column only steers a guess"):
        HistoryConfig(layout=section.layout, tag_column="none")


def test_options_and_an_edited_layout_overrule_any_part_of_the_guess(tmp_path):
    path, edited = tmp_path / "a.csv", tmp_path / "layout.toml"
    path.write_text(
        "t,a,b,c\nwhen,flow,ash,k\n2027-01-14 08:00,6,1,0\n2027-01-14 09:00,7,2,0\n"
        "2027-01-14 10:00,9,9,5\n"
    )

    def counts(*options):
        signals = json.loads(invoked("inspect", path, "--json", *options).stdout)["signals"]
        return {name: each["count"] for name, each in signals.items()}

    assert counts() == {"flow": 3, "ash": 3, "k": 3}
    assert counts("--header-row", 1) == {"a": 3, "b": 3, "c": 3}
    assert counts("--value-column", "ash", "--quality-column", "k") == {"ash": 2}
    shown = invoked("inspect", path).stdout.partition("layout:")[2]
    edited.write_text(shown.replace('["flow", "ash", "k"]', '["flow"]'))
    assert counts("--layout", edited) == {"flow": 3}
    edited.write_text(shown.replace('["flow", "ash", "k"]', '["flux"]'))
    assert "its layout names 'flux'" in invoked("inspect", path, "--layout", edited).stderr
    edited.write_text(shown.replace("header =", "heder ="))
    assert "tables.1.header" in invoked("inspect", path, "--layout", edited).stderr
