"""Every contender takes over the same plant at the same minute, and meets the same disturbances."""

from collections.abc import Callable
from copy import deepcopy

from flotdose_adapters.mock.operator import Operator
from flotdose_adapters.mock.plant import Plant
from flotdose_adapters.mock.spec import PlantSpec
from flotdose_adapters.trial import baselines
from flotdose_adapters.trial.run import Policy, Run, run
from flotdose_adapters.trial.strategies import Commissioned

RATIO_PI = "g/t ratio + PI"


class Trial:
    """A plant after its operators' history, and who may take it over."""

    def __init__(self, spec: PlantSpec, minutes: int) -> None:
        self.plant, operator = Plant(spec), Operator(spec)
        self.minutes = minutes
        self.history = run(self.plant, operator, spec.history_min)
        self.commissioned = ours = Commissioned(self.history)
        self.contenders: dict[str, Callable[[], Policy]] = {
            "operator": lambda: deepcopy(operator),
            "fixed rates": lambda: baselines.best_fixed_rates(self.plant, minutes),
            "g/t ratio": lambda: baselines.best_ratio(self.plant, minutes),
            RATIO_PI: lambda: baselines.best_ratio_pi(self.plant, minutes),
            "paper": lambda: ours.policy(ours.config("paper")),
            "target": lambda: ours.policy(ours.config("target")),
        }

    def run(self, contender: str) -> Run:
        return run(deepcopy(self.plant), self.contenders[contender](), self.minutes)
