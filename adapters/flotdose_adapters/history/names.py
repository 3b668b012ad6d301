"""Which column is which signal."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from flotdose.errors import InputError
from flotdose_adapters.history.units import split_unit

_FEED = "(?:feed|pulp|slurry|inlet)+"
_DOSE = (
    "(?:dose|dosage|dosing|addition|added|pump|flow|rate|feed|actual|添加|加药|加入|给药|用|流|量)*"
)
_ASH = "(?:ash(?:content)?|灰分?|灰份)"
_CLEAN = "(?:clean(?:ed)?|concentrate|conc|product|froth|cc|精煤?矿?)(?:coal)?"
_TAILINGS = "(?:tail(?:ing)?s?|rejects?|refuse|尾煤?矿?)(?:coal)?"
_SOURCE = "(?:lab|laboratory|online|analy[sz]er|化验|在线)?"
# Each is matched against a name in lower case, without its unit, spaces or punctuation.
SPELLINGS = {
    "feed_concentration": f"(?:{_FEED}(?:solids)?|solids)?conc(?:entration)?|{_FEED}solids"
    "|feed(?:pulp|slurry)?density|(?:入料|给料|入浮|矿浆)+浓度",
    "feed_flow": f"{_FEED}(?:volume|volumetric)?flow(?:rate)?|feedrate|flow(?:rate)?"
    "|(?:入料|给料|入浮|矿浆)+流?量",
    "makeup_water": "(?:(?:makeup|dilution|added|supplement(?:ary|al)?)water|makeup|water)"
    "(?:addition|flow|rate|replenishment)*|(?:补加?|稀释|加)水(?:流?量)?",
    "clean_ash": f"{_SOURCE}(?:{_CLEAN}{_ASH}|ash(?:of|in)?{_CLEAN}){_SOURCE}",
    "feed_ash": f"{_SOURCE}(?:feed|入料|给料|入浮|原矿){_ASH}",
    "tailings_ash": f"{_SOURCE}(?:{_TAILINGS}{_ASH}|ash(?:of|in)?{_TAILINGS}){_SOURCE}",
    "frother": f"(?:frother|frothingagent|foamingagent|起泡剂){_DOSE}",
    "collector": f"(?:collector|collectingagent|捕收剂){_DOSE}",
    "auto": "(?:in|is)?auto(?:matic)?(?:mode|manual)?|自动|手自动",
}
INPUTS = ("feed_concentration", "feed_flow", "makeup_water", "clean_ash", "tailings_ash")
DOSES = ("frother", "collector")
_LAB = re.compile("lab|化验")
_DECORATION = re.compile(r"^(?:flotation|浮选)|(?:pv|fcv|value|mean|avg)$")


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def signal_of(column: str) -> str | None:
    """The signal that a column's name spells, also as the end of a tag such as `Bank1.FeedFlow`."""
    name = split_unit(column)[0][:200]
    steps = re.split(r"[.:\\/|(（]", name)
    for typed in ("".join(steps[start:]) for start in range(len(steps))):
        for signal, spelling in SPELLINGS.items():
            generic = typed != "".join(steps) and len(plain(typed)) <= len("flowrate")
            if generic and signal in ("feed_flow", "feed_concentration", "auto"):
                spelling = f"{_FEED}(?:flow|conc)"  # `Air.Flow` is not the feed's
            if re.fullmatch(spelling, _DECORATION.sub("", plain(typed))):
                return signal
    return None


def spelling_each(columns: Collection[str]) -> dict[str, list[str]]:
    """For each signal, the columns that spell it. A lab beside an analyser is a signal apart."""
    spelt = {column: signal_of(column) for column in columns}
    found = {signal: [c for c in columns if spelt[c] == signal] for signal in SPELLINGS}
    for signal in ("clean_ash", "tailings_ash", "feed_ash"):
        lab = [column for column in found[signal] if _LAB.search(column.lower())]
        if len(lab) < len(found[signal]):
            found[signal] = [column for column in found[signal] if column not in lab]
            found[f"{signal}_lab"] = lab
    return found


def map_signals(columns: Collection[str]) -> dict[str, str]:
    """Signal to column, for the signals that exactly one column spells."""
    return {signal: found[0] for signal, found in spelling_each(columns).items() if len(found) == 1}


def choose_columns(
    columns: Collection[str], inputs: Sequence[str] = (), outputs: Sequence[str] = ()
) -> tuple[list[str], list[str]]:
    """The input and output columns that a user named, or else the paper's as far as they exist."""
    spelt = spelling_each(columns)
    usual = [signal for signal in INPUTS if spelt[signal]]
    if missing := [signal for signal in DOSES if not outputs and not spelt[signal]]:
        raise _unnamed(missing, "--outputs", columns)
    if not inputs and not usual:
        raise _unnamed(INPUTS, "--inputs", columns)
    chosen, doses = (
        list(dict.fromkeys(find_column(name, columns) for name in names))
        for names in (inputs or usual, outputs or DOSES)
    )
    if inputs and (both := [column for column in chosen if column in doses]):
        raise InputError(f"{both[0]!r} is both an input and an output. Keep it as one.")
    return [column for column in chosen if column not in doses], doses


def _unnamed(signals: Sequence[str], flag: str, columns: Collection[str]) -> InputError:
    return InputError(
        f"No column is called {' or '.join(signals)}. "
        f"Name yours with {flag}, from: {', '.join(columns)}."
    )


def matching(name: str, columns: Collection[str]) -> list[str]:
    """The columns with this name, loosely typed, or else those that hold this signal."""
    wanted = plain(name)
    return (
        [column for column in columns if column == name]
        or [column for column in columns if plain(column) in (wanted, f"column{wanted}")]
        or [column for column in columns if plain(split_unit(column)[0]) == wanted]
        or spelling_each(columns).get(name, [])
    )


def find_column(name: str, columns: Collection[str]) -> str:
    matches = matching(name, columns)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{name!r} could be {' or '.join(map(repr, matches))}. Name one.")
    raise InputError(
        f"The history has no column {name!r} with good values. It has: {', '.join(columns)}."
    )
