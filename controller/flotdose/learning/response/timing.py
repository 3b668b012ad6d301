"""The swarm finds when an assay answers: its dead times, its lag, and how far its stamps are off.

Results show only the whole delay from a dose to a stamp, and each dating has its own. What is
usual for banks and labs parts that into the plant's dead time and the offset of the stamps.
"""

from functools import cache

import numpy as np

from flotdose.intake.samples import Dating
from flotdose.learning.response.causes import STEP_S
from flotdose.learning.response.model import Timing
from flotdose.learning.response.regression import Regression
from flotdose.model.data import Array
from flotdose.model.swarm import Swarm
from flotdose.settings.signals import LAB_DELAY_S, LAB_PERIOD_S

LAGS_S = (120.0, 240.0, 420.0, 720.0, 1200.0, 1920.0, 2700.0, 3600.0)
DEAD_TIMES_S = np.arange(0, 3601, STEP_S)
USUAL_DEAD_S, USUAL_LAG_S = 900.0, 420.0
"""The first is also the standard deviation of dead times among banks."""
LAB_OFFSETS_S = (-7200.0, 7200.0)
"""A lab's stamps may be early by a composite's span, or late by the time to its report."""
DATED_SD_S, UNDATED_SD_S = 240.0, 1200.0
"""An offset is usually within this of what is expected, but Cauchy's law allows any."""
APART_COST, APART_COST_S = 3.0, 240.0
"""Feed and doses usually travel together. To part them costs this deviance, and 1 for each span."""
MOST_RESULTS = 1500
"""So many of the newest results show a timing as finely as it is searched."""

DATED = np.array([dating.name.endswith("_DATED") for dating in Dating])


def usual_timing(period_s: float, dead_s: float = USUAL_DEAD_S) -> Timing:
    late_s = LAB_DELAY_S if period_s > LAB_PERIOD_S else 0.0
    return Timing(dead_s, USUAL_LAG_S, dead_s, tuple(np.where(DATED, 0, late_s).tolist()))


class Prior:
    """What is believed of a timing before the results are heard."""

    def __init__(self, regression: Regression, guess: Timing) -> None:
        series, self._guess = regression.series, guess
        self.present = np.unique(series.dating)
        self.is_lab = series.period_s > LAB_PERIOD_S
        self._usual_s = np.array(usual_timing(series.period_s).offsets_s)
        # A history's coarse rows blur its times.
        rows_s = regression.causes.row_s(series.time)
        self._blur_s = np.zeros(len(Dating))
        self._blur_s[self.present] = [rows_s[series.dating == d].mean() / 3 for d in self.present]
        self._sd_s = np.where(self._usual_s, UNDATED_SD_S, DATED_SD_S) + self._blur_s

    def cost(self, delays_s: Array, lag_s: float, sooner_s: float) -> float:
        """In deviance. `delays_s` are those of the datings that are present."""
        guess = self._guess
        moved = (delays_s - np.take(guess.delays_s[0], self.present)) / UNDATED_SD_S
        apart = APART_COST + abs(sooner_s) / APART_COST_S if sooner_s else 0
        lag = abs(np.log(lag_s / guess.lag_s))
        return float(self._by_dead_time(delays_s).min() + np.log1p(moved**2).sum() + apart + lag)

    def timing(self, delays_s: Array, lag_s: float, sooner_s: float) -> Timing:
        dead_s = float(DEAD_TIMES_S[self._by_dead_time(delays_s).argmin()])
        offsets_s = self._usual_s.copy()
        offsets_s[self.present] = delays_s - dead_s
        # Live results are first taken to be dated as the history's were. But no lab reports at
        # once, so a history that seems to must have been stamped when sampled.
        for live in {Dating.LIVE_UNDATED, Dating.LIVE_DATED}.difference(self.present):
            if (past := live + Dating.HISTORY_UNDATED) in self.present:
                trust = 1 / (1 + (self._blur_s[past] / UNDATED_SD_S) ** 2)
                offsets_s[live] += trust * (offsets_s[past] - offsets_s[live])
                if self._usual_s[live]:
                    offsets_s[live] = max(offsets_s[live], self._usual_s[live] * 2 / 3)
        return Timing(dead_s, lag_s, dead_s - sooner_s, tuple(offsets_s.tolist()))

    def _by_dead_time(self, delays_s: Array) -> Array:
        at = self.present
        off = (delays_s - self._usual_s[at] - DEAD_TIMES_S[:, None]) / self._sd_s[at]
        costs: Array = (DEAD_TIMES_S / USUAL_DEAD_S - 1) ** 2 + 2 * np.log1p(off**2).sum(axis=1)
        return costs


