"""A period of the journal becomes arrays, with one value a row. NaN is no value."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flotdose.intake import feed
from flotdose.settings import units
from flotdose.settings.signals import CLEAN_ASH
from flotdose_adapters.journal.period import Period

Floats = NDArray[np.float64]


class Timeline:
    """It holds what the shift report draws and counts."""

    def __init__(self, period: Period) -> None:
        self.period, self.settings = period, period.settings
        self.results = period.results()
        self.decisions = list(period.decisions())
        self._decided = np.array([decided.time for decided in self.decisions])
        ends = np.minimum(
            np.append(self._decided[1:], period.end), self._decided + period.decision_s
        )
        self.decision_s = np.maximum(0, ends - np.maximum(self._decided, period.start))
        """How long each decision stood, within the period."""

        reagents = self.settings.reagents
        table = np.fromiter(self._numbers(), np.dtype((float, 5 + len(reagents)))).T
        self.time, manual, settled, fed, self.solids_tph = table[:5]
        steps = np.diff(self.time, append=math.inf)
        usual_s = float(np.median(steps[:-1])) if len(steps) > 2 else 0
        self.step_s = max(self.settings.control.row_s, usual_s)
        """An imported history may be coarser than the config's rows."""
        self.row_s = np.minimum(steps, self.step_s)
        self.doses: dict[str, Floats] = dict(zip(reagents, table[5:], strict=True))
        self.fed = fed == 1
        in_auto = self.in_force([decided.mode == "auto" for decided in self.decisions]) == 1
        self.auto = in_auto & (manual == 0) & (settled == 1)
        self.manual = (manual == 1) & (settled == 1)
        self.target = self.in_force([decided.target for decided in self.decisions])
        self.ash_error = self.assay(CLEAN_ASH) - self.target

    def _numbers(self) -> Iterator[tuple[float, ...]]:
        solids, thresholds = self.settings.solids(), feed.thresholds(self.settings)
        for time, values, manual, settled in self.period.rows():
            fed, tph = not feed.no_coal(values, thresholds), solids.tph(values)
            doses = (values.get(name, math.nan) for name in self.settings.reagents)
            yield time, manual, settled, fed, math.nan if tph is None else tph, *doses

    def in_force(self, of_each_decision: list[Any]) -> Floats:
        values = np.array(of_each_decision, float)
        return self._held(self._decided, values, self.period.decision_s)

    def samples(self, name: str) -> tuple[Floats, Floats]:
        """An assay's sampling times, in order, and its results."""
        pairs = sorted((r.sampled, r.value) for r in self.results if r.signal == name)
        times, values = np.array(pairs, float).reshape(-1, 2).T
        return times, values

    def assay(self, name: str) -> Floats:
        """A result stands from its sampling to the next, while it is fresh and there is feed."""
        signal = self.settings.assays.get(name)
        held = self._held(*self.samples(name), signal.stale_s if signal else 0)
        return np.where(self.fed, held, np.nan)

    def in_spec_pct(self) -> Floats:
        tolerance = self.settings.target.tolerance if self.settings.target else 0
        within = np.abs(self.ash_error).round(6) <= tolerance
        return np.where(np.isnan(self.ash_error), np.nan, 100.0 * within)

    def grams_per_hour(self, name: str) -> Floats:
        return self.doses[name] * (units.grams_per_hour(self.settings.reagents[name]) or math.nan)

    def gpt(self, name: str) -> Floats:
        solids_tph = np.where(self.fed & (self.solids_tph > 0), self.solids_tph, np.nan)
        return self.grams_per_hour(name) / solids_tph

    def total(self, per_hour: Floats) -> float:
        known = np.isfinite(per_hour)
        return float(per_hour[known] @ self.row_s[known] / 3600) if known.any() else math.nan

    def _held(self, times: Floats, values: Floats, for_s: float) -> Floats:
        """The latest value at the middle of each row."""
        middle = self.time + self.row_s / 2
        latest = np.searchsorted(times, middle, side="right") - 1  # -1 finds what is appended
        fresh = middle - np.append(times, -math.inf)[latest] <= for_s
        return np.where(fresh, np.append(values, np.nan)[latest], np.nan)


def mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else math.nan
