import json
import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from flotdose_adapters.cli.main import main
from tests.processes import FLOTDOSE


def simulate(folder, *options):
    command = [*FLOTDOSE, "simulate", "--speed", "1e6"]
    environment = os.environ | {"TMPDIR": str(folder)}
    done = subprocess.run([*command, *options], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_two_hours_tell_the_whole_story_and_the_same_one_on_either_protocol(tmp_path):
    errors = []
    for protocol in ("opcua", "mqtt"):
        lines = simulate(tmp_path, "--hours", "2", "--protocol", protocol)
        events = [line["event"] for line in lines]
        assert [line["mode"] for line in lines if line["event"] == "mode"] == ["ready", "auto"]
        in_auto = next(n for n, line in enumerate(lines) if line.get("mode") == "auto")
        assert {"dose", "reoptimised", "plant"} <= set(events[in_auto:])
        assert "alarm" not in events
        summary = lines[-1]
        assert summary["event"] == "summary"
        assert summary["controller"]["rms_ash_error"] < summary["operator"]["rms_ash_error"]
        assert "<svg" in Path(summary["report"]).read_text()
        errors.append(summary["controller"]["rms_ash_error"])
    assert errors[0] == pytest.approx(errors[1], abs=0.005)


def test_a_scenario_shows_the_fault_the_shed_and_the_way_back(tmp_path):
    lines = simulate(tmp_path, "--hours", "0.5", "--scenario", "blocked-pump")
    modes = [line["mode"] for line in lines if line["event"] == "mode"]
    assert modes == ["ready", "auto", "shed", "ready", "auto"]


def test_a_scenario_on_the_wrong_protocol_is_refused():
    result = CliRunner().invoke(main, ["simulate", "--scenario", "garbage", "--protocol", "opcua"])
    assert result.exit_code == 2
    assert "needs --protocol mqtt" in result.stderr
