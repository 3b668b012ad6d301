"""`flotdose step-test` against `flotdose mock`, as two processes in real time."""

import signal
import subprocess

from tests.processes import FLOTDOSE, invoked, mock_plant, wait_for


def test_it_goes_back_to_the_first_dose_when_its_terminal_closes(tmp_path):
    path = tmp_path / "mock.toml"
    command = [*FLOTDOSE, "step-test", path, "--size", "3", "--band", "5"]
    options = {
        "stdout": subprocess.PIPE,
        "text": True,
        "preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    }
    with mock_plant(path), subprocess.Popen(command, **options) as process:
        try:
            wait_for(process.stdout, event="step_test")
        finally:
            process.send_signal(signal.SIGHUP)
        assert "going back" in wait_for(process.stdout, event="basis")["reason"]
        assert "SIGHUP" in wait_for(process.stdout, event="summary")["stopped_by"]
    assert process.returncode == 1


def test_nan_is_no_band():
    assert "not a number" in invoked("step-test", "bank.toml", "--band", "nan").stderr
