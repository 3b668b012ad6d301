"""One table says how serious each alarm is, what the controller does and what a person should."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, unique
from typing import NamedTuple

from flotdose.reasons import Reason, Why

CLEAR_DELAY_S = 30.0
"""How long a condition must be gone to clear its alarm, so that a flickering one is logged once."""


class Severity(IntEnum):
    """A higher one is worse."""

    INFO = 1
    WARNING = 2
    ERROR = 3


class AlarmSpec(NamedTuple):
    """One row of the alarm table."""

    code: int
    """What the `status` and `alarm` tags show. SCADA pages rely on it: never reuse one."""
    severity: Severity
    delay_s: float
    """How long the condition must last to raise the alarm."""
    happened: str
    consequence: str
    remedy: str
    """What an operator can do, with nothing but the plant and a browser."""
    engineer: str = ""
    """What is left for someone with the config and a terminal."""


INFO, WARNING, ERROR = Severity
_TELL = "Tell the engineer. Dosing needs nothing from you."


@unique
class Alarm(Enum):
    """The codes are those on the `alarm` and `status` tags."""

    # fmt: off
    INPUT_LOST = AlarmSpec(
        10, ERROR, 5,
        "A signal that dosing depends on is missing, Bad, stale, flat or out of range.",
        "Keeps the last g/t for some minutes, and then hands back to the PLC.",
        "Look at the instrument. If it stays out, dose by hand.",
        "Check its tag, and its range under [signals]. The wait is plc.hold_s.",
    )
    SIGNAL_FAULT = AlarmSpec(
        11, WARNING, 10,
        "A signal is missing, Bad, stale, flat or out of range.",
        "Doses on without it, from its last good value, and does not learn from it.",
        "Look at the instrument, and report it if it stays out.",
        "Check its tag, and its range under [signals].",
    )
    ASSAY_REJECTED = AlarmSpec(
        12, WARNING, 0,
        "An assay is Bad, out of range, frozen, or far from the one before.",
        "Ignores it. A jump is believed when the next result confirms it.",
        "Check the analyser, or enter a lab result. If the result may be"
        " true, check that both reagents reach the pulp.",
    )
    ASH_STALE = AlarmSpec(
        13, WARNING, 10,
        "The last good assay is too old.",
        "Freezes the correction that rests on it. Feed-forward goes on.",
        "Check the analyser, or enter a lab result.",
        "The limit is the assay's stale_s.",
    )
    TARGET_REJECTED = AlarmSpec(
        14, WARNING, 10,
        "The ash target tag is Bad, or too far from the configured target.",
        "Keeps the last valid target.",
        "Correct the target on the SCADA.",
        "If it is meant, change target.clean_ash or target.max_shift, and reload.",
    )
    FEED_STOPPED = AlarmSpec(
        15, INFO, 0,
        "No coal comes: the feed has stopped, or is clear water.",
        "Doses nothing, and restarts at the steady g/t.",
        "Nothing, unless the bank is in fact fed: then check the feed meters.",
    )
    CONCENTRATION_SUSPECT = AlarmSpec(
        16, WARNING, 1800,
        "With the flow on, the density meter has long read water, or far from its usual.",
        "Believes it: doses nothing on water, and otherwise in proportion.",
        "If that is not what the bank is fed, take over by hand and check the density meter.",
    )
    FEED_UNSTEADY = AlarmSpec(
        17, WARNING, 0,
        "The feed has not settled for most of an hour.",
        "Keeps the steady g/t. Ash feedback rests.",
        "Look at the feed pump, its sump and the feed meters.",
    )
    GRADE_REJECTED = AlarmSpec(
        18, WARNING, 10,
        "The grade tag is Bad, or names no grade.",
        "Keeps the grade in force.",
        "Choose the grade again on the SCADA.",
        "If it is a new grade, add it to the config, and reload.",
    )
    PLC_LOST = AlarmSpec(
        20, ERROR, 5,
        "The PLC's heartbeat stands still, or a handshake tag is not good.",
        "Sends no setpoint and no heartbeat, so the PLC falls back by itself.",
        "See that the pumps are dosing, and that the PLC runs. Then enable again.",
        "Check the PLC's gateway and the network, with `flotdose check`.",
    )
    PUMP_LOCAL = AlarmSpec(
        21, WARNING, 0,
        "A pump is in local or unavailable.",
        "Hands back to the PLC, if it was dosing.",
        "Put the pump in remote, then enable again.",
    )
    PUMP_NOT_FOLLOWING = AlarmSpec(
        22, ERROR, 0,
        "A pump's read-back or measured flow differs from its setpoint.",
        "Hands back to the PLC, if it was dosing.",
        "Check the pump, its line and its tank. Then enable again.",
        "If those are sound, check the PLC's clamps and our right to write.",
    )
    SHED = AlarmSpec(
        23, ERROR, 0,
        "The service has handed dosing back to the PLC.",
        "Stays out of auto until the operator enables it again.",
        "Fix the cause that the alarm names, then enable again.",
    )
    PLC_FALLBACK = AlarmSpec(
        24, ERROR, 0,
        "The PLC doses by its fallback. Nothing corrects for ash.",
        "Waits for a person, and learns nothing about the operators' doses meanwhile.",
        "Fix the cause that the alarm names and enable again, or take over by hand.",
    )
    ANOTHER_SERVICE = AlarmSpec(
        25, ERROR, 0,
        "Another service is writing the heartbeat of this PLC.",
        "Stays out, and writes nothing until that heartbeat has stood still.",
        "Dose by hand, and call the engineer.",
        "Stop one of the two. Each bank needs its own config and its own tags.",
    )
    TANK_LOW = AlarmSpec(
        26, WARNING, 0,
        "A reagent's tank will soon be empty.",
        "Doses on.",
        "Refill the tank.",
    )
    TANK_DISAGREES = AlarmSpec(
        27, WARNING, 0,
        "A reagent's tank does not run down as its pump's doses say.",
        "Doses on.",
        "Check that the reagent reaches the pulp, and look at its pump, line and tank.",
        "Calibrate the pump. If the tank or its meter has been changed, set its litres_per_level.",
    )
    LINK_DOWN = AlarmSpec(
        30, ERROR, 5,
        "A server or broker cannot be reached, or refuses us.",
        "Treats its tags as Bad and keeps reconnecting.",
        "See that the pumps are dosing, and that the PLC and the network have power. Enable again"
        " once this clears.",
        "Run `flotdose check`.",
    )
    TAG_FAILED = AlarmSpec(
        31, WARNING, 5,
        "A tag is missing on the server, or sends what cannot be read.",
        "Treats it as Bad and keeps trying.",
        "Watch that value on the SCADA instead, and tell the engineer.",
        "Run `flotdose check`.",
    )
    WRITE_FAILED = AlarmSpec(
        32, ERROR, 5,
        "A write was refused or timed out.",
        "Stops the heartbeat if it was a setpoint, so the PLC falls back by itself.",
        "See that the pumps are dosing, and call the engineer.",
        "Run `flotdose check`.",
    )
    FLOOD = AlarmSpec(
        33, WARNING, 0,
        "A topic is past the limit on message rate.",
        "Drops the excess.",
        _TELL,
        "Slow the publisher down.",
    )
    CERTIFICATE_EXPIRING = AlarmSpec(
        34, WARNING, 0,
        "A certificate expires within 30 days.",
        "Nothing yet. The link will fail when it does.",
        _TELL,
        "Renew it, and have the other side trust the new one.",
    )
    NO_ADVICE = AlarmSpec(
        40, WARNING, 10,
        "The strategy has nothing to advise from.",
        "Stays out of auto, or keeps the last dose and then hands back to the PLC.",
        "Dose by hand. It learns from that.",
        "Name a history file in the config, or give each reagent a recipe_gpt.",
    )
    OUTSIDE_MODEL = AlarmSpec(
        41, INFO, 900,
        "The inputs are unlike those that the model learnt from (T² or SPE).",
        "Trusts the model less, and re-optimises sooner.",
        "Check the input that the alarm names.",
    )
    CORRECTION_AT_BOUND = AlarmSpec(
        42, WARNING, 300,
        "Feedback has used all its authority.",
        "Moves the doses no further for ash.",
        "Compare the analyser with the lab. If the coal has changed, dose by hand for 2 hours.",
    )
    ASH_UNREACHABLE = AlarmSpec(
        43, WARNING, 1800,
        "Clean ash is over target at the least dose. Dosing cannot fix it.",
        "Stays at the least dose.",
        "Look at the feed, the froth depth and the air.",
    )
    DOSE_AT_LIMIT = AlarmSpec(
        44, INFO, 1800,
        "A dose has stood at its pump range or g/t band for half an hour.",
        "Stays at the limit.",
        "Check that the ash target suits this coal.",
        "Check the reagent's limits in the config.",
    )
    LAB_DISAGREES = AlarmSpec(
        45, WARNING, 0,
        "The analyser and the lab disagree.",
        "Corrects the analyser by the lab, within bounds.",
        "Calibrate the analyser.",
    )
    COAL_LOSS = AlarmSpec(
        46, WARNING, 0,
        "Tailings ash is far below what this bank normally gives, so coal is going to waste.",
        "Doses on at the operators' split, and learns nothing from the loss while it lasts.",
        "Check that both reagents reach the pulp, then the analyser, then the coal. If the froth is"
        " oily and flat, there is too much collector.",
        "If the coal has changed for good, set target.usual_tailings_ash.",
    )
    TAILINGS_FLOOR = AlarmSpec(
        47, WARNING, 0,
        "At the ash target, tailings ash would be below its configured least.",
        "Lets clean ash rise above its target, by up to 3 points.",
        "Check the reagents and the coal, and tell whoever blends the product.",
        "The least is target.min_tailings_ash.",
    )
    INDICATOR_FAULT = AlarmSpec(
        48, WARNING, 0,
        "Indicators of the soft sensor are lost or frozen, or disagree with the others.",
        "Leaves them out. If they are too many, it controls by the ash results alone.",
        "Check the camera's lens and light, or the instrument that is named.",
    )
    MODEL_REFUTED = AlarmSpec(
        49, WARNING, 0,
        "More reagent clearly lowers the ash, or the model predicts worse than the last result.",
        "Drops the response model and trims slowly. It raises no reagent that lowers the ash.",
        "See whether too much collector is killing the froth, and check the pumps and the sampler.",
    )
    LEARNING_FAILED = AlarmSpec(
        50, WARNING, 0,
        "A re-optimisation failed.",
        "Keeps the models that it has, and tries again on schedule.",
        _TELL,
        "Report it, with the log and `flotdose export`.",
    )
    JOURNAL_FAILED = AlarmSpec(
        51, WARNING, 0,
        "The journal cannot be written: the disk is full, slow or locked.",
        "Doses on, and keeps what it can in memory until it can write.",
        _TELL,
        "Free or fix the disk that holds the state directory.",
    )
    JOURNAL_DAMAGED = AlarmSpec(
        52, WARNING, 0,
        "The journal was damaged.",
        "Set it aside and began a new one.",
        _TELL,
        "Check the disk. Move the damaged file out of the state directory to clear this alarm.",
    )
    CONFIG_REFUSED = AlarmSpec(
        53, WARNING, 0,
        "A reloaded config was refused.",
        "Runs on with the config that it had.",
        _TELL,
        "Fix the file and reload again.",
    )
    CYCLE_LATE = AlarmSpec(
        54, WARNING, 10,
        "Cycles start late.",
        "Skips the cycles that it has missed.",
        _TELL,
        "Find what else loads the computer.",
    )
    INTERNAL_ERROR = AlarmSpec(
        55, ERROR, 0,
        "A part of the service failed.",
        "Goes on without it. Without a strategy it keeps the last dose, then hands back.",
        "See that the pumps are dosing, and call the engineer.",
        "Report it, with the log.",
    )
    HISTORY_FAILED = AlarmSpec(
        56, WARNING, 0,
        "The history files could not be imported, or have rows in the future.",
        "Doses on with what it had learnt, and takes no ash result from them as fresh.",
        _TELL,
        "Run `flotdose inspect` on the files. Mend them or [history], and restart.",
    )

    # fmt: on

    def __str__(self) -> str:
        return self.name.lower()


class Condition(NamedTuple):
    """A check reports its condition at every step for as long as it holds."""

    alarm: Alarm
    subject: str = ""
    """The signal, reagent or link concerned."""
    detail: Reason | str = ""
    """A reason, or text from outside the controller, such as a server's error."""

    def as_reason(self) -> Reason:
        return Why.ALARMED(alarm=str(self.alarm), subject=self.subject)


