from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from flotdose.errors import InputError
from flotdose_adapters.history.series import iso


def table(stamps):
    return "time;flow\n" + "".join(f"{stamp};{number}\n" for number, stamp in enumerate(stamps))


def times(history):
    return [iso(time) for time in history.series["flow"].times]


@pytest.mark.parametrize(
    "stamp",
    [
        "2027-01-14T13:30:00Z",
        "2027-01-14 21:30:00+08:00",
        "2027-01-14T08:30:00.000-0500",
        "2027/1/14 13:30",
        "14.01.2027 13:30:00,000",
        "1/14/2027 1:30:00 PM",
        "14-Jan-27 13:30:00",
        "Thursday, January 14, 2027 1:30 pm",
        "2027-01-14 13:30:00 CET",
        "2027年1月14日 下午1时30分",
        "20270114133000",
        "202701141330",
        "20270114 133000",
        "20270114T133000Z",
        "2027.01.14 13.30",
        "2027-01-14_13-30-00",
        "14/01/2027 13h30",
        "14-JAN-27 01.30.00.000000 PM",
        "13:30:00 14/01/2027",
        "Thu Jan 14 13:30:00 2027",
        "DT#2027-01-14-13:30:00.000",
        "Thu Jan 14 2027 21:30:00 GMT+0800 (China Standard Time)",
        "Thu, 14 Jan 2027 13:30:00 GMT",
        "2027-01-14 21:30:00 +0800 CST",
        "2027-01-14T14:30:00+01:00[Europe/Warsaw]",
        "January 14th, 2027 13:30",
        "14JAN2027 13:30",
        "2027年1月14日13点半",
        "46401,5625",
        "1799933400",
        "1799933400000",
    ],
)
def test_ways_to_write_a_time(read, stamp):
    assert times(read(table([stamp]))) == ["2027-01-14T13:30:00Z"]


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("date;time", "2027-01-14;8:00-10:00", ";10:00-12:00"),
        ("date;time", "2027-01-14;8:00～10:00", ";10:00～12:00"),
        ("date;time", "2027-01-14;0800", "2027-01-14;1000"),
        ("date;time", "2027-01-14;0.333333", "2027-01-14;0.416667"),
        ("date;time", "2027-01-14;8.00", "2027-01-14;10.00"),
        ("date;time", "2027-01-14;8 am", "2027-01-14;10 AM"),
        ("date;time", "2027-01-14;8h", "2027-01-14;10h00"),
        ("date;time", "2027-01-14;8:00", "2027-01-14;10.00"),
        ("date;time", "2027-01-14;080000", "2027-01-14;100000"),
        ("日期;时间", "2027.1.14;8点", ";上午10点"),
        ("date;hour", "2027-01-14;8", "2027-01-14;10"),
        ("year;month;day;hour;minute", "2027;1;14;8;0", ";;;10;0"),
        ("year;month;day;hour", "2027;1;14;8", ";;;10"),
        ("start;time", "2027-01-01 0:00;2027-01-14 8:00", "2027-01-01 0:00;2027-01-14 10:00"),
        ("time", "2027-01-14T03:00-05:00", "2027-01-14T06:00-04:00"),
    ],
)
def test_ways_to_give_the_time_of_day(read, header, first, second):
    history = read(f"{header};flow\n{first};600\n{second};610\n")
    assert list(history.series) == ["flow"]
    assert times(history) == ["2027-01-14T08:00:00Z", "2027-01-14T10:00:00Z"]


def test_the_letters_of_a_zone_are_not_passed_over_in_silence(read):
    text = table(["2027-01-14 08:00 CST"])
    assert "CST names no certain zone" in read(text).notes[0]
    assert not read(text, time_zone="Asia/Shanghai").notes


def test_midnight_in_its_three_spellings(read):
    stamps = ["2027-01-14", "2027-01-15 12:00 AM", "2027-01-15 24:00"]
    assert times(read(table(stamps))) == [f"2027-01-{day}T00:00:00Z" for day in (14, 15, 16)]


def test_an_impossible_time_is_left_out_and_counted(read):
    history = read(table(["2027-01-14 08:00", "2027-02-30 08:00", "2027-01-14 25:00", "soon"]))
    assert history.series["flow"].left_out == {"no valid time": 3}


def test_counters_and_elapsed_seconds_are_no_dates(read):
    assert not read(table(range(0, 100_000, 1000))).timed
    history = read("time,runtime,flow\n2027-01-14 08:00,45000,5\n")
    assert times(history) == ["2027-01-14T08:00:00Z"]


