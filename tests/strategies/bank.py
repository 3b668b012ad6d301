"""A bank whose true response is known exactly, behind the real control step."""

import math
from collections import deque
from copy import deepcopy
from random import Random

from flotdose.intake.readings import Frame, Reading
from flotdose.lockstep import Lockstep
from flotdose.settings.schema import Settings

START = 1_800_000_000.0
TARGET = 10.5
USUAL = {"frother": 100.0, "collector": 700.0}
FEATURES = {f"f{i}": (math.cos(i), 0.3 * math.sin(2 * i), 1 + 0.3 * math.sin(i)) for i in range(12)}


def make_settings(
    signals=("clean_ash", "tailings_ash"),
    recipe=None,
    frother=None,
    collector=None,
    indicators=(),
    **target,
):
    reagents = {
        name: {"max": 4 * dose, "max_change_per_min": dose / 5} for name, dose in USUAL.items()
    }
    for name, gpt in (recipe or {}).items():
        reagents[name]["recipe_gpt"] = gpt
    reagents["frother"] |= frother or {}
    reagents["collector"] |= collector or {}
    return Settings(
        target={"clean_ash": TARGET, **target},
        signals={name: {} for name in ("feed_concentration", "feed_flow", *signals)}
        | {name: {"role": "downstream"} for name in indicators},
        reagents=reagents,
    )


class Bank:
    """Ash is linear in the logs of g/t and flow. Change any attribute between two runs."""

    def __init__(self, **changes):
        self.gain, self.flow_slope, self.best_split = 3.0, -3.0, 0.4
        self.dead_min, self.feed_dead_min = 14, None
        self.wander, self.drift, self.noise = 0.07, 0.015, 0.15
        self.period_min, self.late_min, self.timed, self.has_tailings = 5, 0, False, True
        self.coal, self.throughput, self.bias, self.has_lab = 0.0, 1.0, 0.0, False
        self.doses, self.overrides, self.tailings_bias = dict(USUAL), {}, 0.0
        self.camera, self.feature_offsets = None, {}
        self.lab_late_min, self.lab_timed, self._in_the_lab = 1, True, None
        self.tank_min, self.collector_share, self.tailings_min = 0, 0.5, 1
        vars(self).update(changes)
        self._tank = TARGET
        self.random, self.minute, self.ash, self.tailings = Random(1), 0, TARGET, 60.0
        self.swings, self.errors, self._optics, self._light = [0.0, 0.0], [], Random(2), 0.0
        self._past, self._in_hand = deque([(0.0,) * 4] * 61, maxlen=61), deque()

    @property
    def now(self):
        return START + 60 * self.minute

    def advance(self):
        self.minute += 1
        gauss = self.random.gauss
        self.swings = [0.98 * swing + gauss(0, 0.2 * self.wander) for swing in self.swings]
        self.coal += gauss(0, self.drift)
        concentration, flow = (math.exp(swing) for swing in self.swings)
        flow *= self.throughput
        feed = {"feed_concentration": 80 * concentration, "feed_flow": 600 * flow}
        if self.throughput:
            frother, collector = (math.log(max(self.doses[n], 1) / USUAL[n]) for n in USUAL)
            dose = frother + self.collector_share * (collector - frother)
            logs = math.log(concentration * flow), math.log(flow)
            self._past.append((dose, collector - frother, *logs))
            self._settle()
        values = feed | self.doses | self._features()
        readings = {name: Reading(value, self.now) for name, value in values.items()}
        return Frame(self.now, readings | self._assays() | self.overrides)

    def _features(self):
        """`camera` scales what they show of the ashes. Each has noise, and shares the light."""
        if self.camera is None:
            return {}
        self._light = 0.998 * self._light + self._optics.gauss(0, 0.05)
        return {
            name: 50
            + self.camera * (clean * (self.ash - TARGET) + tailings * (self.tailings - 60))
            + light * self._light
            + self._optics.gauss(0, 0.3)
            + self.feature_offsets.get(name, 0)
            for name, (clean, tailings, light) in FEATURES.items()
        }

    def _settle(self):
        dose, split, _, _ = self._past[-1 - self.dead_min]
        _, _, load, flow = self._past[-1 - (self.feed_dead_min or self.dead_min)]
        excess = self.gain * (dose - load) + self.flow_slope * flow + self.coal
        self.ash += 0.22 * (TARGET + excess - self.ash)
        self.tailings += 0.22 * (
            60 + 4 * excess - 5 * (split - self.best_split) ** 2 - self.tailings
        )
        self._tank += (self.ash - self._tank) / (self.tank_min + 1)
        self.errors.append(self.ash - TARGET)

    def _assays(self):
        gauss, results = self.random.gauss, {}
        if self.period_min and self.minute % self.period_min == 0:
            results["clean_ash"] = gauss(
                (self._tank if self.tank_min else self.ash) + self.bias, self.noise
            )
            if self.has_tailings and self.minute % self.tailings_min == 0:
                results["tailings_ash"] = gauss(self.tailings + self.tailings_bias, 4 * self.noise)
        self._in_hand.append((self.now, results))
        readings = {}
        while self._in_hand and self._in_hand[0][0] <= self.now - 60 * self.late_min:
            sampled, results = self._in_hand.popleft()
            for name, value in results.items():
                readings[name] = Reading(value, self.now, sampled if self.timed else None)
        if self.has_lab and self.minute % 60 == 0:
            self._in_the_lab = gauss(self.ash, 0.1), self.now
        if self._in_the_lab and self.now - self._in_the_lab[1] == 60 * self.lab_late_min:
            value, sampled = self._in_the_lab
            sampled = sampled if self.lab_timed else None
            readings["clean_ash_lab"] = Reading(value, self.now, sampled)
        return readings

    def operated(self, hours, whim=0.05, reaction=0.1):
        """People follow some of the load, and react to the ash, each half hour."""
        frames, trim = [], 0.0
        for _ in range(60 * hours):
            frames.append(self.advance())
            if self.minute % 30 == 0 and whim:
                trim -= reaction * self.random.gauss(self.ash - TARGET, self.noise)
                level = trim + 0.6 * sum(self.swings)
                self.doses = {
                    name: dose * math.exp(self.random.gauss(level, whim))
                    for name, dose in USUAL.items()
                }
        return frames


