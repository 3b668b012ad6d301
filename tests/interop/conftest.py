import pytest

from flotdose_adapters.mock.cable import Cable
from flotdose_adapters.mock.servers.mqtt import MqttFront
from flotdose_adapters.mock.servers.opcua import OpcUaFront
from tests.interop.peers import Mosquitto, NodeOpcua
from tests.links.rig import TAGS, Record

MOCKS = {"mock-opcua": OpcUaFront, "mock-mqtt": MqttFront}
PROGRAMS = {"node-opcua": NodeOpcua, "mosquitto": Mosquitto}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    """tests/benchmarks/recovery.py measures the real pace."""
    monkeypatch.setattr("flotdose_adapters.links.base.RETRY_S", 0.1)
    monkeypatch.setattr("flotdose_adapters.mqtt.link.TEND_S", 0.1)


@pytest.fixture
def written():
    return Record()


@pytest.fixture
async def start_peer(written, tmp_path, no_leaked_tasks):
    started = []

    async def start(kind, tags=TAGS, **options):
        if kind == "mosquitto-5":
            kind, options = "mosquitto", options | {"version": "5"}
        if kind in MOCKS:
            started.append(MOCKS[kind](tags, written.put))
        else:
            started.append(PROGRAMS[kind](tags, written.put, tmp_path, **options))
        await started[-1].start()
        return started[-1]

    yield start
    for peer in started:
        await peer.stop()


@pytest.fixture
async def peer(request, start_peer):
    """The one that the test names, with `parametrize(..., indirect=True)`."""
    return await start_peer(request.param)


@pytest.fixture
async def cable(peer):
    cable = Cable(peer.port)
    cable.port = await cable.start()
    yield cable
    await cable.stop()
