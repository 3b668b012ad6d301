"""Values that may be different series are never merged."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from flotdose.errors import InputError
from flotdose_adapters.history.reader import read_history

START = datetime(2027, 1, 14, 8, tzinfo=UTC)


def stamp(seconds):
    return f"{START + timedelta(seconds=seconds):%F %T}"


def log(header, *tags, levels=(600, 100), offset_s=7, step_s=60, in_blocks=False, count=10):
    """Each tag's readings, at stamps that need not coincide."""
    rows = [
        (row, f"{stamp(row * step_s + index * offset_s)},{tag},{level + row % 2}")
        for index, (tag, level) in enumerate(zip(tags, levels, strict=True))
        for row in range(count)
    ]
    return "\n".join([header, *(line for _, line in (rows if in_blocks else sorted(rows)))])


def means(history):
    return {name: series.values.mean() for name, series in history.series.items()}


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("offset_s", [0, 7, 30, 3600])
@pytest.mark.parametrize("header", ["time,Messstelle,value", "time,topic,payload"])
def test_any_label_beside_a_bare_value_is_its_tag(read, header, offset_s, in_blocks):
    history = read(log(header, "a/b", "a/c", offset_s=offset_s, in_blocks=in_blocks))
    assert means(history) == {"a/b": 600.5, "a/c": 100.5}


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("offset_s", [0, 7])
@pytest.mark.parametrize("tags", [("North", "South"), ("11", "12"), ("0", "1")])
def test_no_name_is_needed_to_find_the_tags(read, tags, offset_s, in_blocks):
    history = read(log("time,Ort,Wert", *tags, offset_s=offset_s, in_blocks=in_blocks))
    assert means(history) == {tags[0]: 600.5, tags[1]: 100.5}


@pytest.mark.parametrize(
    "text",
    [
        log("time,Ort,ash", "North", "South", levels=(10, 10)),
        log("time,Ort,ash", "North", "South", levels=(9, 14)),
    ],
    ids=["one level", "two levels"],
)
def test_an_unclear_label_is_refused_until_an_option_settles_it(read, text):
    with pytest.raises(InputError, match=r"'Ort'.*--tag-column 'Ort'.*--tag-column 'none'"):
        read(text)
    assert [len(s.values) for s in read(text, tag_column="ort").series.values()] == [10, 10]
    assert len(read(text, tag_column="none").series["ash"].values) == 20


def test_an_option_that_names_no_column_is_refused(read):
    with pytest.raises(InputError, match=r"no column 'site' for --tag-column. It has: time, Ort"):
        read(log("time,Ort,ash", "a", "b"), tag_column="site")


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("Seam", lambda row: "AB"[row // 10 % 2]),
        ("Who", lambda row: Random(row).choice(["Li", "Wang", "Zhao"])),
        ("Operator", lambda row: ["Li", "Wang"][row % 2]),
        ("Schicht", lambda row: "FSN"[row % 3]),
        ("Sample", lambda row: f"S{row}"),
        ("Pumps", lambda row: row % 3),
        ("Alarm", lambda row: "High" if row % 13 == 5 else ""),
    ],
)
def test_a_label_that_only_describes_the_rows_splits_nothing(read, name, word):
    rows = [
        f"{stamp(row * 3600)},{word(row)},{Random(-row).uniform(9, 11):.2f}" for row in range(60)
    ]
    assert len(read("\n".join([f"time,{name},ash", *rows])).series["ash"].values) == 60


def test_a_tag_may_take_two_columns_and_a_constant_one_is_not_it(read):
    rows = [
        f"plant,{stamp(row * 60 + index)},{bank},{field},{level + row % 2}"
        for row in range(10)
        for index, (bank, field, level) in enumerate(
            [("b1", "flow", 600), ("b1", "ash", 10), ("b2", "flow", 400), ("b2", "ash", 14)]
        )
    ]
    history = read("\n".join(["name,time,host,_field,_value", *rows]))
    assert means(history) == {"b1 flow": 600.5, "b1 ash": 10.5, "b2 flow": 400.5, "b2 ash": 14.5}


def test_a_merged_label_holds_for_the_rows_below(read):
    rows = [
        f"{p if not n else ''},{stamp(n * 60)},{v}"
        for p, v in [("Clean", 10), ("Tails", 50)]
        for n in range(3)
    ]
    assert means(read("\n".join(["Stream,time,ash", *rows]))) == {"Clean ash": 10, "Tails ash": 50}


def test_labels_that_follow_one_another_are_remarked_whatever_their_levels(read):
    text = log("time,Ort,ash", "North", "South", levels=(9, 14), offset_s=3600, in_blocks=True)
    assert "--tag-column 'Ort'" in read(text).notes[0]
    assert means(read(text, tag_column="Ort")) == {"North": 9.5, "South": 14.5}