class Loop:
    def __init__(self, bank, history=(), settings=None, strategy=None):
        self.bank, self.decisions, self.target = bank, [], TARGET
        self.settings = settings or make_settings()
        self.lockstep = Lockstep(self.settings, auto=True, strategy=strategy)
        self.lockstep.warm(history, bank.now + 180)

    def run(self, minutes, enable=1.0, **once):
        """Returns the last decision. `once` are readings for the first minute."""
        for _ in range(minutes):
            frame = self.bank.advance()
            plc = {"enable": enable, "clean_ash_target": self.target}
            readings = (
                frame.readings | {tag: Reading(v, frame.time) for tag, v in plc.items()} | once
            )
            decision = self.lockstep.controller.step(frame.time, readings)
            self.decisions.append(decision)
            once = {}
            if enable and decision.setpoints:
                self.bank.doses = dict(decision.setpoints)
        return decision

    def restarted(self, absent_min, **options):
        """Another service on what this one had stored."""
        old, again = self.lockstep.controller, Loop(self.bank, settings=self.settings)
        self.bank.minute += absent_min
        again.lockstep.controller.learner.window = deepcopy(old.learner.window)
        again.lockstep.controller.resume(old.memory(), self.bank.now, **options)
        return again

    @property
    def correction(self):
        return self.decisions[-1].advice.figures["correction"]

    @property
    def alarms(self):
        return {str(condition.alarm) for condition in self.decisions[-1].alarms}

    def rms(self, minutes):
        return math.sqrt(sum(error**2 for error in self.bank.errors[-minutes:]) / minutes)


def commissioned(settings=None, calm=True, hours=48, **changes):
    """In auto after two days of history. If `calm`, nothing then moves unless a test moves it."""
    bank = Bank(**changes)
    loop = Loop(bank, bank.operated(hours), settings)
    if calm:
        bank.wander, bank.drift, bank.noise = 1e-4, 0.0, 0.005
    loop.run(300)
    return loop
