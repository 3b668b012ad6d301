"""How soon a tank's level shows a blocked line, and how often it cries wolf."""

import math
from random import Random

from flotdose.alarms import Alarm
from flotdose.control.tanks import Balance, Tank
from flotdose.intake.readings import Reading
from flotdose.settings.signals import Reagent
from flotdose_adapters.simulation.plant.tanks import MockTank
from tests.benchmarks.control import spread
from tests.benchmarks.figure import Figure

SEEDS = range(100, 140)
"""It was developed on seeds below 100."""
DESIGN, DAYS = 600.0, 90


class Pump:
    """Its dose wanders, and on odd seeds it stands for 8 hours a day. A step is a minute."""

    def __init__(self, seed, **reagent):
        self.mock, self.tank = MockTank(DESIGN, seed), Tank("collector", Balance())
        self.reagent = Reagent(max=4 * DESIGN, max_change_per_min=100, **reagent)
        self._random, self._stops, self._wander, self.minute = Random(seed), seed % 2, 0.0, 0

    def run(self, minutes, delivers=1.0):
        """Yields the alarms of each minute in which it pumps."""
        while minutes:
            self.minute += 1
            self._wander += self._random.gauss(0, 0.015) - self._wander / 300
            runs = not (self._stops and self.minute % 1440 >= 960)
            dose, now = DESIGN * math.exp(self._wander) * runs, 60.0 * self.minute
            self.mock.draw(dose * delivers, 60)
            self.tank.gauge.update(now, Reading(self.mock.reads(), now), idle=True)
            self.tank.follow(dose, 60, self.reagent, 0.25)
            alarms = {each.alarm: each.detail for each in self.tank.conditions(self.reagent)}
            minutes -= runs
            if runs:
                yield alarms

    def hours_until(self, raised, delivers, most_h=48):
        states = enumerate(self.run(60 * most_h, delivers))
        found = (minute for minute, alarms in states if (Alarm.TANK_DISAGREES in alarms) == raised)
        return next(found, math.inf) / 60

    def false_alarms(self, minutes):
        up = [Alarm.TANK_DISAGREES in alarms for alarms in self.run(minutes)]
        return sum(now > before for before, now in zip([False, *up], up, strict=False))


def measure(seeds=SEEDS):
    false, days, blocked, cleared, half = 0, 0, [], [], []
    for seed in seeds:
        pump = Pump(seed)
        false += pump.false_alarms(DAYS * 1440 + 37 * seed % 1440)
        days += pump.minute / 1440
        blocked.append(pump.hours_until(True, 0.0))
        list(pump.run(180, 0.0))
        cleared.append(pump.hours_until(False, 1.0))
        false += pump.false_alarms(1440)
        half.append(pump.hours_until(True, 0.6))
    yield spread("hours of pumping until a blocked line is named", blocked, max, "≤ 2")
    yield Figure(
        "tanks where that took over 2 h",
        f"{sum(h > 2 for h in blocked)} of {len(seeds)}",
        "",
        "",
        "0",
    )
    yield spread("hours until that clears after the repair", cleared, max, "")
    yield spread("hours until a pump that delivers 60% is named", half, max, "")
    yield Figure("false alarms", f"{false} in {days / 365:.1f} tank years", "", "", "< 1 a year")
