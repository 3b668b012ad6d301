"""The estimator follows the level d of the response model: the coal, which no instrument sees.

It holds each result against the doses in use, and not against those advised. So nothing winds up at
a limit or in manual, and a dose that is still on its way through the bank is not asked for twice.
"""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from operator import attrgetter

from flotdose.intake.readings import Result
from flotdose.intake.samples import Sample
from flotdose.learning.response.model import TYPICAL_GAIN_RATIO, AshResponse, dot
from flotdose.learning.series import log
from flotdose.settings.signals import CLEAN_ASH, CLEAN_ASH_LAB, LAB_DELAY_S, TAILINGS_ASH
from flotdose.settings.tags import SOFT_ASH, SOFT_ASH_SD
from flotdose.strategies.ash import tuning
from flotdose.strategies.ash.bases import Forward
from flotdose.strategies.ash.kalman import Dynamics, Instrument, KalmanFilter, Measurement
from flotdose.strategies.ash.law import Directions
from flotdose.strategies.ash.trace import Seen, Trace
from flotdose.strategies.ash.trust import Filters
from flotdose.strategies.base import Situation

ANALYSER, LAB, SOFT, TAILINGS = Instrument
INSTRUMENTS = {CLEAN_ASH: ANALYSER, CLEAN_ASH_LAB: LAB, TAILINGS_ASH: TAILINGS}


