"""`make docs` runs this script, to write the pages that are generated from the code."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from flotdose.alarms import CLEAR_DELAY_S, Alarm
from flotdose.settings.signals import KNOWN_SIGNALS
from flotdose_adapters.commissioning.proposal import propose
from flotdose_adapters.config.render import Key, config_keys, render_config, toml

INTRODUCTION = """\
<!-- Generated from the config models by `make docs`. -->
# Config reference

A config is one TOML file for one flotation bank. `flotdose init` writes a short one, with the keys
that you must check ([history.md](history.md#what-init-proposes));
[deploy/example.toml](../deploy/example.toml) is what it writes without a history.
An unknown key is an error. A relative path counts from the config file's folder.
"""
FIRST = "control", "target"
ALARMS = f"""\
# Alarms

An alarm is raised once its condition has lasted its delay, and cleared once the condition has been
gone for {CLEAR_DELAY_S:g} s. Each of the two is one `alarm` line in the [log](logs.md). The
controller acts at once, without waiting for the delay. The `alarm` tag holds the code of the worst
alarm, and the `status` tag holds it in its last two digits.

`make docs` generates this page from `controller/flotdose/alarms.py`.

| code | alarm | level | delay | what happened | the controller | the operator | the engineer |
|---|---|---|---|---|---|---|---|
"""


def generated_files() -> dict[Path, str]:
    heading = "An example for any throughput. `flotdose init` proposes one from your own history."
    return {
        Path("docs/config.md"): "\n".join([INTRODUCTION, *_reference()]),
        Path("docs/alarms.md"): ALARMS + "".join(map(_alarm_row, Alarm)),
        Path("deploy/example.toml"): render_config(propose(None, 10.5), heading),
    }


def _reference() -> Iterator[str]:
    described: dict[str, str] = {}
    for key in sorted(config_keys(), key=lambda key: key.name not in FIRST):
        yield from _section(key, key.name, described)
        if key.name == "signals":
            yield from _known_signals()


def _section(key: Key, path: str, described: dict[str, str]) -> Iterator[str]:
    """`described` has the section in which each row first stood, since many are shared."""
    keys = key.entry.keys if key.entry else key.keys
    title = f"`[{path}.NAME]`" if key.entry else f"`[{path}]`"
    inner = [each for each in keys if each.keys or (each.entry and each.entry.keys)]
    rows, shared = [], defaultdict(list)
    for each in (each for each in keys if each not in inner):
        takes = f"by name: {each.entry.values}" if each.entry else each.values
        default = "" if each.default in (None, {}, []) else f"`{toml(each.default)}`"
        row = _row(f"`{each.name}`", takes, "required" if each.required else default, each.doc)
        if described.setdefault(row, title) == title:
            rows.append(row)
        else:
            shared[described[row]].append(f"`{each.name}`")
    yield f"## {title}\n"
    yield f"{key.doc or (key.entry and key.entry.doc)}"
    yield from (f"As in {first}, it takes {', '.join(names)}." for first, names in shared.items())
    yield "\n| key | takes | default | meaning |\n|---|---|---|---|"
    yield from (*rows, "")
    for each in inner:
        yield from _section(each, f"{path}.{each.name}", described)


def _known_signals() -> Iterator[str]:
    yield "These names have a role, and defaults of their own. A range holds only in its unit.\n"
    yield "| name | defaults |\n|---|---|"
    yield from (_row(f"`{name}`", f"`{toml(keys)[2:-2]}`") for name, keys in KNOWN_SIGNALS.items())
    yield ""


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _alarm_row(alarm: Alarm) -> str:
    code, severity, delay_s, *texts = alarm.value
    cells = [str(code), f"`{alarm}`", severity.name.lower(), f"{delay_s:g} s", *texts]
    return f"| {' | '.join(cells)} |\n"


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
