"""A period of the journal becomes arrays, with one value a row. NaN is no value."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flotdose.intake import feed
from flotdose.settings import units
from flotdose.settings.signals import CLEAN_ASH, CLEAN_ASH_LAB, FEED_ASH, TAILINGS_ASH
from flotdose_adapters.journal.period import Period
from flotdose_adapters.journal.terms import places, tolerances

Floats = NDArray[np.float64]

DAY_S = 86400
"""A feed ash, or a check of the analyser by the lab, serves for this long to either side."""
BESIDE_S = 900
"""A lab's sample is held against the analyser's results within this time of it."""
CHECKS = 9
"""The analyser's bias is the median of this many of the nearest checks."""


class Timeline:
    """What the shift report draws and counts."""

    def __init__(self, period: Period) -> None:
        self.period, self.settings = period, period.settings
        self.results = period.ledger.results(period.start - DAY_S, period.end + DAY_S)
        self.decisions = list(period.decisions())
        self._decided = np.array([decided.time for decided in self.decisions])
        ends = np.minimum(
            np.append(self._decided[1:], period.end), self._decided + period.decision_s
        )
        self.decision_s = np.maximum(0, ends - np.maximum(self._decided, period.start))
        """How long each decision stood, within the period."""

        reagents = self.settings.reagents
        table = np.fromiter(self._numbers(), np.dtype((float, 6 + len(reagents)))).T
        self.time, manual, settled, fed, self.solids_tph, self.clean_tph = table[:6]
        steps = np.diff(self.time, append=math.inf)
        usual_s = float(np.median(steps[:-1])) if len(steps) > 2 else 0
        self.step_s = max(self.settings.control.row_s, usual_s)
        """An imported history may be coarser than the config's rows."""
        self.row_s = np.minimum(steps, self.step_s)
        self.doses: dict[str, Floats] = dict(zip(reagents, table[6:], strict=True))
        self.fed, self.settled = fed == 1, settled == 1
        self.terms = period.terms()
        self.terms_at = places(self.terms, self.time + self.row_s / 2)
        self.in_auto = self.in_force([decided.mode == "auto" for decided in self.decisions]) == 1
        self.auto = self.in_auto & (manual == 0) & self.settled
        self.manual = (manual == 1) & self.settled
        """These two hold only in steady running, where the modes can be compared."""
        self.target = self.in_force([decided.target for decided in self.decisions])
        self.clean, self.tailings = self._clean_ash(), self.assay(TAILINGS_ASH)
        self.ash_error = self.clean - self.target
        within = np.abs(self.ash_error).round(6) <= tolerances(
            self.terms, self.time + self.row_s / 2
        )
        self.in_spec_pct = np.where(np.isnan(self.ash_error), np.nan, 100.0 * within)
        solids_tph = np.where(self.fed & (self.solids_tph > 0), self.solids_tph, np.nan)
        self.gpt = {name: self.grams_per_hour(name) / solids_tph for name in reagents}

    def _numbers(self) -> Iterator[tuple[float, ...]]:
        solids, thresholds = self.settings.solids(), feed.thresholds(self.settings)
        for time, values, manual, settled in self.period.rows():
            fed, tph = not feed.no_coal(values, thresholds), solids.tph(values)
            doses = (values.get(name, math.nan) for name in self.settings.reagents)
            weighed = units.clean_tph(values, self.settings.signals)
            yield time, manual, settled, fed, math.nan if tph is None else tph, weighed, *doses

    def in_force(self, of_each_decision: list[Any]) -> Floats:
        values = np.array(of_each_decision, float)
        return self._held(self._decided, values, self.period.decision_s)

    def samples(self, name: str) -> tuple[Floats, Floats]:
        """An assay's sampling times, in order, and its results."""
        pairs = sorted((r.sampled, r.value) for r in self.results if r.signal == name)
        times, values = np.array(pairs, float).reshape(-1, 2).T
        return times, values

    def assay(self, name: str) -> Floats:
        """A result stands from its sampling to the next, while it is fresh and there is feed.

        It says nothing of another grade's coal.
        """
        signal, (times, values) = self.settings.assays.get(name), self.samples(name)
        stale_s = signal.stale_s if signal else 0
        grades = np.unique([each.grade or "" for each in self.terms], return_inverse=True)[1]
        of_grade = self._held(times, grades[places(self.terms, times)].astype(float), stale_s)
        counts = self.fed & (of_grade == grades[self.terms_at])
        return np.where(counts, self._held(times, values, stale_s), np.nan)

    def feed_ash(self) -> Floats:
        """Many labs assay the feed only once a shift or a day."""
        return self._near(*self.samples(FEED_ASH))

    def _clean_ash(self) -> Floats:
        """The lab's while it is fresh, and otherwise the analyser's, less its bias to the lab."""
        lab, (times, values) = self.assay(CLEAN_ASH_LAB), self.samples(CLEAN_ASH)
        checks = []
        for result in (each for each in self.results if each.signal == CLEAN_ASH_LAB):
            edges = result.sampled - result.span_s - BESIDE_S, result.sampled + BESIDE_S
            if len(beside := values[slice(*np.searchsorted(times, edges))]):
                checks.append((result.sampled, beside.mean() - result.value))
        checked, biases = np.array(checks, float).reshape(-1, 2).T
        firsts = np.clip(np.arange(len(checks)) - CHECKS // 2, 0, max(len(checks) - CHECKS, 0))
        bias = self._near(checked, np.array([np.median(biases[n : n + CHECKS]) for n in firsts]))
        return np.where(np.isnan(lab), self.assay(CLEAN_ASH) - np.nan_to_num(bias), lab)

    def _near(self, times: Floats, values: Floats) -> Floats:
        """The nearest value to each row, if one is within a day."""
        if not len(times):
            return np.full(len(self.time), np.nan)
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, self.time)
        return np.where(np.abs(times[nearest] - self.time) <= DAY_S, values[nearest], np.nan)

    def grams_per_hour(self, name: str) -> Floats:
        return self.doses[name] * (units.grams_per_hour(self.settings.reagents[name]) or math.nan)

    def total(self, per_hour: Floats) -> float:
        known = np.isfinite(per_hour)
        return float(per_hour[known] @ self.row_s[known] / 3600) if known.any() else math.nan

    def _held(self, times: Floats, values: Floats, for_s: float) -> Floats:
        """The latest value at the middle of each row."""
        middle = self.time + self.row_s / 2
        latest = np.searchsorted(times, middle, side="right") - 1  # -1 finds what is appended
        fresh = middle - np.append(times, -math.inf)[latest] <= for_s
        return np.where(fresh, np.append(values, np.nan)[latest], np.nan)


def mean(values: Floats, weights: Floats | None = None) -> float:
    weights = np.isfinite(values) * (1.0 if weights is None else weights)
    return float(np.nan_to_num(values) @ weights / weights.sum()) if weights.any() else math.nan
