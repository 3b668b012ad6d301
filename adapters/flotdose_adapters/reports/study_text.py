"""A study as tables and sentences, the same for the terminal and for the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flotdose.study import forward, paper
from flotdose.study.result import Comparison, Study

TITLE = "Dose model study"


class Section(NamedTuple):
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def summary(study: Study) -> str:
    table, lags = study.table, study.tested.rows.lags
    earlier = f" Every model also has the inputs and doses of the {lags} rows before."
    return (
        f"{len(table):,} rows. Inputs: {', '.join(table.inputs)}. "
        f"Doses: {', '.join(table.outputs)}.{earlier if lags else ''}"
    )


def structure(study: Study) -> Iterator[Section]:
    """The tables by which the paper chooses its numbers of components."""
    shares = contributions(study)
    kept = f"PCR keeps the fewest components that exceed {paper.MIN_CONTRIBUTION:.0%}"
    yield Section(
        "Principal components of the inputs",
        f"{kept}: {study.equations['pcr'].components}." if study.fitted else "",
        ["component", "eigenvalue", "contribution %", "cumulative %"],
        [
            [i, f"{eigenvalue:.4f}", f"{share:.2f}", f"{sum(shares[:i]):.2f}"]
            for i, (eigenvalue, share) in enumerate(zip(study.eigenvalues, shares, strict=True), 1)
        ],
    )
    if study.q2 is not None:
        yield Section(
            "PLS components",
            f"PLS keeps one, and then those with a leave-one-out Q² of at least {paper.MIN_Q2}: "
            f"{study.equations['pls'].components} in all.",
            ["component", "Q²"],
            [[i, f"{q2:.4f}"] for i, q2 in enumerate(study.q2, 1)],
        )


def contributions(study: Study) -> list[float]:
    """Of each principal component, in per cent."""
    return list(100 * study.eigenvalues / max(study.eigenvalues.sum(), 1))


def equations(study: Study) -> dict[str, list[str]]:
    """In the plant's units, under a title for each model."""
    names, written = study.table.x_names, {}
    for model, (count, intercepts, coefficients) in study.equations.items():
        written[f"{model}, {count} component{'s' * (count != 1)}"] = [
            f"{output} = {intercept:.7g}"
            + "".join(
                f" {'-' if slope < 0 else '+'} {abs(slope):.7g} × {name}"
                for slope, name in zip(slopes, names, strict=True)
            )
            for output, intercept, slopes in zip(
                study.table.outputs, intercepts, np.transpose(coefficients), strict=True
            )
        ]
    return written


def errors(study: Study) -> Iterator[Section]:
    tested = len(study.tested.rows)
    if study.fitted:
        yield _errors(
            "Errors on the fitted rows",
            "As the paper scores. No linear model can beat least squares (ols) here.",
            study.fitted,
        )
        yield _errors(
            "Errors on held-out rows",
            f"The last {tested:,} rows, with every model fitted again without them.",
            study.tested,
        )
        return
    yield _errors(
        "Errors one row ahead",
        f"Each of the last {tested:,} rows is predicted from earlier rows only. pso-pls is the "
        "service's dose model, which also leans on the latest manual doses; last repeats them.",
        study.tested,
    )
    yield _errors(
        "Errors from the inputs alone",
        f"The same rows in {min(tested, forward.STRETCHES_ALONE)} stretches, with no dose seen "
        "within a stretch, as in auto. mean is the mean of the earlier doses.",
        study.inputs_alone,
    )


def _errors(title: str, note: str, comparison: Comparison) -> Section:
    return Section(
        title,
        note,
        ["dose", "model", "MSE", "RMSE", "MAPE %", "R²", "R² explained"],
        [
            [output, model, *by_output[output]]
            for output in comparison.rows.outputs
            for model, by_output in comparison.metrics.items()
        ],
    )