def test_a_slow_tag_among_a_fast_one_is_never_merged(read):
    fast = [f"{stamp(n * 60)},a,600" for n in range(40)]
    slow = [f"{stamp(n * 600 + 11)},b,10" for n in range(4)]
    text = "\n".join(["time,k,x", *sorted(fast + slow)])
    with pytest.raises(InputError, match="--tag-column 'k'"):
        read(text)
    assert means(read(text, tag_column="k")) == means(read(text.replace(",x", ",value")))
    assert means(read(text, tag_column="k")) == {"a": 600, "b": 10}


def test_the_names_of_signals_are_tags_at_any_level(read):
    history = read(log("time,what,amount", "frother", "collector", levels=(100, 100)))
    assert list(history.series) == ["frother", "collector"]


def test_tags_need_no_times(read):
    assert means(read("tag,value\na,1\nb,5\na,3\nb,7\n")) == {"a": 2, "b": 6}


def test_a_row_without_its_tag_is_counted(read):
    history = read(log("time,tag,value", "a", "b") + f"\n{stamp(1)},,5")
    assert means(history) == {"a": 600.5, "b": 100.5}
    assert "no tag" in history.notes[0]


def test_influx_blocks_are_stamped_by_their_time_and_named_by_their_field(read):
    def block(table, field, level, extra=""):
        head = "#group,false,false,true,true,false,false,true\n"
        head += f"#datatype,string,long,{'dateTime:RFC3339,' * 3}double,string\n"
        head += f"#default,_result,,,,,,\n,result,table,_start,_stop,_time,_value,_field{extra}\n"
        span = f"{stamp(-3600)},{stamp(9000)}"
        return head + "".join(
            f",,{table},{span},{stamp(n * 60)},{level},{field}{extra}\n" for n in range(3)
        )

    history = read("\n".join([block(0, "a", 1), block(1, "b", 2), block(2, "c", 3, ",pump")]))
    assert means(history) == {"a": 1, "b": 2, "c": 3}
    assert {each.times[0] for each in history.series.values()} == {START.timestamp()}
    assert not any(each.left_out for each in history.series.values())
    assert not history.sampling_times


def rows(level, start_s=0):
    return "".join(f"{stamp(start_s + n * 600)},{level}\n" for n in range(6))


def test_files_for_the_same_period_stay_apart(read):
    history = read("time,ash\n" + rows(9), "time,ash\n" + rows(12, 60))
    assert means(history) == {"file0 ash": 9, "file1 ash": 12}
    assert "--tag-column none" in history.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        f"Bank 1\ntime,ash\n{rows(9)}\nBank 2\ntime,ash\n{rows(12, 60)}",
        f"time,ash\nBank 1\n{rows(9)}Bank 2\n{rows(12, 60)}",
    ],
    ids=["titles", "headings"],
)
def test_blocks_for_the_same_period_go_by_their_titles(read, text):
    assert means(read(text)) == {"Bank 1 ash": 9, "Bank 2 ash": 12}


def test_blocks_for_the_same_period_without_titles_are_refused(read):
    with pytest.raises(InputError, match="two tables have different values of 'ash'"):
        read(f"time,ash\n{rows(9)}time,ash\n{rows(12)}")


def test_a_remark_between_the_rows_splits_nothing(read):
    assert means(read(f"time,ash\n{rows(9)}Belt stopped\n{rows(12, 3600)}")) == {"ash": 10.5}


def test_names_join_however_they_are_spelt_unless_one_table_has_both(read):
    history = read("time,feed_flow\n" + rows(600), "Time,Feed Flow (m3/h)\n" + rows(610, 3600))
    assert means(history) == {"Feed Flow (m3/h)": 605}
    assert list(read(f"time,T+,T-,1.11,11.1\n{stamp(0)},1,2,3,4\n").series) == [
        "T+",
        "T-",
        "1.11",
        "11.1",
    ]


def test_sparse_columns_under_one_tag_stay_apart(read):
    lines = [
        f"{stamp(n * 60)},{bank},{'7,' if n % 2 else ',20'}" for n in range(8) for bank in "xy"
    ]
    assert means(read("\n".join(["time,Ort,pH,heat", *lines]))) == {
        "x pH": 7,
        "y pH": 7,
        "x heat": 20,
        "y heat": 20,
    }


def test_a_file_a_tag_and_a_day_joins_by_tag(tmp_path):
    paths = []
    for tag, level in [("FT2001", 600), ("FT2002", 100)]:
        for day in (14, 15):
            paths.append(tmp_path / f"{tag}_2027-01-{day}.csv")
            paths[-1].write_text("time,value\n" + rows(level, (day - 14) * 86_400))
    assert means(read_history(paths)) == {"FT2001": 600, "FT2002": 100}
