"""The PLC's side of the handshake. deploy/plc/flotdose.st is the same logic in Structured Text."""

from dataclasses import dataclass

TIMEOUT_S = 30.0
RATIO_MEMORY_S = 120.0


@dataclass
class Handshake:
    """Latches the operator's enable for as long as the service is alive and wants it."""

    enable: bool = False
    fallback: bool = False  # the service has dropped out, and nobody has taken over yet
    plc_heartbeat: int = 0
    _last_heartbeat: float = 0
    _silent_s: float = TIMEOUT_S
    _was_pressed: bool = False

    @property
    def alive(self) -> bool:
        return self._silent_s < TIMEOUT_S

    @property
    def state(self) -> str:
        return "enabled" if self.enable else "fallback" if self.fallback else "manual"

    def scan(
        self, scan_s: float, heartbeat: float, shed_request: bool, press_on: bool, press_off: bool
    ) -> None:
        self.plc_heartbeat = (self.plc_heartbeat + 1) % 30000
        changed, self._last_heartbeat = heartbeat != self._last_heartbeat, heartbeat
        self._silent_s = 0.0 if changed else min(self._silent_s + scan_s, TIMEOUT_S)

        if press_off:
            self.enable = self.fallback = False
        elif shed_request or not self.alive:
            self.enable, self.fallback = False, self.fallback or self.enable
        elif press_on and not self._was_pressed:  # a stuck button must not enable again
            self.enable, self.fallback = True, False
        self._was_pressed = press_on


@dataclass
class Pump:
    """Chooses one pump's rate: the service's, the last g/t or the operator's."""

    max_rate: float
    manual_rate: float  # follows the rate in use, so that the operator takes over without a bump
    in_use: float = 0.0
    _rate_per_t_h: float = 0.0

    def scan(
        self, scan_s: float, handshake: Handshake, setpoint: float, solids_t_h: float, remote: bool
    ) -> None:
        if not solids_t_h > 0:
            self.in_use = 0.0
            return
        if remote and handshake.fallback:
            self.manual_rate = self._rate_per_t_h * solids_t_h
        elif remote and handshake.enable and 0 <= setpoint < 1e30:  # false for NaN
            self.manual_rate = setpoint
        self.in_use = self.manual_rate = min(max(self.manual_rate, 0.0), self.max_rate)

        if not handshake.fallback:
            share = min(scan_s / RATIO_MEMORY_S, 1.0) if self._rate_per_t_h else 1.0
            self._rate_per_t_h += share * (self.in_use / solids_t_h - self._rate_per_t_h)
