"""A column's name tells its unit, and which signal it is."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache

from flotdose.errors import InputError
from flotdose.settings.units import UNITS, compact, usual_spelling

_WORD = (
    r"[mkµμ]?[gl]|t|tonnes?|lb|gal|cc|[mcd]?m[23?]?|nm3|s|sec|min|hr?|d|[km]?pa|m?bar|psi|[km]?[wva]"
    r"|hz|rpm|pp[mb]|[gl]p[mhs]|[tmk]ph|mgd|gpl|gpt|ph|ntu|cfu|100ml|°[cf]|deg[cf]|-"
    r"|(?:wt|mass|vol)?\.?%(?:solids?|w|wt|ad|db?)?|pct|percent"
    r"|毫?[克升]|吨|立方米?|方|小?时|分钟?|秒"
)
_UNIT = re.compile(rf"(?:{_WORD})(?:[/·](?:{_WORD})(?:[-−]1)?)*", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[（【]([^()\[\]（）【】]*)[)\]）】]$")
_RATIO = re.compile(r"\w{2,8}/(?:s|min|h|t)")  # a unit that we do not know, such as drops/min
_FEED = "(?:feed|pulp|slurry|inlet)+"
_FEED_CN = "(?:入料|给料|入浮|矿浆|给矿)+"
_DOSE = "(?:dose|dosage|dosing|addition|added|amount|pump|flow|rate|feed|actual|setpoint|sp"
_DOSE += "|添加|加药|加入|给药|实际|设定|用|流|量|值)*"
_ASH = "(?:ash(?:content)?|快?灰[分份]?)(?:a?ad)?"  # Ad is on a dry basis, Aad air-dried
_SOURCE = "(?:lab|laboratory|online|analy[sz]er|化验|在线)?"
INPUTS = ("feed_concentration", "feed_flow", "makeup_water", "clean_ash", "tailings_ash")
DOSES = ("frother", "collector")
VALUE_NAME = re.compile(
    r"(var|tag|float|real|double|int|num|numeric)?val(ue)?|v|pv|reading|result|payload|.{0,3}值|结果"
    "|valor|valeur|valore|(mess)?wert|wartość|значение"
)
TIME_NAME = re.compile(
    r"^(time|date|datum|epoch|unix|utc|ts?$)|(time|date|zeit|stamp|sampled|时间戳?|时刻|日期)$"
)
SHIFT = re.compile(r"shift|crew|schicht|班|^(day|night|morning|afternoon|evening)$")
TAG_NAME = re.compile(
    r"(tag|var|variable|signal|point|item|parameter|sensor|channel|node|metric|field)"
    r"(name|id|index|path)?|name|(标签|位号|测?点|变量|参数|项目|指标)(名称?)?|名称|valueid"
)
DATE_NAME = re.compile("date|datum|日期?")
SAMPLING_NAME = re.compile(r"sampl|[采取]样")
_INSTRUMENT = re.compile(r"(?<![A-Za-z])[A-Z]{2,4}[-_]?\d{2,}[A-Z]?(?![A-Za-z])")  # FT-101
BANK = re.compile(
    r"(?i)^(?:[\d一二三四五六]+ ?[#＃号]|[#＃] ?\d+|(?:bank|line|cell|no\.?)[ _#-]?\d+)"
    r"(?:浮选[机柱槽]|系统)?"
)
_DECORATION = re.compile(r"^(?:flotation|浮选)|(?:pv|fcv|valuey?|mean|avg)$")
_NEEDS_OWNER = re.compile(r"flow(?:rate)?|conc(?:entration)?|water|auto")  # `Air.Flow` is no feed
_LAB = re.compile("lab|化验")
_SECOND_BEST = re.compile(r"g/t|setpoint|(?<![a-z])sp\b|设定|mibc|diesel|kerosene|仲辛醇|[柴煤]油")


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(compact(text.strip("()[]（）【】"))))


@lru_cache(maxsize=4096)
def split_unit(header: str) -> tuple[str, str | None]:
    """`Feed flow (m3/h)`, `Feed flow, m3/h` and `入料流量/(m³·h⁻¹)` to the name and its unit."""
    if (match := _BRACKETS.search(header)) and (is_unit(match[1]) or _RATIO.fullmatch(match[1])):
        return header[: match.start()].rstrip(" /_"), usual_spelling(match[1])
    for match in re.finditer(r"[,，/_ ]+|(?=%)", header[:200]):
        unit = header[match.end() :]
        for typed in (unit, unit.replace("_per_", "/").replace("_", "/")):
            if match.start() and usual_spelling(typed) in UNITS:
                return header[: match.start()], usual_spelling(typed)
    return header, None


def _ash_of(stream: str) -> str:
    return (
        f"{_SOURCE}(?:(?:{stream})(?:coal)?{_ASH}|{_ASH}(?:of|in)?(?:{stream})(?:coal)?){_SOURCE}"
    )


# Each is matched against a name in lower case, without its unit, spaces or punctuation.
SPELLINGS = {
    "feed_concentration": f"(?:{_FEED})?(?:solids)?conc(?:entration)?|{_FEED}solids(?:content)?"
    f"|{_FEED_CN}浓度",
    "feed_flow": f"(?:{_FEED})?(?:volume|volumetric)?flow(?:rate)?|feedrate|{_FEED_CN}流?量",
    "makeup_water": "(?:(?:makeup|dilution|added|supplement(?:ary|al)?)?water|makeup)"
    "(?:addition|flow|rate|replenishment)*|(?:补[加充]?|稀释|加)水(?:流?量)?",
    "feed_ash": _ash_of("feed|入料|给料|入浮|浮入|浮原|原矿"),
    "clean_ash": _ash_of("clean(?:ed)?|concentrate|conc|product|froth|cc|浮?精煤?矿?"),
    "tailings_ash": _ash_of("tail(?:ing)?s?|rejects?|refuse|浮?尾煤?矿?"),
    "frother": f"(?:frother|frothingagent|foamingagent|mibc|起泡剂|仲辛醇){_DOSE}",
    "collector": f"(?:collector|collectingagent|diesel|kerosene|捕收剂|[柴煤]油){_DOSE}",
    "auto": "(?:in|is)?auto(?:matic)?(?:mode|manual)?|自动|手自动",
}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def listed(option: str | None) -> list[str]:
    """The names in an option such as `a,b`."""
    return [name.strip() for name in re.split("[,，]", option or "") if name.strip()]


def tidy(name: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    text = re.sub(r"\x1b\[[\d;]*m|[\u200b\ufeff]", "", name)
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def without_twin_number(name: str) -> str:
    """The second column that is called `Ash` goes by `Ash #2`."""
    return re.sub(r" #\d+$", "", name)


@lru_cache(maxsize=4096)
def signal_of(column: str) -> str | None:
    """The signal that a name spells, also beside an instrument's tag or as `Bank1.FeedFlow`."""
    name, unit = split_unit(without_twin_number(column[:200]))
    steps = re.split(r"[.:\\/|]", BANK.sub(r"\g<0>.", _INSTRUMENT.sub("", name)))
    for start in range(len(steps)):
        typed = _DECORATION.sub("", plain("".join(steps[start:])))
        if (start and _NEEDS_OWNER.fullmatch(typed)) or unit == "t/h":
            break
        for signal, spelling in SPELLINGS.items():
            if re.fullmatch(spelling, typed):
                return signal
    return None


