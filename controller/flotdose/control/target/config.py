"""The `[target]` section."""

from pydantic import PositiveFloat

from flotdose.control.section import Section


class Target(Section):
    """What the `target` strategy aims for."""

    clean_ash: PositiveFloat
    """The clean coal ash to hold, in %."""
    tolerance: PositiveFloat = 0.5
    """Ash within this many points of the target is in spec."""
    max_shift: PositiveFloat = 1.5
    """How many points from `clean_ash` a `clean_ash_target` tag may move the target."""