def test_one_late_date_settles_the_order_of_all(read):
    assert times(read(table(["01/02/2027", "13/02/2027"])))[0].startswith("2027-02-01")
    assert times(read(table(["01/02/2027", "01/13/2027"])))[0].startswith("2027-01-02")


@pytest.mark.parametrize("stamps", [["01/02/2027 08:00"], ["01/02/2027", "01/03/2027"]])
def test_an_ambiguous_file_asks_for_the_order(read, stamps):
    with pytest.raises(InputError, match=r"'01/02/2027' is ambiguous.*--date-order"):
        read(table(stamps))
    assert times(read(table(stamps), date_order="dmy"))[0].startswith("2027-02-01")
    assert times(read(table(stamps), date_order="mdy"))[0].startswith("2027-01-02")


def test_readings_that_run_past_midnight_show_the_order_and_say_so(read):
    history = read(table(["01/02/2027 23:59"]), table(["02/02/2027 00:00"]))
    assert times(history) == ["2027-02-01T23:59:00Z", "2027-02-02T00:00:00Z"]
    assert "Read as dmy" in history.notes[0]


def test_another_kind_of_file_does_not_settle_the_order(read):
    with pytest.raises(InputError, match="ambiguous"):
        read(table(["01/02/2027"]), "sampled,ash\n13/02/2027,10.5\n")


def local_stamps(start, step_min):
    moments = [start + timedelta(minutes=minute) for minute in range(0, 300, step_min)]
    return [f"{moment.astimezone(ZoneInfo('Europe/Warsaw')):%F %T}" for moment in moments]


AUTUMN, SPRING = datetime(2026, 10, 24, 23, tzinfo=UTC), datetime(2026, 3, 28, 23, tzinfo=UTC)


@pytest.mark.parametrize("start", [AUTUMN, SPRING])
@pytest.mark.parametrize("step_min", [7, 60])
@pytest.mark.parametrize("direction", [1, -1])
def test_local_time_runs_evenly_through_a_change_of_clocks(read, start, step_min, direction):
    stamps = local_stamps(start, step_min)[::direction]
    flow = read(table(stamps), time_zone="Europe/Warsaw").series["flow"]
    assert flow.times[0] == start.timestamp()
    assert set(np.diff(flow.times)) == {60 * step_min}
    assert set(np.diff(flow.values)) == {direction}


def test_each_tag_of_a_long_table_passes_the_autumn_hour_itself(read):
    rows = [f"{tag},{stamp},1\n" for tag in "ab" for stamp in local_stamps(AUTUMN, 20)]
    history = read("tag,time,value\n" + "".join(rows), time_zone="Europe/Warsaw")
    assert set(np.diff(history.series["b"].times)) == {1200}


def test_without_a_zone_the_autumn_hour_loses_nothing_and_is_remarked(read):
    history = read(table(local_stamps(AUTUMN, 20)))
    assert len(history.series["flow"].values) == 15
    assert "--time-zone" in history.notes[0]


@pytest.mark.parametrize(
    ("stamps", "option"),
    [
        (["2027-01-14 02:00"] * 2 + ["2027-01-14 03:00"], "--tag-column"),
        (["2027-01-14"] * 2, "--time-column"),
    ],
)
def test_other_repeated_stamps_are_not_blamed_on_daylight_saving(read, stamps, option):
    (note,) = read(table(stamps)).notes
    assert option in note and "daylight" not in note


@pytest.mark.parametrize("cuts", [[6], [4], [7], [3, 6, 9]])
@pytest.mark.parametrize("other_name", ["flow", "Flow"])
def test_the_autumn_hour_may_be_spread_over_files(read, cuts, other_name):
    stamps = local_stamps(AUTUMN, 20)
    files = [table(stamps[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    files[-1] = files[-1].replace("flow", other_name)
    (flow,) = read(*files, time_zone="Europe/Warsaw").series.values()
    assert np.diff(flow.times).tolist() == [1200] * 14


def test_a_stamp_without_an_offset_is_in_this_computers_zone(read, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    history = read("time,a\n2027-01-14T00:00Z,1\n", "time,b\n2027-01-14 08:00,2\n")
    assert history.series["a"].times == history.series["b"].times
    assert "Asia/Shanghai" in history.assumed()[0]
    assert not read("time,a\n2027-01-14T00:00Z,1\n").assumed()
    assert not read("time,b\n2027-01-14 08:00,2\n", time_zone="UTC").assumed()
