"""The script of `flotdose simulate`, which runs beside a twin that the operator doses."""

import shutil
import textwrap
from collections.abc import Mapping
from copy import deepcopy
from datetime import datetime
from typing import Any

import click
import structlog
from structlog.typing import EventDict

from flotdose_adapters.simulation.faults import DOWN_AT_START, FAULTS, Fault
from flotdose_adapters.simulation.plant.site import Operator, Site
from flotdose_adapters.simulation.plant.steady import SPEC_BAND
from flotdose_adapters.simulation.plant.streams import Coal
from flotdose_adapters.simulation.rehearsals import REHEARSALS, SHIFT, Rehearsal
from flotdose_adapters.simulation.rig import Rig
from flotdose_adapters.simulation.scoring import Run, Score
from flotdose_adapters.times import iso, local

CYCLE_S = 20
"""The longest that fits a minute evenly and keeps the PLC's 30 s time-out fed."""
NOTICE_MIN = 3
"""How long the operator takes to enable again, once a fault is fixed."""
OXIDISED = Coal(oxidation=0.7, frothing=0.3)
DAY = {
    ("running", "changing"): "The shift ends, and the feed is about to run down",
    ("changing", "standing"): "The bank stands, and its density meter drifts in the stopped pipe",
    ("standing", "changing"): "The feed starts again, and air makes its flow meter spike",
}

log = structlog.get_logger()


CELLS_PER_POINT = 8
REACH_CELLS = 12
COLUMNS = "{:5}  {:8} {:>5} {:>6} {:>5} {:>5} {:>5} {:>6}  {}"
COLOURS = {"warning": "yellow", "error": "red"}


