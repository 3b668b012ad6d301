"""A camera's features mix both ashes with frother, load and light, and each drifts by itself."""

from functools import cache
from math import log

import numpy as np

from flotdose_adapters.simulation.plant.spec import Optics, PlantSpec
from flotdose_adapters.simulation.plant.streams import TRICKLE, Doses, Feed, Product

PREFIX = "froth_"
CAUSES = (1.0, 0.1, 1.0, 1.0)
"""How strongly a point of clean ash, one of tailings ash, log frother and log load show."""


class Camera:
    """Add to `offsets` to dirty its lens or change its light. `brightness` scales every feature."""

    def __init__(self, spec: PlantSpec, optics: Optics) -> None:
        self._spec, self._optics = spec, optics
        self._random = random = np.random.default_rng([spec.seed % 2**32, optics.features])
        sizes = np.multiply(CAUSES, [optics.signal, optics.signal, optics.signal, 1])
        self._loadings = random.normal(size=(optics.features, len(CAUSES))) * sizes
        self.ash = self._loadings[:, 0]
        """How each feature answers a point of clean ash."""
        self.light = random.normal(1, 0.5, optics.features)
        """How each feature answers the light."""
        self._drifts = random.normal(size=optics.features + 1)
        self._units = 10 ** random.uniform(-1, 2, optics.features)
        self.offsets, self.brightness = np.zeros(optics.features), 1.0

    def next_minute(self, product: Product, feed: Feed, doses: Doses) -> tuple[float, ...]:
        optics, spec, random = self._optics, self._spec, self._random
        kept = np.exp(-1 / optics.drift_min)
        kicks = random.normal(size=len(self._drifts))
        self._drifts = kept * self._drifts + (1 - kept**2) ** 0.5 * kicks
        load = max(feed.solids_t_h / spec.feed.solids_t_h, TRICKLE)
        frother = max(doses.frother / spec.design_doses.frother / load, TRICKLE)
        causes = product.clean_ash - 10, product.tailings_ash - 60, log(frother), log(load)
        seen = self._loadings @ causes if product.is_flowing else -5 * self.light
        seen += optics.light_drift * self._drifts[0] * self.light + self.offsets
        seen += optics.own_drift * self._drifts[1:] + random.normal(0, optics.noise, len(seen))
        return tuple((self.brightness * self._units * (30 + seen)).tolist())


@cache
def feature_names(count: int) -> list[str]:
    return [f"{PREFIX}{number:02}" for number in range(1, count + 1)]
