"""Made-up processes whose truth is known."""

import numpy as np
from scipy.signal import lfilter

from flotdose.model.pls import Recipe
from flotdose.model.search import Search


def linear(rows=300, inputs=5, outputs=2, noise=0.1, seed=0):
    """Correlated inputs far from zero, in unlike units, and outputs that are linear in them."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 2)) @ random.normal(size=(2, inputs))
    x += 0.3 * random.normal(size=x.shape)
    y = x @ random.normal(size=(inputs, outputs)) + noise * random.normal(size=(rows, outputs))
    return (x + 20) * np.geomspace(0.1, 100, inputs), y + 50


def plain_pls(x, y, components):
    return Search(x, y).fit(Recipe.plain(x.shape[1], y.shape[1], components))


def rmse(predicted, actual):
    return np.sqrt(np.mean((predicted - actual) ** 2))


def nonlinear(seed, rows=1600):
    """Fourteen signals mix four slow causes. The assay saturates in one, and multiplies two."""
    random = np.random.default_rng(seed)
    u = lfilter([0.436], [1, -0.9], random.normal(size=(rows, 4)), axis=0)
    x = u @ random.normal(size=(4, 14)) + 0.25 * random.normal(size=(rows, 14))
    y = np.tanh(1.5 * u[:, 0]) + 0.4 * u[:, 1] * u[:, 2] + 0.25 * u[:, 3] ** 2
    y += 0.02 * random.normal(size=rows).cumsum() + 0.15 * random.normal(size=rows)
    return x + 20, y[:, None] + 10
