import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNIT = Path(__file__).parents[2] / "deploy/flotdose@.service"
COMMAND = "/opt/flotdose/current/bin/flotdose"

pytestmark = pytest.mark.skipif(
    not (shutil.which("systemd-analyze") or os.environ.get("CI")), reason="no systemd-analyze"
)


def analyze(tmp_path, text, *arguments):
    unit = tmp_path / "flotdose@bank1.service"
    unit.write_text(text.replace(COMMAND, sys.executable))  # it insists on one that exists
    done = subprocess.run(["systemd-analyze", *arguments, unit], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_verify_is_clean_and_would_catch_a_typo(tmp_path):
    verify = ("verify", "--recursive-errors=no")
    assert analyze(tmp_path, UNIT.read_text(), *verify) == (0, "")
    assert analyze(tmp_path, UNIT.read_text().replace("WatchdogSec", "Watchdog"), *verify)[0]


def test_exposure_is_at_most_one_and_a_half(tmp_path):
    failed, said = analyze(
        tmp_path, UNIT.read_text(), "security", "--offline=true", "--threshold=15"
    )
    assert not failed, said
