"""Knowing our own beats from another service's. tests/service/test_run.py has two real ones."""

import pytest

from flotdose.heartbeat import WRAP, Heartbeat
from flotdose.reasons import Why
from tests.control.rig import make_settings

SETTINGS = make_settings()


class Service:
    """It beats once a second whenever it may, into a tag that it also hears."""

    def __init__(self, tag):
        self.heartbeat, self.tag, self.heard, self.now = Heartbeat(), tag, 0, 0
        self.connected, self.bars = True, []

    def cycle(self):
        news, self.heard, self.now = self.tag[self.heard :], len(self.tag), self.now + 1
        bar = self.heartbeat.inhibit(self.now, news, self.connected, SETTINGS)
        self.bars.append(bar and bar.code)
        if not bar:
            self.tag.append(self.heartbeat.advance())


def run(seconds, *services):
    for _ in range(seconds):
        for service in services:
            service.cycle()


def newcomer(tag):
    service = Service(tag)
    service.heard = len(tag) - 1
    return service


@pytest.fixture
def first():
    service = Service([0])
    run(20, service)
    return service


def test_a_service_listens_for_three_seconds_and_then_counts_within_an_int16(first):
    assert first.bars == [Why.STARTED] * 3 + [None] * 17
    assert {first.heartbeat.advance() for _ in range(WRAP)} == set(range(1, WRAP + 1))


def test_a_newcomer_stays_out_until_the_plc_has_timed_the_first_out(first):
    second = newcomer(first.tag)
    run(100, first, second)
    assert set(first.bars[3:]) == {None}
    assert None not in second.bars and second.bars[-1] is Why.ANOTHER_SERVICE
    run(40, second)
    assert None not in second.bars
    run(30, second)
    assert second.bars[-1] is None


def test_an_outage_is_no_silence_of_the_other(first):
    second = newcomer(first.tag)
    run(10, first, second)
    second.connected = False
    run(600, second)
    second.connected = True
    run(30, second)
    assert None not in second.bars


def test_of_two_that_start_together_at_most_one_writes_in_the_end():
    tag = [0]
    one, other = Service(tag), Service(tag)
    for service, value, patience in ((one, 100, 1.1), (other, 9000, 1.3)):
        service.heartbeat._value, service.heartbeat._patience = value, patience
    run(200, one, other)
    assert {one.bars[-1], other.bars[-1]} == {None, Why.ANOTHER_SERVICE}


@pytest.mark.parametrize("strange", [[0], [7], [0, 7]])
def test_a_plc_that_clears_or_presets_the_tag_is_no_service(first, strange):
    for _ in range(100):
        first.tag += [*strange, first.tag[-15]]  # and a gateway shows an old beat of ours
        first.cycle()
    assert set(first.bars[3:]) == {None}


def test_nor_is_a_late_write_of_our_own_last_run(first):
    restarted = newcomer(first.tag)
    restarted.cycle()
    first.cycle()
    run(10, restarted)
    assert Why.ANOTHER_SERVICE not in restarted.bars and restarted.bars[-1] is None
