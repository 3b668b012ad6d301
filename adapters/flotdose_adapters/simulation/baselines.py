"""The baselines that plants run today. Each is tuned by a search, for the least ash error."""

from collections import deque
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from itertools import product
from math import exp, inf, log
from statistics import fmean

from flotdose_adapters.simulation.plant.instruments import AshResult, Panel
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.plc import FeedBlock
from flotdose_adapters.simulation.plant.steady import (
    best_split,
    doses_on_target,
    operators_split,
    settled,
)
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.simulation.scoring import Policy

WIDEST_TRIM = log(3.0)
BEST_SPLIT_EVERY_S = 900
BIAS_MEMORY = 24  # the analyser is corrected by its mean disagreement with this many lab results


class RatioPi:
    """A g/t ratio on the dry solids, with one PI loop on clean ash that trims both pumps.

    It has the PLC's screening of the feed, and the crew's knowledge of stops.
    """

    def __init__(
        self,
        plant: Plant,
        kp: float = 0,
        ki: float = 0,
        trim: float = 0,
        wait_min: float = 0,
        most_trim: float = WIDEST_TRIM,
    ) -> None:
        """The gains are in log dose per point of ash, `ki` for each new result.

        Samples count again `wait_min` after a stop has ended. `most_trim` keeps the loop from
        running away past the dose at which collector kills the froth.
        """
        self._most_trim = most_trim
        self.kp, self.ki, self._wait_s = kp, ki, 60 * wait_min
        self._feed = _taught_feed_block(plant)
        self._counts_from_s = -inf
        self._integral = self._trim = trim
        self._target_ash, self._pump_max = plant.target_ash, plant.spec.pump_max
        self.recipe = [dose / plant.spec.feed.solids_t_h for dose in _usual_doses(plant)]
        self._results: deque[AshResult] = deque(maxlen=50)
        self._lab: AshResult | None = None
        self._disagreements: deque[float] = deque(maxlen=BIAS_MEMORY)
        self._bias = 0.0

    def __call__(self, panel: Panel) -> Doses:
        if panel.analyser and panel.lab is not self._lab:
            self._correct_bias(panel.lab)
        result = panel.analyser or panel.lab
        if result and not (self._results and result is self._results[-1]):
            self._results.append(result)
            if (result.sampled_s or result.reported_s) >= self._counts_from_s and panel.running:
                self._take(self._target_ash - (result.clean_ash - self._bias))
        if not panel.running:
            self._counts_from_s, self._trim = panel.time_s + self._wait_s, self._integral
        self._feed.scan(60, panel.feed.flow_m3_h, panel.feed.concentration_g_l)
        trimmed_t_h = self._feed.solids_t_h * exp(self._trim)
        return Doses(
            min(self.recipe[0] * trimmed_t_h, self._pump_max.frother),
            min(self.recipe[1] * trimmed_t_h, self._pump_max.collector),
        )

    def _take(self, error: float) -> None:
        self._integral = min(max(self._integral + self.ki * error, -WIDEST_TRIM), self._most_trim)
        self._trim = self._integral + self.kp * error

    def _correct_bias(self, lab: AshResult | None) -> None:
        self._lab = lab
        for result in self._results:
            if lab and result.reported_s == lab.sampled_s:
                self._disagreements.append(result.clean_ash - lab.clean_ash)
                self._bias = fmean(self._disagreements)


class BestSplit:
    """An oracle that is told the true coal, and doses the split that earns the most."""

    def __init__(self, plant: Plant) -> None:
        self._twin = deepcopy(plant)
        _, ki, wait_min = _rule_of_thumb(plant)
        self._loop = RatioPi(plant, ki=ki / 2, wait_min=wait_min)

    def __call__(self, panel: Panel) -> Doses:
        spec, coal = self._twin.spec, self._twin.coal
        if panel.time_s % BEST_SPLIT_EVERY_S == 0:
            doses = doses_on_target(spec, best_split(spec, coal), coal)
            self._loop.recipe = [dose / spec.feed.solids_t_h for dose in doses]
        self._twin.advance(panel.doses)
        return self._loop(panel)


