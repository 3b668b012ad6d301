import pytest

from flotdose.errors import InputError
from flotdose.settings.schema import Settings
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.frames import frames

SETTINGS = Settings(
    control={"strategy": "paper"},
    signals={"feed_flow": {}, "clean_ash": {"delay_s": 180}, "tailings_ash": {}},
    reagents={"frother": {"max": 500, "max_change_per_min": 10}},
)
START = 1_799_913_600  # 2027-01-14 08:00


def feed(header="", cells=("",) * 10):
    rows = [f"2027-01-14 08:{minute:02},600,100,{cell}\n" for minute, cell in enumerate(cells)]
    return f"time,Feed flow,Frother,{header}\n" + "".join(rows)


def assays(history, **section):
    """Each result as its value, and the minutes at which it shows and was sampled."""
    shown = [
        (frame.time, frame.readings.get("clean_ash"))
        for frame in frames(history, HistoryConfig(**section), SETTINGS)
    ]
    return [(r.value, (at - START) / 60, (r.sampled - START) / 60) for at, r in shown if r]


def test_a_result_shows_only_once_it_was_reported(read):
    history = read(feed(), "time,Clean ash\n2027-01-14 08:04:30,10.5\n2027-01-14 08:08,10.9\n")
    assert assays(history) == [(10.5, 5, 1.5), (10.9, 8, 5)]
    assert assays(history, stamps={"clean_ash": "sampled"}) == [(10.5, 8, 4.5)]


def test_a_sampling_time_column_is_passed_on(read):
    lab = "Sampled,Reported,Clean ash\n2027-01-14 07:15,2027-01-14 08:02,10.5\n"
    assert assays(read(feed(), lab), sampled={"clean_ash": "Sampled"}) == [(10.5, 2, -45)]


def test_a_held_tag_gives_one_result_for_each_change(read):
    history = read(feed("Clean ash", [10, 10, 10, 10, 10.4, 11, 11, 11, 11, 11]))
    assert [result[:2] for result in assays(history)] == [(10, 0), (11, 5)]


def test_a_held_tag_is_new_when_its_sampling_time_changes(read):
    cells = ["10,2027-01-14 07:00"] * 5 + ["10,2027-01-14 08:00"] * 5
    history = read(feed("clean_ash,clean_ash_sampled", cells))
    assert assays(history) == [(10, 0, -60), (10, 5, 0)]


def test_ash_that_a_spreadsheet_holds_as_a_fraction_is_in_percent(read):
    assert assays(read(feed("Clean ash", [0.105])))[0][0] == pytest.approx(10.5)


def test_a_bad_reading_is_bad_and_never_zero(read):
    history = read(feed().replace("08:03,600", "08:03,Comm Fail"))
    flows = [f.readings["feed_flow"].value for f in frames(history, HistoryConfig(), SETTINGS)]
    assert flows[2:5] == [600, None, 600]


def test_rows_tell_who_dosed_and_can_be_cut_short(read):
    history = read(feed("auto", ["0", "", "", "1", "", "", "", "", "0", ""]))
    taken = frames(history, HistoryConfig(), SETTINGS, before=START + 9 * 60, last_rows=7)
    assert [frame.auto for frame in taken] == [False] + [True] * 5 + [False]


@pytest.mark.parametrize(
    ("name", "message"),
    [("Frother (L/h)", "in L/h, but the config has frother in mL/min"), ("Oil", "Feed flow, Oil")],
)
def test_a_dose_in_another_unit_or_no_dose_is_refused(read, name, message):
    with pytest.raises(InputError, match=message):
        frames(read(feed().replace("Frother", name)), HistoryConfig(), SETTINGS)
