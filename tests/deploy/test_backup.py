import asyncio
import shutil
import zipfile

import pytest

from flotdose_adapters.config.load import load_config
from flotdose_adapters.lab.desk import Entry
from flotdose_adapters.runtime.directory import state_directory
from tests.deploy.test_install import LOGIN, bank, site  # noqa: F401 (fixtures)
from tests.journal.test_warm_start import export, start
from tests.processes import invoked


@pytest.fixture
async def saved(bank, tmp_path):  # noqa: F811
    """It is made beside the running service, and its computer is then lost."""
    home = bank.path.parent
    export(home / "past.csv", 100)
    (home / "ca.pem").write_text("a certificate")
    bank.configure(history__files=["past.csv"], mqtt__ca_certificate="ca.pem", **LOGIN)
    await start(bank, 3600)
    async with bank.service():
        await bank.enter(Entry({"feed_ash": 26}, bank.now()))
        made = await asyncio.to_thread(invoked, "backup", bank.path, "-o", tmp_path / "saved.zip")
    assert "mqtt-password, which is secret" in made.stdout
    shutil.rmtree(home)
    return tmp_path / "saved.zip"


async def moved_to(path, bank):  # noqa: F811
    bank.path, bank.config, bank.directory = path, load_config(path), state_directory(path)
    assert await start(bank) == (160, [])
    assert "feed_ash" in {each.signal for each in bank.desk().ledger.results()}
    assert path.with_name("ca.pem").read_text() == "a certificate"
    assert not path.with_name("mqtt-password").exists()


async def test_a_backup_runs_elsewhere_without_its_history_file(saved, bank, tmp_path):  # noqa: F811
    restored = invoked("restore", saved, tmp_path / "new")
    assert f"Put it at {tmp_path}/new/mqtt-password" in restored.stdout
    await moved_to(tmp_path / "new/bank.toml", bank)
    before = bank.path.read_bytes()
    assert "is there already" in invoked("restore", saved, tmp_path / "new").stderr
    assert bank.path.read_bytes() == before


async def test_the_installer_takes_a_backup(saved, bank, site, capfd):  # noqa: F811
    await asyncio.to_thread(site.install, [saved])
    assert "has no password_file yet" in capfd.readouterr().out
    await moved_to(site.root / "etc/flotdose/bank.toml", bank)


@pytest.mark.parametrize("fault", ["cut", "files/../../outside", "state/other"])
async def test_a_damaged_or_strange_file_restores_nothing(saved, tmp_path, fault):
    if fault == "cut":
        saved.write_bytes(saved.read_bytes()[:-200])
    else:
        with zipfile.ZipFile(saved, "a") as archive:
            archive.writestr(fault, "text")
    assert "not a whole backup" in invoked("restore", saved, tmp_path / "new").stderr
    assert not (tmp_path / "new").exists()


async def test_a_bank_without_any_lab_entry_is_restored_without_an_alarm(bank, tmp_path):  # noqa: F811
    await start(bank, 600)
    invoked("backup", bank.path, "-o", tmp_path / "saved.zip")
    invoked("restore", tmp_path / "saved.zip", tmp_path / "new")
    bank.path = tmp_path / "new/bank.toml"
    bank.config = load_config(bank.path)
    async with bank.service():
        await bank._follower.catch_up()
        assert not bank._follower.conditions
