import math
import random
import re
import textwrap

import pytest

from flotdose_adapters.simulation.plant.plc import FeedBlock, HandshakeBlock, PumpBlock
from tools.scl import SOURCE, scl


def restarted(handshake, feed, pump):
    kept = "max_rate", "min_gpt", "max_gpt", "manual_rate", "steady_gpt", "steady_t_h", "by_hand"
    return (
        HandshakeBlock(handshake.automatic),
        FeedBlock(**{n: getattr(feed, n) for n in ("flow", "usual_flow", "usual_concentration")}),
        PumpBlock(**{name: getattr(pump, name) for name in kept}),
    )


class Rack:
    """A handshake, a feed block and one pump, scanned once a second."""

    def __init__(self):
        self.handshake, self.feed, self.beat = HandshakeBlock(), FeedBlock(), 0
        self.pump = PumpBlock(400, min_gpt=40, max_gpt=200, manual_rate=100)

    def restart(self):
        """Only what the blocks declare RETAIN stays, and the operator's entry."""
        self.handshake, self.feed, self.pump = restarted(self.handshake, self.feed, self.pump)

    def run(self, seconds=1, beating=True, shed=False, on=False, off=False, **changes):
        inputs = {"setpoint": 120, "flow": 625, "concentration": 80, "scan_s": 1} | changes
        setpoint, flow, concentration, scan_s = inputs.values()
        for _ in range(seconds):
            self.beat += beating
            self.handshake.scan(scan_s, self.beat, shed, on, off)
            self.feed.scan(scan_s, flow, concentration)
            self.pump.scan(scan_s, self.handshake, self.feed, setpoint, remote=True)
        return self.pump.in_use


@pytest.fixture
def enabled():
    rack = Rack()
    rack.run(2)
    rack.run(1500, on=True)
    return rack


def test_enable_needs_the_operator_and_a_heartbeat():
    rack = Rack()
    assert rack.run(on=True, beating=False) == 100
    assert rack.run(5) == 100
    assert rack.run(on=True) == 120


def test_a_silent_service_is_dropped_after_30_s_for_the_steady_g_t(enabled):
    assert enabled.run(29, beating=False) == 120
    assert enabled.run(1, beating=False, flow=312.5) == pytest.approx(60)
    assert enabled.run(flow=0) == 0
    assert enabled.run(100, setpoint=300) == pytest.approx(120)
    assert not enabled.handshake.enable


def test_without_its_scan_time_the_handshake_refuses_enable():
    rack = Rack()
    rack.run(5, scan_s=0)
    assert rack.run(on=True, scan_s=0) == 100


@pytest.mark.parametrize(
    ("seconds", "upset"),
    [
        (1, {"flow": 31, "concentration": 0.3}),
        (900, {"concentration": 2}),
        (900, {"concentration": 25}),
        (120, {"flow": 100}),
        (180, {"setpoint": 390}),
        (600, {"setpoint": 0}),
    ],
)
def test_the_fallback_does_not_remember_a_transient(enabled, seconds, upset):
    enabled.run(seconds, **upset)
    assert enabled.run(shed=True) == pytest.approx(120, rel=0.07)


def test_the_pumps_stop_on_clear_water(enabled):
    assert enabled.run(concentration=2) == 0


def test_the_fallback_keeps_to_its_band(enabled):
    enabled.run(7200, setpoint=390)
    assert enabled.run(shed=True) == pytest.approx(200 * 50 / 49.8, rel=0.001)


@pytest.mark.parametrize(
    "meters", [{"flow": 3000}, {"concentration": 390}, {"concentration": None}]
)
def test_the_fallback_does_not_believe_the_meters_after_a_stop(enabled, meters):
    enabled.run(600, shed=True, flow=0, concentration=390)
    assert enabled.run(60, **meters) == pytest.approx(120)


def test_a_typed_assay_passes_only_on_submit():
    assay = function_block("FlotdoseAssay")

    def scan(value, sampled, submit):
        state = assay(typed_value=value, typed_sampled=sampled, submit=submit)
        return state["result"], state["sampled"], state["counter"]

    assert scan(10.5, 500, True) == scan(10.5, 500, False) == (0, 0, 0)
    assert scan(10.5, 500, True) == (10.5, 500, 1)
    assert scan(11.0, 500, True) == scan(11.0, 900, False) == (10.5, 500, 1)
    assert scan(11.0, 900, True) == (11.0, 900, 2)


def test_a_stuck_button_does_not_undo_a_shed(enabled):
    enabled.run(shed=True, on=True)
    enabled.run(10, on=True)
    assert not enabled.handshake.enable
    enabled.run()
    enabled.run(on=True)
    assert enabled.handshake.enable


