"""The `target` strategy: a g/t recipe, trimmed slowly by clean ash."""

import math

from pydantic import JsonValue

from flotdose.control.signals import CLEAN_ASH
from flotdose.control.strategy import Advice, Situation
from flotdose.control.units import dose_at

TRIM_PER_POINT_HOUR = 0.15
AUTHORITY = math.log(2)


class TargetStrategy:
    def __init__(self) -> None:
        self._ratios: dict[str, float] = {}
        self._trim = 0.0
        self._sampled = -math.inf

    def advise(self, situation: Situation) -> Advice:
        view, target = situation.view, situation.target
        if not situation.driving and view.doses and view.load > 0:
            self._ratios = {name: dose / view.load for name, dose in view.doses.items()}
            self._trim = 0.0
        for result in view.results:
            if result.signal == CLEAN_ASH and situation.driving and target:
                hours = min(max(result.sampled - self._sampled, 0), 3600) / 3600
                self._trim += TRIM_PER_POINT_HOUR * hours * (target - result.value)
                self._trim = min(max(self._trim, -AUTHORITY), AUTHORITY)
                self._sampled = result.sampled
        doses = {}
        for name, reagent in situation.settings.reagents.items():
            dose = dose_at(reagent.recipe_gpt, reagent, view.solids_tph)
            if dose is None and name not in self._ratios:
                return Advice(None, "recipe", f"no recipe for {name}, and no dose in use")
            doses[name] = (dose or self._ratios[name] * view.load) * math.exp(self._trim)
        return Advice(doses, "recipe", "no history to learn from")

    def save(self) -> JsonValue:
        return None

    def restore(self, saved: JsonValue, absent_s: float) -> None:
        """The trim starts afresh."""
