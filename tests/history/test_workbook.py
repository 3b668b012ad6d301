import zipfile
from datetime import date, datetime, time, timedelta

import pytest
import xlsxwriter

from flotdose.errors import InputError
from flotdose_adapters.history import limits as size
from flotdose_adapters.history.series import iso
from tests.history.conftest import read_twice

MORNING = datetime.fromisoformat("2027-01-14 08:00")
TABLE = [["time", "flow"], [MORNING, 600.5]]


@pytest.fixture
def book(tmp_path):
    def book(stray=None, **sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number + 2, 1, row)
                if stray:
                    sheet.write(stray, 1)
        return path

    return book


def test_every_sheet_with_times_is_read(book):
    lab = [["Date", "Time", "ash"], [date(2027, 1, 14), time(7, 15), "10,5"]]
    path = book(Cover=[["Bank 1"]], Empty=[], Feed=TABLE, Lab=lab, Sums=[["flow"], [5]])
    history = read_twice([path])
    assert {name: (iso(*s.times), *s.values) for name, s in history.series.items()} == {
        "flow": ("2027-01-14T08:00:00Z", 600.5),
        "ash": ("2027-01-14T07:15:00Z", 10.5),
    }
    assert list(read_twice([path], sheet="Lab").series) == ["ash"]


def hours(start_min, level, day=14):
    first = MORNING.replace(day=day) + timedelta(minutes=start_min)
    return [["time", "ash"], *([first + timedelta(hours=n), level + n / 10] for n in range(5))]


def means(history):
    return {name: round(series.values.mean(), 2) for name, series in history.series.items()}


@pytest.mark.parametrize("offset_min", [0, 20])
def test_sheets_for_the_same_period_stay_apart(book, offset_min):
    path = book(North=hours(0, 9), South=hours(offset_min, 9.1))
    assert means(read_twice([path])) == {"North ash": 9.2, "South ash": 9.3}
    assert means(read_twice([path], tag_column="none")) == {"ash": 9.25}


def test_sheets_that_follow_one_another_join_unless_they_name_banks(book):
    assert means(read_twice([book(Jan=hours(0, 9), Feb=hours(0, 12, 15))])) == {"ash": 10.7}
    assert "joined" in read_twice([book(Old=hours(0, 9), New=hours(0, 9, 15))]).notes[0]
    banks = {"Bank 1": hours(0, 9), "Bank 2": hours(0, 9, 15)}
    assert list(read_twice([book(**banks)]).series) == ["Bank 1 ash", "Bank 2 ash"]
    path = book(North=hours(0, 9), South=hours(0, 12, 15))
    assert "--tag-column sheet" in read_twice([path]).notes[0]
    assert list(read_twice([path], tag_column="sheet").series) == [
        "North ash",
        "South ash",
    ]


@pytest.mark.parametrize(
    "names", [("2027-01-14", "2027-01-15"), ("1月14日", "1月15日"), ("1.14", "1.15"), ("14", "15")]
)
def test_a_sheets_name_gives_its_date(book, names):
    rows = [["2027年1月 浮选化验"], ["时间", "ash"], [time(20), 10], [time(2), 11]]
    ash = read_twice([book(**dict.fromkeys(names, rows))]).series["ash"]
    assert [iso(each)[5:13] for each in ash.times] == [
        "01-14T20",
        "01-15T02",
        "01-15T20",
        "01-16T02",
    ]


def test_a_title_that_contradicts_the_sheets_name_is_refused(book):
    rows = [["Date", date(2027, 1, 13)], ["time", "ash"], [time(8), 10], [time(9), 11]]
    with pytest.raises(InputError, match="names several: 2027-01-13, 2027-01-14"):
        read_twice([book(**{"2027-01-14": rows})])


def test_a_cell_shown_in_per_cent_is_read_as_shown(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(1, 2, ["yield", "ratio", "typed"])
        for column, shown in enumerate(["0.0%", "0.00", '0.0"%"'], 2):
            sheet.write(2, column, 0.5, workbook.add_format({"num_format": shown}))
    assert means(read_twice([tmp_path / "book.xlsx"])) == {
        "yield": 50,
        "ratio": 0.5,
        "typed": 0.5,
    }


def test_a_missing_sheet_lists_those_that_exist(book):
    with pytest.raises(InputError, match="It has: Feed"):
        read_twice([book(Feed=TABLE)], sheet="Lab")


def test_a_damaged_workbook_is_refused(book):
    path = book(Feed=TABLE)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="not a readable workbook"):
        read_twice([path])


@pytest.mark.parametrize("stray", ["XFD1048576", "CZ1048576"])
def test_a_far_cell_is_refused_before_its_grid_is_made(book, stray):
    with pytest.raises(InputError, match="more than the limit"):
        read_twice([book(stray, Feed=TABLE)])


def test_the_size_that_counts_is_the_unpacked_one(book, monkeypatch):
    monkeypatch.setattr(size, "MAX_BYTES", 1_000_000)
    padded = book(Feed=TABLE)
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.bin", bytes(2_000_000))
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_twice([padded])
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_twice([book(Feed=TABLE + [["x" * 30_000]] * 100)])
