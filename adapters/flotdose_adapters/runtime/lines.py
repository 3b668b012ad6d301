"""In the lockstep protocol, each way carries one JSON object a line."""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, BinaryIO

import structlog

from flotdose.control.decision import Decision
from flotdose.control.modes import Mode
from flotdose.errors import InputError
from flotdose.intake.readings import Frame, Reading
from flotdose.settings import tags
from flotdose.settings.schema import Settings
from flotdose_adapters.times import iso
from flotdose_adapters.wording import words

MAX_LINE_BYTES = 65_536
LAST_TIME = datetime(9000, 1, 1, tzinfo=UTC).timestamp()

log = structlog.get_logger()


def numbered_lines(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Lines that are not blank. One past the limit is cut short, so memory stays bounded."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_LINE_BYTES)
        if line.strip():
            yield number, line


class LineReader:
    """The parser of JSON lines into frames, which refuses those that it cannot trust."""

    def __init__(self, settings: Settings) -> None:
        levels = (name + tags.LEVEL for name in settings.reagents)
        names = (*settings.columns, *levels, tags.ENABLE, tags.ASH_TARGET)
        self._names = {name.lower(): name for name in names}
        self._grades = settings.grade_codes
        self._ignored: set[str] = set()
        self._before = -math.inf

    def frame(self, line: bytes) -> tuple[Frame, object]:
        """The line as a frame, and its time as it was written."""
        fields = _fields(line)
        if "time" not in fields:
            raise InputError('it has no "time"')
        stamp = fields.pop("time")
        time = _seconds(stamp, "time")
        if time <= self._before:
            raise InputError(f"time {stamp} is not after {iso(self._before)}, an earlier line's")
        auto = bool(fields.pop("auto", False))
        readings = {}
        for key, value in fields.items():
            if key == tags.GRADE and self._grades:  # By its name, or by its code as in the tag.
                code = self._grades.get(value, value) if isinstance(value, str) else value
                readings[key] = Reading(_number(code), time)
            elif key in self._names:
                readings[self._names[key]] = _reading(key, value, time)
            elif key not in self._ignored and len(self._ignored) < 100:
                self._ignored.add(key)
                log.warning("ignored", key=key[:64], known=list(self._names.values()))
        self._before = time
        return Frame(time, readings, auto), stamp


def answer(decision: Decision, stamp: object = None) -> dict[str, Any]:
    """Where there are no doses, or they are not the strategy's, `reason` says why."""
    doses = decision.doses or decision.advised  # a plant that names no doses starts from ours
    fields: dict[str, Any] = {
        "time": iso(decision.view.now) if stamp is None else stamp,
        "mode": str(decision.mode),
        "setpoints": doses,
        "alarms": list(dict.fromkeys(str(condition.alarm) for condition in decision.alarms)),
    }
    if decision.settings.grade:
        fields["grade"] = decision.settings.grade
    if doses is None:
        fields["reason"] = words(decision.obstacle)
    elif decision.mode in (Mode.HOLD, Mode.SHED):
        fields["reason"] = words(decision.mode_reason)
    return fields


def _fields(line: bytes) -> dict[str, Any]:
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"longer than {MAX_LINE_BYTES} bytes")
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InputError('not a JSON object, such as {"time": "2027-01-04T08:00:00Z", ...}')
    return {key.strip().lower(): value for key, value in fields.items()}


def _seconds(stamp: object, key: str) -> float:
    seconds = _number(stamp) if isinstance(stamp, int | float) else None
    if isinstance(stamp, str):
        try:
            moment = datetime.fromisoformat(stamp.strip().upper())
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            pass
    if seconds is None or not 0 <= seconds < LAST_TIME:
        raise InputError(f"{key} is {stamp!r:.40}: give ISO 8601, or seconds since 1970")
    return seconds


def _reading(key: str, value: object, time: float) -> Reading:
    if key == tags.ENABLE:
        if value not in (True, False):
            raise InputError(f"{key} is {value!r:.40}: give true or false")
        return Reading(float(bool(value)), time)
    if not isinstance(value, dict):
        return Reading(_number(value), time)
    parts = {name.lower(): part for name, part in value.items()}
    stamp = parts.get("sampled")
    sampled = None if stamp is None else _seconds(stamp, f"{key}.sampled")
    return Reading(_number(parts.get("value")), time, sampled)


def _number(value: Any) -> float | None:
    """Anything that is not a number is Bad."""
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
