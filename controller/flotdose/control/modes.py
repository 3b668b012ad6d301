"""The one state machine that says who doses."""

from enum import IntEnum

from flotdose.control.handshake import PlcState


class Mode(IntEnum):
    """The values are the codes on the `mode` and `status` tags."""

    ADVISE = 0
    READY = 1
    AUTO = 2
    HOLD = 3
    SHED = 4

    def __str__(self) -> str:
        return self.name.lower()


def next_mode(mode: Mode, plc: PlcState, obstacle: str, held_too_long: bool) -> tuple[Mode, str]:
    """The mode to be in and, if that is a new one, why. `obstacle` is why we cannot dose."""
    match mode:
        case Mode.AUTO | Mode.HOLD | Mode.SHED if plc.enabled is False:
            return Mode.READY, "enable was cleared"
        case Mode.READY | Mode.AUTO | Mode.HOLD if plc.enabled and plc.pump_fault:
            return Mode.SHED, plc.pump_fault
        case Mode.READY if plc.enabled and not obstacle:
            return Mode.AUTO, "enabled by the operator"
        case Mode.AUTO if obstacle:
            return Mode.HOLD, obstacle
        case Mode.HOLD if not obstacle:
            return Mode.AUTO, "the inputs that it needs are good"
        case Mode.HOLD if held_too_long:
            return Mode.SHED, f"held too long: {obstacle}"
        case _:
            return mode, ""
