import asyncio
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from flotdose_adapters.dashboard.metrics import GAUGES
from tests.dashboard.room import control_room

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/alerts.yml"

needs_promtool = pytest.mark.skipif(
    not (shutil.which("promtool") or os.environ.get("CI")), reason="no promtool"
)


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
async def scraped(bank, tmp_path):
    """One bank has lost an input, and the other is down."""
    shutil.copy(bank.path, tmp_path / 'two "b".toml')
    bank.forced = {"makeup_water": None}
    await bank.advance(120)
    async with control_room(tmp_path) as room:
        await room.until("/", "Signal fault")
        return (await room.request("/metrics", headers={"Accept-Language": "zh"}))[1]


async def test_only_live_values_have_samples(bank, scraped):
    samples = [s for family in text_string_to_metric_families(scraped) for s in family.samples]
    values = {(s.name, *s.labels.values()): s.value for s in samples}
    assert scraped.splitlines()[2] == 'flotdose_up{bank="bank"} 1.0'
    assert {key: v for key, v in values.items() if 'two "b"' in key} == {
        ("flotdose_up", 'two "b"'): 0
    }
    assert values["flotdose_mode", "bank", "auto"] == 1
    assert values["flotdose_alarm", "signal_fault", "bank", "warning", "makeup_water"] == 1
    setpoint = bank.cycle.decision.setpoints["frother"]
    assert values["flotdose_dose_setpoint", "bank", "frother", "mL/min"] == setpoint
    parts = [v for key, v in values.items() if key[0] == "flotdose_dose_part" and "frother" in key]
    assert sum(parts) == pytest.approx(setpoint, rel=0.01)
    assert ("flotdose_input", "bank", "feed_flow", "m3/h") in values
    assert ("flotdose_input", "bank", "makeup_water", "m3/h") not in values


@needs_promtool
async def test_promtool_accepts_them_and_every_name(scraped):
    every = "".join(
        f"# HELP flotdose_{n} {h}\n# TYPE flotdose_{n} gauge\nflotdose_{n} 1\n"
        for n, h in GAUGES.items()
    )
    for text in (scraped, every):
        assert await asyncio.to_thread(promtool, "check", "metrics", input=text) == (0, "")
    assert (await asyncio.to_thread(promtool, "check", "metrics", input="wait_minutes 1\n"))[0]


@needs_promtool
def test_the_alerts_fire_for_the_bank_in_trouble_alone(tmp_path):
    series = {
        'up{job="flotdose"}': 0,
        'flotdose_up{bank="a"}': 0,
        'flotdose_up{bank="b"}': 1,
        'flotdose_alarm{bank="b",alarm="shed",severity="error"}': 1,
        'flotdose_alarm{bank="b",alarm="flood",severity="warning"}': 1,
        'flotdose_alarm{bank="c",alarm="feed_stopped",severity="info"}': 1,
    }
    for bank, ash, running in (("b", 11.2, 1), ("c", 14, 0), ("d", 10.7, 1)):
        series |= {
            f'flotdose_clean_ash_percent{{bank="{bank}"}}': ash,
            f'flotdose_ash_target_percent{{bank="{bank}"}}': 10.5,
            f'flotdose_ash_tolerance_percent{{bank="{bank}"}}': 0.5,
            f'flotdose_feed_state{{bank="{bank}",state="running"}}': running,
        }
    firing = {"DashboardDown": "", "Down": "a", "Error": "b", "Warning": "b", "AshOutOfSpec": "b"}
    expected = [
        {"labels": f'{{alertname="Flotdose{name}"{bank and f",bank={bank!r}"}}}', "value": 1}
        for name, bank in firing.items()
    ]

    def values(name, value):
        """Bank b's feed is unsteady for one minute in 50."""
        return "1+0x48 0 1+0x20" if 'bank="b",state' in name else f"{value}+0x70"

    query = 'count by (alertname, bank) (ALERTS{alertstate="firing"})'
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values(name, v)} for name, v in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "65m", "exp_samples": expected}],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    failed, said = promtool("test", "rules", tmp_path / "test.yml")
    assert not failed, said
    assert set(re.findall(r"flotdose_(\w+)", ALERTS.read_text())) <= GAUGES.keys()


def test_the_manual_lists_every_metric():
    listed = re.findall(r"`(\w+)`", (ROOT / "docs/dashboard.md").read_text("utf-8"))
    assert GAUGES.keys() - {name.removeprefix("flotdose_") for name in listed} == set()
