"""Quality columns, as the common historians write them."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flotdose_adapters.history.names import plain

QUALITY_NAME = re.compile(r"quality|validity|valid$|questionable|质量码?$|品质|质量戳")
STATUS_NAME = re.compile(r"status(code)?|state|flag|状态")
_GOOD = r"(?i)^(good|ok$|valid|normal|良?好|正常|有效)"
_BAD = r"(?i)^(bad|uncertain|invalid|questionable|doubtful|坏|无效|不确定)"
_OPC_GOOD = [str(code) for code in (*range(192, 220), 128, 100)] + ["0xc0"]  # DA, WinCC, iFIX
_CODE = r"^(0x[0-9a-f]+|-?\d+|true|false)$"


def is_quality(name: str, cells: pl.Series) -> bool:
    """`Coal quality` may be a signal and `Pump status` usually is, so the cells must agree."""
    named_quality = QUALITY_NAME.search(plain(name))
    if not named_quality and not STATUS_NAME.search(plain(name)) and plain(name) != "q":
        return False
    codes = _codes(cells).drop_nulls().unique()
    if codes.str.contains(f"{_GOOD}|{_BAD}").any() or "192" in codes:
        return len(codes) <= 30
    return bool(named_quality) and len(codes) <= 30 and codes.str.contains(_CODE).all()


def is_bad(name: str, cells: pl.Series) -> NDArray[np.bool_]:
    """A blank quality says nothing against its value."""
    codes = _codes(cells)
    distinct = codes.drop_nulls().unique()
    good = distinct.filter(distinct.str.contains(_GOOD) | distinct.is_in(_OPC_GOOD)).to_list()
    if not good and ("valid" in name.lower() or {"true", "false"} & set(distinct)):
        good = ["0", "false"] if "questionable" in name.lower() else ["1", "true"]
    elif not good:  # 0 is good to OPC UA and PI, and bad to others: most readings are good
        good = codes.filter(codes.str.contains(_CODE)).mode().sort().head(1).to_list()
    return (~codes.is_in(good)).fill_null(False).to_numpy()


def _codes(cells: pl.Series) -> pl.Series:
    distinct = cells.drop_nulls().unique()
    return cells.replace(distinct, distinct.str.to_lowercase().str.replace(r"[.,]0+$", ""))
