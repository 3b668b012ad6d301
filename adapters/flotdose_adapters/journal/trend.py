"""A stretch of the journal is read as a few hundred means, however many records it holds."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from flotdose_adapters.journal.database import Database, Garbled
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.journal.records import DECIDED_EVERY_S, Estimated, Labels
from flotdose_adapters.journal.terms import terms_between, tolerances

POINTS = 480
MOST_RECORDS = 30
"""A mean needs no more of a step's rows than this, and a camera makes them slow to parse."""
LOAD = " load"
"""No reagent can have this name."""

Floats = NDArray[np.float64]


class Steps:
    """A stretch of time in a few hundred steps, of whole multiples of `least_s`."""

    def __init__(self, start: float, end: float, least_s: float = DECIDED_EVERY_S) -> None:
        self.start, self.end = start, end
        self.step_s = least_s * math.ceil((end - start) / POINTS / least_s)
        # Steps keep their places as time goes on, so that a line does not shimmer.
        self.edges: Floats = self.step_s * np.arange(start // self.step_s, end // self.step_s + 2)
        self.time: Floats = self.edges[:-1] + self.step_s / 2

    def means(self, times: Floats, values: Floats) -> Floats:
        """NaN where a step has no value."""
        known = np.isfinite(values)
        sums, counts = (
            np.histogram(times[known], self.edges, weights=w)[0] for w in (values[known], None)
        )
        means: Floats = sums / np.where(counts > 0, counts, np.nan)
        return means


class Trend(Steps):
    """Each series has a mean for each step of time, and NaN where nothing was recorded.

    A step is one query, so that the service never waits to write.
    """

    def __init__(self, database: Database, ledger: Ledger, start: float, end: float) -> None:
        self.settings = settings = ledger.settings
        super().__init__(
            start, end, max(DECIDED_EVERY_S, settings.control.row_s, settings.control.cycle_s)
        )
        self._database, self._labels = database, Labels(settings)
        self.results = ledger.results(start, end)

    def rows(self) -> dict[str, Floats]:
        """The doses, and the `load`. That is a product, so it is taken row by row."""
        stride = math.ceil(self.step_s / self.settings.control.row_s / MOST_RECORDS)
        solids, reagents = self.settings.solids(), self.settings.reagents
        times, found = self._from_json(
            "rows", '"values"', [*reagents, *solids.meters], f"rowid % {stride} = 0"
        )
        found = {name: found[name] for name in reagents} | {
            LOAD: np.maximum(solids.load(found), 0 * times)
        }
        return {name: self.means(times, values) for name, values in found.items()}

    def advice(self) -> dict[str, Floats]:
        times, found = self._from_json(
            "decisions", "doses", [*self.settings.reagents], "mode = 'advise'"
        )
        return {name: self.means(times, values) for name, values in found.items()}

    def decisions(self) -> dict[str, Floats]:
        """`auto` is the share of the step."""
        return self._means("decisions", {"target": "target", "auto": "mode = 'auto'"})

    def tolerance(self) -> Floats:
        return tolerances(
            terms_between(self._database, self.settings, self.start, self.end), self.time
        )

    def estimates(self) -> dict[str, Floats]:
        names = Estimated._fields[1:]
        if not self._database.has(Estimated):
            return dict.fromkeys(names, np.full(len(self.time), np.nan))
        return self._means("estimates", {name: name for name in names})

    def samples(self, name: str) -> tuple[Floats, Floats]:
        """An assay's sampling times, in order, and its results."""
        pairs = [(each.sampled, each.value) for each in self.results if each.signal == name]
        times, values = np.array(pairs, float).reshape(-1, 2).T
        return times, values

    def _each_step(self, query: str) -> Iterator[list[Any]]:
        query = "SELECT " + query.format(step="time >= ? AND time < ?")
        return (self._database.select(query, *step) for step in pairwise(self.edges.tolist()))

    def _means(self, table: str, expressions: dict[str, str]) -> dict[str, Floats]:
        means = ", ".join(f"avg({expression})" for expression in expressions.values())
        found = [step[0] for step in self._each_step(f"{means} FROM {table} WHERE {{step}}")]
        return dict(zip(expressions, np.array(found, float).T, strict=True))

    def _from_json(
        self, table: str, column: str, names: list[str], where: str
    ) -> tuple[Floats, dict[str, Floats]]:
        """The middle of each record's step, and its values."""
        query = f"group_concat({column}) FROM {table} WHERE {where} AND {{step}}"
        labels, numbers = [self._labels.of[name] for name in names], []
        try:
            for time, [(texts,)] in zip(self.time, self._each_step(query), strict=True):
                numbers += [
                    (time, *map(each.get, labels)) for each in from_json(f"[{texts or ''}]")
                ]
            times, *values = np.array(numbers, float).reshape(-1, len(names) + 1).T
        except (ValueError, TypeError, AttributeError) as error:
            raise Garbled(f"one of its {table} cannot be read") from error
        return times, dict(zip(names, values, strict=True))
