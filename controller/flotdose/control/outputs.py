"""A decision as the values of tags. The heartbeat is not among them: it follows delivery."""

from flotdose.control import tags
from flotdose.control.decision import Decision
from flotdose.control.modes import Mode


def outputs(decision: Decision) -> dict[str, float]:
    alarm_code = decision.alarms[0].alarm.value.code if decision.alarms else 0
    values = {name + tags.SETPOINT: dose for name, dose in (decision.setpoints or {}).items()}
    if decision.mode is not Mode.ADVISE:
        values[tags.SHED_REQUEST] = float(decision.mode is Mode.SHED)
        values[tags.STATUS] = float(100 * decision.mode + alarm_code)
    values |= {name + tags.ADVICE: dose for name, dose in (decision.advised or {}).items()}
    values |= {tags.MODE: float(decision.mode), tags.ALARM: float(alarm_code)}
    if decision.advice.predicted_ash is not None:
        values[tags.PREDICTED_ASH] = decision.advice.predicted_ash
    return values
