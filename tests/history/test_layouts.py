"""However a file is laid out or saved, the same readings come out."""

import numpy as np
import pytest

from flotdose.errors import InputError
from flotdose_adapters.history.names import map_signals
from flotdose_adapters.history.series import iso

A, B, C = "2027-01-14 08:00", "2027-01-14 08:01", "2027-01-14 08:02"
WIDE = f"time,flow,ash\n{A},1204.5,10.7\n{B},998,10.5\n"


def contents(history):
    return {
        name: [(iso(time)[11:16], value) for time, value in zip(s.times, s.values, strict=True)]
        for name, s in history.series.items()
    }


EXPECTED = {
    "flow": [("08:00", 1204.5), ("08:01", 998)],
    "ash": [("08:00", 10.7), ("08:01", 10.5)],
}
SAME = {
    "plain": WIDE,
    "times across": f"Lab sheet,,\ntime,{A},{B}\nflow,1204.5,998\nash,10.7,10.5\n",
    "tabs": WIDE.replace(",", "\t"),
    "semicolons and decimal commas": WIDE.replace(",", ";").replace(".", ","),
    "quoted decimal commas": f'time,flow,ash\n{A},"1.204,5","10,7"\n{B},998,"10,5"\n',
    "thousands": WIDE.replace("1204.5", '"1,204.5"'),
    "aligned with spaces": WIDE.replace(",", "   "),
    "single spaces": WIDE.replace(",", " "),
    "old line ends": WIDE.replace("\n", "\r"),
    "byte order mark": WIDE.encode("utf-8-sig"),
    "UTF-16": WIDE.encode("utf-16"),
    "titles": "Bank 1, flotation\n2027\nExported:,2027-02-01\nRows,2\n\n" + WIDE,
    "separator line": "sep=,\n" + WIDE,
    "group names": ",Inputs,Results\n" + WIDE,
    "units row": WIDE.replace("ash\n", "ash\n,m3/h,%\n"),
    "units row of letters": WIDE.replace("ash\n", "ash\n,gpm,pct\n"),
    "units in cells": WIDE.replace("10.7", "10.7%").replace("998", "998 m3/h"),
    "full-width digits": WIDE.replace("10.7", "１０．７"),
    "totals": WIDE + "Total,2202.5,21.2\n",
    "blank rows": WIDE.replace("\n", "\n,,\n"),
    "a stray quote": f'time,flow,ash,note\n{A},1204.5,10.7,5" pipe\n{B},998,10.5,\n',
    "newest first and repeated": f"time,flow,ash\n{B},998,10.5\n{A},1204.5,10.7\n{B},998,10.5\n",
    "pasted twice": WIDE + WIDE,
    "pasted with other columns": f"time,flow,ash\n{A},1204.5,10.7\ntime,ash,flow\n{B},10.5,998\n",
    "a table a tag": f"time,flow\n{A},1204.5\n{B},998\n\nDate,ash\n{A},10.7\n{B},10.5\n",
    "a stray tab": f"time;flow;ash;id\t\n{A};1204,5;10,7;x\t1\n{B};998;10,5;x\t2\n",
    "a circular log": WIDE.replace(",", ";").replace("ash\n", "ash\n" + ";;\n" * 1_500_000),
    "time last": f"ash,flow,time\n10.7,1204.5,{A}\n10.5,998,{B}\n",
    "date and time apart": "Date,Time,flow,ash\n14.01.2027,8:00,1204.5,10.7\n,8:01,998,10.5\n",
    "start and end": f"start,end,flow,ash\n{A},{B},1204.5,10.7\n{B},{C},998,10.5\n",
    "a time per tag": f"t,flow,,t,ash\n{A},1204.5,,{B},10.5\n{B},998,,{A},10.7\n",
    "named pairs": f"flow,,ash,\nTime,Value,Time,Value\n{A},1204.5,{A},10.7\n{B},998,{B},10.5\n",
    "long": f"tag,time,value\nflow,{A},1204.5\nash,{A},10.7\nflow,{B},998\nash,{B},10.5\n",
    "long, side by side": f"tag,time,value,,tag,time,value\nflow,{A},1204.5,,ash,{A},10.7\n"
    f"flow,{B},998,,ash,{B},10.5\n",
    "a code for each": f"time,flow,flow_Q,ash,ash_Q\n{A},1204.5,192,10.7,192\n"
    f"{B},998,192,10.5,192\n{C},0,0,0,24\n",
    "long, no header": f"flow,{A},1204.5\nflow,{B},998\nash,{A},10.7\nash,{B},10.5\n",
    "long, Chinese": f"时间,标签,值\n{A},flow,1204.5\n{A},ash,10.7\n{B},flow,998\n{B},ash,10.5\n",
    "long, a tag typed two ways": (
        f"tag,time,value\nflow,{A},1204.5\nｆlow,{B},998\nash,{A},10.7\n\x1b[1mash,{B},10.5\n"
    ),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_every_form_gives_the_same_readings(read, content):
    assert contents(read(content)) == EXPECTED


def test_equal_names_stay_apart(read):
    columns = list(read(f"time,flow,flow\n{A},1,2\n").series)
    assert columns == ["flow", "flow #2"]
    assert not map_signals(columns)


def test_a_tag_called_auto_is_no_number(read):
    history = read(f"What,time,value\nflow,{A},600\nash,{A},10\nauto,{A},1\n")
    assert list(history.series) == ["flow", "ash", "auto"]


def test_files_join_by_name_and_overlaps_count_once(read):
    history = read(f"time,flow\n{B},998\n", f"time,ash\n{A},10.7\n", WIDE)
    assert contents(history) == EXPECTED
    assert history.series["flow"].left_out == {"repeated": 1}


def test_a_bare_value_column_is_called_after_its_file(read):
    assert list(read(f"time,value\n{A},1\n", f"time,value\n{A},2\n").series) == ["file0", "file1"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_chinese_names_and_units(read, encoding):
    history = read(f"时间,入料浓度（克/升）,精煤灰分\n{A},88,10.7\n".encode(encoding))
    assert {name: s.unit for name, s in history.series.items()} == {
        "入料浓度（克/升）": "g/L",
        "精煤灰分": None,
    }


def test_another_encoding_is_an_option(read):
    assert list(read(f"time,Расход\n{A},5\n".encode("cp1251"), encoding="cp1251").series) == [
        "Расход"
    ]


def test_merged_header_cells_complete_the_names(read):
    history = read(f"时间,入料浓度,精煤,尾煤\n,,灰分,灰分\n{A},88,10.7,55\n")
    assert list(history.series) == ["入料浓度", "精煤 灰分", "尾煤 灰分"]


def test_a_label_that_tells_repeated_stamps_apart_is_a_tag(read):
    history = read(f"time,stream,ash,moisture\n{A},Clean,10.7,8\n{A},Tailings,55,20\n")
    assert contents(history)["Clean ash"] == [("08:00", 10.7)]
    assert contents(history)["Tailings ash"] == [("08:00", 55)]


def test_shifts_and_comments_are_no_tags(read):
    history = read("date,shift,value\n2027-01-14,day,1\n2027-01-14,night,2\n")
    assert history.series["value"].values.tolist() == [1, 2]


def test_a_sampling_time_does_not_stamp_the_columns_after_it(read):
    sampled = "2027-01-14 07:15"
    history = read(
        f"time,ash,sample time,flow\n{A},10.7,{sampled},1204.5\n{B},10.5,{sampled},998\n"
    )
    assert contents(history) == EXPECTED
    assert iso(history.sampling_times["sample time"].values[0]) == "2027-01-14T07:15:00Z"


def test_tables_without_times_follow_one_another_without_their_totals(read):
    history = read("no,a\n1,5\n\n2,5\nMean,5\n", "no,a\n3,7\n")
    assert not history.timed
    assert contents(history)["a"] == [("00:00", 5), ("00:01", 5), ("00:02", 7)]


def test_a_table_without_a_header_keeps_its_first_row(read):
    assert read(" 1.5e-001 -2\n 3.0e-001  4\n").series["column 1"].values.tolist() == [0.15, 0.3]


REFUSED = {
    "": "empty",
    "time,flow\n": "no rows of numbers",
    f"time,flow,ash\n{A},998,10.5\n{B},1,204,10.7\n": "line 3: more cells",
    '{"time": 1, "flow": 2}\n': "JSON.*replay CONFIG -",
    f'time,flow,note\n{A},1,"open\n{B},2,\n': "quote that is not closed",
    "feed flow clean ash\n1 2\n3 4\n": "equal columns",
    "time,flow\n2027-W02-4 08:00,5\n": "cannot read '2027-W02-4",
    f"time,flow\n{A},-9999\n": "no good values",
    "x," * 3000: "limit of 2,000 columns",
}


@pytest.mark.parametrize(("content", "message"), REFUSED.items(), ids=REFUSED.values())
def test_what_cannot_be_read_safely_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=f"file0.csv.*{message}"):
        read(content)


def test_one_name_in_two_units_is_converted_or_refused(read):
    first = f"time,dose\n,L/h\n{A},6\n"
    dose = read(first, f"time,dose\n,mL/min\n{B},200\n").series["dose"]
    assert (dose.unit, dose.values.tolist()) == ("L/h", [6, 12])
    with pytest.raises(InputError, match="in L/h and in g/t"):
        read(first, f"time,dose\n,g/t\n{B},100\n")


def test_a_lab_system_names_a_signal_by_product_and_analysis_and_not_by_sample(read):
    lines = [
        f"S{hour}{minute},2027-01-14 {hour}:{minute},{product},{analysis},{value}"
        for hour in range(10, 20)
        for product, minute, ash in [("Clean coal", "00", 10), ("Tailings", "05", 50)]
        for analysis, value in [("Ash", ash), ("Moisture", 20)]
    ]
    history = read("\n".join(["Sample ID,Sampled,Product,Analysis,Result", *lines]))
    assert {name: series.values.tolist() for name, series in history.series.items()} == {
        "Clean coal Ash": [10] * 10,
        "Clean coal Moisture": [20] * 10,
        "Tailings Ash": [50] * 10,
        "Tailings Moisture": [20] * 10,
    }


def test_a_wincc_archive_numbers_its_tags(read):
    history = read(f"ValueID,Timestamp,RealValue,Flags\n1,{A},998,8\n2,{A},10.7,8\n")
    assert contents(history) == {"1": [("08:00", 998)], "2": [("08:00", 10.7)]}


def test_opc_ua_status_codes_count_for_their_own_column_even_where_most_are_bad(read):
    bad = 0x80310000
    rows = f"{A},1204.5,0,10.7,0\n{B},0,{bad},10.5,0\n{C},0,{bad},,0\n"
    history = read(f"time,flow,Status,ash,Status\n{rows}")
    assert contents(history) == EXPECTED | {"flow": [("08:00", 1204.5)]}


def test_the_range_of_an_export_is_no_row_of_dates(read):
    rows = "".join(f"2027-03-14 0{h}:07,1{h},2027-03-14 0{h}:02,6{h}\n" for h in range(8))
    series = read(f"Start,2027-03-14 00:00,Stop,2027-03-15 00:00\n,AT-2,,AT-4\n{rows}").series
    assert series["AT-2"].times[0] - series["AT-4"].times[0] == 300


def test_a_table_beside_another_has_its_own_times(read):
    rows = "".join(
        f"2027-03-{d},2{d % 3},,2027-03-{d + (d > 20)},1{d % 2}\n" for d in range(13, 29)
    )
    series = read(f"Collected on,Feed ash,,Taken on,Clean ash\n{rows}").series
    assert series["Clean ash"].times[-1] - series["Feed ash"].times[-1] == 86_400


def test_a_wider_block_of_details_does_not_name_the_table(read):
    rows = "".join(f"0,2027-03-14 09:{m}0,6{m}0\n" for m in range(4))
    history = read(f"Gateway,Device,Id,Type,Interval\nG,Meter,7,100,15\n\nError,Time,FT1\n{rows}")
    assert history.series["FT1"].values.tolist() == [600, 610, 620, 630]


def test_a_day_with_results_only_after_midnight_follows_the_other_days(read):
    hours = {13: [*range(7, 24), *range(7)], 15: range(7)}
    rows = [
        f"2027-03-{d},{h}:00,10.{d}\n" for d in (13, 14, 15, 16) for h in hours.get(d, hours[13])
    ]
    times = read("Date,Time,Ash\n" + "".join(rows)).series["Ash"].times
    assert len(set(times)) == len(rows)


def test_values_and_qualities_may_be_named_in_other_languages(read):
    rows = "".join(f"Caudal,2027-03-15 08:0{m},{m}0,{192 if m else 24}\n" for m in range(4))
    series = read(f"Variable,Fecha,Valor,Calidad\n{rows}").series
    assert {name: each.values.tolist() for name, each in series.items()} == {"Caudal": [10, 20, 30]}


def test_a_table_may_end_above_the_one_beside_it(read):
    left = [f"F{day},2027-03-{day} 08:00,2{day % 3}" for day in range(13, 29)]
    right = [f"P{day},2027-03-{day} 08:00,1{day % 2}" for day in range(13, 25)] + [",,"] * 4
    rows = "".join(f"{one},,{other}\n" for one, other in zip(left, right, strict=True))
    series = read(f"Sample,Collected on,Feed ash,,Sample,Taken on,Clean ash\n{rows}").series
    assert [len(each.values) for each in series.values()] == [16, 12]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_a_block_for_each_day_with_notes_of_two_lines(read, encoding):
    def day(number):
        rows = "".join(f'{hour}:00,{number}.{hour:02},"two\nlines"\n' for hour in range(24))
        return f"浮选化验\nDate:,2027-01-{number}\nTime,ash,note\n{rows}Average,1,\n"

    ash = read("".join(map(day, range(13, 25))).encode(encoding)).series["ash"]
    assert np.diff(ash.times).tolist() == [3600] * (12 * 24 - 1)


def test_files_with_one_header_keep_their_own_date_order_and_decimal_mark(read):
    history = read("time;a;b\n13/01/2027;1.204;0,5\n", "time;a;b\n01/14/2027;1.204;0.5\n")
    assert history.series["a"].values.tolist() == [1204, 1.204]
    assert np.diff(history.series["a"].times) == 86_400


def test_files_with_one_header_may_spell_their_times_differently(read):
    history = read("time,a\n2027-01-14 13:30,1\n", "time,a\n46402.5625,2\n")
    assert np.diff(history.series["a"].times) == 86_400
