"""The tag list is what the PLC's and the SCADA's engineers need of a config."""

from flotdose.settings import tags
from flotdose.settings.tags import Tag, tag_list
from flotdose_adapters.config.schema import Config

PLC_TYPES = {"number": "REAL", "integer": "INT", "flag": "BOOL", "time": "DINT"}
_ASHES = (tags.ASH_TARGET, tags.PREDICTED_ASH, tags.SOFT_ASH, tags.SOFT_ASH_SD)


def tag_sheet(config: Config) -> list[dict[str, str]]:
    """The wired tags come first."""
    wires = {
        name: (link, section.wire(name))
        for link, section in config.link_sections().items()
        for name in section.tags
    }
    lines = []
    for tag in sorted(tag_list(config), key=lambda tag: tag.name not in wires):
        link, wire = wires.get(tag.name, ("", None))
        keys = wire.model_dump(mode="json", exclude_defaults=True) if wire else {}
        line = {
            "tag": tag.name,
            "written by": "flotdose" if tag.direction == "write" else "the plant",
            "type": PLC_TYPES[tag.kind],
            "unit": _unit(tag, config),
            "needed": tag.needed,
            "link": link,
            "address": keys
            if isinstance(keys, str)
            else "; ".join(f"{k}: {v}" for k, v in keys.items()),
            "meaning": tag.meaning,
        }
        # A spreadsheet would take these for formulas.
        lines.append({k: "'" * v.lstrip().startswith((*"=+-@",)) + v for k, v in line.items()})
    return lines


def _unit(tag: Tag, config: Config) -> str:
    units = {name: each.unit for name, each in (config.signals | config.reagents).items()}
    for name, reagent in config.reagents.items():
        units |= {name + each: reagent.unit for each in (tags.SETPOINT, tags.ADVICE, tags.FLOW)}
    return (
        "s since 1970, UTC"
        if tag.kind == "time"
        else units.get(tag.name, "%" * (tag.name in _ASHES))
    )
