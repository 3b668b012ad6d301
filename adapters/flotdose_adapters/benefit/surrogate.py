"""The surrogate plant is a history with the doses' effect taken out, so that others can be tried.

Equation (1) of the response model leaves the level d, which is the coal. Results show it only now
and then, through noise, so each run draws a course of d that agrees with them. The service's own
step then meets that coal and the recorded feed. Arrays are in running time, as the model is.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.sparse.linalg import spsolve

from flotdose.control.modes import Mode
from flotdose.intake.readings import Frame, Reading
from flotdose.intake.samples import Dating
from flotdose.intake.window import WindowCopy
from flotdose.learning.learner import Models
from flotdose.learning.response.causes import STEP_S, Causes, Places
from flotdose.learning.response.identification import START_UP_S
from flotdose.learning.response.model import ResponseModel
from flotdose.learning.response.timing import USUAL_LAG_S
from flotdose.learning.series import AssaySeries, Smoother, log, period_of, without_outliers
from flotdose.lockstep import Lockstep
from flotdose.model.data import Array
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH
from flotdose.settings.tags import ASH_TARGET, ENABLE

LONGEST_S = 28 * 86400
"""So much of the newest history is run. More would take minutes, and change little."""
WARM_S = 86400
"""The service learns the usual feed and g/t from this much of it."""


class Sampling(NamedTuple):
    """When each sample of clean ash ends and is reported, and its assay's standard deviation."""

    ended: Array
    reported: Array
    span_s: float
    noise_sd: float


class Coal(NamedTuple):
    """One course of the coal, with its gains, that the history allows."""

    gains: Array
    undosed: Array
    """The ash that the coal and the feed would give where each log dose is zero."""


