"""A large file is read a part at a time, and gives what it would give whole."""

import numpy as np
import pytest

from flotdose_adapters.history import blocks, text


def day(number):
    rows = "".join(f'{hour}:00,{number}.{hour:02},"two\nlines"\n' for hour in range(24))
    return f"浮选化验\nDate:,2027-01-{number}\nTime,ash,note\n{rows}Average,1,\n"


@pytest.mark.parametrize("chunk", [300, 401, 1000, 2500])
@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_parts_may_end_anywhere(read, monkeypatch, chunk, encoding):
    content = "".join(map(day, range(13, 25))).encode(encoding)
    whole = read(content).series["ash"]
    assert np.diff(whole.times).tolist() == [3600] * (12 * 24 - 1)
    monkeypatch.setattr(text, "CHUNK", chunk)
    for name in ("BATCH_CELLS", "BATCH_ROWS"):
        monkeypatch.setattr(blocks, name, 50)
    parted = read(content).series["ash"]
    assert np.array_equal(parted.times, whole.times)
    assert np.array_equal(parted.values, whole.values)
    assert parted.left_out == whole.left_out


def test_files_with_one_header_keep_their_own_date_order_and_decimal_mark(read):
    history = read("time;a;b\n13/01/2027;1.204;0,5\n", "time;a;b\n01/14/2027;1.204;0.5\n")
    assert history.series["a"].values.tolist() == [1204, 1.204]
    assert np.diff(history.series["a"].times) == 86_400


def test_files_with_one_header_may_spell_their_times_differently(read):
    history = read("time,a\n2027-01-14 13:30,1\n", "time,a\n46402.5625,2\n")
    assert np.diff(history.series["a"].times) == 86_400
