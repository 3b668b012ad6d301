"""The grade, tolerance and prices of a past time are read from the settings recorded then."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flotdose.settings.schema import Settings, Target
from flotdose.value import Contract, contract
from flotdose_adapters.journal.database import Database
from flotdose_adapters.journal.records import Configured

UNKNOWN = Contract(math.nan, math.nan, math.nan, {})


class Terms(NamedTuple):
    """A grade and its contract, in force from a time until the next."""

    since: float
    grade: str | None
    contract: Contract


def terms_between(database: Database, settings: Settings, start: float, end: float) -> list[Terms]:
    """An imported history has no settings of its own, so today's serve for it."""
    found: list[Terms] = []
    for time, stored in database.read(Configured, database.nth_newest(Configured, 1, start), end):
        terms = Terms(time if found else -math.inf, *_read(stored, settings))
        if not found or terms[1:] != found[-1][1:]:
            found.append(terms)
    today = contract(settings) if settings.target else UNKNOWN
    return found or [Terms(-math.inf, settings.grade, today)]


def places(terms: Sequence[Terms], times: NDArray[np.float64]) -> NDArray[np.intp]:
    """Which of the terms was in force at each time."""
    return np.searchsorted([each.since for each in terms], times, side="right") - 1


def tolerances(terms: Sequence[Terms], times: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([each.contract.tolerance for each in terms])[places(terms, times)]


def _read(stored: Any, settings: Settings) -> tuple[str | None, Contract]:
    """Only the keys that are needed are read, as another release may have written the rest."""
    try:
        keys = stored["target"].keys() & Target.model_fields.keys()
        target = Target.model_validate({key: stored["target"][key] for key in keys})
        prices = {name: each.get("price_per_kg") for name, each in stored["reagents"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return None, UNKNOWN
    reagents = {
        name: reagent.model_copy(update={"price_per_kg": prices.get(name)})
        for name, reagent in settings.reagents.items()
    }
    then = settings.model_copy(update={"target": target, "reagents": reagents})
    return target.grade, contract(then)
