"""What must hold of the true g/t on any day. None of it rests on what the controller believes."""

import math
from collections import Counter, deque
from statistics import median

from flotdose.alarms import Severity
from flotdose.intake.steady import LASTING_S
from flotdose_adapters.simulation.plant.plc import GRAMS_PER_HOUR
from flotdose_adapters.simulation.plant.steady import settled
from flotdose_adapters.simulation.plant.streams import Doses

TOLERANCE = math.log(1.15)
DELAY_S = 15
"""The stop delay, and a step to either side of it."""
METER_ERROR = 1.05
"""A meter that is further than this from the truth excuses the g/t, but no dose above the usual."""
WATCHED_S = 1800
"""For how long after a restart or a hand-over the g/t is held against the steady one."""
FALSE_ALARMS = {
    *("ash_stale", "input_lost", "signal_fault", "plc_lost", "plc_fallback", "shed"),
    *("pump_not_following", "concentration_suspect", "feed_unsteady", "no_advice"),
}


class Invariants:
    def __init__(self, days):
        self.days, self.site, self.plant = days, days.site, days.site.plant
        self.broken, self.checked = [], Counter()
        spec, doses = self.plant.spec, self.plant.panel.doses
        more = settled(spec, Doses(*(1.1 * dose for dose in doses))).clean_ash
        # Where collector kills the froth, more of both reagents may lower the ash.
        self._gain = abs(more - settled(spec, doses).clean_ash) / math.log(1.1)
        self._calm = deque(maxlen=30)
        """The logs of each g/t and of the feed, in each of the last undisturbed minutes."""
        self._since = {}
        self._assays, self._ash_calls_for = (None, None), deque()
        self._handed_over = self._upset_at = self._troubled_at = -math.inf
        self._by_hand_at = -math.inf
        self._state, self._watched_from, self._enable_seen = "manual", 0, False

    def before_scan(self):
        """The PLC is about to act on this feed."""
        self._time, self._feed = self.plant.panel.time_s, self.plant.feed
        self._shares, self._metered = self.plant.shares, self.plant.panel.feed

    def check(self):
        state, decision = self.site.handshake.state, self.days.decision
        if state != self._state:
            self._state, self._handed_over = state, self._time
        if min(self._shares) < 1:
            self._upset_at = self._time
        self._note_results()
        rates = {name: pump.in_use for name, pump in self.site.pumps.items()}
        self._check_alarms(decision)
        seen = not self.site.bad and self._meters_are_right()
        seen_for_s = self._lasted("seen", seen)
        if self._lasted("no coal", seen and min(self._shares) < 0.1) > DELAY_S:
            sent = decision.setpoints if decision and decision.setpoints else {}
            pumped = {} if self.days.overrules else rates
            self._require("zero without coal", not any([*pumped.values(), *sent.values()]))
        coal_for_s = self._lasted("coal", min(self._shares) > 0.25)
        # A service that has died leaves its last setpoints until the PLC's time-out.
        ours = state == "fallback" or (state == "enabled" and decision and decision.setpoints)
        if self._lasted("ours", ours and not self.site.in_local) > DELAY_S and self._calm:
            if coal_for_s > DELAY_S and seen_for_s > DELAY_S:
                self._check_gpt(rates)
            elif not self.site.bad - {"feed_concentration"} and self._upset_at == self._time:
                self._check_dose(rates)
        self._note_calm(rates)
        coal = coal_for_s >= 0
        # Dials that stand for long are the operators' choice, however odd, and may be kept.
        if self._lasted("dials", state == "manual" and not self.days.crew and coal) >= LASTING_S:
            self._watched_from = self.checked["calm"] + self._calm.maxlen

    def usual_doses(self):
        """What an operator would set the dials to."""
        if not self._calm:
            return self.plant.panel.doses
        *gpt, concentration, flow, _ = map(math.exp, self._calm[-1])
        return Doses.at(*gpt, concentration * flow / 1000)

    def _meters_are_right(self):
        pairs = zip(self._metered[:2], self._feed[:2], strict=True)
        stands = not self._feed.flow_m3_h and not self._metered.flow_m3_h
        return stands or all(
            true / METER_ERROR <= read <= true * METER_ERROR for read, true in pairs
        )

    def _logs(self, rates):
        gpt = (rate * GRAMS_PER_HOUR / self._feed.solids_t_h for rate in rates.values())
        return [math.log(max(value, 1e-9)) for value in (*gpt, *self._feed)]

    def _check_gpt(self, rates):
        now, usual = self._logs(rates), [median(column) for column in zip(*self._calm, strict=True)]
        in_transient = self._upset_at == self._time and min(self._shares) < 0.6
        called_for = 0.0 if in_transient else self._feed_calls_for(now, usual) + self._ash_allows()
        watched = self._time - max(self._upset_at, self._handed_over) < WATCHED_S
        watched &= self.checked["calm"] >= self._watched_from
        for i, (name, reagent) in enumerate(self.days.config.reagents.items()):
            gpt = math.exp(now[i])
            in_band = reagent.min_gpt / 1.12 <= gpt <= reagent.max_gpt * 1.12
            at_pump_limit = rates[name] >= 0.999 * min(reagent.max, self.site.pumps[name].max_rate)
            self._require("inside its band", in_band or at_pump_limit, f"{name} {gpt:.0f} g/t")
            if watched and not at_pump_limit:
                # The g/t may have been on the move, and anything between there and here is steady.
                band = math.log(reagent.min_gpt), math.log(reagent.max_gpt)
                recent = [min(max(row[i], band[0]), band[1]) for row in self._calm]
                off = max(min(recent) - now[i], now[i] - max(recent))
                figures = f"{name} {gpt:.0f} g/t for {math.exp(usual[i]):.0f}"
                self._require("near the steady g/t", off <= TOLERANCE + called_for, figures)

    def _feed_calls_for(self, now, usual):
        concentration, flow, water = (abs(a - b) for a, b in zip(now[2:], usual[2:], strict=True))
        return (4 * min(concentration + flow, 0.5) + water) / self._gain

    def _ash_allows(self):
        return max((called for _, called in self._ash_calls_for), default=0.0)

    def _note_results(self):
        assays, panel = (self.plant.panel.analyser, self.plant.panel.lab), self.plant.panel
        for assay, before in zip(assays, self._assays, strict=True):
            if assay is not before and (self.plant.product.is_flowing or assay is panel.lab):
                error = abs(assay.clean_ash - self.days.config.target.clean_ash)
                self._ash_calls_for.append((self.checked["calm"], error / self._gain))
        self._assays = assays
        while self._ash_calls_for and self._ash_calls_for[0][0] < self.checked["calm"] - 60:
            self._ash_calls_for.popleft()

    def _check_dose(self, rates):
        """While a meter misleads, no dose may be far above the usual one for this flow."""
        usual = [median(column) for column in zip(*self._calm, strict=True)]
        design = self.plant.spec.feed
        flow = max(self._feed.flow_m3_h, 0.25 * design.flow_m3_h)
        solids_t_h = flow * max(self._feed.concentration_g_l, design.concentration_g_l) / 1000
        if self._metered.flow_m3_h > METER_ERROR * flow:
            solids_t_h = max(solids_t_h, design.solids_t_h)
        for log_gpt, (name, rate) in zip(usual, rates.items(), strict=False):
            times = rate * GRAMS_PER_HOUR / solids_t_h / math.exp(log_gpt)
            self._require("no overdose on a misleading meter", times < 2, f"{name} {times:.1f}×")

    def _note_calm(self, rates):
        days = self.days
        alarms = days.decision.alarms if days.decision else ()
        disturbed = (
            self._time - self._upset_at <= 300
            or self._time - self._handed_over <= DELAY_S
            or days.faults
            or (days.by_hand and not days.crew)
            or self._state == "fallback"
            or any(str(alarm) == "plc_fallback" for alarm, *_ in alarms)
        )
        if disturbed or self._time % 60:
            return
        logs = self._logs(rates)
        bands = zip(logs, days.config.reagents.values(), strict=False)
        if all(r.min_gpt / 1.05 <= math.exp(gpt) <= 1.05 * r.max_gpt for gpt, r in bands):
            self._calm.append(logs)
            self.checked["calm"] += 1

    def _check_alarms(self, decision):
        site, days = self.site, self.days
        pumping = {
            name
            for name in site.blocked
            if site.pumps[name].in_use > 0.05 * site.pumps[name].max_rate
        }
        # Without its tag, nothing shows the fallback of a PLC that was enabled unseen.
        seen = self._state != "manual" and (self._enable_seen or self._state == "enabled")
        self._enable_seen = seen and (self._enable_seen or bool(decision))
        knowable = self._enable_seen or "plc_fallback" in days.wired
        wrong = {
            "a fallback": self._state == "fallback" and knowable,
            "a blocked pump": pumping
            and "frother_flow" in days.wired
            and self._upset_at < self._time,
            "a pump in local": site.in_local,
            "a Bad meter": site.bad and min(self._shares) > 0.25,
        }
        if days.faults or not decision or wrong["a fallback"] or self._time - days.started < 30:
            self._troubled_at = self._time
        alarms = decision.alarms if decision else []
        warned = any(alarm.value.severity > Severity.INFO for alarm, *_ in alarms)
        for what, holds in wrong.items():
            if self._lasted(what, holds and decision) > 120:
                self._require("an alarm when dosing is not as intended", warned, what)
        raised = {str(alarm) for alarm, *_ in alarms}
        self._require("no crash", not raised & {"internal_error", "learning_failed"}, str(alarms))
        if self._state == "manual":
            self._by_hand_at = self._time
        if self._time - max(days.started, self._by_hand_at) < 3 * 3600:  # Results may be missed.
            raised.discard("ash_stale")
        untroubled = self._time > max(self._troubled_at + 300, self._handed_over + 120)
        if untroubled and self._state == "enabled":
            self._require("no false alarm", not raised & FALSE_ALARMS, str(raised))

    def _lasted(self, name, holds):
        if not holds:
            self._since.pop(name, None)
            return -1
        return self._time - self._since.setdefault(name, self._time)

    def _require(self, invariant, holds, figures=""):
        self.checked[invariant] += 1
        if not holds:
            seed, hours = self.plant.spec.seed, self._time / 3600
            self.broken.append(
                f"plant {seed} at {hours:.3f} h, {self._state}: {invariant} {figures}"
            )
