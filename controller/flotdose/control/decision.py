"""Each step ends in a decision, and a restart begins from the memory."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel, JsonValue

from flotdose.alarms import AlarmChange, Condition
from flotdose.control.modes import Mode
from flotdose.control.tanks import Balance
from flotdose.intake.feed import FeedMemory
from flotdose.intake.view import View
from flotdose.learning.learner import Models, Reoptimised
from flotdose.limits import Limit
from flotdose.reasons import Reason
from flotdose.settings import tags
from flotdose.settings.schema import Settings
from flotdose.strategies.base import Advice


class Decision(NamedTuple):
    """All that one step decided, for the links and the observers."""

    settings: Settings
    view: View
    mode: Mode
    mode_reason: Reason
    """Why it came to be in this mode."""
    obstacle: Reason | None
    """What stands in the way of dosing, if anything does."""
    setpoints: Mapping[str, float] | None
    """What to write to the pumps. None in `advise` and while the PLC is silent."""
    beats: bool
    """Whether the heartbeat may advance once the setpoints are delivered."""
    advised: Mapping[str, float] | None
    """The strategy's doses within limits. In `auto` these are the setpoints."""
    limits: Mapping[str, Limit]
    flows: Mapping[str, float | None]
    """The measured flow of each reagent that has a meter."""
    tanks: Mapping[str, float | None]
    """The hours of pumping that are left in each tank whose level is wired."""
    advice: Advice
    """The strategy's own account of them."""
    target: float | None
    models: Models
    alarms: list[Condition]
    """Worst first."""
    alarm_changes: list[AlarmChange]
    reoptimised: Reoptimised | None

    @property
    def model_version(self) -> int:
        return self.models.version

    @property
    def model_time(self) -> float | None:
        return self.models.time

    @property
    def doses(self) -> Mapping[str, float] | None:
        """What to show a person: the setpoints or, in `advise`, the advice."""
        return self.advised if self.mode is Mode.ADVISE else self.setpoints


class Memory(BaseModel):
    """All that a restart needs, beside the window's rows and results."""

    time: float = 0.0
    columns: tuple[str, ...] = ()
    """The signals and reagents that the rest was learnt for."""
    shed: bool = False
    models: Models = Models()
    ratios: dict[str, float] = {}
    """The steady doses for a unit of load."""
    strategy: JsonValue = None
    tanks: dict[str, Balance] = {}
    feed: FeedMemory = FeedMemory()
    assay_ages_s: dict[str, float] = {}
    """How old each assay counted as."""
    target: tuple[float, float] | None = None
    """The configured ash target, and the one in force."""
    outdated_target: float | None = None
    grade: str | None = None
    """The one that was last chosen."""
    fallback: Reason | None = None
    """Why the PLC is in its fallback, or will be if this run is the last."""


def outputs(decision: Decision) -> dict[str, float]:
    """A decision as the values of tags. The heartbeat is not among them: it follows delivery."""
    alarm_code = decision.alarms[0].alarm.value.code if decision.alarms else 0
    values = {name + tags.SETPOINT: dose for name, dose in (decision.setpoints or {}).items()}
    if decision.mode is not Mode.ADVISE:
        values[tags.SHED_REQUEST] = float(decision.mode is Mode.SHED)
        values[tags.STATUS] = float(100 * decision.mode + alarm_code)
    values |= {name + tags.ADVICE: dose for name, dose in (decision.advised or {}).items()}
    values |= {tags.MODE: float(decision.mode), tags.ALARM: float(alarm_code)}
    if decision.advice.predicted_ash is not None:
        values[tags.PREDICTED_ASH] = decision.advice.predicted_ash
    figures = decision.advice.figures or {}
    return values | {
        tag: figures[tag] for tag in (tags.SOFT_ASH, tags.SOFT_ASH_SD) if tag in figures
    }
