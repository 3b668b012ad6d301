"""The controller gives its reasons as codes with parameters. The adapters put them into words."""

from dataclasses import dataclass, field
from enum import StrEnum, auto


class Why(StrEnum):
    """A code names one kind of reason. Call it with its parameters to make a `Reason`."""

    # Changes of mode.
    STARTED = auto()
    WRITE_ON = auto()
    WRITE_OFF = auto()
    ENABLED = auto()
    DISABLED = auto()
    INPUTS_GOOD = auto()
    HELD_TOO_LONG = auto()
    ALARMED = auto()
    SHED_BEFORE_RESTART = auto()
    # Signals and the feed.
    QUALITY = auto()
    QUALITY_OF_VALUE = auto()
    LOST = auto()
    SEVERAL = auto()
    AGE = auto()
    READS = auto()
    NO_FLOW = auto()
    CLEAR_WATER = auto()
    # The PLC and the service.
    NOT_HEARD = auto()
    STANDS_STILL = auto()
    NOT_A_FLAG = auto()
    DOSES_UNKNOWN = auto()
    READ_BACK_DIFFERS = auto()
    FLOW_DIFFERS = auto()
    NOT_RUNNING = auto()
    HEARTBEAT_MISSED = auto()
    ANOTHER_SERVICE = auto()
    LATE = auto()
    PAUSED = auto()
    NO_SUCH_GRADE = auto()
    SET_FOR_LAST_GRADE = auto()
    # The tanks.
    HOURS_LEFT = auto()
    TANK_STILL = auto()
    TANK_SLOW = auto()
    TANK_FAST = auto()
    # Advice.
    RESPONSE_KNOWN = auto()
    RESPONSE_UNKNOWN = auto()
    NO_MODEL = auto()
    NOTHING_TO_GO_ON = auto()
    IMITATING = auto()
    NO_DOSE_MODEL = auto()
    STRATEGY_FAILED = auto()
    ANALYSER_BIAS = auto()
    TIMES_BASELINE = auto()
    # The soft sensor.
    SOFT_FEW_RESULTS = auto()
    SEARCH_FAILED = auto()
    SOFT_USELESS = auto()
    SOFT_LEARNT = auto()
    SOFT_KEPT = auto()
    SOFT_SUSPENDED = auto()
    SOFT_CONTRADICTED = auto()
    INDICATORS_LEFT_OUT = auto()
    # The tailings.
    COAL_LOST = auto()
    TONNES = auto()
    POINTS = auto()
    LOSS_BY_REAGENT = auto()
    LOSS_BY_ANALYSER = auto()
    LOSS_BY_COAL = auto()
    LOSS_BY_SPLIT = auto()
    LOSS_BY_FAULT = auto()
    LOSS_OR_WRONG_ASSAY = auto()
    TARGET_RAISED = auto()
    # Why the search for the split rests.
    NO_ROLES = auto()
    NO_TAILINGS = auto()
    NO_TAILINGS_YET = auto()
    RESULTS_TOO_RARE = auto()
    AUDITING = auto()
    LOSING_COAL = auto()
    LEARNING_FROZEN = auto()
    IN_DOUBT = auto()
    ASH_TOO_HIGH = auto()
    # The step test.
    STEPPING = auto()
    WAITING = auto()
    GOING_BACK = auto()
    STEPS_DONE = auto()
    INTERRUPTED = auto()
    HUNG_UP = auto()
    STATE_UNKNOWN = auto()
    NOT_IN_AUTO = auto()
    FEED_NOT_STEADY = auto()
    NO_CURRENT_ASH = auto()
    ASH_REJECTED = auto()
    ASH_OUTSIDE_BAND = auto()
    # Learning.
    FEW_MANUAL_ROWS = auto()
    NO_NEW_MANUAL_ROWS = auto()
    CHALLENGER_WON = auto()
    CHALLENGER_LOST = auto()
    INCUMBENT = auto()
    PLAIN_PLS = auto()
    FEW_RESULTS = auto()
    IDENTIFIED = auto()
    KEPT_GAIN = auto()
    DOSES_TOO_STILL = auto()
    GAIN_TOO_SMALL = auto()
    GAIN_NEGATIVE = auto()
    CAUSE_NOT_FIRST = auto()
    NO_SKILL = auto()
    WORSE_THAN_LAST_RESULT = auto()
    KNOWN_BETTER = auto()
    NO_BETTER_LATER = auto()
    INPUT_UNJUDGED = auto()
    INPUT_SPARSE = auto()
    INPUT_USELESS = auto()
    INPUT_DOWNSTREAM = auto()

    def __call__(self, **parameters: "Parameter") -> "Reason":
        return Reason(self, parameters)


@dataclass(frozen=True, slots=True)
class Reason:
    """A reason is plain data, so that it can be compared, stored and translated."""

    code: Why
    parameters: dict[str, "Parameter"] = field(default_factory=dict)


Parameter = Reason | list[Reason] | int | float | str | None
