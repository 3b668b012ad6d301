"""Quality columns are told by their names and their codes."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

import polars as pl

from flotdose_adapters.history.cells import sample, words
from flotdose_adapters.history.names import (
    TIME_NAME,
    is_bare,
    plain,
    signal_of,
    split_unit,
    without_twin_number,
)
from flotdose_adapters.history.quality import GOOD, code
from flotdose_adapters.history.tables import Table, is_unnamed

MOST_CODES = 30
_QUALITY = re.compile(
    "quality(?:code|flag)?|qual$|validity|valid$|questionable|integrity|statuscode|质量[码戳]?$|品质"
    "|calidad$|qualidade$|qualit(?:ät|é|à)$|jakość$|качество$"
)
_STATUS = re.compile(
    "status|state|^sts|flag|状态|标[志记]|^qc?$|^(?:is)?(?:bad|good|err(?:or)?(?:code)?)$"
)
_NEGATED = re.compile("questionable|invalid|bad|err")  # Under these names, true is bad.
_BAD = re.compile(
    r"bad|uncertain|invalid|questionable|doubtful|suspect|err|fail|fault|stale|offline|reject"
    r"|cancel|void|time.?out|no.?data|not.?connected|comm.*(fail|err|los)|[beu]$"
    r"|坏|无效|不确定|故障|异常|错误|作废|离线"
)
_CODE = re.compile(r"0x[0-9a-f]+|-?\d+|true|false|[a-z?*!#]{1,2}")
_DA_BAD = {*map(str, range(4, 33, 4))}
_DA_CODES = {"0", *_DA_BAD, *map(str, [*range(64, 92), *range(192, 220)])}
_UA_NOT_GOOD = re.compile(r"0x[48][0-9a-f]{3}0000|(10[78]|21[4-6])\d{7}")  # OPC UA status codes


def quality_columns(table: Table) -> list[str]:
    """Of two columns called `Status`, only one may hold a code that shows what they are."""
    names = [name for name in table.cells.columns if not is_unnamed(name)]
    found = {without_twin_number(n) for n in names if _is_quality(n, table.cells[n], names)}
    return [name for name in names if without_twin_number(name) in found]


def _is_quality(name: str, cells: pl.Series, others: Collection[str]) -> bool:
    """`Coal quality` may be a signal and `Pump status` usually is, so the cells must agree.

    Beside a bare `Value`, or the only other column that is no time, a status is about that.
    """
    surely, status = _QUALITY.search(plain(name)), _STATUS.search(_spelt(name))
    some = {*map(code, sample(cells))}
    if not (some and (surely or status or some & {"good", "ok", "192"})):
        return bool(surely or status)
    rest = [other for other in others if other != name and not TIME_NAME.search(plain(other))]
    long = any(map(is_bare, rest))
    worded = "good" in some and some <= {"good", "bad", "uncertain"}
    judging = "ok" in some and all(each == "ok" or _BAD.match(each) for each in some)
    coded = "192" in some and some <= _DA_CODES and (long or bool(some & _DA_BAD))
    standard = worded or coded or (long and judging)
    if not (surely or status or (standard and not signal_of(name) and not is_bare(name))):
        return False
    if cells.n_unique() > MOST_CODES:
        return False
    codes = {*map(code, words(cells))}
    if any(
        (GOOD.match(c) and not c.isdigit()) or _BAD.match(c) or _UA_NOT_GOOD.fullmatch(c)
        for c in codes
    ):
        return True
    about = _owner(name)
    ours = about in map(_stem, rest) if about else long or len(rest) == 1
    flagged = not about and (_NEGATED.search(plain(name)) or "flag" in plain(name))
    letters = not about and not any(each.isdigit() for each in codes)
    told = surely or ours or flagged or letters
    return "192" in codes or bool(told and all(map(_CODE.fullmatch, codes)))


def judged(
    table: Table, qualities: list[str], values: list[str], *, long: bool
) -> dict[str, list[str]]:
    """A column's quality is the table's only one, is named after it, or follows it."""
    general = [quality for quality in qualities if long or not _owner(quality)]
    if general and (long or 1 in (len(values), len(qualities))):
        return dict.fromkeys(general, values)
    owned = {_owner(quality): quality for quality in qualities}
    judges = {
        name: after
        for name, after in pairwise(table.cells.columns)
        if name in values and after in qualities and _owner(after) in plain(name)
    }
    judges |= {n: q for n in values if (q := owned.get(_stem(n)) or owned.get(plain(n)))}
    return {quality: [n for n in judges if judges[n] == quality] for quality in judges.values()}


def good_codes(table: Table, qualities: Collection[str], *, alike: bool) -> dict[str, list[str]]:
    """Where the columns are `alike`, a dead tag's 0 is judged by the others' 192."""
    counts = {name: Counter[str]() for name in qualities}
    for name, count in counts.items():
        for word, times in table.cells[name].value_counts(name="\0", sort=True).rows():
            count[code(word or "")] += times
    shared = sum(counts.values(), Counter[str]())
    good = {name: _good(plain(name), shared if alike else own) for name, own in counts.items()}
    return {name: codes for name, codes in good.items() if codes}


def _good(name: str, counts: Counter[str]) -> list[str]:
    codes = [each for each, _ in counts.most_common()]
    if _NEGATED.search(name):
        return ["0", "false", "no", "n"]
    if any(map(_UA_NOT_GOOD.fullmatch, codes)):
        return ["0", "0x0", "0x00000000"]
    if any(map(GOOD.match, codes)):
        return []
    if "valid" in name or "good" in name or "true" in codes:
        return ["1", "true", "yes", "y"]
    # 0 is good to OPC UA and PI, and bad to others, but most readings are good.
    rest = [each for each in codes if not _BAD.match(each)]
    return [each for i, each in enumerate(rest) if each and not (i and _CODE.fullmatch(each))]


def _owner(name: str) -> str:
    """What a quality column's name says that it is about: nothing, for a plain `Quality`."""
    rest = _STATUS.sub("", _QUALITY.sub("", _spelt(name)))
    return "" if rest == plain(name) else re.sub(r"^(data|opc|数据|in|is)?\d*$", "", rest)


def _spelt(name: str) -> str:
    return plain(re.sub(r"(?i)[_. ]q(c|f|lty)?$", "status", name))


def _stem(name: str) -> str:
    return plain(split_unit(name)[0]).removesuffix("value") or "value"
