"""The people who make the history: they look in now and then, and turn a pump when they see fit."""

from math import exp
from random import Random

from flotdose_adapters.mock import steady
from flotdose_adapters.mock.instruments import Panel
from flotdose_adapters.mock.spec import PlantSpec
from flotdose_adapters.mock.streams import Doses

SHIFT_S = 8 * 3600
CREW_AIM_SD = 0.2  # each crew has its own idea of the right ash
CREW_SPLIT_SD = 0.12  # and of the right split


class Operator:
    def __init__(self, spec: PlantSpec) -> None:
        self._habits = spec.habits
        self._pump_max = spec.pump_max
        self._target_ash = self._aim = steady.target_ash(spec)
        self._usual_split = self._split = steady.operators_split(spec)
        self._random = Random(f"operator {spec.seed}")
        self._solids_t_h = spec.feed.solids_t_h
        self._next_round_s = self._next_shift_s = self._last_assay_s = 0.0

    def __call__(self, panel: Panel) -> Doses:
        if panel.time_s < self._next_round_s or not panel.feed.solids_t_h:
            return panel.doses
        habits, random = self._habits, self._random
        self._next_round_s = panel.time_s + habits.round_min * 60 * random.uniform(0.3, 1.7)
        if panel.time_s >= self._next_shift_s:
            self._next_shift_s = (panel.time_s // SHIFT_S + 1) * SHIFT_S
            self._aim = random.gauss(self._target_ash, CREW_AIM_SD)
            self._split = self._usual_split * exp(random.gauss(0, CREW_SPLIT_SD))

        for_feed = (panel.feed.solids_t_h / self._solids_t_h) ** habits.feed_share
        self._solids_t_h = panel.feed.solids_t_h
        change = for_feed * exp(-habits.reaction * self._ash_error(panel))
        frother, collector = (max(dose, 1.0) for dose in panel.doses)  # a client may have left 0
        to_split = (self._split * frother / collector) ** 0.25
        frother *= change / to_split * exp(random.gauss(0, habits.whim))
        collector *= change * to_split * exp(random.gauss(0, habits.whim))
        return Doses(*map(_dial, (frother, collector), self._pump_max))

    def _ash_error(self, panel: Panel) -> float:
        """They act once on a result, and only on one that is clearly off."""
        assay = panel.analyser or panel.lab
        if assay is None or assay.reported_s == self._last_assay_s:
            return 0.0
        self._last_assay_s = assay.reported_s
        error = assay.clean_ash - self._aim
        return error if abs(error) > self._habits.tolerance else 0.0


def _dial(rate: float, pump_max: float) -> float:
    """A dial has 200 marks, and nobody turns it below a twentieth."""
    return min(max(round(200 * rate / pump_max), 10), 200) * pump_max / 200