class AlarmChange(NamedTuple):
    """An alarm was raised or has cleared."""

    condition: Condition
    raised: bool


@dataclass(slots=True)
class _Watch:
    condition: Condition
    present_s: float = 0.0
    absent_s: float = 0.0
    raised: bool = False


class Annunciator:
    """The filter that turns conditions into alarms, with delays against chatter."""

    def __init__(self) -> None:
        self._watches: dict[tuple[Alarm, str], _Watch] = {}

    @property
    def active(self) -> list[Condition]:
        """The raised alarms, worst first."""
        raised = [watch.condition for watch in self._watches.values() if watch.raised]
        return sorted(raised, key=lambda condition: -condition.alarm.value.severity)

    def update(self, conditions: Iterable[Condition], dt: float) -> list[AlarmChange]:
        present = {(condition.alarm, condition.subject): condition for condition in conditions}
        changes = []
        for key, condition in present.items():
            watch = self._watches.setdefault(key, _Watch(condition))
            watch.condition, watch.absent_s = condition, 0.0
            watch.present_s += dt
            if not watch.raised and watch.present_s >= condition.alarm.value.delay_s:
                watch.raised = True
                changes.append(AlarmChange(condition, raised=True))
        for key in [key for key in self._watches if key not in present]:
            watch = self._watches[key]
            watch.absent_s += dt
            if watch.absent_s >= CLEAR_DELAY_S:
                del self._watches[key]
                if watch.raised:
                    changes.append(AlarmChange(watch.condition, raised=False))
        return changes
