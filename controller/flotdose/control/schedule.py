"""When to search again. Counted in rows, so that an outage brings no search closer."""

from flotdose.control.settings import Learning

MIN_ROWS = 30
"""Fewer new rows than this cannot tell a better model from a lucky one."""
DRIFT_SPEEDUP = 3


def interval_rows(rows_seen: int, learning: Learning, row_s: float) -> float:
    """A young window is searched each time that it has grown by half."""
    scheduled = learning.reoptimise_s / row_s
    return max(MIN_ROWS, min(scheduled, rows_seen / 3))


def is_due(
    rows_seen: int, new_rows: float, learning: Learning, row_s: float, *, drifted: bool
) -> str:
    """What calls for a search now, or nothing. Before any search `new_rows` is infinite."""
    if min(rows_seen, new_rows) < MIN_ROWS:
        return ""
    interval = interval_rows(rows_seen, learning, row_s)
    if new_rows >= interval:
        return "schedule" if new_rows <= rows_seen else "start"
    return "drift" if drifted and new_rows >= interval / DRIFT_SPEEDUP else ""
