"""Whole commands on a history of one-minute rows, from the start of Python to its exit."""

import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import xlsxwriter

from tests.benchmarks.figure import Figure

YEAR_ROWS = 525_600
MEANS = {
    "feed_concentration": 80,
    "feed_flow": 900,
    "makeup_water": 90,
    "clean_ash": 10.5,
    "tailings_ash": 55,
    "frother": 130,
    "collector": 1000,
}
FLOTDOSE = ["-m", "flotdose_adapters.cli"]
# A child starts with its parent's peak, so a small parent stands between.
PEAK_MB = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def measure() -> Iterator[Figure]:
    year = _history()
    with TemporaryDirectory() as folder:
        wide, tenth, german, long = (Path(folder, f"{number}.csv") for number in range(4))
        year.write_csv(wide, datetime_format="%F %T")
        year.head(YEAR_ROWS // 10).write_csv(tenth, datetime_format="%F %T")
        year.write_csv(german, datetime_format="%d.%m.%Y %T", separator=";", decimal_comma=True)
        year.unpivot(index="time").sort("time").write_csv(long, datetime_format="%F %T")

        for form, path, arguments, reach in (
            ("wide CSV", wide, "", "≤ 2 s"),
            ("day first, decimal commas", german, "separator=';', decimal_comma=True", "≤ 2 s"),
            ("long CSV, 3.7 million rows", long, "", ""),
        ):
            ours_s = _seconds(*FLOTDOSE, "inspect", str(path), "--json")
            bare = (
                f"import polars; polars.read_csv({str(path)!r}, try_parse_dates=True, {arguments})"
            )
            bare_s = _seconds("-c", bare)
            yield Figure(
                f"`inspect`, a year of 7 signals: {form}",
                f"{ours_s:.2f} s",
                f"bare polars, told the format: {bare_s:.2f} s",
                f"{ours_s / bare_s:.1f}× the time",
                reach,
            )
        yield from _other_forms(year, Path(folder))
        for command in (["inspect"], ["init", "--clean-ash", "10.5"]):
            small_s, large_s = (_seconds(*FLOTDOSE, *command, str(path)) for path in (tenth, wide))
            yield Figure(
                f"`{command[0]}`, 365 days",
                f"{large_s:.2f} s",
                f"a tenth of the rows: {small_s:.2f} s",
                f"{large_s / small_s:.1f}× the time",
                "≤ 10×",
            )


def _other_forms(year: pl.DataFrame, folder: Path) -> Iterator[Figure]:
    days = [folder / f"day{number:03}.csv" for number in range(365)]
    for path, day in zip(days, year.iter_slices(1440), strict=True):
        day.write_csv(path, datetime_format="%F %T")
    book = folder / "year.xlsx"
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(book, options) as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate([year.columns, *year.rows()]):
            sheet.write_row(number, 0, row)
    for form, paths, bare in (
        ("365 daily files", days, f"read_csv('{folder}/day*.csv', try_parse_dates=True)"),
        ("a workbook", [book], f"read_excel('{book}')"),
    ):
        ours_s = _seconds(*FLOTDOSE, "inspect", *map(str, paths), "--json")
        bare_s = _seconds("-c", f"import polars; polars.{bare}")
        yield Figure(
            f"`inspect`, a year of 7 signals: {form}",
            f"{ours_s:.2f} s",
            f"bare polars: {bare_s:.2f} s",
            f"{ours_s / bare_s:.1f}× the time",
            "≤ 2 s",
        )
    large = folder / "large.csv"
    with large.open("w") as file:
        for number in range(11):
            later = year.with_columns(pl.col("time") + timedelta(days=365 * number))
            later.write_csv(file, datetime_format="%F %T", include_header=not number)
    size_mb = large.stat().st_size / 1e6
    peak_mb = float(_run("-c", PEAK_MB, *FLOTDOSE, "inspect", str(large)))
    yield Figure(
        "`inspect`, peak memory on 11 years",
        f"{peak_mb:.0f} MB",
        f"the file: {size_mb:.0f} MB",
        f"{peak_mb / size_mb:.1f}× its size",
        "≤ 6×",
    )


def _history() -> pl.DataFrame:
    random = np.random.default_rng(0)
    times = pl.Series(1_767_225_600_000 + 60_000 * np.arange(YEAR_ROWS)).cast(pl.Datetime("ms"))
    values = {name: random.normal(m, m / 20, YEAR_ROWS).round(2) for name, m in MEANS.items()}
    return pl.DataFrame({"time": times, **values})


def _seconds(*arguments: str) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        _run(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def _run(*arguments: str) -> bytes:
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout
