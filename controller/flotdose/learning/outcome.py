"""The search for each model starts with a swarm, and ends in an outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from flotdose.model.swarm import Swarm
from flotdose.reasons import Reason
from flotdose.settings.schema import Learning

Model = TypeVar("Model", covariant=True)


def swarm_of(learning: Learning) -> Swarm:
    return Swarm(learning.particles, learning.iterations, learning.seed)


class Refutation(NamedTuple):
    """Why the results rule a response model out, and the reagents whose gain is negative."""

    reason: Reason
    negative: tuple[str, ...]


@dataclass(frozen=True)
class Outcome(Generic[Model]):
    """The model that won, or the reason why none did."""

    model: Model | None
    """The model to use from now on, or None to keep the incumbent."""
    reason: Reason
    figures: Mapping[str, float | str] = field(default_factory=dict)
    """For the log: errors of challenger and incumbent, components, dead time and so on."""
    left_out: Mapping[str, Reason] = field(default_factory=dict)
    """The inputs of unknown role that the model does not use."""
    refutation: Refutation | None = None
    """With this, the incumbent goes too."""
    error: Exception | None = None
