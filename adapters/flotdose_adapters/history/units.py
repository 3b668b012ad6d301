"""Units as people type them in headers and cells."""

import re
import unicodedata

_WORD = (
    r"[mkµμ]?[gl]|t|tonnes?|lb|gal|cc|[mcd]?m[23?]?|nm3|s|sec|min|hr?|d|[km]?pa|m?bar|psi|[km]?[wva]"
    r"|hz|rpm|pp[mb]|[gl]p[mhs]|[tmk]ph|mgd|gpl|gpt|ph|ntu|cfu|100ml|°[cf]|deg[cf]|-"
    r"|(?:wt|mass|vol)?\.?%(?:solids?|w|wt|ad|db?)?|pct|percent"
    r"|毫?[克升]|吨|立方米?|方|小?时|分钟?|秒"
)
_UNIT = re.compile(rf"(?:{_WORD})(?:[/·](?:{_WORD})(?:[-−]1)?)*", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[（【]([^()\[\]（）【】]*)[)\]）】]$")
_RATIO = re.compile(r"\w{2,8}/(?:s|min|h|t)")  # a unit that we do not know, such as drops/min
_USUAL = {  # GBK has no ³, so Excel saves `m?/h`
    "g/L": ("g/l", "gpl", "kg/m3", "克/升"),
    "m³/h": ("m3/h", "m3/hr", "m3h", "m?/h", "立方米/小时", "立方米/时", "方/时"),
    "mL/min": ("ml/min", "mlmin", "cc/min", "cm3/min", "毫升/分", "毫升/分钟"),
    "L/h": ("l/h", "l/hr", "lph", "升/小时", "升/时"),
    "L/min": ("l/min", "lpm", "升/分", "升/分钟"),
    "L/s": ("l/s", "lps"),
    "t/h": ("t/h", "t/hr", "tph", "吨/小时", "吨/时"),
    "g/t": ("g/t", "gpt", "克/吨"),
    "%": ("%", "pct", "percent", "wt%", "wt.%", "%w/w", "%ad", "%db"),
    "% solids": ("%solids", "%solid"),
}
_SPELLING = {typed: usual for usual, spellings in _USUAL.items() for typed in spellings}


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(_plain(text.strip("()[]（）【】"))))


def usual_spelling(unit: str) -> str:
    unit = unit.strip("()[]（）【】 ")
    key = re.sub(r"·(\w+)[-−]1", r"/\1", _plain(unit).lower())
    return _SPELLING.get(key, unit.strip("-"))


def split_unit(header: str) -> tuple[str, str | None]:
    """`Feed flow (m3/h)`, `Feed flow, m3/h` and `入料流量/(m³·h⁻¹)` to the name and its unit."""
    if (match := _BRACKETS.search(header)) and (is_unit(match[1]) or _RATIO.fullmatch(match[1])):
        return header[: match.start()].rstrip(" /_"), usual_spelling(match[1])
    for match in re.finditer(r"[,，/_ ]+|(?=%)", header[:200]):
        unit = header[match.end() :]
        for typed in (unit, unit.replace("_per_", "/").replace("_", "/")):
            if match.start() and usual_spelling(typed) in _USUAL:
                return header[: match.start()], usual_spelling(typed)
    return header, None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("^", "").replace(" ", "")