class Story:
    """A twin of the plant stays with the operator, and meets the same feed and coal."""

    def __init__(self, site: Site, minutes: int, scenario: str | None) -> None:
        self._minutes, self._scenario = minutes, scenario
        self._plant = site.plant
        self._twin, self._twin_operator = deepcopy(self._plant), deepcopy(site.operator)
        self._runs = {who: Run(self._plant.spec) for who in ("operator", "controller")}
        self._minute, self._phase = 0, "running"
        self._target_shift = 0.0
        self._enabled_at = minutes  # until it happens

    async def play(self, rig: Rig) -> None:
        self._rig, fault = rig, FAULTS.get(self._scenario or "")
        rig.configure("learning", reoptimise_s=min(8 * 3600, 60 * self._minutes / 3))
        self._tell(
            f"The operator doses a simulated bank by hand, for {self._plant.target_ash}% ash. "
            f"The service starts from a history of {self._plant.spec.history_min // 1440} days"
        )
        if fault and self._scenario == DOWN_AT_START:
            await self._inject_fault(fault)
        await rig.run_for(CYCLE_S - 1)  # links come up at the real cycle of 1 s
        rig.configure("control", cycle_s=CYCLE_S)
        await self._run_until(max(min(self._minutes // 6, 60), self._minute + 1))
        self._enabled_at = self._minute
        self._enable("The operator enables the service. A twin of the bank stays in manual")

        await self._run_until(max(self._minutes // (2 if fault else 6), self._minute + 1))
        if rehearsal := REHEARSALS.get(self._scenario or ""):
            self._rehearse(rehearsal)
        elif fault is None:
            self._change_blend()
        elif self._scenario != DOWN_AT_START:
            await self._inject_fault(fault)
            await self._run_until(self._minute + NOTICE_MIN)
            if not rig.site.handshake.enable:
                self._enable("The PLC has been on its fallback. The operator enables again")
        await self._run_until(self._minutes)

    def scores(self) -> dict[str, Score]:
        """From the switch to auto until now. Empty if that is still to come."""
        runs = {who: run[self._enabled_at :] for who, run in self._runs.items()}
        return {who: run.score() for who, run in runs.items() if run.panels}

    async def _run_until(self, minute: float) -> None:
        while self._minute < minute:
            await self._rig.run_for(60 - self._plant.panel.time_s % 60)
            self._minute += 1
            self._twin.upset = self._plant.upset
            self._twin.advance(self._twin_operator(self._twin.panel))
            self._runs["operator"].note(self._twin, self._target_shift)
            self._runs["controller"].note(self._plant, self._target_shift)
            self._tell_of_the_day()
            every_min = max(5, self._minutes // 48) * (4 if self._phase == "standing" else 1)
            if self._minute % every_min == 0:
                self._show_truth()

    async def _inject_fault(self, fault: Fault) -> None:
        self._tell(fault.story)
        async with fault.holds(self._rig, fault.victim(self._rig)):
            await self._run_until(self._minute + fault.minutes)
        self._tell("The fault is over")

    def _rehearse(self, rehearsal: Rehearsal) -> None:
        self._tell(rehearsal.story)
        rehearsal.select(self._rig.site, changed=True)
        self._target_shift = SHIFT
        assert isinstance(self._twin_operator, Operator)
        self._twin_operator.shift_target(SHIFT)

    def _enable(self, story: str) -> None:
        self._tell(story)
        self._rig.site.press(on=True)

    def _change_blend(self) -> None:
        for plant in self._plant, self._twin:
            plant.change_blend(OXIDISED)
        self._tell(
            "An oxidised blend arrives, which needs more collector. No instrument shows it, and "
            "yield falls until the split has followed"
        )

    def _tell_of_the_day(self) -> None:
        flow = self._plant.shares.flow
        phase = "standing" if not flow else "running" if self._plant.panel.running else "changing"
        if self._scenario is None and (story := DAY.get((self._phase, phase))):
            self._tell(story)
        self._phase = phase

    def _show_truth(self) -> None:
        ours, twin, figures = self._plant.product, self._twin.product, dict[str, float]()
        if ours.is_flowing:
            figures |= {"ash": ours.clean_ash, "yield": ours.clean_yield}
        if self._target_shift:
            figures["target"] = self._plant.target_ash + self._target_shift
        if self._minute > self._enabled_at and twin.is_flowing:
            figures |= {"ash_by_hand": twin.clean_ash, "yield_by_hand": twin.clean_yield}
        figures |= self._plant.panel.doses._asdict()
        log.info(
            "truth",
            timestamp=iso(self._rig.clock.now()),
            plc=self._rig.site.handshake.state,
            **{name: round(value, 2) for name, value in figures.items()},
        )

    def _tell(self, what: str) -> None:
        log.info("plant", timestamp=iso(self._rig.clock.now()), what=what)


class Narrator:
    """A structlog processor that prints a few events in plain words, and drops the rest."""

    def __init__(self, target_ash: float) -> None:
        self._target_ash = target_ash
        self._needs_heading = True

    def __call__(self, _logger: object, level: str, event: EventDict) -> EventDict:
        stamp = event.get("timestamp")
        clock = local(datetime.fromisoformat(stamp).timestamp(), "%H:%M") if stamp else ""
        if event["event"] == "truth":
            self._show_truth(clock, event)
        elif event["event"] == "plant":
            click.secho(f"\n{_wrapped(clock, event['what'] + '.')}", bold=True)
            self._needs_heading = True
        elif sentence := _of_the_service(level, event):
            click.secho(_wrapped(clock, sentence), fg=COLOURS.get(level, "cyan"))
        raise structlog.DropEvent

    def _show_truth(self, clock: str, truth: Mapping[str, Any]) -> None:
        if self._needs_heading:
            self._needs_heading = False
            heading = ("PLC", "ash *", "hand o", "yield", "hand", "froth", "coll.")
            click.secho(COLUMNS.format("", *heading, "target".center(25)).rstrip(), dim=True)
        self._target_ash = truth.get("target", self._target_ash)
        ash, by_hand = truth.get("ash"), truth.get("ash_by_hand")
        figures = [f"{value:.2f}" if value else "" for value in (ash, by_hand)]
        figures += [f"{truth[y]:.1f}" if y in truth else "" for y in ("yield", "yield_by_hand")]
        rates = (f"{truth['frother']:.0f}", f"{truth['collector']:.0f}")
        click.echo(COLUMNS.format(clock, truth["plc"], *figures, *rates, self._dial(ash, by_hand)))

    def _dial(self, ash: float | None, by_hand: float | None) -> str:
        """Line under line, these draw the trends of both, between the limits of the spec."""
        target, cells = self._target_ash, [" "] * (2 * REACH_CELLS + 1)
        marks = [(target - SPEC_BAND, "|"), (target + SPEC_BAND, "|"), (by_hand, "o"), (ash, "*")]
        for value, mark in marks:
            if value is not None:
                offset = round((value - target) * CELLS_PER_POINT)
                cells[REACH_CELLS + max(-REACH_CELLS, min(offset, REACH_CELLS))] = mark
        return "".join(cells).rstrip()


def _of_the_service(level: str, event: EventDict) -> str | None:
    match event:
        case {"event": "mode", "mode": mode, "reason": reason}:
            return f"Mode {mode}: {reason}."
        case {"event": "grade", "grade": grade, "target": target}:
            return f"It makes the grade {grade}, at {target:g}% ash."
        case {"event": "basis", "basis": basis, "reason": reason}:
            return f"Its advice rests on the {basis}: {reason}."
        case {"event": "reoptimised", "model_version": version, "response": {"reason": reason}}:
            return f"Re-optimised to model {version}. Response of ash: {reason}."
        case {"event": "alarm", "alarm": alarm, "state": state}:
            title = " ".join(filter(None, ["Alarm", alarm, event.get("subject"), state]))
            return f"{title}: {event['happened']} {event['did']}" if "did" in event else f"{title}."
    return None if level == "info" else f"{level}: {event}"


def _wrapped(clock: str, text: str) -> str:
    width = max(40, shutil.get_terminal_size().columns)
    return textwrap.fill(text, width, initial_indent=f"{clock:7}", subsequent_indent=" " * 7)