def test_the_operator_takes_over_without_a_bump(enabled):
    assert enabled.run(off=True, setpoint=300, flow=750) == 120


@pytest.mark.parametrize(
    ("setpoint", "rate"), [(math.nan, 120), (math.inf, 120), (-5, 120), (9000, 400)]
)
def test_the_plc_keeps_its_own_clamps(enabled, setpoint, rate):
    assert enabled.run(setpoint=setpoint) == rate


@pytest.mark.parametrize(
    "faulty", [{"flow": None}, {"flow": 0}, {"concentration": 2}, {"flow": math.inf}]
)
def test_whatever_the_meters_say_the_operators_entry_wins(faulty):
    rack = Rack()
    assert rack.run(5, **faulty) == 0
    rack.pump.manual_rate = 90
    assert rack.run(600, **faulty) == 90
    assert rack.feed.flow_fault == (faulty.get("flow", 0) != 0)
    assert (rack.run(), rack.run(**faulty)) == (90, 90)
    assert (rack.run(400), rack.run(flow=0)) == (90, 0)


def test_an_entry_in_a_run_down_does_not_keep_the_pump_on(enabled):
    enabled.run(off=True, flow=200)
    enabled.pump.manual_rate = 30
    assert (enabled.run(flow=100), enabled.run(flow=0)) == (30, 0)


@pytest.mark.parametrize(("rate", "flow"), [(0, 625), (0, 300), (200, 625)])
def test_a_rate_that_the_operator_took_over_and_left_outlasts_a_stop(enabled, rate, flow):
    enabled.run(5, setpoint=rate, flow=flow)
    enabled.run(5, setpoint=rate, flow=flow, off=True)
    assert (enabled.run(600, flow=0), enabled.run(600)) == (0, rate)


def test_the_fallback_outlasts_a_restart_and_a_stop_behind_a_faulty_flow_meter(enabled):
    enabled.run(5, shed=True, flow=None)
    enabled.restart()
    assert enabled.run(60, flow=None) == pytest.approx(120)
    enabled.run(60, flow=0)
    enabled.feed.scan(1, None, 80, feed_pump_runs=False)
    assert enabled.run(60, flow=None) == pytest.approx(120)


def test_a_density_meter_that_fails_in_a_flush_stands_at_its_usual(enabled):
    enabled.run(60, shed=True, concentration=2)
    assert (
        enabled.run(concentration=None) == pytest.approx(120) and enabled.feed.concentration_fault
    )


def test_a_stop_behind_a_faulty_flow_meter_raises_no_dose(enabled):
    assert enabled.run(3600, shed=True, flow=None, concentration=390) == pytest.approx(120)
    enabled.feed.scan(1, None, 390, feed_pump_runs=False)
    assert enabled.feed.solids_t_h == 0


def test_a_restart_enables_no_dead_service_and_keeps_the_fallbacks_g_t(enabled):
    enabled.restart()
    assert enabled.run(beating=False, on=True, setpoint=300, flow=312.5) == pytest.approx(60)
    enabled.run(beating=False)
    enabled.run(beating=False, on=True)
    assert enabled.handshake.state == "fallback"
    enabled.restart()
    enabled.run(10, on=True)
    assert enabled.handshake.state == "fallback"


@pytest.mark.parametrize("taken_over_at", [40, 0])
def test_a_take_over_around_a_stop_restarts_at_the_steady_rate(enabled, taken_over_at):
    enabled.run(30, flow=40, setpoint=6)
    enabled.run(5, flow=taken_over_at, setpoint=6, off=True)
    assert (enabled.run(600, flow=0), enabled.run(3600)) == (0, pytest.approx(120))
    assert enabled.run(shed=True) == pytest.approx(120)


def test_one_infinite_reading_is_forgotten(enabled):
    enabled.run(flow=math.inf)
    enabled.run(400, flow=200)
    assert not enabled.feed.steady
    enabled.run(400)
    assert enabled.feed.steady


def test_the_source_for_tia_portal_is_up_to_date_and_names_its_arguments():
    text = SOURCE.with_suffix(".scl").read_text()
    assert text == scl(SOURCE.read_text()), "run `make docs`"
    assert text.count("END_VAR\nBEGIN\n") == 4 and "#sample_count" in text
    assert not re.search(r"MIN\((?!IN1)|LIMIT\((?!MN)", text)


