"""What the journal forgets."""

import math

from flotdose.control.settings import Settings
from flotdose.control.window import Row
from flotdose_adapters.journal.database import MANUAL, Database
from flotdose_adapters.journal.records import Alarmed, Assayed, Configured, Decided, Modelled


def prune(database: Database, settings: Settings, retention_days: float) -> None:
    """Delete what is past retention, except what a restart needs."""
    retention_s = retention_days * 86400
    # Old by the count of rows as well as by the calendar: a wrong clock must not empty the file.
    horizon = min(
        database.nth_newest(Row, 1) - retention_s,
        database.nth_newest(Row, math.ceil(retention_s / settings.control.row_s)),
    )
    window = settings.learning.window_rows
    for kind in (Decided, Alarmed, Modelled, Configured):
        database.delete(kind, min(horizon, database.nth_newest(kind, 1)))
    database.delete(Assayed, min(horizon, database.nth_newest(Assayed, window)))
    horizon = min(horizon, database.nth_newest(Row, window))
    database.delete(Row, horizon, f"NOT ({MANUAL})")
    database.delete(Row, min(horizon, database.nth_newest(Row, window, where=MANUAL)))
