"""The check runs the links for a moment, and judges what they deliver."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal, NamedTuple

from flotdose import heartbeat
from flotdose.alarms import Alarm
from flotdose.errors import InputError
from flotdose.intake import feed, screening
from flotdose.intake.readings import Quality
from flotdose.settings import tags, units
from flotdose.settings.schema import Settings
from flotdose.settings.signals import Signal
from flotdose.settings.tags import PLC_HEARTBEAT, Tag
from flotdose_adapters.commissioning.slips import find_slips
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.reader import read_configured
from flotdose_adapters.history.series import misdated
from flotdose_adapters.links.base import BaseLink
from flotdose_adapters.links.protocols import new_link
from flotdose_adapters.wording import words

AT_LEAST_S = 1.0
SKEW_S = 5
UNITS = "Check its unit and scale"


class Heard:
    """A `ports.Sink` that keeps each tag's last value."""

    def __init__(self) -> None:
        self.values: dict[str, float | None] = {}
        self.changed: set[str] = set()
        self.heartbeats: set[float] = set()

    def put(self, tag: str, value: float | None) -> None:
        if value is not None and self.values.get(tag) not in (None, value):
            self.changed.add(tag)
        self.values[tag] = value

    def overhear(self, heartbeat: float) -> None:
        self.heartbeats.add(heartbeat)

    def awaits(self, link: BaseLink[Any]) -> bool:
        """Whether listening for longer could tell more."""
        if not link.connected:
            return not link.outage
        unheard = link.reads.keys() - self.values.keys() - link.faults.keys()
        beat = self.values.get(PLC_HEARTBEAT)
        return bool(unheard) or (beat is not None and PLC_HEARTBEAT not in self.changed)


@asynccontextmanager
async def listening(links: Sequence[BaseLink[Any]], at_most_s: float) -> AsyncIterator[Heard]:
    """Inside, the links are still connected."""
    heard, loop = Heard(), asyncio.get_running_loop()
    deadline = loop.time() + at_most_s
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(link.run(heard)) for link in links]
        await asyncio.sleep(AT_LEAST_S)
        while loop.time() < deadline and any(map(heard.awaits, links)):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        yield heard
        for task in tasks:
            task.cancel()


class Finding(NamedTuple):
    """A finding is one line of the check's report."""

    level: Literal["ok", "note", "problem"]
    subject: str
    text: str


async def check(config: Config, listen_s: float) -> list[Finding]:
    sections = config.link_sections().items()
    links = [new_link(name, each.as_visitor(), config.tags_of(each)) for name, each in sections]
    async with listening(links, listen_s) as heard:
        findings = list(examine(config, links, heard))
        for link in (link for link in links if link.connected):
            findings = await _with_slips(findings, link, heard, config)
    return [*findings, *_of_history(config.history)]


def _of_history(section: HistoryConfig) -> Iterator[Finding]:
    """Files that are gone may have been imported, so only the service can miss them."""
    if section.files and all(map(os.path.exists, section.files)):
        try:
            fault = misdated(read_configured(section), time.time())
        except (InputError, OSError) as error:
            fault = str(error)
        if fault:
            yield Finding("problem", "history", fault)


async def _with_slips(
    findings: list[Finding], link: BaseLink[Any], heard: Heard, settings: Settings
) -> list[Finding]:
    def plausible(name: str, value: float) -> bool:
        if tag := link.reads.get(name):
            return _of_value(tag, value, settings).level == "ok"
        return 0 <= value <= _highest(link.writes[name], settings)

    slips = await find_slips(link, plausible, beats=PLC_HEARTBEAT in heard.changed)
    amended = list(findings)
    for tag, text, is_certain in slips:
        finding = Finding("problem" if is_certain else "note", tag or link.name, text)
        if tag is None:
            amended.append(finding)
        else:
            index = next(i for i, each in enumerate(amended) if each.subject == tag)
            amended[index] = finding._replace(text=f"{amended[index].text}. {text}")
    return amended


def examine(settings: Settings, links: Sequence[BaseLink[Any]], heard: Heard) -> Iterator[Finding]:
    for link in links:
        yield from _of_link(link)
        if link.connected:
            yield from (_of_read(tag, link, heard, settings) for tag in link.reads.values())
            yield from (_of_write(tag, link, settings) for tag in link.writes.values())
    if len(heard.heartbeats) > 1:
        yield Finding("note", tags.HEARTBEAT, "a service is writing it. A second would stay out")
    yield from _of_wiring(settings, {name for link in links for name in link.tags})
    yield from _of_dosage(settings, {n: v for n, v in heard.values.items() if v is not None})


def _of_link(link: BaseLink[Any]) -> Iterator[Finding]:
    if link.connected:
        yield Finding("ok", link.name, f"connected to {link.config.url}")
    for alarm, subject, detail in link.conditions():
        if alarm is Alarm.LINK_DOWN:
            yield Finding(
                "problem", subject, f"{words(detail)}. Its {len(link.tags)} tags are unchecked"
            )
        elif alarm is not Alarm.TAG_FAILED:  # which is told with its tag
            yield Finding(
                "problem", subject, f"{words(detail)}. {alarm.value.engineer or alarm.value.remedy}"
            )
    if (skew_s := link.clock_skew_s) is not None and abs(skew_s) > SKEW_S:
        side = "ahead of" if skew_s > 0 else "behind"
        yield Finding(
            "problem", link.name, f"its clock is {abs(skew_s):.0f} s {side} ours. Use NTP"
        )
    yield from (Finding("note", link.name, caution) for caution in link.cautions())


