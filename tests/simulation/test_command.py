"""`flotdose mock` and `flotdose run`, as two processes in real time."""

import json
import signal
import socket
import subprocess

import pytest

from tests.processes import finished, mock_plant, running, wait_for


def test_run_takes_the_printed_config_as_it_is_and_the_operator_has_the_last_word(tmp_path):
    path = tmp_path / "mock.toml"
    with mock_plant(path) as mock, running("run", path, stdout=subprocess.PIPE) as service:
        assert wait_for(service.stdout, event="dose", mode="auto")["setpoints"]["frother"] > 0
        mock.send_signal(signal.SIGUSR2)
        assert wait_for(service.stdout, event="mode")["mode"] == "ready"
        mock.send_signal(signal.SIGUSR1)
        assert wait_for(service.stdout, event="mode")["mode"] == "auto"


def test_a_port_that_is_taken_is_a_plain_error():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = str(other.getsockname()[1])
        done = finished("mock", "--protocol", "mqtt", "--mqtt-port", port)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: Address already in use")


@pytest.mark.parametrize("scenario", ["grade-change", "target-change"])
def test_a_rehearsal_takes_the_service_to_the_new_target(scenario):
    options = "--protocol", "modbus", "--hours", "0.4", "--speed", "100000"
    done = finished("simulate", "--scenario", scenario, *options)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each for each in events if each["event"] == "health"][-1]["target"] == pytest.approx(
        9.7
    )
    assert not [each for each in events if each["event"] == "alarm"]
