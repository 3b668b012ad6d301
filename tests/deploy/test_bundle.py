"""The real thing, from wheels to a simulation. It is slow, and fetches the pinned packages."""

import os
import subprocess
import sys

import pytest

from deploy.install import HERE
from tests.journal.bank import Bank


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_bundle_installs_with_no_network_and_simulates(tmp_path):
    # A package index that pip could use would hide a wheel that the bundle lacks.
    offline = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}
    offline |= {"PIP_NO_INDEX": "1"}

    def run(*command, env=offline):
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    run(sys.executable, HERE / "bundle.py", "-o", tmp_path, env=None)
    run("tar", "xf", "flotdose-bundle.tar")
    run(sys.executable, "flotdose-bundle/install.py", "--root", "root", Bank(tmp_path).path)
    assert (tmp_path / "root/etc/flotdose/bank.toml").exists()
    for name in ("docs/plc.md", "deploy/plc/flotdose.st", "deploy/plc/flotdose.scl"):
        assert (tmp_path / "flotdose-bundle" / name).exists()
    flotdose, watched = "root/usr/local/bin/flotdose", ["--dashboard", "--listen=127.0.0.1:0"]
    assert '"summary"' in run(flotdose, "simulate", "--hours=1", "--speed=1600", *watched)
    run(flotdose, "texts")
    assert "精煤灰分" in (tmp_path / "flotdose-texts.csv").read_text("utf-8")
