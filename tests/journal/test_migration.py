"""memory-one-timing.json was stored by commit 5e77dc5, in auto on the bank of tests/strategies."""

import json
import math
from pathlib import Path

import pytest

from flotdose_adapters.journal import memory
from flotdose_adapters.journal.records import Remembered
from tests.strategies.bank import Bank, Loop, make_settings


def test_a_model_with_one_timing_resumes_with_its_gain_correction_and_split():
    text = Path(__file__).with_name("memory-one-timing.json").read_text()
    was, settings = json.loads(text), make_settings(probe_split=True)
    read = memory.read(Remembered(was["time"], json.loads(text)), settings, still_fits=True)
    model, stored = read.models.response, was["models"]["response"]
    assert [*model.clean.gains] == stored["clean"]["gains"]
    assert [*model.clean.timing[:3]] == [*model.tailings.timing[:3]] == stored["timing"]

    in_use = {name: 48 * ratio for name, ratio in was["ratios"].items()}
    loop = Loop(Bank(doses=in_use, wander=1e-4, period_min=0), settings=settings)
    loop.bank.minute = 4080
    loop.lockstep.controller.resume(read, loop.bank.now)
    assert loop.run(5).advice.basis == "response model"
    assert loop.correction == pytest.approx(math.exp(was["strategy"]["correction"]))
    now = loop.lockstep.controller.memory().strategy
    for kept in ("baseline", "split_centre"):
        assert now[kept] == was["strategy"][kept]
    assert now["optimum"]["best"] == pytest.approx(was["strategy"]["optimum"]["best"], abs=0.01)
    assert now["normal"][:4] == was["strategy"]["normal"][:4]
