"""Every release must open format-1.sqlite. A new format gets a new file beside it.

`python -m tests.journal.test_format` writes the current format's file: do that only before the
format's first release.
"""

import asyncio
import math
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import pytest

from flotdose.control.modes import Mode
from flotdose_adapters.journal.database import VERSION, opened
from flotdose_adapters.journal.records import TABLES, Added, Event, ReasonCoded, Remembered
from tests.journal.bank import HOUR, START, Bank
from tests.processes import invoked

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", range(1, VERSION + 1))
async def test_a_stored_journal_resumes_reports_and_goes_on(tmp_path, version):
    bank = Bank(tmp_path, start=START + 4 * HOUR + 10)
    bank.directory.mkdir()
    shutil.copyfile(HERE / f"format-{version}.sqlite", bank.journal)
    with opened(bank.journal) as database:
        assert all(list(database.read(kind)) for kind in TABLES.keys() - {*get_args(Added), Event})

    page = tmp_path / "page.html"
    assert invoked("report", bank.path, "-o", page).exit_code == 0
    assert "In auto for 25%" in page.read_text("utf-8")

    bank.enable = True
    async with bank.service():
        record = bank.controller.learner.window.record()
        assert (len(record.rows.time), len(record.manual_rows.time)) == (240, 180)
        assert (await bank.advance(600)).mode is Mode.AUTO
        assert bank.controller.learner.models.dose  # as stored, or learnt again from the rows
    assert "journal_failed" not in bank.raised and bank.stored(ReasonCoded)


async def test_the_first_release_resumes_with_its_baseline_correction_and_g_t(tmp_path):
    bank = Bank(tmp_path, start=START + 4 * HOUR + 10)
    bank.directory.mkdir()
    shutil.copyfile(HERE / "format-1.sqlite", bank.journal)
    [(_, stored)] = bank.stored(Remembered)
    async with bank.service():
        memory = bank.controller.memory()
    was = stored["strategy"]
    per_tonne = {name: ratio + math.log(1000) for name, ratio in was["usual"].items()}
    assert memory.strategy["baseline"] == pytest.approx(per_tonne)
    assert (memory.strategy["correction"], memory.ratios) == (was["trim"], stored["ratios"])
    assert was["trim"]
    regression = memory.models.dose.forecast.regression
    assert regression.model_dump() == stored["models"]["dose"]["forecast"]["regression"]


async def write_fixture():
    with TemporaryDirectory() as folder:
        bank = Bank(Path(folder))
        async with bank.service():
            await bank.shift(manual_h=3, auto_h=1)
        shutil.copyfile(bank.journal, HERE / f"format-{VERSION}.sqlite")


if __name__ == "__main__":
    asyncio.run(write_fixture())