def best_fixed_rates(plant: Plant, minutes: int) -> Policy:
    def fixed(plant: Plant, trim: float) -> Policy:
        doses = Doses(*(dose * exp(trim) for dose in _usual_doses(plant)))
        feed = _taught_feed_block(plant)

        def while_fed(panel: Panel) -> Doses:
            feed.scan(60, panel.feed.flow_m3_h, panel.feed.concentration_g_l)
            return doses if feed.solids_t_h else Doses(0, 0)

        return while_fed

    return fixed(plant, *_tuned(fixed, (0.0,), plant, minutes, first_step=0.08))


def best_ratio(plant: Plant, minutes: int) -> Policy:
    def ratio(plant: Plant, trim: float) -> Policy:
        return RatioPi(plant, trim=trim)

    return ratio(plant, *_tuned(ratio, (0.0,), plant, minutes, first_step=0.08))


def best_ratio_pi(plant: Plant, minutes: int, tuned_on: Plant | None = None) -> Policy:
    """Starts at the plant's present g/t, and from the gains that a rule of thumb gives."""

    def loop(plant: Plant, *logs: float) -> Policy:
        spec, panel, doses = plant.spec, plant.panel, _usual_doses(plant)
        trim = log(sum(panel.doses) / panel.feed.solids_t_h * spec.feed.solids_t_h / sum(doses))
        kp, ki, wait_min, *most_trim = map(exp, logs)
        return RatioPi(plant, kp, ki, trim, wait_min, *most_trim)

    start = *_rule_of_thumb(plant), *([WIDEST_TRIM / 2] if plant.spec.froth_kill else [])
    return loop(plant, *_tuned(loop, tuple(map(log, start)), tuned_on or plant, minutes, 0.8))


def _rule_of_thumb(plant: Plant) -> tuple[float, float, float]:
    """A PI loop's two gains, and its wait after a start."""
    spec, sampling = plant.spec, plant.spec.analyser or plant.spec.lab
    assert sampling, "a PI loop needs an ash measurement"
    less = settled(spec, Doses(*(dose / 1.1 for dose in _usual_doses(plant)))).clean_ash
    gain = (plant.target_ash - less) / log(1.1)
    late_min = spec.dead_time_min + spec.lag_min + sampling.late_min[1] + sampling.period_min
    late_min += (spec.tank_min + sampling.span_min) / 2
    wait_min = spec.dead_time_min + 3 * spec.lag_min
    return 0.25 / gain, 0.5 / gain * sampling.period_min / late_min, wait_min


def _taught_feed_block(plant: Plant) -> FeedBlock:
    block, feed = plant.spec.feed_block, plant.spec.feed
    while not block.steady:
        block.scan(60, feed.flow_m3_h, feed.concentration_g_l)
    return block


def _usual_doses(plant: Plant) -> Doses:
    return doses_on_target(plant.spec, operators_split(plant.spec))


def _tuned(
    make: Callable[..., Policy],
    start: tuple[float, ...],
    plant: Plant,
    minutes: int,
    first_step: float,
) -> list[float]:
    """A pattern search for the least squared ash error, down to an eighth of the first step."""

    def settings_at(point: tuple[int, ...]) -> list[float]:
        return [x + n * first_step / 8 for x, n in zip(start, point, strict=True)]

    @cache
    def error_at(point: tuple[int, ...]) -> float:
        return _squared_error(deepcopy(plant), make(plant, *settings_at(point)), minutes)

    best = (0,) * len(start)
    for step in (8, 4, 2, 1):
        while True:
            moves = product(range(len(best)), (step, -step))
            nearby = ((*best[:i], best[i] + move, *best[i + 1 :]) for i, move in moves)
            better = next((p for p in nearby if error_at(p) < 0.999 * error_at(best)), None)
            if better is None:
                break
            best = better
    return settings_at(best)


def _squared_error(plant: Plant, policy: Policy, minutes: int) -> float:
    total = 0.0
    for _ in range(minutes):
        plant.advance(policy(plant.panel))
        if plant.product.is_flowing:
            total += (plant.product.clean_ash - plant.target_ash) ** 2
    return total
