"""The mock's SCADA asks for a cleaner coal, by the `grade` tag or by the target tag."""

from typing import NamedTuple

from flotdose.settings.tags import ASH_TARGET, GRADE
from flotdose_adapters.config.render import document
from flotdose_adapters.config.schema import Config
from flotdose_adapters.simulation.plant.site import Site

SHIFT = -0.8
"""How far the target moves, in points of ash."""


class Rehearsal(NamedTuple):
    """A change of the product, and the tag that makes it."""

    story: str
    tag: str

    def prepare(self, site: Site, config: Config) -> Config:
        """Give the site its tag, and the config the grades that it names."""
        self.select(site, changed=False)
        if self.tag != GRADE:
            return config
        keys, (usual, low) = document(config), _ashes(site)
        keys["grades"] = {"usual": {"clean_ash": usual}, "low-ash": {"clean_ash": low}}
        keys["target"]["grade"] = "usual"
        return Config.model_validate(keys)

    def select(self, site: Site, *, changed: bool) -> None:
        site.selections[self.tag] = 1 + changed if self.tag == GRADE else _ashes(site)[changed]


def _ashes(site: Site) -> tuple[float, float]:
    return site.plant.target_ash, round(site.plant.target_ash + SHIFT, 1)


REHEARSALS = {
    "grade-change": Rehearsal("The shift switches to a grade of lower ash", GRADE),
    "target-change": Rehearsal("The plant's blend control lowers the target tag", ASH_TARGET),
}
