"""One Kalman filter hears the soft sensor and one does not, and the results judge between them.

Each result of clean ash multiplies the odds that the soft sensor is sound by how much better the
first filter foresaw it. The estimate is the mean of both by those odds, so a camera that drifts
loses its weight. Results come hours late, so it also loses its weight as soon as it strays further
than coal usually does, until the next result has judged it. That bounds what any fault can do.
Without a soft sensor there is only the second filter.
"""

import math
from typing import NamedTuple, Self

from flotdose.strategies.ash.kalman import Dynamics, Instrument, KalmanFilter, Measurement
from flotdose.strategies.ash.tuning import SETTLING_S

USUAL_TRUST = 0.9
"""It is also the most, since a fault may begin at any time."""
FAR_SDS = 1.6
"""A camera that strays this far from what the results allow has half of the usual trust."""
STRAYED_TRUST = 0.6
"""The next result then judges it from about even odds."""
RECOVERY_S = 8 * 3600.0
"""Without evidence either way, trust returns to the usual over about this long."""
DOUBTED = 0.3
"""With less trust, the soft sensor's bias is learnt afresh at each result."""
MODEL_SD = 0.2
"""Both filters miss a result by about this through the errors of their gains and timing."""
BLUNDER = 0.003
"""The density of a lab's blunders, for a point of ash. A result that both miss tells nothing."""


class Filters(NamedTuple):
    """Both filters, and the probability that the soft sensor is sound."""

    blind: KalmanFilter
    seeing: KalmanFilter | None = None
    """None until the soft sensor is heard. It starts from `blind`, with an unknown bias."""
    trust: float = USUAL_TRUST
    contradicted: bool = False
    """From a result that leaves it doubted, until one leaves it more likely sound than not."""
    strayed: float = 0.0
    """The furthest that `seeing` has been from `blind` since the last result, in its deviations."""
    leeway: float = 1.0
    """It may stray this many times as far after a result that has borne it out."""

    @property
    def weight(self) -> float:
        """That of `seeing` in the estimate."""
        return min(self.trust, USUAL_TRUST / (1 + (self.strayed / self.leeway / FAR_SDS) ** 8))

    def assuming(self, time: float, doses: list[float], ash: float) -> Self:
        return self._replace(blind=self.blind.assuming(time, doses, ash), seeing=None, strayed=0.0)

    def after(self, measurement: Measurement, dynamics: Dynamics) -> Self:
        blind, seeing, trust, contradicted, strayed, leeway = self
        if measurement.instrument is Instrument.SOFT:
            heard = (seeing or blind).after(measurement, dynamics)
            seconds = min(heard.time - (seeing or heard).time, SETTLING_S)
            trust += (trust - USUAL_TRUST) * math.expm1(-seconds / RECOVERY_S)
            strayed = max(strayed, blind.surprise(heard, dynamics))
            return self._replace(seeing=heard, trust=trust, strayed=strayed)
        if seeing and measurement.instrument is not Instrument.TAILINGS:
            judged = measurement._replace(variance=measurement.variance + MODEL_SD**2)
            sound, unsound = (
                BLUNDER + each.likelihood(judged, dynamics) for each in (seeing, blind)
            )
            trust, strayed = min(trust, max(self.weight, STRAYED_TRUST)), 0.0
            trust = min(trust * sound / (trust * sound + (1 - trust) * unsound), USUAL_TRUST)
            leeway = math.sqrt(max(sound / unsound, 1))
            contradicted = trust < 0.5 if contradicted else trust < DOUBTED and sound < unsound
            seeing = None if trust < DOUBTED else seeing
        seeing = seeing and seeing.after(measurement, dynamics)
        return type(self)(
            blind.after(measurement, dynamics), seeing, trust, contradicted, strayed, leeway
        )
