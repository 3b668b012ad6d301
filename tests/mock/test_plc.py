import math
import random
import re
import textwrap
from pathlib import Path

import pytest

from flotdose_adapters.mock.plc import Handshake, Pump

STRUCTURED_TEXT = Path(__file__).parents[2] / "deploy/plc/flotdose.st"


class Rack:
    """A handshake and one pump, scanned once a second."""

    def __init__(self):
        self.handshake, self.pump, self.beat = Handshake(), Pump(400, manual_rate=100), 0

    def run(self, seconds=1, beating=True, shed=False, on=False, off=False, **pump):
        inputs = {"setpoint": 120, "solids_t_h": 50, "remote": True} | pump
        for _ in range(seconds):
            self.beat += beating
            self.handshake.scan(1, self.beat, shed, on, off)
            self.pump.scan(1, self.handshake, **inputs)
        return self.pump.in_use


@pytest.fixture
def enabled():
    rack = Rack()
    rack.run(1500, on=True)
    return rack


def test_enable_needs_the_operator_and_a_heartbeat():
    rack = Rack()
    assert rack.run(on=True, beating=False) == 100
    assert rack.run(5) == 100
    assert rack.run(on=True) == 120


def test_a_silent_service_is_dropped_after_30_s_for_the_last_g_t(enabled):
    assert enabled.run(29, beating=False, solids_t_h=50) == 120
    assert enabled.run(1, beating=False, solids_t_h=25) == pytest.approx(60)
    assert enabled.run(solids_t_h=0) == 0
    assert enabled.run(100, setpoint=300) == pytest.approx(120)
    assert not enabled.handshake.enable


def test_a_stuck_button_does_not_undo_a_shed(enabled):
    enabled.run(shed=True, on=True)
    enabled.run(10, on=True)
    assert not enabled.handshake.enable
    enabled.run()
    enabled.run(on=True)
    assert enabled.handshake.enable


def test_the_operator_takes_over_without_a_bump(enabled):
    assert enabled.run(off=True, setpoint=300, solids_t_h=60) == 120


@pytest.mark.parametrize(
    ("setpoint", "rate"), [(math.nan, 120), (math.inf, 120), (-5, 120), (9000, 400)]
)
def test_the_plc_keeps_its_own_clamps(enabled, setpoint, rate):
    assert enabled.run(setpoint=setpoint) == rate


def function_block(name):
    """The block as a Python function that scans it: the few statements it uses, translated."""
    source = re.sub(r"\(\*.*?\*\)", "", STRUCTURED_TEXT.read_text(), flags=re.S)
    block = re.search(rf"FUNCTION_BLOCK {name}(.*?)END_FUNCTION_BLOCK", source, re.S)
    declarations, body = block[1].rsplit("END_VAR", 1)
    variables = re.findall(r"(\w+) : \w+(?: := (\S+))?;", declarations)
    state = {variable: float(start or 0) for variable, start in variables}
    words = {
        **{"END_IF;": "", "ELSIF": "elif", "IF": "if", " THEN": ":", "ELSE": "else:", "MOD": "%"},
        **{":=": "=", "<>": "!=", "AND": "and", "OR": "or", "NOT": "not", "RETURN": "return"},
        **{"TRUE": "True", "FALSE": "False", "MIN": "min"},
    }
    body = re.sub("|".join(words), lambda word: words[word[0]], textwrap.dedent(body))
    program = f"def scan():\n    global {', '.join(state)}\n{textwrap.indent(body, '    ')}"
    state["LIMIT"] = lambda low, value, high: min(max(value, low), high)
    exec(program, state)

    def scan(**inputs):
        state.update(inputs)
        state["scan"]()
        return state

    return scan


def test_the_structured_text_behaves_as_the_mock_does():
    chance = random.Random(0)
    st_handshake, st_pump = function_block("FlotdoseHandshake"), function_block("FlotdosePump")
    handshake, pump = Handshake(), Pump(400, manual_rate=100)
    st_pump(max_rate=400, manual_rate=100)
    beat, beating, seen = 0, False, set()
    for _ in range(20_000):
        beating ^= chance.random() < 0.03
        beat += beating
        scan_s = chance.choice((0.1, 1, 10))
        buttons = {"shed_request": 0.01, "press_on": 0.3, "press_off": 0.01}
        flags = {name: chance.random() < share for name, share in buttons.items()}
        inputs = {
            "setpoint": chance.choice((chance.uniform(-50, 500), 100, math.nan, math.inf)),
            "solids_t_h": chance.choice((0, math.nan, 30, 50, 50, 70)),
            "remote": chance.random() < 0.9,
        }
        handshake.scan(scan_s, beat, **flags)
        pump.scan(scan_s, handshake, **inputs)
        st = st_handshake(scan_s=scan_s, heartbeat=beat, **flags)
        outputs = {name: st[name] for name in ("enable", "fallback")}
        assert outputs == {"enable": handshake.enable, "fallback": handshake.fallback}
        assert st["plc_heartbeat"] == handshake.plc_heartbeat
        assert st_pump(scan_s=scan_s, **outputs, **inputs)["in_use"] == pytest.approx(pump.in_use)
        seen.add((handshake.enable, handshake.fallback))
    assert seen == {(False, False), (True, False), (False, True)}
