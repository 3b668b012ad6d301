"""A reagent's tank level tells how long it will last, and whether its pump delivers.

Over any stretch, the level should fall by k times the volume that the pump was told to deliver. k
is learnt, so the level may be in any unit. So is the scatter of that balance, for stretches of
several lengths: a short one shows a blocked line soon, and a long one a pump that is a little off.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import accumulate, islice
from statistics import median
from typing import NamedTuple

from flotdose.alarms import Alarm, Condition
from flotdose.intake.readings import Reading
from flotdose.intake.screening import Gauge
from flotdose.intake.view import View
from flotdose.model.data import PlainData
from flotdose.reasons import Why
from flotdose.settings import tags, units
from flotdose.settings.schema import Settings
from flotdose.settings.signals import Reagent, Signal

BLOCK_S = 600.0
"""The level is the median over this much pumping."""
STRETCHES = (5, 9, 18, 36, 72)
"""In blocks."""
LEARNT_AFTER, MEMORY = 36, 2000
"""In blocks: six hours of pumping, and about two weeks."""
LEARNING_LAG = 12
"""A fault is found within this many blocks, and is then not learnt from."""
CLEAR_SD = 6.0
"""A departure of this many standard deviations is no chance."""
DROP = 3.0
"""A fall of this many times the usual is not the pump's doing, unless it goes on."""
BLOCKED = 0.3
"""A pump that delivers less than this part delivers next to nothing."""


class Balance(PlainData):
    """What is known of a tank. It outlasts a restart."""

    blocks: int = 0
    drawn: float = 0.0
    pumped: float = 0.0
    """The mean fall of the level, and the mean volume asked for, in a block."""
    variances: tuple[float, ...] = (0.0,) * len(STRETCHES)
    """Of the fall less k times the volume, for each stretch."""
    counts: tuple[int, ...] = (0,) * len(STRETCHES)
    share: float | None = None
    """While the two disagree, the part of that volume which leaves the tank."""
    hours: float = 0.0
    """The stretch that showed it."""


class Step(NamedTuple):
    """From one block to the next. A volume is a dose times seconds."""

    drawn: float
    pumped: float