def function_block(name):
    """The block as a Python function that scans it: the few statements it uses, translated."""
    source = re.sub(r"\(\*.*?\*\)", "", SOURCE.read_text(), flags=re.S)
    block = re.search(rf"FUNCTION_BLOCK {name}(.*?)END_FUNCTION_BLOCK", source, re.S)
    declarations, body = block[1].rsplit("END_VAR", 1)
    variables = re.findall(r"(\w+) : \w+(?: := (\S+))?;", declarations)
    state = {variable: float(start.replace("TRUE", "1") or 0) for variable, start in variables}
    words = {
        **{"END_IF;": "", "ELSIF": "elif", "IF": "if", " THEN": ":", "ELSE": "else:", "MOD": "%"},
        **{":=": "=", "<>": "!=", "AND": "and", "OR": "or", "NOT": "not", "RETURN": "return"},
        **{"TRUE": "True", "FALSE": "False", "MIN": "min", "ABS": "abs"},
    }
    body = re.sub("|".join(words), lambda word: words[word[0]], textwrap.dedent(body))
    program = f"def scan():\n    global {', '.join(state)}\n{textwrap.indent(body, '    ')}"
    retained = re.findall(r"(\w+) :", "".join(re.findall("RETAIN(.*?)END_VAR", block[1], re.S)))
    forgotten = {name: start for name, start in state.items() if name not in retained}
    state["restart"] = lambda: state.update(forgotten)
    state["LIMIT"] = lambda low, value, high: min(max(value, low), high)
    exec(program, state)

    def scan(**inputs):
        state.update(inputs)
        state["scan"]()
        return state

    scan.restart = state["restart"]

    return scan


def test_the_structured_text_behaves_as_the_mock_does():
    chance = random.Random(0)
    blocks = (function_block(f"Flotdose{name}") for name in ("Handshake", "Feed", "Pump"))
    st_handshake, st_feed, st_pump = blocks
    handshake, feed, pump = HandshakeBlock(), FeedBlock(), PumpBlock(400, 40, 200, manual_rate=100)
    limits = {"max_rate": 400, "min_gpt": 40, "max_gpt": 200}
    beat, beating, seen, flow, concentration = 0, False, set(), 600, 80
    entry = {"manual_rate": 100}
    for _ in range(40_000):
        if chance.random() < 0.001:
            handshake, feed, pump = restarted(handshake, feed, pump)
            for block in (st_handshake, st_feed, st_pump):
                block.restart()
            entry = {"manual_rate": pump.manual_rate}
        elif chance.random() < 0.01:
            entry = {"manual_rate": chance.choice((0, 50, 120, 900, math.nan))}
            pump.manual_rate = entry["manual_rate"]
        beating ^= chance.random() < 0.03
        beat += beating
        scan_s = chance.choice((0, 0.1, 1, 10, 10, 20))
        buttons = {"shed_request": 0.01, "press_on": 0.3, "press_off": 0.01}
        flags = {name: chance.random() < share for name, share in buttons.items()}
        if chance.random() < 0.004:
            flow = chance.choice((0, math.nan, math.inf, None, 200, 600, 600, 700, 3000))
            concentration = chance.choice((2, None, 30, 80, 80, 80, 90, 300))
        inputs = {
            "setpoint": chance.choice((chance.uniform(-50, 500), 100, math.nan, math.inf)),
            "remote": chance.random() < 0.9,
        }
        handshake.scan(scan_s, beat, **flags)
        runs = chance.random() > 0.002
        feed.scan(scan_s, flow, concentration, runs)
        pump.scan(scan_s, handshake, feed, **inputs)
        st = st_handshake(scan_s=scan_s, heartbeat=beat, **flags)
        outputs = {name: st[name] for name in ("enable", "fallback")}
        assert outputs == {"enable": handshake.enable, "fallback": handshake.fallback}
        assert st["plc_heartbeat"] == handshake.plc_heartbeat
        meters = {"flow_m3_h": flow, "flow_good": flow is not None}
        meters |= {"concentration_g_l": concentration, "concentration_good": bool(concentration)}
        st = st_feed(scan_s=scan_s, feed_pump_runs=runs, **meters)
        assert (st["flow_fault"], st["concentration_fault"]) == (
            feed.flow_fault,
            feed.concentration_fault,
        )
        outputs |= {name: st[name] for name in ("solids_t_h", "steady")}
        assert (st["solids_t_h"], st["steady"]) == (pytest.approx(feed.solids_t_h), feed.steady)
        st, entry = st_pump(scan_s=scan_s, **outputs, **inputs, **limits, **entry), {}
        assert (st["in_use"], st["manual_rate"]) == pytest.approx((pump.in_use, pump.manual_rate))
        seen.add((handshake.state, feed.steady, pump.steady_gpt > 0))
    assert len(seen) >= 8
