"""`flotdose mock` and `flotdose run`, as two processes in real time."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

from flotdose_adapters.config.load import load_config


@contextmanager
def flotdose(*arguments, **streams):
    command = [sys.executable, "-m", "flotdose_adapters.cli", *arguments]
    with subprocess.Popen(command, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()
    assert process.returncode == 0


def wait_for(stream, **fields):
    assert any(fields.items() <= json.loads(line).items() for line in stream)


def test_run_takes_the_printed_config_as_it_is_and_the_operator_has_the_last_word(tmp_path):
    path = tmp_path / "mock.toml"
    with path.open("w") as config, flotdose("mock", stdout=config, stderr=subprocess.PIPE) as mock:
        wait_for(mock.stderr, event="serving")
        assert set(load_config(path).link_sections()) == {"opcua", "mqtt"}
        with flotdose("run", path, stdout=subprocess.PIPE) as service:
            wait_for(service.stdout, event="dose", mode="auto")
            mock.send_signal(signal.SIGUSR2)
            wait_for(service.stdout, event="mode", mode="ready")
            mock.send_signal(signal.SIGUSR1)
            wait_for(service.stdout, event="mode", mode="auto")
