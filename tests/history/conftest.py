import pytest

from flotdose_adapters.history.config import ReadOptions
from flotdose_adapters.history.reader import read_history


@pytest.fixture
def read(tmp_path):
    """Reads each text, or bytes, as a file of one history."""

    def read(*contents, **options):
        paths = [tmp_path / f"file{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_history(paths, ReadOptions(**options))

    return read
