"""The `[target]` section."""

from pydantic import Field, PositiveFloat

from flotdose.control.section import Section


class Target(Section):
    """What the `target` strategy aims for."""

    clean_ash: PositiveFloat
    """The clean coal ash to hold, in %."""
    tolerance: PositiveFloat = 0.5
    """Ash within this many points of the target is in spec."""
    max_shift: PositiveFloat = 1.5
    """How many points from `clean_ash` a `clean_ash_target` tag may move the target."""
    authority: float = Field(default=2, gt=1, le=10)
    """Feedback may multiply or divide the usual doses by this, and no more."""
    probe_split: bool = False
    """Whether to search for the best split of frother and collector. It needs tailings ash."""
    split_band: float = Field(default=2, ge=1.2, le=10)
    """That search may multiply or divide the usual collector-to-frother ratio by this."""
    clean_coal_price_per_t: PositiveFloat | None = None
    """With each reagent's `price_per_kg`, the search is for net value instead of yield."""