def find_timing(
    regression: Regression, swarm: Swarm, guess: Timing, gain: float | None = None
) -> Timing:
    """The likeliest. A particle is a shift of all delays, a lag, and how much sooner feed acts.

    A `gain` that is known is held, since a wrong lag would otherwise hide behind a wrong gain.
    """
    regression = regression.newest(MOST_RESULTS)
    prior = Prior(regression, guess)
    step_s = STEP_S * (2 if prior.is_lab else 1)
    earliest, latest = (LAB_OFFSETS_S if prior.is_lab else (0, 0)) + DEAD_TIMES_S[[0, -1]]
    first, last = earliest // step_s, latest // step_s
    guessed = np.rint(np.take(guess.delays_s[0], prior.present) / step_s).clip(first, last)

    @cache
    def cost(delays: tuple[float, ...], lag: int, sooner: int) -> float:
        delays_s, offsets_s = step_s * np.array(delays), np.zeros(len(Dating))
        offsets_s[prior.present] = delays_s
        timing = Timing(0, LAGS_S[lag], -sooner * step_s, tuple(offsets_s))
        doses, feed = regression.design(timing)
        believed = prior.cost(delays_s, LAGS_S[lag], sooner * step_s)
        if gain is None:
            return believed + regression.deviance(doses, feed)
        together = doses.mean(axis=0)
        return believed + regression.deviance((doses - together)[1:], feed, known=gain * together)

    def on_grid(positions: Array) -> list[tuple[tuple[float, ...], int, int]]:
        # The last is cubed, so that most particles try the two dead times close together.
        shifts, lags, sooners = np.rint(positions ** [1, 1, 3]).astype(int).T
        delays = (guessed + shifts[:, None]).clip(first, last).tolist()
        return list(zip(map(tuple, delays), lags.tolist(), sooners.tolist(), strict=True))

    def errors(positions: Array) -> Array:
        deviances = np.array([cost(*point) for point in on_grid(positions)])
        positive: Array = np.exp(deviances / regression.count)  # The swarm needs that.
        return positive

    reach = (DEAD_TIMES_S[-1] / step_s) ** (1 / 3)
    low = np.array([first - guessed.min(), -0.49, -reach])
    high = np.array([last - guessed.max(), len(LAGS_S) - 0.51, reach])
    lag = int(np.abs(np.subtract(LAGS_S, guess.lag_s)).argmin())
    spread = np.c_[np.linspace(low[0], high[0], 8), [2, 5] * 4, np.zeros(8)]
    starts = np.vstack([[0, lag, np.cbrt((guess.dead_s - guess.feed_dead_s) / step_s)], spread])
    best = swarm.minimise(errors, low, high, np.clip(starts, low, high)).best
    (delays, lag, sooner), *_ = on_grid(best[None])
    for i in range(len(delays)) if len(delays) > 1 else ():
        others = [(*delays[:i], each, *delays[i + 1 :]) for each in np.arange(first, last + 1, 2)]
        delays = min([delays, *others], key=lambda each: cost(each, lag, sooner))
    return prior.timing(step_s * np.array(delays), LAGS_S[lag], sooner * step_s)
