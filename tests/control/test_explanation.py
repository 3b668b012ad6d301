import pytest

from flotdose.control.explanation import explain
from tests.strategies.bank import Bank, Loop, commissioned, make_settings


def test_the_parts_add_up_to_each_dose_through_a_stop_and_a_change_of_coal():
    loop = commissioned(make_settings(probe_split=True), calm=False)
    for loop.bank.throughput, loop.bank.coal in ((0, 0), (1, -1), (1.3, 3)):
        loop.run(120)
    explained = [(d, explain(d)) for d in loop.decisions]
    assert sum(bool(parts) for _, parts in explained) > 650
    for decision, by_reagent in explained:
        for name, parts in by_reagent.items():
            assert sum(parts[:-1]) == pytest.approx(decision.doses[name])
    frother, collector = explained[100][1].values()
    assert frother.split * collector.split < 0


def test_each_cause_shows_in_its_own_part():
    loop = commissioned(make_settings(frother={"max": 150}))
    before = explain(loop.run(1))["collector"]
    loop.bank.throughput = 1.1
    fed = explain(loop.run(30))["collector"]
    assert fed.feed - before.feed > 70 and abs(fed.feedback - before.feedback) < 25
    loop.bank.coal -= 1.5
    frother, collector = explain(loop.run(180)).values()
    assert collector.feedback - fed.feedback > 250 and collector.split == 0
    assert frother.limit < -5 and frother.heading == 150


def test_the_operators_doses_are_not_explained():
    loop = Loop(Bank(), settings=make_settings(recipe={"frother": 100, "collector": 700}))
    assert explain(loop.run(5, enable=0)) == {}
    assert set(explain(loop.run(5))) == {"frother", "collector"}
