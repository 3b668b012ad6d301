"""Months of service, and sudden deaths."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.figure import Figure
from tests.journal.endurance import Usage, endure, kill_repeatedly

DAYS = (1, 15, 31, 60, 90)


def measure():
    with TemporaryDirectory() as folder:
        usage = asyncio.run(endure(Path(folder), DAYS[-1], journal__retention_days=30))
    for name in Usage._fields:
        ours = ", ".join(f"{getattr(usage[day - 1], name):.3g}" for day in DAYS)
        reach = "bounded by 30 days' retention" if name == "journal_mb" else "flat after day 1"
        yield Figure(f"{name} after days {DAYS}", ours, "", "", reach)

    with TemporaryDirectory() as folder:
        kills = kill_repeatedly(Path(folder), 200)
    work = f"200 kills, {kills.mid_write} of them within a write"
    lost = f"{kills.rows_lost} of {kills.rows_committed} committed rows lost"
    yield Figure(work, f"{lost}; worst bump {kills.worst_bump:.2%}", "", "", "none lost")
