"""In a trial, our own strategies run on the config that `init` proposes, beside the baselines."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

from flotdose.intake.readings import Frame, Reading
from flotdose.lockstep import Lockstep
from flotdose.settings.schema import Settings
from flotdose.settings.signals import COLLECTOR, FROTHER
from flotdose.settings.tags import SAMPLED
from flotdose_adapters.commissioning.proposal import propose
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.frames import frames
from flotdose_adapters.history.reader import read_history
from flotdose_adapters.simulation import baselines
from flotdose_adapters.simulation.plant.camera import PREFIX
from flotdose_adapters.simulation.plant.instruments import Panel, spans_s, tag_values, write_history
from flotdose_adapters.simulation.plant.plant import Plant
from flotdose_adapters.simulation.plant.site import Operator
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.streams import Doses
from flotdose_adapters.simulation.scoring import Policy, Run, run

START_UTC = 1_767_225_600.0  # 2026-01-01; any day would do


RATIO_PI = "g/t ratio + PI"


class Commissioned:
    """All that the controller is told of a plant: its exported history and a config."""

    def __init__(self, history: Run) -> None:
        self._target_ash = history.target_ash
        self._ended = START_UTC + history.panels[-1].time_s
        self.spans_s = spans_s(history.spec)
        """The engineer's answer, when `init` asks about composites."""
        every = history.spec.history_row_min
        with TemporaryDirectory() as folder:
            path = Path(folder, "history.csv")
            write_history(path, history.panels[every - 1 :: every], START_UTC)
            self._history = read_history([path])

    def config(self, strategy: str) -> Config:
        return propose(
            self._history,
            self._target_ash,
            strategy=strategy,
            indicators=[name for name in self._history.series if name.startswith(PREFIX)],
            ask_span=lambda assay: self.spans_s.get(assay, 0),
        )

    def policy(self, config: Config) -> "Automatic":
        policy = Automatic(config)
        policy.lockstep.warm(frames(self._history, config.history, config), self._ended)
        return policy


class Automatic:
    """The service as a policy, enabled from the first step. If it sheds, the pumps stay put."""

    def __init__(self, settings: Settings) -> None:
        self.lockstep = Lockstep(settings, auto=True)

    def __call__(self, panel: Panel) -> Doses:
        now, values = START_UTC + panel.time_s, tag_values(panel, START_UTC)
        readings = {
            name: Reading(value, now, values.get(name + SAMPLED)) for name, value in values.items()
        }
        self.decision = self.lockstep.step(Frame(now, readings))
        doses = self.decision.setpoints
        return Doses(doses[FROTHER], doses[COLLECTOR]) if doses else panel.doses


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
            "best split": lambda: baselines.BestSplit(self.plant),
        }

    def run(self, contender: str) -> Run:
        return run(deepcopy(self.plant), self.contenders[contender](), self.minutes)
