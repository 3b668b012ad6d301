"""The feed's part of the response, by PSO-PLS. Shrunk to nothing, it leaves a plain g/t ratio."""

import math

import numpy as np

from flotdose.model.arrays import Array, usable_scale
from flotdose.model.fitted import PlsModel, Recipe
from flotdose.model.search import Search
from flotdose.model.swarm import Swarm

CLEAR_WIN = 4.0
"""In deviance on the held-out rows: about two standard errors."""
HELD_OUT = 1 / 12


def fit_feed(feed: Array, ash: Array, swarm: Swarm) -> PlsModel:
    """Ash is so noisy that recipes win by luck. The swarm's must clearly beat the plain one."""
    search, plain = Search(feed.T, ash), Recipe.plain(len(feed), 1, components=len(feed))
    found = search.run(swarm, plain)
    luck = math.exp(-CLEAR_WIN / (2 * HELD_OUT * len(ash)))
    return (
        found.model if found.challenger_error < luck * found.incumbent_error else search.fit(plain)
    )


def envelope(feed: Array, slopes: Array) -> PlsModel:
    """For T² and SPE: the slopes come from surprises, but what is usual is a matter of levels."""
    table = np.vstack([feed, slopes @ feed])
    mean = table.mean(axis=1)
    scale = usable_scale(mean, table.std(axis=1))
    covariance = np.cov(table) / np.outer(scale, scale) + 1e-9 * np.eye(len(table))
    recipe = Recipe.plain(len(feed), 1, components=max(1, len(feed) - 1))
    return PlsModel.fit(recipe, mean, scale, covariance, feed.shape[1])
