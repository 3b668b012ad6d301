"""A study is shown as tables and sentences, the same on the terminal and on the page."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from rich import box
from rich.console import Console
from rich.table import Column, Table

from flotdose.study import forward, paper
from flotdose.study.assay import AssayStudy
from flotdose.study.result import Comparison, Study, Support, verdict
from flotdose_adapters.commissioning.outlook import Outlook
from flotdose_adapters.reports.page import cell

OUTLOOK_TITLE = "Would flotdose work on this plant?"
TITLE = "Dose model study"
ASIDE = (
    "The rest is about imitating the operators' doses. Holding ash on target does not need that."
)
MORE = "To see how well the operators' doses can be predicted, add --outputs or --paper."
ASSAY_TITLE = "Soft sensor study"
FEW_ROWS = 30
ANSWERS = {
    Support.ALL: "The data support a dose model.",
    Support.SOME: "The data support a dose model only for {doses}.",
    Support.WEAK: "The data support a dose model only weakly: much of the dosing has other causes.",
    Support.NONE: "The data do not support a dose model: these inputs do not tell the doses.",
}


CSV_HEADER = "time,model,output,actual,predicted"


class TextTable(NamedTuple):
    """A table whose cells are ready to show."""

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


def structure(study: Study) -> Iterator[TextTable]:
    """The tables by which the paper chooses its numbers of components."""
    shares = contributions(study)
    kept = f"PCR keeps the fewest components that exceed {paper.MIN_CONTRIBUTION:.0%}"
    yield TextTable(
        "Principal components of the inputs",
        f"{kept}: {study.equations['pcr'].components}." if study.fitted else "",
        ["component", "eigenvalue", "contribution %", "cumulative %"],
        [
            [i, f"{eigenvalue:.4f}", f"{share:.2f}", f"{sum(shares[:i]):.2f}"]
            for i, (eigenvalue, share) in enumerate(zip(study.eigenvalues, shares, strict=True), 1)
        ],
    )
    if study.q2 is not None:
        yield TextTable(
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


def errors(study: Study) -> Iterator[TextTable]:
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
        f"Each of the last {tested:,} rows is predicted from earlier rows only. Every regression "
        "has the same inputs, which include the last doses; last repeats those.",
        study.tested,
    )
    yield _errors(
        "Errors from the inputs alone",
        f"The same rows in {min(tested, forward.STRETCHES_ALONE)} stretches, with no dose seen "
        "within a stretch, as in auto. mean is the mean of the earlier doses.",
        study.inputs_alone,
    )


def _errors(title: str, note: str, comparison: Comparison) -> TextTable:
    return TextTable(
        title,
        note,
        ["dose", "model", "MSE", "RMSE", "MAPE %", "R²", "R² explained"],
        [
            [output, model, *by_output[output]]
            for output in comparison.rows.outputs
            for model, by_output in comparison.metrics.items()
        ],
    )


def _console() -> Console:
    width = None if Console().is_terminal else 10_000  # into a file or a pipe, wrap no line
    return Console(width=width, markup=False, emoji=False, highlight=False)


def show_outlook(outlook: Outlook, *, alone: bool) -> None:
    console = _console()
    console.print(outlook.answer, style="bold")
    console.print(*outlook_lines(outlook), "", sep="\n")
    console.print(MORE if alone else ASIDE, style="dim")


def outlook_lines(outlook: Outlook) -> list[str]:
    return [*outlook.reasons, *(f"Missing: {what}." for what in outlook.missing)]


def assay_summary(study: AssayStudy) -> list[str]:
    rows, (delay, smoothing, memory) = study.tested.rows, study.dynamics
    last, plain, ours = (each[rows.outputs[0]].rmse for each in study.tested.metrics.values())
    width = f"{study.locality.width:.2g} standard deviations" if study.locality else "none"
    return [
        f"The error of pso-pls is {_against(ours, last)} that of the last known result, and "
        f"{_against(ours, plain)} that of plain PLS.",
        f"Its last search chose components: {study.components}; delay: {delay} rows; smoothing: "
        f"{smoothing} rows; results behind the bias: {memory or 1}; locality: {width}.",
        f"Of {len(rows.inputs)} indicators it leans most on: {', '.join(study.telling) or 'none'}.",
    ]


def assay_errors(study: AssayStudy) -> TextTable:
    note = (
        f"Each of the last {len(study.tested.rows):,} results is predicted from the indicators up "
        f"to its row, and from results at least {study.late_rows} rows older."
    )
    table = _errors("Errors of the soft sensor", note, study.tested)
    return table._replace(header=["assay", *table.header[1:]])


def show_assay(study: AssayStudy) -> None:
    console = _console()
    _show(console, assay_errors(study))
    console.print("", *assay_summary(study), sep="\n")


def assay_json(study: AssayStudy) -> str:
    rows = study.tested.rows
    document = {"models": _metrics(study.tested), "verdict": " ".join(assay_summary(study))}
    chosen = study.dynamics._asdict() | {"components": study.components}
    chosen["locality"] = study.locality and study.locality.width
    about = {"rows": len(rows), "inputs": rows.inputs, "outputs": rows.outputs, "chosen": chosen}
    return json.dumps(document | about, indent=2, allow_nan=False)


def show(study: Study, *, aside: bool) -> None:
    """As an `aside` to the outlook, it gives no second verdict."""
    console = _console()
    console.print(summary(study))
    if study.fitted:
        for section in structure(study):
            _show(console, section)
        for model, lines in equations(study).items():
            console.print(f"\n{model}", style="bold")
            console.print(*lines, sep="\n")
    for section in errors(study):
        _show(console, section)
    answer, reasons = conclusion(study)
    console.print("", *reasons, sep="\n")
    if aside:
        console.print(f"For the `paper` strategy only: {answer}")
    else:
        console.print(f"Verdict: {answer}", style="bold")


def _show(console: Console, section: TextTable) -> None:
    first, *others = section.header
    columns = [Column(title, justify="right", no_wrap=True) for title in others]
    table = Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in section.rows:
        table.add_row(*map(cell, row))
    console.print(f"\n{section.title}", style="bold")
    console.print(section.note, style="dim")
    console.print(table)


def study_json(study: Study, outlook: Outlook | None) -> str:
    table, (answer, reasons) = study.table, conclusion(study)
    document: dict[str, Any] = {
        "models": _metrics(study.headline),
        "verdict": " ".join([answer, *reasons]),
        "rows": len(table),
        "inputs": table.inputs,
        "outputs": table.outputs,
        "inputs_alone": _metrics(study.inputs_alone),
        "eigenvalues": study.eigenvalues.tolist(),
        "equations": {
            model: {
                "components": equation.components,
                "intercepts": dict(zip(table.outputs, equation.intercepts, strict=True)),
                "coefficients": {
                    output: dict(zip(table.x_names, slopes, strict=True))
                    for output, slopes in zip(table.outputs, equation.coefficients.T, strict=True)
                },
            }
            for model, equation in study.equations.items()
        },
        "fitness": study.fitness,
    }
    if study.q2 is not None:
        document |= {"q2": study.q2.tolist(), "held_out": _metrics(study.tested)}
    if outlook:
        document["ash_response"] = outlook._asdict()
    return json.dumps(document, indent=2, allow_nan=False)


def write_predictions(comparison: Comparison, path: Path, *, timed: bool) -> None:
    """A history without times has its row numbers in their place."""
    rows = comparison.rows
    if timed:
        times = pl.Series(rows.times * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        times = times.dt.to_string("%Y-%m-%dT%H:%M:%SZ")
    else:
        times = pl.Series(rows.times / rows.row_s + 1).cast(pl.Int64)
    with path.open("wb") as file:
        file.write(f"{CSV_HEADER}\n".encode())
        for model, predicted in comparison.predicted.items():
            for m, output in enumerate(rows.outputs):
                # A spreadsheet would run a name that starts like a formula.
                name = f"'{output}" if output.startswith(tuple("=+-@")) else output
                columns = [times, model, name, rows.y[:, m], predicted[:, m]]
                frame = pl.DataFrame(dict(zip(CSV_HEADER.split(","), columns, strict=True)))
                frame.write_csv(file, include_header=False)


def _metrics(comparison: Comparison) -> dict[str, Any]:
    return {
        model: {output: metrics._asdict() for output, metrics in by_output.items()}
        for model, by_output in comparison.metrics.items()
    }


def conclusion(study: Study) -> tuple[str, list[str]]:
    """The verdict in words, and its reasons."""
    found, tested = verdict(study), len(study.tested.rows)
    reasons = [_reason(study, output, share) for output, share in found.shares.items()]
    if tested < FEW_ROWS:
        reasons.append(f"Only {tested} rows were tested, so this may be luck.")
    return ANSWERS[found.support].format(doses=" and ".join(found.supported)), reasons


def _reason(study: Study, output: str, share: float) -> str:
    last, model = (study.tested.metrics[name][output] for name in ("last", "pso-pls"))
    if model.r2 is None:
        return f"{output}: it never changed in the tested rows, so there is nothing to predict."
    return (
        f"{output}: the inputs alone explain {share:.0%} of its variation on later rows. "
        f"The error of pso-pls is {_against(model.rmse, last.rmse)} that of repeating the "
        "last dose."
    )


def _against(error: float, other: float) -> str:
    change = round(100 * (error / other - 1)) if other else 0
    return f"{abs(change)}% {'above' if change > 0 else 'below'}" if change else "the same as"
