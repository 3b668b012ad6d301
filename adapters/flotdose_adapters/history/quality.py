"""Quality columns, as the common historians write them."""

import re
from collections.abc import Sequence

import polars as pl

from flotdose_adapters.history.names import plain

_QUALITY = "quality(?:code)?|validity|valid$|questionable|statuscode|质量[码戳]?$|品质"
STATUS_NAME = re.compile("status|state|flag|状态|^q$")
_GOOD = r"^(good|ok$|valid|normal|良?好|正常|有效)"
_BAD = r"^(bad|uncertain|invalid|questionable|doubtful|坏|无效|不确定)"
_CODE = r"^(0x[0-9a-f]+|-?\d+|true|false)$"
_GOOD_CODES = [*map(str, range(192, 220)), "0xc0", "128", "100"]  # OPC DA, WinCC, iFIX
_UA_NOT_GOOD = r"^(0x[48][0-9a-f]{3}0000|(10[78]|21[4-6])\d{7})$"  # OPC UA status codes
MOST_CODES = 30


def is_quality(name: str, cells: pl.Series) -> bool:
    """`Coal quality` may be a signal and `Pump status` usually is, so the cells must agree."""
    surely = re.search(_QUALITY, plain(name))
    if not surely and not STATUS_NAME.search(plain(name)):
        return False
    codes = _codes(cells.drop_nulls().unique())
    telling = codes.str.contains(f"{_GOOD}|{_BAD}|{_UA_NOT_GOOD}").any() or "192" in codes
    return len(codes) <= MOST_CODES and bool(
        telling or (surely and codes.str.contains(_CODE).all())
    )


def owner(name: str) -> str:
    """What a quality column's name says that it is about: nothing, for a plain `Quality`."""
    rest = STATUS_NAME.sub("", re.sub(_QUALITY, "", plain(name)))
    return re.sub(r"^(data|opc|数据)?\d*$", "", rest)


def bad_codes(name: str, cells: pl.Series, siblings: Sequence[pl.Series]) -> pl.Series:
    """The cell where it says bad, else null. A dead tag's 0 is judged by its siblings' 192."""
    counts = pl.concat(siblings).drop_nulls().rename("cell").value_counts(sort=True)
    distinct, codes = counts["cell"], _codes(counts["cell"])
    good = codes.str.contains(_GOOD) | codes.is_in(_GOOD_CODES)
    if "questionable" in name.lower():
        good = codes.is_in(["0", "false"])
    elif codes.str.contains(_UA_NOT_GOOD).any():
        good |= codes.str.contains("^(0x)?0+$")
    elif not good.any() and ("valid" in name.lower() or "true" in codes):
        good = codes.is_in(["1", "true"])
    elif not good.any():  # 0 is good to OPC UA and PI, and bad to others: most readings are good
        good = codes.is_in(codes.filter(codes.str.contains(_CODE)).head(1).to_list())
    return cells.set(cells.is_in(distinct.filter(good).to_list()).fill_null(False), None)


def _codes(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFKC").str.to_lowercase().str.replace(r"[.,]0+$", "")
