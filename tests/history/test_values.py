import pytest

from flotdose.errors import InputError


def table(header, *rows):
    lines = [f"2027-01-14 08:{minute:02};{row}\n" for minute, row in enumerate(rows)]
    return f"time;{header}\n" + "".join(lines)


def values(history, name="flow"):
    return history.series[name].values.tolist()


def test_what_is_no_value_is_counted_by_reason(read):
    history = read(table("flow", "Calc Failed", 600, -9999, "", "NaN", "3.4e38", "<0.1", 610))
    assert values(history) == [600, 610]
    assert history.series["flow"].left_out == {
        "not a number: Calc Failed": 1,
        "not a number: NaN": 1,
        "not a number: <0.1": 1,
        "sentinel: -9999": 1,
        "sentinel: 3.4e38": 1,
    }
    assert len(history.series["flow"].bad_times) == 5


def test_999_is_a_flow_but_no_ash(read):
    history = read(table("flow;ash", "999;999", "1010;10.5"))
    assert (values(history), values(history, "ash")) == ([999, 1010], [10.5])


def test_a_few_numbers_among_many_error_strings_are_found(read):
    text = "time,flow\n" + "2027-01-14,I/O Timeout\n" * 3000 + "2027-01-15,600\n"
    assert values(read(text)) == [600]


def test_a_cell_in_another_unit_is_left_out(read):
    assert values(read(table("flow (m3/h)", "600 m³/h", "170 L/s", 610)), "flow (m3/h)") == [
        600,
        610,
    ]


def test_words_of_a_switch(read):
    assert values(read(table("auto", "AUTO", "manual", "true", "手动")), "auto") == [1, 0, 1, 0]


def test_other_cells_tell_what_a_mark_means(read):
    assert values(read(table("flow;ash", "1.204;10,5", "998;10,7"))) == [1204, 998]
    assert values(read(table("flow;ash", "1,204;10.5", "998;10.7"))) == [1204, 998]
    assert values(read(table("flow", "1.204", "998.000"))) == [1.204, 998]
    assert values(read(table("flow", "10.5", "10,7", "10.6"))) == [10.5, 10.7, 10.6]


@pytest.mark.parametrize(("cell", "mark"), [("1,204", "point"), ("1.204", "comma")])
def test_an_ambiguous_mark_asks_for_the_option(read, cell, mark):
    with pytest.raises(InputError, match=f"'{cell}' is ambiguous.*--decimal"):
        read(table("flow", cell, 998))
    assert values(read(table("flow", cell, 998), decimal=mark)) == [1204, 998]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Quality", "Good", "Bad"),
        ("Status", "Good (non-specific)", "Uncertain"),
        ("Quality", 192, 0),
        ("Quality", 0, 1),
        ("StatusCode", 0, 2147483648),
        ("Validity", 1, 0),
        ("Questionable", "False", "True"),
        ("flow.Quality", 192, 24),
        ("质量", "好", "坏"),
    ],
)
def test_a_value_of_bad_quality_is_no_data(read, name, good, bad):
    history = read(table(f"flow;{name}", f"1;{good}", f"2;{bad}", f"3;{good}", "4;"))
    assert list(history.series) == ["flow"]
    assert values(history) == [1, 3, 4]


def test_each_quality_judges_only_its_own_column(read):
    history = read(table("flow;Quality;ash;Quality;dead;Quality", "1;192;5;0;0;0", "2;0;6;192;0;0"))
    assert {name: values(history, name) for name in history.series} == {"flow": [1], "ash": [6]}


def test_a_status_beside_the_value_of_a_long_table_is_its_quality(read):
    assert values(read(table("tag;value;status", "flow;1;0", "flow;2;-248", "flow;3;0"))) == [1, 3]


def test_a_pumps_status_judges_nothing(read):
    history = read(table("flow;Pump status;Valve status", "1;OK;0", "2;Stopped;1"))
    assert values(history) == [1, 2]
    assert values(history, "Valve status") == [0, 1]
