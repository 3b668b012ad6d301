"""The study's answer, in plain words."""

from typing import NamedTuple

from flotdose.study.result import Study

GOOD_SHARE = 0.5
WEAK_SHARE = 0.1
FEW_ROWS = 30


class Verdict(NamedTuple):
    answer: str
    reasons: list[str]


def verdict(study: Study) -> Verdict:
    """It rests on what the inputs alone explain: in auto there is no manual dose to repeat."""
    shares = {output: _explained(study, output) for output in study.table.outputs}
    good = [output for output, share in shares.items() if share >= GOOD_SHARE]
    if len(good) == len(shares):
        answer = "The data support a dose model."
    elif good:
        answer = f"The data support a dose model only for {' and '.join(good)}."
    elif max(shares.values()) >= WEAK_SHARE:
        answer = "The data support a dose model only weakly: much of the dosing has other causes."
    else:
        answer = "The data do not support a dose model: these inputs do not tell the doses."
    reasons = [_reason(study, output, share) for output, share in shares.items()]
    if len(study.tested.rows) < FEW_ROWS:
        reasons.append(f"Only {len(study.tested.rows)} rows were tested, so this may be luck.")
    return Verdict(answer, reasons)


def _explained(study: Study, output: str) -> float:
    """R², but no more than the inputs gain over the earlier mean, which follows slow drift too."""
    mean, model = (study.inputs_alone.metrics[name][output] for name in ("mean", "pso-pls"))
    return 0.0 if model.r2 is None else max(0.0, min(model.r2, 1 - model.mse / mean.mse))


def _reason(study: Study, output: str, share: float) -> str:
    last, model = (study.tested.metrics[name][output] for name in ("last", "pso-pls"))
    if model.r2 is None:
        return f"{output}: it never changed in the tested rows, so there is nothing to predict."
    change = round(100 * (model.rmse / last.rmse - 1))
    size = f"{abs(change)}% {'above' if change > 0 else 'below'}" if change else "the same as"
    return (
        f"{output}: the inputs alone explain {share:.0%} of its variation on later rows. "
        f"The error of pso-pls is {size} that of repeating the last dose."
    )
