"""A quality column says which readings are bad."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from flotdose_adapters.history.cells import Cells, Coded
from flotdose_adapters.history.names import TIME_NAME, VALUE_NAME, plain, signal_of, split_unit

MOST_CODES = 30
_QUALITY = re.compile(
    "quality(?:code|flag)?|qual$|validity|valid$|questionable|integrity|statuscode|质量[码戳]?$|品质"
    "|calidad$|qualidade$|qualit(?:ät|é|à)$|jakość$|качество$"
)
_STATUS = re.compile(
    "status|state|^sts|flag|状态|标[志记]|^qc?$|^(?:is)?(?:bad|good|err(?:or)?(?:code)?)$"
)
_NEGATED = re.compile("questionable|invalid|bad|err")  # names under which true is bad
_GOOD = re.compile(r"good|ok$|g$|valid|normal|良?好|正常|有效")
_BAD = re.compile(
    r"bad|uncertain|invalid|questionable|doubtful|suspect|err|fail|fault|stale|offline|reject"
    r"|cancel|void|time.?out|no.?data|not.?connected|comm.*(fail|err|los)|[beu]$"
    r"|坏|无效|不确定|故障|异常|错误|作废|离线"
)
_CODE = re.compile(r"0x[0-9a-f]+|-?\d+|true|false|[a-z?*!#]{1,2}")
_GOOD_CODES = {*map(str, range(192, 220)), "0xc0", "128", "100"}  # OPC DA, WinCC, iFIX
_DA_CODES = {*map(str, [*range(0, 33, 4), *range(64, 92), *range(192, 220)])}
_UA_NOT_GOOD = re.compile(r"0x[48][0-9a-f]{3}0000|(10[78]|21[4-6])\d{7}")  # OPC UA status codes


def is_named_quality(name: str) -> bool:
    return bool(_QUALITY.search(plain(name)) or _STATUS.search(plain(name)))


def is_quality(name: str, cells: Cells, others: Collection[str]) -> bool:
    """`Coal quality` may be a signal and `Pump status` usually is, so the cells must agree.
    Beside a bare `Value`, or the only other column that is no time, a status is about that."""
    surely, status = _QUALITY.search(plain(name)), _STATUS.search(plain(name))
    some = {_code(cell) for cell in set(cells.sample)}
    if not (surely or status or some & {"good", "ok", "192"}):
        return False
    rest = [
        other for other in others if other not in ("", name) and not TIME_NAME.search(plain(other))
    ]
    long = any(VALUE_NAME.fullmatch(plain(split_unit(other)[0])) for other in rest)
    unnamed = not signal_of(name) and not VALUE_NAME.fullmatch(plain(name))
    worded = "good" in some and some <= {"good", "bad", "uncertain"}
    judging = "ok" in some and all(code == "ok" or _BAD.match(code) for code in some)
    standard = worded or (long and (judging or ("192" in some and some <= _DA_CODES)))
    if not (surely or status or (unnamed and standard)):
        return False
    if not cells.coded or len(cells.coded.words) > MOST_CODES:
        return False
    codes = {_code(word) for word in cells.coded.words[1:]}
    if any(_GOOD.match(c) or _BAD.match(c) or _UA_NOT_GOOD.fullmatch(c) for c in codes):
        return True
    about = owner(name)
    ours = about in map(stem, rest) if about else long or len(rest) == 1
    flagged = not about and (_NEGATED.search(plain(name)) or "flag" in plain(name))
    letters = not about and not any(code.isdigit() for code in codes)
    told = surely or ours or flagged or letters
    return "192" in codes or bool(told and all(map(_CODE.fullmatch, codes)))


def owner(name: str) -> str:
    """What a quality column's name says that it is about: nothing, for a plain `Quality`."""
    rest = _STATUS.sub("", _QUALITY.sub("", plain(name)))
    return "" if rest == plain(name) else re.sub(r"^(data|opc|数据|in|is)?\d*$", "", rest)


def stem(name: str) -> str:
    return plain(split_unit(name)[0]).removesuffix("value") or "value"


def bad_codes(name: str, cells: Coded, siblings: Sequence[Coded]) -> Coded:
    """The cell where it says bad, else blank. A dead tag's 0 is judged by its siblings' 192."""
    counts: Counter[str] = Counter()
    for sibling in siblings:
        for word, count in sibling.counts().items():
            counts[_code(word)] += count
        counts[""] += int((sibling.codes == 0).sum())
    good = _good(plain(name), [code for code, _ in counts.most_common()])
    return cells.renamed(lambda word: "" if _code(word) in good else word)


def _good(name: str, codes: list[str]) -> set[str]:
    """The codes come commonest first."""
    good = {code for code in codes if _GOOD.match(code) or code in _GOOD_CODES}
    if _NEGATED.search(name):
        return good | {"0", "false", "no", "n"}
    if any(map(_UA_NOT_GOOD.fullmatch, codes)):
        return good | {code for code in codes if re.fullmatch("(0x)?0+", code)}
    if good:
        return good
    if "valid" in name or "good" in name or "true" in codes:
        return {"1", "true", "yes", "y"}
    # 0 is good to OPC UA and PI, and bad to others, but most readings are good.
    open_codes = [code for code in codes if not _BAD.match(code)]
    words = {code for code in open_codes if code and not _CODE.fullmatch(code)}
    return words | set(open_codes[:1])


def _code(cell: str) -> str:
    return re.sub(r"[.,]0+$", "", unicodedata.normalize("NFKC", cell).lower())