class Estimator:
    """The state estimator, which matches each result with the doses and feed that caused it."""

    def __init__(self, bias: float) -> None:
        """It knows nothing else until it has been started, and told what to `assume`."""
        self.bias = bias
        """How much higher than the lab the analyser reads."""
        self.coming_ash: float | None = None
        """Clean ash one dead time from now, which no dose can change any more."""
        self.time = self._since = self._soft_time = -math.inf
        """When the newest clean ash that counted was sampled."""
        self._taken: deque[tuple[Measurement, Filters]] = deque()
        """Each measurement, with the filter as it was before."""
        self._soft_restarted, self._analysed = True, 0.0
        self.contradicts_soft = False
        self.soft_figures: dict[str, float] = {}
        """The ash that the indicators see now, as this estimator has it, while it hears them."""

    def start(self, situation: Situation, forward: Forward) -> None:
        """Begin on a new basis."""
        self._trace = Trace(situation.settings)
        self._dynamics = Dynamics(forward.model, situation.soft.model, situation.settings)
        self._keep(Filters(KalmanFilter.first(self._dynamics, self.bias)))
        self._extra = sum(forward.extras) / len(forward.extras)

    def assume(self, doses: list[float], ash: float, since: float) -> None:
        """Take these doses to give this ash. Results from before `since` will not count."""
        self._keep(self._filter.assuming(since, [dose - self._extra for dose in doses], ash))
        self._taken.clear()
        self.time, self._since, self._soft_restarted = -math.inf, since, True

    def recall(self, situation: Situation) -> None:
        """Work through the recent past in the window."""
        for row in situation.window.since(self._since - tuning.RECALL_S):
            self._trace.add(row, situation.settings, steady=row.settled)
        for sample in situation.window.samples.since(self._since):
            self._take(sample.assays.values())

    def observe(self, situation: Situation, forward: Forward, *, deaf: bool) -> list[Measurement]:
        """Take one step's rows and, unless `deaf`, its results. Returns those that are new."""
        view, settings, soft = situation.view, situation.settings, situation.soft
        if not self._dynamics.is_of(forward.model, soft.model, settings):
            self._dynamics = Dynamics(forward.model, soft.model, settings)
            self._keep(self._filter)
            self._soft_restarted = True
        self._extra = sum(forward.extras) / len(forward.extras)
        for row in view.rows:
            steady = row.settled or view.settled_since <= row.time
            self._trace.add(row, settings, steady=steady, extra=self._extra)
        for result in view.withdrawn:
            self._remove(result)
        news = self._take(view.results) if view.results and not deaf else []
        if view.rows and soft.model.clean and not deaf:
            self._take_soft(situation)
        if deaf or not soft.is_live(view.now):
            self.soft_figures = {}
        self.contradicts_soft = bool(self._filter.contradicted and soft.model.answer)

        # Until a result has come, the level is an assumption and no forecast.
        is_known = forward.is_learnt and self.time > -math.inf
        if not (is_known and view.usable and view.settled and view.doses):
            self.coming_ash = None
        else:
            ash = self.ash_at(map(log, view.doses.values()), log(view.load)) + forward.effect
            kept = math.exp(-view.dt / self._dynamics.lag_s)
            self.coming_ash = ash + kept * ((self.coming_ash or ash) - ash)
        return news

    def ash_at(self, doses: Iterable[float], load: float = 0.0) -> float:
        """The clean ash that these log doses would give at this log load, on the usual feed."""
        gains = self.directions.gains
        return self._level + dot(gains, doses) - sum(gains) * (load + self._extra)

    def _measured(
        self,
        instrument: Instrument,
        ash: AshResponse,
        value: float,
        variance: float,
        end: float,
        span_s: float = 0,
    ) -> Measurement | None:
        """Of a sample that truly ended then. None unless the model held for it."""
        is_tailings = instrument is TAILINGS
        if end <= self._since or not (seen := self._trace.seen(end, span_s, ash.timing)):
            return None
        value -= self._feed_effect(ash, seen)
        start_up = (
            seen.first_coal * tuning.FIRST_COAL_SD * (TYPICAL_GAIN_RATIO if is_tailings else 1)
        )
        return Measurement(end - span_s / 2, instrument, value, variance + start_up**2, seen.doses)

    def _take(self, results: Iterable[Result]) -> list[Measurement]:
        news, dynamics = [], self._dynamics
        for result in sorted(results, key=attrgetter("sampled", "signal")):
            instrument, sample = INSTRUMENTS.get(result.signal), Sample.of(result)
            ash = dynamics.model.tailings if instrument is TAILINGS else dynamics.model.clean
            if instrument is None or ash is None:
                continue
            if instrument is TAILINGS and sample.end - self.time > dynamics.stale_s:
                continue  # Tailings ash never steers alone.
            offset_s, variance = ash.timing.offsets_s[sample.dating], dynamics.variances[instrument]
            since_s = min(sample.end - (self._analysed or sample.end), tuning.HOUR)
            if instrument is LAB:  # The model has no timing for it.
                offset_s = LAB_DELAY_S * (not sample.dated)
                if offset_s and since_s < tuning.HOUR:  # It may be held against the wrong reading.
                    variance *= 4
            elif not (sample.dated or dynamics.model.identified):
                offset_s = since_s  # It may be as late as results are far apart.
            if instrument is ANALYSER:
                self._analysed = sample.end
            end = min(sample.end - offset_s, sample.reported + ash.timing.dead_s)
            if new := self._measured(instrument, ash, result.value, variance, end, result.span_s):
                news += [] if self._remove(result) else [new]
                self._insert(new._replace(sampled=result.sampled))
                if instrument is not TAILINGS:
                    self.time = max(self.time, sample.end)
        return news

    def _take_soft(self, situation: Situation) -> None:
        """It counts only while results hold its bias: after the first, and until they are stale."""
        soft, dynamics, row_s = situation.soft, self._dynamics, situation.settings.control.row_s
        assert soft.model.clean
        end = situation.view.rows[-1].time + row_s
        if not (soft.is_live(end) and (answer := soft.model.answer) and dynamics.model.identified):
            self._soft_restarted, self.soft_figures = True, {}
        elif end - self.time > dynamics.stale_s:
            self.soft_figures = {}
        elif end - self._soft_time >= tuning.SOFT_EVERY_S:
            value, variance = soft.inferred[-1].clean, dynamics.variances[SOFT]
            if new := self._measured(SOFT, answer, value, variance, end):
                ash = new.value / soft.model.clean.response
                self._insert(new._replace(value=ash, restarted=self._soft_restarted))
                self._soft_time, self._soft_restarted = end, False
                self.soft_figures = self._soft_figures(answer, end, soft.model.clean.error)

    def _soft_figures(self, answer: AshResponse, time: float, error: float) -> dict[str, float]:
        """Either filter may be the right one, so the variance grows with their disagreement."""
        dynamics, blind, weight = self._dynamics, self._filter.blind, self._filter.weight
        seen = self._trace.seen(time, 0, answer.timing)
        seeing = self._filter.seeing or blind  # A result of a later sample may have dropped it.
        assert seen
        # At even odds the camera is right in full, also in the part that was put down to its bias.
        gap = self._level_of(seeing) - self._level_of(blind)
        variance = error**2 + ((1 + tuning.LEAST_SOFT_DRIFT - weight) * gap) ** 2 / 2
        variance += weight * seeing.variance(time, dynamics)
        variance += (1 - weight) * blind.variance(time, dynamics)
        ash = self._level + dot(self.directions.gains, seen.doses)
        ash += self._feed_effect(dynamics.model.clean, seen)
        return {SOFT_ASH: ash, SOFT_ASH_SD: math.sqrt(variance)}

    def _feed_effect(self, ash: AshResponse, seen: Seen) -> float:
        model = self._dynamics.model
        inputs = [*map(seen.inputs.get, model.inputs, model.means)]
        return dot(ash.slopes, model.unusual(inputs)[0])

    def _insert(self, new: Measurement) -> None:
        """In the order of sampling."""
        at = bisect_right(self._taken, new[:2], key=lambda taken: taken[0][:2])
        self._work_through(at, [new])
        while self._taken[0][0].time < new.time - tuning.RECALL_S:
            self._since = self._taken.popleft()[0].time

    def _remove(self, result: Result) -> bool:
        """Returns whether a result of that sample had counted."""
        instrument = INSTRUMENTS.get(result.signal)
        for at, (each, _) in enumerate(self._taken):
            if each.sampled == result.sampled and each.instrument is instrument:
                self._work_through(at, [], replaced=1)
                return True
        return False

    def _work_through(self, at: int, news: list[Measurement], replaced: int = 0) -> None:
        """Go back to this place among the measurements, and take the rest again after the new."""
        taken = self._taken
        known = taken[at][1] if at < len(taken) else self._filter
        later = [taken.pop()[0] for _ in range(at, len(taken))][::-1]
        for each in (*news, *later[replaced:]):
            taken.append((each, known))
            known = known.after(each, self._dynamics)
        self._keep(known)

    def _keep(self, known: Filters) -> None:
        blind, seeing, *_ = self._filter = known
        weight = known.weight
        self.bias, gains = blind.bias, blind.gains(self._dynamics)
        if seeing:
            gains = [
                k + weight * (seen - k)
                for k, seen in zip(gains, seeing.gains(self._dynamics), strict=True)
            ]
        self.directions = Directions.of(gains, self._dynamics.sides)
        self._level = self._level_of(blind)
        if seeing:
            self._level += weight * (self._level_of(seeing) - self._level)

    def _level_of(self, known: KalmanFilter) -> float:
        return known.level - dot(self.directions.gains, known.doses)