class Tank:
    """One tank's level, held against its pump's dose in use."""

    def __init__(self, name: str, balance: Balance) -> None:
        self.name, self.balance = name, balance
        self.gauge = Gauge(Signal(stale_s=BLOCK_S))
        self.hours_left: float | None = None
        """Of pumping at the recent rate, until the level is zero."""
        self._levels: list[float] = []
        self._volumes: list[float] = []
        self._pumped = self._open_s = 0.0
        self._last: tuple[float, float] | None = None
        self._waiting: list[Step] = []
        """Each step waits for the next, which may show that a refill had begun."""
        self._steps = deque[Step](maxlen=STRETCHES[-1] + LEARNING_LAG)
        self._refilled = self._is_low = False
        self._drops, self._read_at = 0, self.gauge.time

    def follow(self, dose: float | None, dt: float, reagent: Reagent, tolerance: float) -> None:
        level = self.gauge.value if self.gauge.usable else None
        if level is None or dose is None or dose <= reagent.off_below:
            # Anything may happen to a tank while it is not watched, or while its pump stands.
            self._levels, self._volumes, self._open_s = [], [], 0.0
            self._last, self._waiting = None, []
            self.hours_left = self._hours_at(level, reagent)
            return
        self._pumped += dose * dt
        self._open_s += dt
        if self.gauge.time != self._read_at or not self._levels:  # One reading has one vote.
            self._read_at = self.gauge.time
            self._levels.append(level)
            self._volumes.append(self._pumped)
        if self._open_s >= BLOCK_S:
            level, volume, last = median(self._levels), median(self._volumes), self._last
            self._levels, self._volumes, self._open_s, self._last = [], [], 0.0, (level, volume)
            if last:
                self._take(Step(last[0] - level, volume - last[1]), reagent, tolerance)
            self.hours_left = self._hours_at(level, reagent)

    def conditions(self, reagent: Reagent) -> Iterator[Condition]:
        if not self.gauge.usable:
            yield Condition(Alarm.SIGNAL_FAULT, self.name + tags.LEVEL, self.gauge.describe())
        hours, balance = self.hours_left, self.balance
        self._is_low = hours is not None and hours < reagent.tank_warn_h * (
            1.25 if self._is_low else 1
        )
        if self._is_low:
            yield Condition(Alarm.TANK_LOW, self.name, Why.HOURS_LEFT(hours=hours))
        if (share := balance.share) is not None:
            cause = (
                Why.TANK_STILL if share < BLOCKED else Why.TANK_SLOW if share < 1 else Why.TANK_FAST
            )
            yield Condition(
                Alarm.TANK_DISAGREES, self.name, cause(share=max(share, 0), hours=balance.hours)
            )

    def _k(self, reagent: Reagent) -> float:
        """The fall of the level for a unit of volume."""
        grams_per_hour, balance = units.grams_per_hour(reagent), self.balance
        if reagent.litres_per_level and grams_per_hour:
            return grams_per_hour / reagent.density_g_ml / 3.6e6 / reagent.litres_per_level
        return max(balance.drawn, 0.0) / balance.pumped if balance.blocks >= STRETCHES[0] else 0.0

    def _hours_at(self, level: float | None, reagent: Reagent) -> float | None:
        recent = [*islice(reversed(self._steps), STRETCHES[2])]
        pumped = (
            sum(step.pumped for step in recent) / len(recent) if recent else self.balance.pumped
        )
        per_hour = self._k(reagent) * pumped * 3600 / BLOCK_S
        return max(level, 0.0) / per_hour if per_hour and level is not None else None

    def _take(self, step: Step, reagent: Reagent, tolerance: float) -> None:
        """A jump is a refill or a change of drum, and so may be the steps on either side of it."""
        balance = self.balance
        noise = math.sqrt(balance.variances[0])
        rises = -step.drawn > (
            max(4 * noise, balance.drawn)
            if balance.counts[0]
            else 0.02 * abs(self.gauge.value or 0)
        )
        drops = bool(balance.counts[0]) and step.drawn > 4 * noise + DROP * balance.drawn
        self._drops = (self._drops + 1) * drops
        jumps = rises or 0 < self._drops <= 2
        before, self._waiting = self._waiting, [] if jumps or self._refilled else [step]
        self._refilled = jumps
        if before and not jumps:
            self._steps += before
            self._judge(self._k(reagent), tolerance)
            if self.balance.share is None:
                self._learn()

    def _judge(self, k: float, tolerance: float) -> None:
        was = self.balance
        for length, variance, count, (drawn, pumped) in zip(
            STRETCHES, was.variances, was.counts, self._sums(0), strict=False
        ):
            expected, sd = k * pumped, math.sqrt(variance)
            if count < max(LEARNT_AFTER - STRETCHES[1] - LEARNING_LAG, length) or expected <= 0:
                return
            # A scatter that rests on few stretches may be too low by chance.
            margin = CLEAR_SD * sd * math.sqrt(1 + length / count)
            share, hours = drawn / expected, length * BLOCK_S / 3600
            if abs(drawn - expected) > max(margin, tolerance * expected):
                self.balance = was.model_copy(update={"share": share, "hours": hours})
                return
            if was.share is not None and abs(drawn - was.share * expected) > margin:
                if abs(share - 1) < tolerance / 2:
                    self.balance = was.model_copy(update={"share": None})
                    self._steps.clear()
                return

    def _learn(self) -> None:
        """A first k comes at once, for the hours left."""
        was, lag = self.balance, LEARNING_LAG * (self.balance.blocks >= LEARNT_AFTER)
        if len(self._steps) <= lag:
            return
        newest, blocks = self._steps[-1 - lag], min(was.blocks + 1, MEMORY)
        drawn = was.drawn + (newest.drawn - was.drawn) / blocks
        pumped = was.pumped + (newest.pumped - was.pumped) / blocks
        variances, counts = [*was.variances], [*was.counts]
        for at, stretch in enumerate(self._sums(lag) if blocks > LEARNING_LAG else ()):
            counts[at] = min(counts[at] + 1, MEMORY)
            miss = stretch.drawn - drawn / pumped * stretch.pumped
            variances[at] += (miss**2 - variances[at]) / counts[at]
        self.balance = Balance(
            blocks=blocks, drawn=drawn, pumped=pumped, variances=(*variances,), counts=(*counts,)
        )

    def _sums(self, lag: int) -> list[Step]:
        """Over each stretch that ended so many blocks ago, as far as there are steps."""
        steps = islice(reversed(self._steps), lag, None)
        sums = [*accumulate(steps, lambda a, b: Step(a.drawn + b.drawn, a.pumped + b.pumped))]
        return [sums[length - 1] for length in STRETCHES if length <= len(sums)]


class Tanks:
    """A tank is followed from its first reading on."""

    def __init__(self) -> None:
        self.known: dict[str, Balance] = {}
        """From an earlier run."""
        self.tanks: dict[str, Tank] = {}

    def follow(
        self, readings: Mapping[str, Reading], view: View, settings: Settings
    ) -> Iterator[Condition]:
        for name, reagent in settings.reagents.items():
            reading, tank = readings.get(name + tags.LEVEL), self.tanks.get(name)
            if reading and not tank:
                tank = self.tanks[name] = Tank(name, self.known.get(name, Balance()))
            if tank:
                tank.gauge.update(view.now, reading, idle=True)
                tank.follow(
                    (view.doses or {}).get(name), view.dt, reagent, settings.plc.flow_tolerance
                )
                yield from tank.conditions(reagent)

    def memory(self) -> dict[str, Balance]:
        return self.known | {name: tank.balance for name, tank in self.tanks.items()}
