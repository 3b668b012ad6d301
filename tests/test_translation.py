import csv
from string import Formatter

import pytest

from flotdose.alarms import Alarm
from flotdose.control.modes import Mode
from flotdose_adapters.translation import label, locale_language, speaking
from flotdose_adapters.wording import MODES, WORDING
from tests.processes import invoked
from tools import catalogue


def fields(text):
    return {tuple(field) for _, *field in Formatter().parse(text) if field[0] is not None}


@pytest.mark.parametrize("code", catalogue.TRANSLATED)
def test_every_text_is_translated_with_its_fields_and_compiled(code):
    """`make translations` says what to do."""
    texts = catalogue.gathered(code)
    assert catalogue.missing(texts) == []
    assert [each.id for each in texts if each.id and fields(each.id) != fields(each.string)] == []
    assert catalogue.po_path(code).with_suffix(".mo").read_bytes() == catalogue.compiled(texts)


def test_a_new_text_is_missed_wherever_it_stands(monkeypatch):
    monkeypatch.setitem(WORDING, "new", "a new reason")
    texts = catalogue.gathered("zh")
    assert catalogue.missing(texts) == ["a new reason"]
    assert all(texts.get(text) for text in ("Dry solids", "Lab entry", "Drops the excess."))


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({}, "en"),
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.GBK", "LC_ALL": "C"}, "en"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "de:zh_TW:en"}, "zh"),
        ({"LANG": "zh_CN", "LANGUAGE": "en:zh"}, "en"),
        ({"LANG": "zh_CN", "LC_ALL": ""}, "zh"),
    ],
)
def test_the_locale_chooses(monkeypatch, variables, code):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert locale_language() == code


def test_names_as_headings():
    assert [*map(label, ("plc_lost", "frother", "pH"))] == ["PLC lost", "Frother", "pH"]
    with speaking("zh"):
        assert [*map(label, ("frother", "pH"))] == ["起泡剂", "pH"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_the_scada_gets_every_code_in_both_languages(tmp_path, encoding):
    assert MODES.keys() == set(map(str, Mode))
    assert invoked("texts", "-o", tmp_path / "t.csv", "--encoding", encoding).exit_code == 0
    with (tmp_path / "t.csv").open(encoding=encoding, newline="") as file:
        lines = {(line["tag"], int(line["code"])): line for line in csv.DictReader(file)}
    assert len(lines) == len(Mode) + len(Alarm) + 1
    assert (lines["mode", 2]["title_en"], lines["mode", 2]["title_zh"]) == ("Auto", "自动")
    assert lines["alarm", 45]["do_en"] == Alarm.LAB_DISAGREES.value.remedy
    assert lines["alarm", 45]["do_zh"] == "标定测灰仪。"