def _of_read(tag: Tag, link: BaseLink[Any], heard: Heard, settings: Settings) -> Finding:
    name, value = tag.name, heard.values.get(tag.name)
    signal = _expected(tag, settings)
    if why := link.faults.get(name) or (value is None and link.remarks.get(name)):
        return Finding("problem", name, why)
    if value is None and signal.assay:
        return Finding("note", name, "no result came while listening. --listen waits longer")
    if value is None:
        return Finding(
            "problem",
            name,
            f"nothing came, and it is stale after {signal.stale_s:g} s. "
            "Have it sent every few seconds, changed or not, or --listen for longer",
        )
    if name == tags.PLC_HEARTBEAT and name not in heard.changed:
        return Finding("problem", name, f"stands still at {value:g}. The PLC must keep changing it")
    return _of_value(tag, value, settings)


def _of_value(tag: Tag, value: float, settings: Settings) -> Finding:
    name, signal = tag.name, _expected(tag, settings)
    if tag.kind == "time":
        return _of_sampling_time(name, value, signal)
    shown = f"{value:.6g} {signal.unit}".strip()
    match screening.check(value, signal):
        case Quality.BAD:
            return Finding("problem", name, f"{shown} stands for no value. Check the instrument")
        case Quality.OUT_OF_RANGE:
            low, high = ("any" if end is None else f"{end:g}" for end in (signal.min, signal.max))
            return Finding("problem", name, f"{shown} is out of range, {low} to {high}. {UNITS}")
    return Finding("ok", name, shown)


def _expected(tag: Tag, settings: Settings) -> Signal:
    """The range and the patience with which the service will take this tag."""
    if tag.name in settings.signals:
        return feed.as_screened(tag.name, settings)
    if assay := settings.signals.get(
        tag.name.removesuffix(tags.SAMPLED).removesuffix(tags.COUNTER)
    ):
        return Signal(assay=True, stale_s=assay.stale_s, sentinels=())
    limits: dict[str, Any] = {"min": 0, "max": 1} if tag.kind == "flag" else {}
    if reagent := settings.reagents.get(tag.name.removesuffix(tags.FLOW)):
        limits = {"unit": reagent.unit, "min": -reagent.max, "max": 1.05 * reagent.max}
    if tag.name == tags.ASH_TARGET and (aim := settings.target):
        ashes = [each.clean_ash for each in (aim, *settings.grades.values())]
        limits = {"min": min(ashes) - aim.max_shift, "max": max(ashes) + aim.max_shift}
    return Signal(stale_s=settings.plc.timeout_s, sentinels=(), **limits)


def _of_sampling_time(name: str, utc_s: float, assay: Signal) -> Finding:
    age_s = time.time() - utc_s
    shown = f"{abs(age_s) / 60:.0f} min {'ago' if age_s >= 0 else 'from now'}"
    if -screening.CLOCK_SKEW_S <= age_s <= assay.stale_s:
        return Finding("ok", name, shown)
    fix = "If it holds local time, set its offset in seconds; if not, enter a new result"
    return Finding("problem", name, f"{shown}, so the result will be ignored. {fix}")


def _highest(tag: Tag, settings: Settings) -> float:
    reagent = settings.reagents.get(tag.name.removesuffix(tags.SETPOINT).removesuffix(tags.ADVICE))
    others = {tags.HEARTBEAT: heartbeat.WRAP, tags.STATUS: 999, tags.SHED_REQUEST: 1}
    return reagent.max if reagent else others.get(tag.name, 99)


def _of_write(tag: Tag, link: BaseLink[Any], settings: Settings) -> Finding:
    highest = _highest(tag, settings)
    if why := link.faults.get(tag.name) or link.remarks.get(tag.name):
        return Finding("problem", tag.name, why)
    try:
        for value in (0, highest):
            link.encode(tag.name, value)
    except ValueError as error:
        return Finding("problem", tag.name, str(error))
    return Finding("ok", tag.name, f"takes 0 to {highest:g}; nothing was written")


def _of_wiring(settings: Settings, wired: set[str]) -> Iterator[Finding]:
    unwired = [tag for tag in tags.tag_list(settings) if tag.name not in wired]
    for tag in unwired:
        if tag.needed == "always":
            yield Finding("problem", tag.name, "has no tag. `flotdose browse` lists lines to paste")
    if later := [tag.name for tag in unwired if tag.needed == "to write"]:
        yield Finding("note", "control.write", f"will need tags for {', '.join(later)}")
    for name in settings.reagents:
        if name + tags.FLOW not in wired:
            blind = f"a blocked pump cannot be seen. Wire {name + tags.FLOW}, if a meter exists"
            yield Finding("note", name, blind)


def _of_dosage(settings: Settings, values: Mapping[str, float]) -> Iterator[Finding]:
    """A wrong unit that passes every range still shows in grams per tonne."""
    solids_tph = settings.solids().tph(values)
    if solids_tph is None or feed.no_coal(values, feed.thresholds(settings)):
        yield Finding("note", "g/t", "unknown: it takes a running feed, in units that we know")
        return
    for name, reagent in settings.reagents.items():
        gpt = units.grams_per_tonne(values[name], reagent, solids_tph) if name in values else None
        if gpt is None:
            continue
        shown = f"{gpt:.4g} g/t of {solids_tph:.4g} t/h dry solids"
        if (reagent.min_gpt or 0) <= gpt <= (reagent.max_gpt or gpt):
            yield Finding("ok", name, f"{shown}. Is that what the plant doses?")
        else:
            fix = "Check the units of the dose and the feed, then min_gpt and max_gpt"
            yield Finding("problem", name, f"{shown} is outside its band. {fix}")
