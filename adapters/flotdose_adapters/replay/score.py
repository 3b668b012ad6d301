"""How the advice compared with the doses that were recorded."""

from array import array
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from flotdose.control.decision import Decision
from flotdose.control.feed import FeedState
from flotdose_adapters.logs.events import rounded


class Score:
    def __init__(self) -> None:
        self._rows = self._searches = 0
        self._reasons: Counter[str] = Counter()
        self._misses: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, decision: Decision) -> None:
        self._rows += 1
        self._searches += decision.reoptimised is not None
        if decision.doses is None:
            self._reasons[decision.obstacle.partition(":")[0]] += 1
        elif decision.view.doses and decision.view.feed is not FeedState.STOPPED:
            for name, recorded in decision.view.doses.items():
                self._misses[name].append(decision.doses[name] - recorded)

    def summary(self) -> dict[str, Any]:
        return {
            "rows": self._rows,
            "advised": self._rows - self._reasons.total(),
            "not_advised": dict(self._reasons),
            "reoptimisations": self._searches,
            "error_against_recorded": {
                name: _errors(np.array(misses)) for name, misses in self._misses.items()
            },
        }


def _errors(misses: np.ndarray) -> dict[str, Any] | None:
    return rounded(
        {
            "rmse": float(np.sqrt(np.mean(misses**2))),
            "mae": float(np.mean(np.abs(misses))),
            "bias": float(np.mean(misses)),
        }
    )
