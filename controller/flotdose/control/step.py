"""The control step. The service, replay and trials all call this one."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from flotdose.control.alarms import Alarm, Condition
from flotdose.control.annunciator import Annunciator
from flotdose.control.decision import Decision, Memory
from flotdose.control.feed import FeedState
from flotdose.control.handshake import Handshake, PlcState
from flotdose.control.intake import Intake, View
from flotdose.control.learning import Learner, Runner
from flotdose.control.limits import Limit
from flotdose.control.modes import Mode, next_mode
from flotdose.control.paper import PaperStrategy
from flotdose.control.ramp import Ramp, within_pump_range
from flotdose.control.readings import Reading, Result
from flotdose.control.settings import Settings
from flotdose.control.strategy import Advice, Situation, Strategy
from flotdose.control.target.strategy import TargetStrategy
from flotdose.control.window import Row

STRATEGIES: dict[str, type[Strategy]] = {"paper": PaperStrategy, "target": TargetStrategy}


class Controller:
    def __init__(
        self,
        settings: Settings,
        wired: Collection[str],
        runner: Runner,
        strategy: Strategy | None = None,
    ) -> None:
        """`wired` names the tags that exist, so that an optional one is missed only if it does."""
        self.settings = settings
        self.intake = Intake(settings)
        self.learner = Learner(settings, runner)
        self._strategy = strategy or STRATEGIES[settings.control.strategy]()
        self._handshake = Handshake(settings, wired)
        self._ramp = Ramp()
        self._annunciator = Annunciator()
        self._mode = Mode.READY if settings.control.write else Mode.ADVISE
        self._mode_reason = "started"
        self._held_s = 0.0
        self._driving = False
        self._drifted = False
        self._now = 0.0

    def step(
        self,
        now: float,
        readings: Mapping[str, Reading],
        faults: Iterable[Condition] = (),
        cut_off: Collection[str] = (),
    ) -> Decision:
        """`readings` are the news since the last step, and `faults` what is wrong outside.

        The tags that are `cut_off` raise no alarms of their own: their link's is the one to act on.
        """
        self._now = now
        self._handshake.listen(now, readings)
        view = self.intake.take(now, readings, manual=self._handshake.manual)
        plc = self._handshake.judge(view, self._ramp.doses if self._driving else None)
        reoptimised = self.learner.update(view, self.settings, drifted=self._drifted)
        advice = self._advise(view)
        obstacle = _obstacle(view, advice)
        self._change_mode(view.dt, plc, obstacle if plc.alive else "the PLC is silent")
        advised = self._shape(view, plc, advice)

        heard = [c for c in (*view.conditions, *plc.conditions) if c.subject not in cut_off]
        conditions = [*faults, *heard, *self._conditions(view, advice)]
        alarm_changes = self._annunciator.update(conditions, view.dt)
        return Decision(
            settings=self.settings,
            view=view,
            mode=self._mode,
            mode_reason=self._mode_reason,
            obstacle=obstacle,
            setpoints=self._setpoints(view, plc),
            # Enabled but not dosing: silence lets the PLC's own time-out take the pumps back.
            beats=self._driving or plc.enabled is False,
            advised=advised,
            limits=self._ramp.limits,
            advice=advice,
            target=self._handshake.target,
            model_version=self.learner.models.version,
            model_time=self.learner.models.time,
            alarms=self._annunciator.active,
            alarm_changes=alarm_changes,
            reoptimised=reoptimised,
        )

    def _advise(self, view: View) -> Advice:
        situation = Situation(
            view,
            self.settings,
            self.learner.models,
            self._handshake.target,
            self._driving and self._mode is Mode.AUTO,
            self._handshake.manual,
            self._ramp.limits,
            self.learner.window,
        )
        try:
            advice = self._strategy.advise(situation)
            if advice.doses and not all(map(math.isfinite, advice.doses.values())):
                raise ArithmeticError(f"doses are not finite: {advice.doses}")
        except Exception as error:  # whatever went wrong, the modes and limits must go on
            failure = Condition(Alarm.INTERNAL_ERROR, "strategy", repr(error))
            advice = Advice(None, "none", "the strategy failed", conditions=[failure])
        self._drifted = advice.drifted
        return advice

    def _change_mode(self, dt: float, plc: PlcState, obstacle: str) -> None:
        self._held_s = self._held_s + dt if self._mode is Mode.HOLD else 0.0
        too_long = self._held_s >= self.settings.control.at_least(self.settings.plc.hold_s, 3)
        self._mode, reason = next_mode(self._mode, plc, obstacle, too_long)
        self._mode_reason = reason or self._mode_reason

    def _shape(self, view: View, plc: PlcState, advice: Advice) -> Mapping[str, float] | None:
        """Pass the advice through the ramp, which takes over from the doses in use."""
        was_driving = self._driving
        self._driving = plc.alive and self._mode in (Mode.AUTO, Mode.HOLD)
        if self._driving and not was_driving:
            self._ramp.start_from(view.doses)
        wanted = advice.doses if view.usable else None
        source = (advice.basis, self.learner.models.version, self.settings)
        self._ramp.advance(wanted, source, view, self.intake.feed.ratios, self.settings)
        has_advice = wanted or self._driving or view.feed is FeedState.STOPPED
        return self._ramp.doses if has_advice else None

    def _setpoints(self, view: View, plc: PlcState) -> Mapping[str, float] | None:
        if not plc.alive or view.doses is None:
            return None
        if self._driving or view.feed is FeedState.STOPPED:
            return self._ramp.doses
        return within_pump_range(view.doses, self.settings)

    def _conditions(self, view: View, advice: Advice) -> Iterable[Condition]:
        yield from advice.conditions
        yield from self.learner.conditions
        if advice.doses is None and view.usable and view.feed is not FeedState.STOPPED:
            yield Condition(Alarm.NO_ADVICE, "", advice.reason)
        if self._mode is Mode.SHED:
            yield Condition(Alarm.SHED, "", self._mode_reason)
        for name, bound in self._ramp.limits.items():
            if bound is not Limit.RATE:
                yield Condition(Alarm.DOSE_AT_LIMIT, name, bound)

    def reconfigure(self, settings: Settings) -> None:
        """Take new targets and limits. The signals, reagents and rows must be the same."""
        self.settings = settings
        self.intake.configure(settings)
        self._handshake.configure(settings)
        if not settings.control.write:
            self._mode, self._mode_reason = Mode.ADVISE, "control.write is off"
        elif self._mode is Mode.ADVISE:
            self._mode, self._mode_reason = Mode.READY, "control.write is on"

    def warm(self, rows: Iterable[Row], results: Iterable[Result]) -> None:
        """Fill the window, oldest first, before the first step."""
        for row in rows:
            self.learner.window.add(row)
        self.learner.window.results.extend(results)

    def memory(self) -> Memory:
        return Memory(
            time=self._now,
            columns=self.settings.columns,
            shed=self._mode is Mode.SHED,
            models=self.learner.models,
            ratios=self.intake.feed.ratios,
            strategy=self._strategy.save(),
        )

    def resume(self, memory: Memory, now: float) -> None:
        """Go on where an earlier run stopped. Call it after `warm`."""
        if memory.shed and self._mode is Mode.READY:
            self._mode, self._mode_reason = Mode.SHED, "shed before the restart"
        if memory.columns != self.settings.columns:
            return
        self.learner.models = memory.models
        self.intake.feed.ratios = memory.ratios
        results = sorted(self.learner.window.results, key=lambda result: result.sampled)
        latest = {result.signal: result for result in results}
        for name in latest.keys() & self.intake.assays.keys():
            self.intake.assays[name].resume(latest[name])
        with suppress(ValueError):  # it was another strategy's
            self._strategy.restore(memory.strategy, abs(now - memory.time))


def _obstacle(view: View, advice: Advice) -> str:
    if not view.usable:
        return view.obstacle
    if advice.doses is None and view.feed is not FeedState.STOPPED:
        return advice.reason or "no advice"
    return ""
