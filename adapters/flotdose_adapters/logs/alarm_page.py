"""The manual's alarm page, from the alarm table."""

from flotdose.control.alarms import CLEAR_DELAY_S, Alarm

HEAD = f"""\
# Alarms

An alarm is raised once its condition has lasted its delay, and cleared once the condition has been
gone for {CLEAR_DELAY_S:g} s. Each of the two is one `alarm` line in the [log](logs.md). The
controller acts at once, without waiting for the delay. The `alarm` tag holds the code of the worst
alarm, and the `status` tag holds it in its last two digits.

`make docs` generates this page from `controller/flotdose/control/alarms.py`.

| code | alarm | level | delay | what happened | what the controller does | what to do |
|---|---|---|---|---|---|---|
"""


def alarm_page() -> str:
    return HEAD + "".join(map(_row, Alarm))


def _row(alarm: Alarm) -> str:
    code, severity, delay_s, *texts = alarm.value
    cells = [str(code), f"`{alarm}`", severity.name.lower(), f"{delay_s:g} s", *texts]
    return f"| {' | '.join(cells)} |\n"


if __name__ == "__main__":
    print(alarm_page(), end="")
