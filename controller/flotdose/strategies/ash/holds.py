"""The results of each hold of the probe are averaged, and tailings paired with the same coal's ash.

The two ashes may reach their samplers an hour apart, and be sampled on schedules of their own. So
they are paired by when their coal was dosed, and not by when it was sampled.
"""

import math
from bisect import insort
from collections import deque
from collections.abc import Iterator

from flotdose.learning.response.model import ResponseModel, dot
from flotdose.strategies.ash import tuning
from flotdose.strategies.ash.kalman import Instrument, Measurement


class Holds:
    """A queue that keeps each result until both ashes have reported on its hold."""

    def __init__(self) -> None:
        self._turns: deque[float] = deque(maxlen=round(tuning.RECALL_S / tuning.SETTLING_S))
        self._clean: list[Measurement] = []
        self._tailings: list[Measurement] = []

    def turn(self, now: float) -> None:
        self._turns.append(now)

    def complete(
        self, news: list[Measurement], model: ResponseModel
    ) -> Iterator[tuple[Measurement, Measurement]]:
        """The mean tailings and clean ash of each hold, or hour of one, that these complete."""
        assert model.tailings
        clean, waiting = self._clean, self._tailings
        queues = {
            Instrument.TAILINGS: (waiting, model.tailings),
            Instrument.ANALYSER: (clean, model.clean),
        }
        for new in news:
            if new.instrument in queues:
                queue, ash = queues[new.instrument]
                insort(
                    queue, Measurement(new.time - ash.timing.dead_s - ash.timing.lag_s, *new[1:])
                )
                while queue[0].time < new.time - tuning.DAY:
                    del queue[0]
        reach_s = model.clean.period_s / 2 + 1
        while waiting and clean:
            first = waiting[0].time
            end = min(
                next((turn for turn in self._turns if turn > first), math.inf), first + tuning.HOUR
            )
            if waiting[-1].time + model.tailings.period_s < end:
                return
            batch = [each for each in waiting if each.time < end]
            if clean[-1].time < (last := batch[-1].time) - reach_s:
                return
            del waiting[: len(batch)]
            near_s = max(reach_s, min(model.tailings.period_s, tuning.HOUR) / 2)
            if same_coal := [
                each for each in clean if first - near_s <= each.time <= last + near_s
            ]:
                yield _mean(batch), _mean(same_coal)


def _mean(measurements: list[Measurement]) -> Measurement:
    """Each is weighed by its precision."""
    variance = 1 / sum(1 / each.variance for each in measurements)
    weights = [variance / each.variance for each in measurements]
    doses = [dot(weights, column) for column in zip(*(m.doses for m in measurements), strict=True)]
    value = dot(weights, (each.value for each in measurements))
    return measurements[-1]._replace(value=value, variance=variance, doses=doses)
