"""An edge node's session, message by message. tests/interop/test_sparkplug.py has the brokers."""

import zlib
from itertools import pairwise
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flotdose.errors import ConfigError
from flotdose_adapters.config.load import load_config
from flotdose_adapters.links.sparkplug import payloads
from flotdose_adapters.links.sparkplug.config import Source
from flotdose_adapters.links.sparkplug.link import SparkplugLink
from flotdose_adapters.links.sparkplug.node import EdgeNode
from flotdose_adapters.links.sparkplug.payloads import Payload
from tests.links.rig import saved_config

NODE = Source("G", "N")
BROKER = '[sparkplug]\nurl = "mqtts://127.0.0.1"\n'


def birth(node, seq=0, bd_seq=7, **metric):
    flow = {"name": "flow", "alias": 0, "datatype": 3, "int_value": 0} | metric
    metrics = [{"name": "bdSeq", "datatype": 4, "long_value": bd_seq}, flow]
    node.receive(NODE, "BIRTH", Payload(seq=seq, timestamp=10**6, metrics=metrics), 0)
    return node


def born(**options):
    return birth(EdgeNode({"": ["flow"]}, reorder_s=2, max_age_s=30), **options)


def data(node, seq, now=0, sent=0, **metric):
    payload = Payload(seq=seq % 256, timestamp=10**6 + 1000 * sent, metrics=[{"alias": 0} | metric])
    return node.receive(NODE, "DATA", payload, now)


def flow(node):
    return node.devices[""]["flow"].value if node.in_step else "unknown"


@given(st.integers(0, 255), st.permutations(range(1, 9)))
def test_overtaken_messages_are_put_in_order_and_nothing_is_known_meanwhile(first, order):
    node = born(seq=first)
    for count, number in enumerate(order, start=1):
        data(node, first + number, int_value=number)
        assert flow(node) == (count if max(order[:count]) == count else "unknown")
    assert not node.needs_asking(100)


def test_a_gap_brings_rebirth_requests_that_slow_down():
    node = born()
    data(node, 2, now=10, sent=10, int_value=1)
    asked = [second for second in range(10, 150) if node.needs_asking(second)]
    assert asked[0] == 12 and [b - a for a, b in pairwise(asked)] == [2, 4, 8, 16, 30, 30, 30]
    assert flow(birth(node, int_value=5)) == 5


def test_a_node_whose_seq_is_always_wrong_is_not_asked_without_pause():
    node, asked = born(), 0
    for second in range(600):
        data(node, 200, int_value=1)
        if node.needs_asking(second):
            birth(node)
            asked += 1
    assert 10 < asked < 30


def test_lost_messages_never_lengthen_the_pause_while_rebirths_help():
    node = born()
    for second in range(10, 70, 10):
        data(node, 2, now=second, sent=second, int_value=1)
        assert node.needs_asking(second + 2)
        birth(node)


@pytest.mark.parametrize(("bd_seq", "is_certain"), [(6, False), (7, True)])
def test_after_any_death_nothing_is_trusted_until_a_rebirth(bd_seq, is_certain):
    node = born(bd_seq=7)
    will = Payload(metrics=[{"name": "bdSeq", "datatype": 8, "long_value": bd_seq}])
    node.receive(NODE, "DEATH", will, 0)
    assert (flow(node), node.is_dead, node.needs_asking(0)) == ("unknown", is_certain, True)
    assert flow(birth(node)) == 0


def test_only_a_new_value_makes_a_bad_metric_good():
    def quality(code):
        return {"keys": ["Quality"], "values": [{"type": 3, "int_value": code}]}

    node, metric = born(), lambda: node.devices[""]["flow"]
    data(node, 1, properties=quality(0))
    data(node, 2, properties={"keys": ["engLow"], "values": [{"type": 3, "int_value": 0}]})
    data(node, 3, properties=quality(192))
    assert metric().quality == 0
    data(node, 4, int_value=5)
    assert (metric().value, metric().quality) == (5, None)


def test_a_rebirth_without_names_is_explained_with_its_cure(tmp_path):
    wiring = 'source = "G/N"\n[sparkplug.tags]\nfeed_flow = "flow"'
    config = load_config(saved_config(tmp_path, BROKER + wiring))
    link = SparkplugLink("sparkplug", config.sparkplug, config.tags_of(config.sparkplug))
    link._sink = Mock()
    nameless = Payload(seq=0, metrics=[{"alias": 1, "datatype": 3, "int_value": 600}])
    link._receive(NODE.topic("BIRTH"), nameless.SerializeToString())
    assert "Turn its aliases off" in link.faults["feed_flow"]


def test_an_alias_holds_for_one_birth():
    node = birth(born(), alias=9)
    assert data(node, 1, alias=9, int_value=5) and flow(node) == 5
    assert not data(node, 2, int_value=666)
    assert flow(node) == "unknown" and node.needs_asking(0)


def test_a_message_is_late_by_the_nodes_own_clock_however_wrong_that_is():
    node = born()
    data(node, 1, now=100, sent=80, int_value=1)
    data(node, 2, now=900, sent=80, int_value=666, is_historical=True)
    assert flow(node) == 1
    assert not data(node, 3, now=900, sent=860, int_value=666)
    assert flow(node) == "unknown" and "40 s late" in node.trouble


@pytest.mark.parametrize("sent", [4294967291, 65531])
def test_a_negative_int16_may_come_in_either_width(sent):
    assert flow(born(datatype=2, int_value=sent)) == -5


def test_a_uint32_is_written_where_the_node_puts_it():
    assert born(datatype=7).devices[""]["flow"].field == "int_value"
    assert born(datatype=7, int_value=None, long_value=1).devices[""]["flow"].field == "long_value"


@pytest.mark.parametrize(
    ("body", "words"),
    [(zlib.compress(bytes(50 << 20), 1), "over 4 MiB"), (b"no", "damaged")],
    ids=["huge", "cut"],
)
def test_a_compressed_payload_has_the_same_limit(body, words):
    with pytest.raises(ValueError, match=words):
        payloads.decode(Payload(uuid=payloads.COMPRESSED, body=body).SerializeToString())


@given(st.binary(max_size=40))
def test_no_payload_raises_more_than_a_refusal(noise):
    node = born()
    try:
        payload = payloads.decode(b"\x12" + bytes([len(noise)]) + noise)
    except ValueError as refusal:
        assert "not Sparkplug B" in str(refusal)
    else:
        for verb in ("DATA", "BIRTH", "DEATH"):
            assert node.receive(NODE, verb, payload, 0) <= {("", "flow")}


@pytest.mark.parametrize(
    ("links", "words"),
    [
        ('tags.feed_flow = "Flow"', 'set source = "group/node/device", here or for feed_flow'),
        ('source = "spBv1.0/G/N"', "sparkplug.source: write it like"),
        ('source = "G/+"', "sparkplug.source: write it like"),
        ('status_topic = "spBv1.0/STATE/scada"', "primary host"),
        ('source = "G/N"\ntags.shed_request = "Node Control/Reboot"', "controls the node"),
        (
            'source = "G/N"\ntags.mode = "M"\ntags.enable = { metric = "M", source = "G/N" }',
            "would change",
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(tmp_path, links, words):
    with pytest.raises(ConfigError, match=words):
        load_config(saved_config(tmp_path, BROKER + links))
