"""Each code on the `mode` and `alarm` tags has its texts, in every language, for a SCADA."""

from flotdose.alarms import Alarm
from flotdose.control.modes import Mode
from flotdose_adapters.translation import LANGUAGES, label, speaking, tr
from flotdose_adapters.wording import MODES

Line = dict[str, object]


def scada_texts() -> list[Line]:
    lines = [_line("mode", int(mode), str(mode), "", happened=MODES[str(mode)]) for mode in Mode]
    lines.append(_line("alarm", 0, "no_alarm", ""))
    for alarm in Alarm:
        code, severity, _, happened, did, do, _ = alarm.value
        level = severity.name.lower()
        lines.append(_line("alarm", code, str(alarm), level, happened=happened, did=did, do=do))
    return lines


def _line(tag: str, code: int, name: str, level: str, **texts: str) -> Line:
    line: Line = {"tag": tag, "code": code, "name": name, "level": level}
    for language in LANGUAGES:
        with speaking(language):
            line[f"title_{language}"] = label(name)
            line |= {f"{key}_{language}": tr(text) for key, text in texts.items()}
    return line
