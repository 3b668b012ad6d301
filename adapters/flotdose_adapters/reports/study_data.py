"""A study for other programs: its figures as JSON, and its predictions as CSV."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from flotdose.study.result import Comparison, Study
from flotdose.study.verdict import verdict

CSV_HEADER = "time,model,output,actual,predicted"


def as_json(study: Study) -> str:
    table, (answer, reasons) = study.table, verdict(study)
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
