"""Everything that passes between the service and the plant has one of these names."""

from typing import Literal, NamedTuple

from flotdose.settings.schema import Settings

ENABLE = "enable"
PLC_HEARTBEAT = "plc_heartbeat"
PLC_FALLBACK = "plc_fallback"
ASH_TARGET = "clean_ash_target"
GRADE = "grade"
HEARTBEAT = "heartbeat"
SHED_REQUEST = "shed_request"
STATUS = "status"
MODE = "mode"
ALARM = "alarm"
PREDICTED_ASH = "predicted_ash"
SOFT_ASH = "soft_ash"
SOFT_ASH_SD = "soft_ash_sd"

# Suffixes to the name of an assay...
SAMPLED = "_sampled"
COUNTER = "_counter"
# ...and to that of a reagent, whose bare name is the setpoint in use.
SETPOINT = "_setpoint"
ADVICE = "_advice"
FLOW = "_flow"
REMOTE = "_remote"
LEVEL = "_level"


class Tag(NamedTuple):
    """A tag is one value that the service reads or writes."""

    name: str
    direction: Literal["read", "write"]
    kind: Literal["number", "integer", "flag", "time"]
    """Every value travels as a float: a flag as 0 or 1, a time as UTC seconds since 1970."""
    needed: Literal["always", "to write", "optional"]
    meaning: str
    held: bool = False
    """Whether its value is a result, which stands until the next, however long it is silent."""


_FIXED = (
    Tag(ENABLE, "read", "flag", "to write", "The operator's switch, latched by the PLC."),
    Tag(PLC_HEARTBEAT, "read", "integer", "to write", "Changes while the PLC runs."),
    Tag(PLC_FALLBACK, "read", "flag", "optional", "The PLC doses by itself, not by hand."),
    Tag(ASH_TARGET, "read", "number", "optional", "The clean ash to hold."),
    Tag(HEARTBEAT, "write", "integer", "to write", "Advances once the setpoints are delivered."),
    Tag(SHED_REQUEST, "write", "flag", "to write", "Asks the PLC to clear enable."),
    Tag(STATUS, "write", "integer", "to write", "100 × the mode's code + the worst alarm's code."),
    Tag(MODE, "write", "integer", "optional", "The mode's code."),
    Tag(ALARM, "write", "integer", "optional", "The worst alarm's code, or 0."),
    Tag(PREDICTED_ASH, "write", "number", "optional", "The model's estimate of clean ash."),
    Tag(SOFT_ASH, "write", "number", "optional", "The soft sensor's estimate of clean ash."),
    Tag(SOFT_ASH_SD, "write", "number", "optional", "The standard deviation of its error."),
)


def tag_list(settings: Settings) -> list[Tag]:
    """Every tag that a plant with these signals and reagents may wire."""
    tags = []
    for name, signal in settings.signals.items():
        if not signal.assay:
            tags.append(Tag(name, "read", "number", "always", "An input."))
            continue
        parts = (
            Tag(name, "read", "number", "optional", "An assay. Without a tag: `flotdose lab`."),
            Tag(name + SAMPLED, "read", "time", "optional", "When its sample was taken."),
            Tag(name + COUNTER, "read", "integer", "optional", "Changes with each result."),
        )
        tags += [part._replace(held=True) for part in parts]
    for name in settings.reagents:
        tags += [
            Tag(name, "read", "number", "always", "The setpoint in use, whoever set it."),
            Tag(name + FLOW, "read", "number", "optional", "The measured reagent flow."),
            Tag(name + REMOTE, "read", "flag", "optional", "The pump is available, in remote."),
            Tag(name + LEVEL, "read", "number", "optional", "Its tank's level, with 0 for empty."),
            Tag(name + SETPOINT, "write", "number", "to write", "The dose to pump."),
            Tag(name + ADVICE, "write", "number", "optional", "The advised dose, for display."),
        ]
    if settings.grades:
        codes = ", ".join(f"{code} is {name}" for name, code in settings.grade_codes.items())
        tags.append(Tag(GRADE, "read", "integer", "optional", f"The grade to make: {codes}."))
    return [*tags, *_FIXED]
