"""The service, replay and trials all call this one control step."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from flotdose.alarms import Alarm, Annunciator, Condition
from flotdose.control.decision import Decision, Memory
from flotdose.control.grades import GradeSelector
from flotdose.control.handshake import FallbackWatch, Handshake, PlcState
from flotdose.control.modes import Mode, next_mode
from flotdose.control.ramp import Ramp, within_pump_range
from flotdose.control.tanks import Tanks
from flotdose.intake.feed import FeedState
from flotdose.intake.readings import Reading, Result
from flotdose.intake.steady import LASTING_S
from flotdose.intake.view import InputState, Intake, View
from flotdose.intake.window import Row, WindowCopy
from flotdose.learning.learner import Learner, Runner
from flotdose.learning.soft.sensor import SoftSensor
from flotdose.limits import Limit
from flotdose.reasons import Reason, Why
from flotdose.settings import tags
from flotdose.settings.schema import Settings
from flotdose.strategies.ash.strategy import TargetStrategy
from flotdose.strategies.base import Advice, Basis, Situation, Strategy
from flotdose.strategies.paper import PaperStrategy

STRATEGIES: dict[str, type[Strategy]] = {"paper": PaperStrategy, "target": TargetStrategy}
WARM_ROWS = 480
"""The newest settled rows, from which a start learns the usual feed and the steady g/t."""


class Controller:
    """A step goes from intake, through learning, strategy and mode, to the ramp and alarms."""

    def __init__(
        self,
        settings: Settings,
        wired: Collection[str],
        runner: Runner,
        strategy: Strategy | None = None,
    ) -> None:
        """`wired` names the tags that exist, so that an optional one is missed only if it does."""
        self.settings = settings
        """With the grade in force."""
        self.grades = GradeSelector(wired)
        self.intake = Intake(settings)
        self.learner = Learner(settings, runner)
        self._strategy = strategy or STRATEGIES[settings.control.strategy]()
        self._handshake = Handshake(settings, wired)
        self._fallback = FallbackWatch()
        self._ramp = Ramp()
        self._tanks = Tanks()
        self._soft = SoftSensor()
        self._annunciator = Annunciator()
        self._mode = Mode.READY if settings.control.write else Mode.ADVISE
        self._mode_reason = Why.STARTED()
        self._held_s = 0.0
        self._driving = False
        self._enabled = False
        """Whether the PLC was last heard to be waiting for our setpoints."""
        self._drifted = self._losing_coal = False
        self._now = 0.0

    def step(
        self,
        now: float,
        readings: Mapping[str, Reading],
        faults: Iterable[Condition] = (),
        cut_off: Collection[str] = (),
        inhibit: Reason | None = None,
    ) -> Decision:
        """`readings` are the news since the last step, and `faults` what is wrong outside.

        The tags that are `cut_off` raise no alarms of their own: their link's is the one to act on.
        """
        self._now, faults = now, list(faults)
        self.grades.listen(now, readings, self.settings)
        self._follow_grade()
        self._handshake.listen(now, readings)
        manual = self._handshake.manual and not self._expects_fallback()
        bounds = self._ramp.limits.items() if self._driving else ()
        limited = [name for name, bound in bounds if bound in (Limit.RATE, Limit.PUMP_MIN)]
        unsteady = self.settings.reagents if self._fallback.active else limited
        view = self.intake.take(
            now, readings, manual=manual, unsteady=unsteady, losing_coal=self._losing_coal
        )
        plc = self._handshake.judge(view, self._ramp.doses if self._driving else None, inhibit)
        reoptimised = self.learner.update(view, self.settings, drifted=self._drifted)
        advice = self._advise(view, plc, manual)
        obstacle = _obstacle(view, advice)
        self._change_mode(view.dt, plc, plc.silence or obstacle)
        advised = self._shape(view, plc, advice)
        self._watch_fallback(view, plc, obstacle, faults)

        tanks = self._tanks.follow(readings, view, self.settings)
        of_tags = (*view.conditions, *plc.conditions, *self.grades.conditions, *tanks)
        heard = [c for c in of_tags if c.subject not in cut_off]
        if inhibit and inhibit.code is Why.PAUSED:
            # What has gone stale meanwhile is no one's fault.
            heard = [c for c in heard if c.alarm not in (Alarm.INPUT_LOST, Alarm.SIGNAL_FAULT)]
        conditions = [*faults, *heard, *self._conditions(view, advice)]
        # While a cycle is held up the links are too, so that time counts toward no alarm's delay.
        watched_s = min(view.dt, 2 * self.settings.control.cycle_s)
        alarm_changes = self._annunciator.update(conditions, watched_s)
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
            flows=self._handshake.flows,
            tanks={name: tank.hours_left for name, tank in self._tanks.tanks.items()},
            advice=advice,
            target=self._handshake.target,
            models=self.learner.models,
            alarms=self._annunciator.active,
            alarm_changes=alarm_changes,
            reoptimised=reoptimised,
        )

    def _follow_grade(self) -> None:
        """The ramp blends the doses over, as it does for any change of settings."""
        if self.settings.for_grade(self.grades.chosen) is not self.settings:
            self.reconfigure(self.settings)

    def _expects_fallback(self) -> bool:
        return bool(self._fallback.cause) and self._handshake.value(tags.PLC_FALLBACK) is None

    def _advise(self, view: View, plc: PlcState, manual: bool) -> Advice:
        models = self.learner.models
        situation = Situation(
            view,
            self.settings,
            models,
            self._handshake.target,
            bool(plc.enabled),
            self._driving and self._mode is Mode.AUTO and bool(plc.enabled),
            manual,
            self._ramp.limits,
            self.learner.window,
            self._soft,
        )
        try:
            self._soft.update(
                view, models.soft, self.learner.window, self.settings, models.response
            )
        except Exception as error:  # The ash results alone still serve.
            self._soft.fail(error)
        try:
            advice = self._strategy.advise(situation)
            if advice.doses and not all(map(math.isfinite, advice.doses.values())):
                raise ArithmeticError(f"doses are not finite: {advice.doses}")
        except Exception as error:  # whatever went wrong, the modes and limits must go on
            failure = Condition(Alarm.INTERNAL_ERROR, "strategy", repr(error))
            advice = Advice(None, Basis.NONE, Why.STRATEGY_FAILED(), conditions=[failure])
        self._drifted = advice.drifted
        self._losing_coal = any(each.alarm is Alarm.COAL_LOSS for each in advice.conditions)
        if estimate := self._soft.estimate(view.now):
            advice = advice._replace(figures={**estimate.figures(), **(advice.figures or {})})
        return advice

    def _change_mode(self, dt: float, plc: PlcState, obstacle: Reason | None) -> None:
        self._held_s = self._held_s + dt if self._mode is Mode.HOLD else 0.0
        too_long = self._held_s >= self.settings.control.at_least(self.settings.plc.hold_s, 3)
        self._mode, reason = next_mode(self._mode, plc, obstacle, too_long)
        self._mode_reason = reason or self._mode_reason

    def _shape(self, view: View, plc: PlcState, advice: Advice) -> Mapping[str, float] | None:
        """Pass the advice through the ramp, which takes over from the doses in use."""
        was_driving = self._driving
        self._driving = plc.alive and self._mode in (Mode.AUTO, Mode.HOLD)
        if self._driving and not was_driving:
            self._ramp.take_over(view)
        wanted = advice.doses if view.usable else None
        source = (advice.basis, self.learner.models.version, self.settings)
        self._ramp.advance(wanted, source, view, self.settings)
        has_advice = wanted or self._driving or view.feed is FeedState.STOPPED
        return self._ramp.doses if has_advice else None

    def _watch_fallback(
        self, view: View, plc: PlcState, obstacle: Reason | None, faults: Iterable[Condition]
    ) -> None:
        """Whatever keeps the heartbeat from an enabled PLC is the cause of its fallback."""
        enable, trouble = self._handshake.value(tags.ENABLE), None
        if self._enabled or plc.enabled:
            failed = (fault.as_reason() for fault in faults if fault.alarm is Alarm.WRITE_FAILED)
            waits = obstacle if plc.enabled and not self._driving else None
            shed = self._mode_reason if self._mode is Mode.SHED else None
            trouble = shed or plc.silence or next(failed, waits)
        if plc.alive or enable == 0:
            self._enabled = bool(plc.enabled)
        flag = self._handshake.value(tags.PLC_FALLBACK)
        local = any(condition.alarm is Alarm.PUMP_LOCAL for condition in plc.conditions)
        self._fallback.update(enable, flag, trouble, view, local=local)

    def _setpoints(self, view: View, plc: PlcState) -> Mapping[str, float] | None:
        if not plc.alive or view.doses is None:
            return None
        if self._driving or view.feed is FeedState.STOPPED:
            return self._ramp.doses
        doses = dict(view.doses)
        if view.feed is FeedState.STARTING:
            # An enable pumps these for one cycle, and the PLC may have just dosed a meter's spike.
            doses |= {n: min(doses[n], ratio * view.load) for n, ratio in view.steady.items()}
        return within_pump_range(doses, self.settings)

    def _conditions(self, view: View, advice: Advice) -> Iterable[Condition]:
        yield from advice.conditions
        yield from self.learner.conditions
        yield from self._soft.conditions
        yield from self._fallback.conditions()
        if advice.doses is None and view.usable and view.feed is not FeedState.STOPPED:
            yield Condition(Alarm.NO_ADVICE, "", advice.reason)
        if self._mode is Mode.SHED:
            yield Condition(Alarm.SHED, "", self._mode_reason)
        for name, bound in self._ramp.limits.items():
            if bound is not Limit.RATE:
                yield Condition(Alarm.DOSE_AT_LIMIT, name, bound)

    def reconfigure(self, settings: Settings) -> None:
        """Take new targets and limits. The signals, reagents and rows must be the same."""
        self.settings = settings = settings.for_grade(self.grades.chosen)
        self.intake.configure(settings)
        self._handshake.configure(settings)
        if not settings.control.write:
            self._mode, self._mode_reason = Mode.ADVISE, Why.WRITE_OFF()
        elif self._mode is Mode.ADVISE:
            self._mode, self._mode_reason = Mode.READY, Why.WRITE_ON()

    def enter(self, result: Result, *, withdrawn: bool = False) -> None:
        """Take what a person has entered, corrected or withdrawn. It is not screened again."""
        samples = self.learner.window.samples
        if held := samples.held(result):
            result = result._replace(sampled=held.sampled)
        if withdrawn:
            samples.withdraw(result)
        else:
            samples.extend([result])
        self.intake.enter(result, samples.newest(result.signal), withdrawn=withdrawn)

    def inputs(self) -> dict[str, InputState]:
        return self.intake.states()

    def window(self) -> WindowCopy:
        return self.learner.window.record()

    def warm(
        self,
        rows: Iterable[Row],
        results: Iterable[Result],
        now: float,
        heard: Iterable[Result] | None = None,
    ) -> None:
        """Fill the window, oldest first, before the first step.

        `heard` is what the tags gave, where people may have corrected or withdrawn some of it.
        """
        window, newest = self.learner.window, deque[Row](maxlen=WARM_ROWS)
        for row in rows:
            window.add(row)
            if row.settled:
                newest.append(row)
        window.samples.extend(results)
        self.intake.warm(newest)
        self.intake.resume_assays(window.samples.results(), now)
        for result in window.samples.results() if heard is None else heard:
            if assay := self.intake.assays.get(result.signal):
                assay.resume(result)

    def memory(self) -> Memory:
        configured, target = self.settings.target, self._handshake.target
        return Memory(
            time=self._now,
            columns=self.settings.columns,
            shed=self._mode is Mode.SHED,
            models=self.learner.models,
            ratios=self.intake.steady.ratios,
            strategy=self._strategy.save(),
            tanks=self._tanks.memory(),
            feed=self.intake.feed.memory(),
            assay_ages_s=self.intake.assay_ages_s(),
            target=(configured.clean_ash, target) if configured and target else None,
            outdated_target=self._handshake.outdated_target,
            grade=self.grades.chosen,
            fallback=self._fallback.cause or (Why.NOT_RUNNING() if self._enabled else None),
        )

    def resume(self, memory: Memory, now: float, *, clock_set: bool = False) -> None:
        """Go on where an earlier run stopped. Call it after `warm`."""
        if memory.shed and self._mode is Mode.READY:
            self._mode, self._mode_reason = Mode.SHED, memory.fallback or Why.SHED_BEFORE_RESTART()
        self._fallback.cause = memory.fallback
        self.grades.chosen = memory.grade if memory.grade in self.settings.grades else None
        self._follow_grade()
        self._handshake.outdated_target = memory.outdated_target
        configured = self.settings.target
        if memory.target and configured and memory.target[0] == configured.clean_ash:
            self._handshake.keep_target(memory.target[1])
        if memory.columns != self.settings.columns:
            return
        absent_s, intake = abs(now - memory.time), self.intake
        stopped = memory.feed.state is FeedState.STOPPED
        self.learner.models, self._tanks.known = memory.models, memory.tanks
        intake.steady.assume(memory.ratios or intake.steady.ratios, recent=absent_s < LASTING_S)
        if stopped or absent_s < LASTING_S:
            intake.feed.resume(memory.feed)
        aged_to = now if stopped else memory.time
        intake.resume_assays(self.learner.window.samples.results(), aged_to, memory.assay_ages_s)
        with suppress(ValueError):  # it was another strategy's
            self._strategy.restore(memory.strategy, absent_s, clock_set=clock_set)


def _obstacle(view: View, advice: Advice) -> Reason | None:
    if not view.usable:
        return view.obstacle
    if advice.doses is None and view.feed is not FeedState.STOPPED:
        return advice.reason
    return None
