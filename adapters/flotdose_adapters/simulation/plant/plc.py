"""The PLC's side of the handshake. deploy/plc/flotdose.st is the same logic."""

from dataclasses import dataclass
from math import inf

TIMEOUT_S = 30.0
RATIO_MEMORY_S = 300.0
GRAMS_PER_HOUR = 49.8


@dataclass
class HandshakeBlock:
    """The latch on the operator's enable, which holds while the service is alive."""

    automatic: bool = False  # It is retained: nobody doses by hand.
    enable: bool = False
    plc_heartbeat: int = 0
    _last_heartbeat: float = 0
    _silent_s: float = 0.0
    _beats: int = 0
    _was_pressed: bool = True

    @property
    def alive(self) -> bool:
        return self._beats >= 2

    @property
    def fallback(self) -> bool:
        """The service has dropped out, and nobody has taken over yet."""
        return self.automatic and not self.enable

    @property
    def state(self) -> str:
        return "enabled" if self.enable else "fallback" if self.fallback else "manual"

    def scan(
        self, scan_s: float, heartbeat: float, shed_request: bool, press_on: bool, press_off: bool
    ) -> None:
        self.plc_heartbeat = (self.plc_heartbeat + 1) % 30000
        changed, self._last_heartbeat = heartbeat != self._last_heartbeat, heartbeat
        self._silent_s = 0.0 if changed else self._silent_s + scan_s
        # A watchdog that cannot count has run out.
        self._beats = self._beats + changed if self._silent_s < TIMEOUT_S and scan_s > 0 else 0

        if press_off:
            self.enable = self.automatic = False
        elif shed_request or not self.alive:
            self.enable = False
        elif press_on and not self._was_pressed:  # a stuck button must not enable again
            self.enable = self.automatic = True
        self._was_pressed = press_on


@dataclass
class FeedBlock:
    """The dry solids to dose for, and whether the feed is steady."""

    stop_below_m3_h: float = 30.0
    water_below_g_l: float = 10.0
    flow: float = 0.0  # These three are retained.
    usual_flow: float = 0.0
    usual_concentration: float = 0.0
    solids_t_h: float = 0.0
    steady: bool = False
    flow_fault: bool = False
    concentration_fault: bool = False
    _concentration: float = 0.0
    _level_t_h: float = 0.0
    _calm_s: float = 0.0
    _step_s: float = 0.0
    _starting: bool = True

    def scan(
        self,
        scan_s: float,
        flow_m3_h: float | None,
        concentration_g_l: float | None,
        feed_pump_runs: bool = True,
    ) -> None:
        """A meter that is faulty reads None, or no finite number."""
        flow, concentration = (
            v if v is not None and abs(v) < 1e6 else None for v in (flow_m3_h, concentration_g_l)
        )
        self.flow_fault, self.concentration_fault = flow is None, concentration is None
        held = min(self.flow, self.usual_flow or inf) if feed_pump_runs else self.usual_flow
        self.flow = held if flow is None else flow
        flowing = self.flow >= self.stop_below_m3_h and feed_pump_runs
        if not flowing:
            self._concentration = self.usual_concentration
        elif concentration is None:
            self._concentration = self.usual_concentration or self._concentration
        else:
            most = self.usual_concentration if flow is None else 0
            self._concentration = min(concentration, most or inf)
        if not (flowing and self._concentration >= self.water_below_g_l):
            self.solids_t_h = self._calm_s = 0.0
            self.steady, self._starting = False, True
            return
        self.solids_t_h = self.flow * self._concentration / 1000
        self._judge(scan_s)
        meters = (self.flow, self.usual_flow), (self._concentration, self.usual_concentration)
        for reading, usual in meters:
            if self._starting and reading > 1.5 * usual > 0:
                self.solids_t_h *= usual / reading

    def _judge(self, scan_s: float) -> None:
        if abs(self.solids_t_h - self._level_t_h) > 0.25 * self._level_t_h:
            self._level_t_h, self._calm_s = self.solids_t_h, 0.0
        else:
            self._calm_s = min(self._calm_s + scan_s, 1800)
        near_usual = not self.usual_flow or (
            self.solids_t_h >= 0.55 * self.usual_flow * self.usual_concentration / 1000
            and self._concentration <= 1.5 * self.usual_concentration
        )
        is_seen = not (self.flow_fault or self.concentration_fault)
        self.steady = is_seen and self._calm_s >= (300 if near_usual else 1800)
        self._starting &= not self.steady
        self._step_s += scan_s
        if self._step_s >= 1:
            self._level_t_h += min(self._step_s / 1800, 1) * (self.solids_t_h - self._level_t_h)
            if self.steady:
                share = min(self._step_s / 7200, 1) if self.usual_flow else 1
                self.usual_flow += share * (self.flow - self.usual_flow)
                self.usual_concentration += share * (self._concentration - self.usual_concentration)
            self._step_s = 0.0


@dataclass
class PumpBlock:
    """The choice of one pump's rate: the service's, the steady g/t or the operator's."""

    max_rate: float
    min_gpt: float
    max_gpt: float
    manual_rate: float  # follows the rate in use, so that the operator takes over without a bump
    steady_gpt: float = 0.0  # These three are retained.
    steady_t_h: float = 0.0
    by_hand: bool = True
    in_use: float = 0.0
    _shown: float | None = None
    _forced: bool = False
    _step_s: float = 0.0

    def scan(
        self,
        scan_s: float,
        handshake: HandshakeBlock,
        feed: FeedBlock,
        setpoint: float,
        remote: bool,
    ) -> None:
        rate, fed = self.manual_rate if self.manual_rate >= 0 else 0.0, feed.solids_t_h > 0
        if handshake.automatic:
            self._forced, self.by_hand = False, not remote
        elif self._shown not in (None, rate):
            self._forced, self.by_hand = self._forced or not fed, True
        else:
            self.by_hand |= feed.steady or (fed and not rate)
        self._forced &= not feed.steady
        if self.steady_gpt and (remote and handshake.fallback if fed else not self.by_hand):
            rate = self.steady_gpt * (feed.solids_t_h or self.steady_t_h) / GRAMS_PER_HOUR
        elif fed and remote and handshake.enable and 0 <= setpoint < 1e30:  # false for NaN
            rate = setpoint
        self._shown = self.manual_rate = _limit(0.0, rate, self.max_rate)
        self.in_use = self.manual_rate if fed or self._forced else 0.0

        self._step_s += scan_s
        if self._step_s >= 1:
            if feed.steady:
                self._learn(feed.solids_t_h, in_fallback=handshake.fallback)
            self._step_s = 0.0

    def _learn(self, solids_t_h: float, *, in_fallback: bool) -> None:
        if not in_fallback and 0.005 < self.in_use / self.max_rate < 1:
            gpt = _limit(self.min_gpt, self.in_use * GRAMS_PER_HOUR / solids_t_h, self.max_gpt)
            known = self.steady_gpt or gpt
            share = min(self._step_s / RATIO_MEMORY_S, 1.0)
            self.steady_gpt = known + share * (_limit(0.9 * known, gpt, 1.1 * known) - known)
        share = min(self._step_s / 1800, 1.0) if self.steady_t_h else 1.0
        self.steady_t_h += share * (solids_t_h - self.steady_t_h)


def _limit(low: float, value: float, high: float) -> float:
    return min(max(value, low), high)
