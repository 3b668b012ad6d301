"""`run` against `mock` over all four protocols, with a full window: memory, CPU and lateness."""

import asyncio
import io
import math
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import tomlkit

from flotdose_adapters.cli.run import SWITCH_INTERVAL_S
from flotdose_adapters.config.load import load_config
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.runtime.assembly import assembled, links_of, usual_logs
from tests.benchmarks.figure import Figure
from tests.benchmarks.plant_data import history_file
from tests.processes import mock_plant, running, wait_for

WATCH_S = 30
IMPORTS = """
import asyncua, click, jmespath, numpy, paho.mqtt.client, pydantic, scipy.special, structlog
import google.protobuf.descriptor_pb2, psutil, pymodbus
print(psutil.Process().memory_info().rss)
"""


def measure():
    with (
        TemporaryDirectory() as folder,
        mock_plant(path := Path(folder, "mock.toml"), "--protocol=all"),
    ):
        config = tomlkit.parse(path.read_text())
        config["history"]["files"] = [str(history_file(Path(folder), 14))]
        path.write_text(tomlkit.dumps(config))
        yield from footprint(path)

        config["control"]["cycle_s"] = 0.02
        path.write_text(tomlkit.dumps(config))
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        with logging_to(io.StringIO()):
            idle, busy = (asyncio.run(lateness_ms(path, busy)) for busy in (False, True))
        yield Figure(
            "cycle lateness, p99, searching 20,160 rows and writing the journal without pause",
            f"{busy:.1f} ms",
            f"idle {idle:.1f} ms",
            f"{busy - idle:+.1f} ms",
            "≤ +5 ms",
        )


def footprint(path):
    imports_mb = int(subprocess.check_output([sys.executable, "-c", IMPORTS])) / 1e6
    with running("run", path, stdout=subprocess.PIPE) as service:
        wait_for(service.stdout, event="mode", mode="auto")
        process = psutil.Process(service.pid)
        cpu_before_s, peak_mb = sum(process.cpu_times()[:2]), 0.0
        for _ in range(WATCH_S):
            time.sleep(1)
            family = [process, *process.children(recursive=True)]
            peak_mb = max(peak_mb, sum(member.memory_info().rss for member in family) / 1e6)
        cpu = (sum(process.cpu_times()[:2]) - cpu_before_s) / WATCH_S
    beside = f"its libraries' imports {imports_mb:.0f} MB"
    ratio = f"{peak_mb / imports_mb:.2f}×"
    yield Figure("`run`, memory after a search", f"{peak_mb:.0f} MB", beside, ratio, "≤ 160 MB")
    yield Figure("`run`, CPU at a 1 s cycle", f"{cpu:.2%} of a core", "", "", "≤ 1%")


class Taskmaster:
    """Notes each cycle's lateness and, if `busy`, calls for a search and a journal entry."""

    def __init__(self, busy):
        self.busy, self.late_s, self.controller = busy, [], None

    def observe(self, cycle):
        self.late_s.append(cycle.late_s)
        if self.busy:
            self.controller.learner._rows_at_search = -math.inf
            self.controller.reconfigure(self.controller.settings.model_copy())
        return ()


async def lateness_ms(path, busy):
    config, taskmaster = load_config(path), Taskmaster(busy)
    observers = [*usual_logs(), taskmaster]
    async with assembled(path, config, links_of(path, config), observers) as service:
        taskmaster.controller = service.controller
        with suppress(TimeoutError):
            async with asyncio.timeout(22):
                await service.run()
    return 1000 * np.percentile(taskmaster.late_s[100:], 99)  # after connecting
