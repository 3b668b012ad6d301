"""The swarm's search for dead times and lag."""

from functools import cache

import numpy as np

from flotdose.control.target.regression import Regression, Timing
from flotdose.model.arrays import Array
from flotdose.model.swarm import Swarm

LONGEST_DEAD_S = 3600.0
LONGEST_REPORT_S = 5400.0
LAGS_S = (120.0, 240.0, 420.0, 720.0)
DEAD_STEPS = 30
APART_COST, APART_COST_S = 3.0, 240.0
"""Feed and doses usually travel together. To part them costs this deviance, and 1 for each span."""


def longest_dead_s(period_s: float) -> float:
    """A result without a sampling time hides its lateness in the dead time. Rare ones are late."""
    return LONGEST_DEAD_S + min(period_s, LONGEST_REPORT_S)


def find_timing(regression: Regression, swarm: Swarm, incumbent: Timing | None) -> Timing:
    """The likeliest. A particle is a dead time, a lag, and how much sooner the feed acts."""
    row_s, longest_s = regression.evidence.row_s, longest_dead_s(regression.series.period_s)
    step_s = row_s * max(1, round(longest_s / DEAD_STEPS / row_s))

    def timing_at(dead: int, lag: int, feed_dead: int) -> Timing:
        return Timing(dead * step_s, LAGS_S[lag], feed_dead * step_s)

    @cache
    def cost(dead: int, lag: int, feed_dead: int) -> float:
        apart_s = abs(dead - feed_dead) * step_s
        prior = APART_COST + apart_s / APART_COST_S if apart_s else 0
        return prior + regression.deviance(timing_at(dead, lag, feed_dead))

    def on_grid(positions: Array) -> list[list[int]]:
        feed_dead, lag, sooner = positions.T
        # Cubed, so that most particles try the two dead times close together.
        dead = np.clip(feed_dead.round() + (sooner**3).round(), 0, last)
        points: list[list[int]] = np.rint([dead, lag, feed_dead]).astype(int).T.tolist()
        return points

    last = longest_s // step_s
    reach = (LONGEST_DEAD_S / step_s) ** (1 / 3)
    low, high = np.array([0, -0.49, -reach]), np.array([last, len(LAGS_S) - 0.51, reach])
    starts = [[dead, 1, 0] for dead in np.linspace(0, last, 8)]
    if incumbent:
        sooner = np.cbrt((incumbent.dead_s - incumbent.feed_dead_s) / step_s)
        lag = np.abs(np.subtract(LAGS_S, incumbent.lag_s)).argmin()
        starts.insert(0, [incumbent.feed_dead_s / step_s, lag, sooner])

    def errors(positions: Array) -> Array:
        deviances = np.array([cost(*point) for point in on_grid(positions)])
        positive: Array = np.exp(deviances / len(regression.surprises))  # as the swarm expects
        return positive

    best = swarm.minimise(errors, low, high, np.clip(starts, low, high)).best
    return timing_at(*on_grid(best[None])[0])