def is_bare(column: str) -> bool:
    """Whether it is called just `Value`, or the like."""
    return bool(VALUE_NAME.fullmatch(plain(split_unit(column)[0])))


def bare_values(columns: Sequence[str], units: Collection[str]) -> list[str]:
    """The bare columns, if no other says what it measures. `units` are those that have one."""
    others = [column for column in columns if not is_bare(column)]
    if any(column in units or split_unit(column)[1] or signal_of(column) for column in others):
        return []
    return [column for column in columns if is_bare(column)]


def spelling_each(columns: Collection[str]) -> dict[str, list[str]]:
    """For each signal, the columns that spell it. A lab beside an analyser is a signal apart."""
    found = {}
    for signal in SPELLINGS:
        spelt = [column for column in columns if signal_of(column) == signal]
        best = [c for c in spelt if not (_LAB.search(c.lower()) or _SECOND_BEST.search(c.lower()))]
        found[signal] = best or spelt
        found[f"{signal}_lab"] = [
            column for column in spelt if best and _LAB.search(column.lower())
        ]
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
        raise _unnamed(
            missing, "--outputs" if inputs or usual else "--inputs and --outputs", columns
        )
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
        f"Name yours with {flag}, from: {_as_typed(columns)}."
    )


def _as_typed(columns: Collection[str]) -> str:
    """In an option a comma parts the names, so `Frother, L/h` is typed without its own."""
    return ", ".join(re.sub("[,，] ?", " ", column) for column in columns)


def matching(name: str, columns: Collection[str]) -> list[str]:
    """The columns with this name, loosely typed, or else those that hold this signal."""
    wanted = plain(name)
    return (
        [column for column in columns if column == name]
        or [column for column in columns if plain(column) in (wanted, f"column{wanted}")]
        or spelling_each(columns).get(name)
        or [column for column in columns if plain(split_unit(column)[0]) == wanted]
    )


def find_column(name: str, columns: Collection[str]) -> str:
    matches = matching(name, columns)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{name!r} could be {' or '.join(map(repr, matches))}. Name one.")
    raise InputError(
        f"The history has no column {name!r} with good values. It has: {_as_typed(columns)}."
    )
