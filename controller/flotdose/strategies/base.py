"""A strategy is given the situation, and gives back advice."""

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

from pydantic import JsonValue

from flotdose.alarms import Condition
from flotdose.intake.view import View
from flotdose.intake.window import Window
from flotdose.learning.learner import Models
from flotdose.learning.soft.sensor import SoftSensor
from flotdose.limits import Limit
from flotdose.reasons import Reason
from flotdose.settings.schema import Settings


class Basis(StrEnum):
    """The basis says what the advice rests on. The values are those in the log."""

    RESPONSE_MODEL = "response model"
    DOSE_MODEL_WITH_TRIM = "dose model with trim"
    RECIPE = "recipe"
    DOSE_MODEL = "dose model"
    STEP_TEST = "step test"
    NONE = "none"


class Situation(NamedTuple):
    """All that a strategy may know at one step."""

    view: View
    settings: Settings
    models: Models
    target: float | None
    """The clean ash to hold. It may come from a tag, so it may differ from the configured one."""
    enabled: bool
    """Whether the operator wants this step's advice at the pumps."""
    driving: bool
    """Whether the last step's advice went to the pumps. If not, nothing may integrate."""
    manual: bool
    """Whether people are known to set the doses. While the PLC is silent, no flag is set."""
    limits: Mapping[str, Limit]
    """The limits that bound the last step's doses."""
    window: Window
    """To read, never to change. A `record` of it is too slow for every step."""
    soft: SoftSensor
    """To read, never to change."""


class Terms(NamedTuple):
    """The logarithms that add up to that of a dose, before limits."""

    baseline: float
    """The baseline's g/t at the usual load."""
    feed: float = 0.0
    feedback: float = 0.0
    split: float = 0.0


class Proof(NamedTuple):
    """What the search for the split has gained over the operators', by its audits."""

    audits: int
    gain: float
    """In points of yield, net of the reagent bill."""
    margin: float
    """Half the width of its 95% interval."""


class Search(NamedTuple):
    """How the search for the best split stands."""

    resting: Reason | None
    proof: Proof | None


Note = tuple[str, Mapping[str, JsonValue]]
"""An event to log once: its name and its fields."""


class Advice(NamedTuple):
    """A strategy's doses, and its account of them."""

    doses: Mapping[str, float] | None
    """Before limits. None if there is nothing to advise from."""
    basis: Basis
    """When it changes, the doses are blended, not bumped."""
    reason: Reason
    """Why on that basis, or why there are no doses. It is logged when it changes."""
    predicted_ash: float | None = None
    figures: Mapping[str, float] | None = None
    """For the `dose` log line: T², SPE, the correction and so on."""
    conditions: Sequence[Condition] = ()
    drifted: bool = False
    """Asks for an early re-optimisation."""
    notes: Sequence[Note] = ()
    terms: Callable[[], Mapping[str, Terms]] | None = None
    """For each reagent, when asked for. Without them, the whole dose counts as its baseline."""
    search: Search | None = None
    """None unless the config asks for it."""


class Strategy(Protocol):
    """The interface between the control step and a strategy."""

    def advise(self, situation: Situation) -> Advice:
        """Called at every step in every mode, also when the view is not usable."""

    def save(self) -> JsonValue:
        """What must survive a restart."""

    def restore(self, saved: JsonValue, absent_s: float, *, clock_set: bool) -> None:
        """Resume from `save`, before the first step. Raises ValueError if it does not fit.

        If the clock was set during the last run, the window's times are not to be relied on.
        """
