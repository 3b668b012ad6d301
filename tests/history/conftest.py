import tomllib

import pytest

from flotdose_adapters.config.render import render_layout
from flotdose_adapters.history.config import HINTS, ReadOptions
from flotdose_adapters.history.reader import read_history
from flotdose_adapters.reports.history import describe


def read_twice(paths, **options):
    """By a guess, and then as the service does, by the layout that a config would hold."""
    history = read_history(paths, ReadOptions(**options))
    stored = {name: value for name, value in options.items() if name not in HINTS}
    stored |= tomllib.loads(render_layout(history.layout))["history"]
    again = read_history(paths, ReadOptions(**stored), may_guess=False)
    assert describe(again) == describe(history) and again.layout == history.layout
    assert again.sampling_times.keys() == history.sampling_times.keys()
    return history


@pytest.fixture
def read(tmp_path):
    """Reads each text, or bytes, as a file of one history."""

    def read(*contents, **options):
        paths = [tmp_path / f"file{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_twice(paths, **options)

    return read