class Surrogate:
    """The fitted response model, driven by the recorded feed and coal."""

    def __init__(
        self, frames: Sequence[Frame], record: WindowCopy, settings: Settings, model: ResponseModel
    ) -> None:
        rows, timing = record.rows, model.clean.timing
        self.settings, self.model, self.record = settings, model, record
        causes = Causes(rows, settings, model.inputs)
        first = causes.time[causes.time > causes.time[-1] - LONGEST_S][0]
        clock = np.arange(first, causes.time[-1], STEP_S)
        at = np.searchsorted(rows.time, clock, "right") - 1
        recorded = clock - rows.time[at] < rows.reach_s()[at]
        self._clock, self._at = clock[recorded], at[recorded]
        self._steady = np.isin(rows.time[self._at], causes.time)
        self._warm = [frame for frame in frames if 0 <= frame.time - first < WARM_S]
        self.time = self._clock[self._steady]
        self.manual = rows.manual[self._at[self._steady]]
        self.target = _targets(frames, self.time, settings)

        count, steps = len(model.reagents), np.arange(len(self.time))
        self.log_doses, (self.log_load,), self._feed = np.split(
            causes.own_row(self.time), [count, count + 1]
        )
        self._dosed_at, self._fed_at = (
            (steps - round(dead_s / STEP_S)).clip(0, steps[-1])
            for dead_s in (timing.dead_s, timing.feed_dead_s)
        )
        series, offsets_s = AssaySeries.of(CLEAN_ASH, record.samples), np.array(timing.offsets_s)
        series = series._replace(time=series.time - offsets_s[series.dating])
        series = series.where(series.time > first + STEP_S)
        self._results = causes.explained(series, START_UP_S / 2)
        # A history that is stamped when sampled does not show how late the lab reports.
        late_s = max(offsets_s[Dating.LIVE_UNDATED], 0) * (series.dating == Dating.HISTORY_UNDATED)
        reported = np.maximum(series.reported, series.time + late_s)
        span_s, noise_sd = settings.signals[CLEAN_ASH].span_s, math.sqrt(model.clean.noise.variance)
        self.sampling = Sampling(series.time, reported, span_s, noise_sd)

    def draw(self, random: Generator, gain_factor: float) -> Coal:
        """From the posterior of a random walk. Its mean would be too smooth, and easy to hold."""
        clean, results, steps = self.model.clean, self._results, len(self.time)
        gains = gain_factor * np.array(clean.gains)
        fed = (np.array(clean.slopes) @ self._feed - gains.sum() * self.log_load)[self._fed_at]
        taps, weights = self._taps(results.time, self.sampling.span_s)
        left = results.value - (fed + (gains @ self.log_doses)[self._dosed_at])[taps] @ weights
        keep, noise_sd = without_outliers(left), self.sampling.noise_sd
        left, taps = left[keep], taps[keep]
        places = np.arange(len(left)).repeat(len(weights)), taps.ravel()
        seen = sparse.coo_array((np.tile(weights, len(left)), places), (len(left), steps))
        # The coal goes on changing while the bank stands.
        stiffness = (clean.noise.drift_per_s * np.diff(self.time)) ** -0.5
        walk = sparse.diags_array([-stiffness, stiffness], offsets=[0, 1], shape=(steps - 1, steps))
        system = sparse.vstack([seen / noise_sd, walk]).tocsc()
        wanted = random.normal(np.r_[left / noise_sd, np.zeros(steps - 1)])
        return Coal(gains, fed + spsolve(system.T @ system, system.T @ wanted, "NATURAL"))

    def ash_error(self, coal: Coal, log_doses: Array) -> Array:
        """True ash less its target, as it leaves the cells. A longer lag is a later tank's."""
        lag_s = min(self.model.clean.timing.lag_s, USUAL_LAG_S)
        lagged = Smoother(STEP_S * np.arange(len(self.time), dtype=float), lag_s)
        return lagged(coal.undosed + (coal.gains @ log_doses)[self._dosed_at]) - self.target

    def controlled(self, coal: Coal, sampling: Sampling, random: Generator) -> Array:
        """The log doses that the service gives, aiming at the mean ash that the operators held."""
        aim = self.target + self.ash_error(coal, self.log_doses)[self.manual].mean()
        lockstep, log_doses = self._service(sampling, float(aim.mean())), self.log_doses.copy()
        taps, weights = self._taps(sampling.ended, sampling.span_s)
        noise = random.normal(0, sampling.noise_sd, len(taps))
        of_coal = np.flatnonzero(sampling.ended - self.time[taps[:, 0]] < 2 * STEP_S)
        ticks = np.searchsorted(self._clock, sampling.reported[of_coal])
        due, step = dict(zip(ticks.tolist(), of_coal.tolist(), strict=True)), 0
        mode = Mode.READY
        for tick, (now, readings) in enumerate(self._readings()):
            if (i := due.get(tick)) is not None:
                ash = coal.undosed[taps[i]] + coal.gains @ log_doses[:, self._dosed_at[taps[i]]]
                result = float(ash @ weights + noise[i])
                readings[CLEAN_ASH] = Reading(result, now, float(sampling.ended[i]))
            readings[ASH_TARGET] = Reading(float(aim[min(step, len(aim) - 1)]), now)
            # After a fault has shed the service, the operator switches it off and on again.
            readings[ENABLE] = Reading(float(mode is not Mode.SHED), now)
            decision = lockstep.step(Frame(now, readings))
            mode, setpoints = decision.mode, decision.setpoints
            if self._steady[tick]:
                if setpoints and mode in (Mode.AUTO, Mode.HOLD):
                    log_doses[:, step] = [log(setpoints[name]) for name in self.model.reagents]
                step += 1
        return log_doses

    def _service(self, sampling: Sampling, aim: float) -> Lockstep:
        """The service with this model and these results, and nothing else from downstream."""
        settings, clean = self.settings, self.model.clean
        assert settings.target
        signals = {name: settings.signals[name] for name in self._inputs()}
        dated = {"span_s": sampling.span_s, "delay_s": 0}
        signals[CLEAN_ASH] = settings.signals[CLEAN_ASH].model_copy(update=dated)
        plain = {"clean_ash": aim, "max_shift": aim, "probe_split": False, "min_tailings_ash": None}
        changes = {
            "control": settings.control.model_copy(update={"strategy": "target"}),
            "grades": {},
            "target": settings.target.model_copy(update=plain | {"grade": None}),
            "signals": signals,
            "learning": settings.learning.model_copy(update={"frozen": True}),
        }
        lockstep = Lockstep(settings.model_copy(update=changes), auto=True)
        lockstep.warm(self._warm, float(self._clock[0]))
        instrument = {
            "timing": clean.timing._replace(offsets_s=(0.0,) * len(Dating)),
            "period_s": period_of(sampling.ended),
            "noise": clean.noise._replace(variance=sampling.noise_sd**2),
        }
        known = {"clean": clean.model_copy(update=instrument), "tailings": None}
        response = self.model.model_copy(update=known)
        lockstep.controller.learner.models = Models(version=1, response=response)
        return lockstep

    def _inputs(self) -> list[str]:
        return list(dict.fromkeys([*self.settings.solids().meters, *self.model.inputs]))

    def _readings(self) -> Iterator[tuple[float, dict[str, Reading]]]:
        """The recorded doses count only while the service does not have the pumps."""
        names = [*self._inputs(), *self.model.reagents]
        table = self.record.rows.matrix(names)[self._at].tolist()
        for now, values in zip(self._clock.tolist(), table, strict=True):
            named = zip(names, values, strict=True)
            yield now, {name: Reading(value, now) for name, value in named if not math.isnan(value)}

    def _taps(self, ended: Array, span_s: float) -> tuple[Places, Array]:
        """The steps that each sample holds, newest first, and the weight of each."""
        lag, span = self.model.clean.timing.lag_s / STEP_S, max(round(span_s / STEP_S), 1)
        weights = np.convolve(np.exp(-np.arange(math.ceil(5 * lag)) / lag), np.ones(span))
        newest = np.searchsorted(self.time, ended - STEP_S, "right") - 1
        return (newest[:, None] - np.arange(len(weights))).clip(0), weights / weights.sum()


def _targets(frames: Sequence[Frame], time: Array, settings: Settings) -> Array:
    """The target in force at each time. A change of it is no spread of the ash."""
    assert settings.target
    told = [(f.time, r.value) for f in frames if (r := f.readings.get(ASH_TARGET)) and r.value]
    first = told[0][1] if told else settings.target.clean_ash
    times, values = np.array([(-math.inf, first), *told]).T
    return np.asarray(values[np.searchsorted(times, time, "right") - 1])
