import asyncio
import os
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# Commands speak the locale's language, and the tests read English.
for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES"):
    os.environ.pop(name, None)
os.environ["LANG"] = "C.UTF-8"
# A stamp without an offset is in the computer's zone, and the tests expect UTC.
os.environ["TZ"] = "UTC"
time.tzset()
# The command sets this too. Spare BLAS threads spin, and take the other worker's core.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Hundreds of tests start the command, which would otherwise compile its source each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session")
def shared_data():
    """Other people's plant data, which is kept beside the project and never in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real plant data in ../shared/data")
    return folder


@pytest.fixture
async def no_leaked_tasks():
    """Fails a test that leaves an asyncio task running."""
    before = asyncio.all_tasks()
    yield
    assert not asyncio.all_tasks() - before - {asyncio.current_task()}
