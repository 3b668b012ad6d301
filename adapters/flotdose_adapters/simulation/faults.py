"""The faults by name: how long each lasts in a scenario, and which protocol it needs."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from flotdose_adapters.simulation import network_faults as network
from flotdose_adapters.simulation import site_faults as site
from flotdose_adapters.simulation.peer import Peer
from flotdose_adapters.simulation.rig import Rig


class Fault(NamedTuple):
    story: str
    holds: Callable[[Rig, Peer], AbstractAsyncContextManager[None]]
    minutes: float
    needs: str | None = None

    def victim(self, rig: Rig) -> Peer:
        """The first peer, which has the handshake, unless the fault needs another."""
        return rig.peers[self.needs or next(iter(rig.peers))]


DOWN_AT_START = "down-at-start"

FAULTS = {
    DOWN_AT_START: Fault("The server is down when the service starts", network.killed, 5),
    "killed": Fault("The server is killed, and restarts", network.killed, 5),
    "frozen": Fault("The server freezes with its connections open", network.frozen, 5),
    "link-cut": Fault("The network drops every connection", network.cut, 5),
    "link-stalled": Fault("The network holds all traffic for a moment", network.stalled, 2),
    "shifted-namespace": Fault(
        "The server restarts with other tags at our namespace index", network.shifted, 5, "opcua"
    ),
    "late-tags": Fault("The server restarts without its feed tags", network.late_tags, 5, "opcua"),
    "retained": Fault(
        "The gateway is gone, and the broker serves its last message", network.retained, 5, "mqtt"
    ),
    "back-fill": Fault(
        "The gateway sends old readings among the live ones", network.back_fill, 5, "mqtt"
    ),
    "garbage": Fault("Payloads that cannot be read", network.garbage, 5, "mqtt"),
    "plc-stopped": Fault("The PLC stops behind a gateway that stays Good", site.plc_stopped, 5),
    "bad-flow": Fault("The feed flow meter goes Bad", site.bad_flow, 15),
    "mistyped-assay": Fault("An ash result is ten times too high", site.mistyped_assay, 10),
    "feed-stop": Fault("The feed stops", site.feed_stop, 20),
    "blocked-pump": Fault("The collector line is blocked", site.blocked_pump, 5),
    "pump-in-local": Fault("The frother pump is switched to local", site.pump_in_local, 5),
    "clock-jump": Fault("The service's wall clock is set back by a day", site.clock_jump, 10),
    "search-crash": Fault("Re-optimisation crashes", site.search_crash, 35),
}
