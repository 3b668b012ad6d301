"""The configured shifts are placed on the calendar, by this computer's clock."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise

from flotdose.settings.schema import Settings


def shifts_on(day: date, settings: Settings) -> dict[str, tuple[float, float]]:
    """The start and end of each shift that starts on this day, by its time of day."""
    starts = settings.shifts.starts
    moments = [datetime.combine(day, time.fromisoformat(start)) for start in starts]
    edges = [moment.timestamp() for moment in (*moments, moments[0] + timedelta(days=1))]
    return dict(zip(starts, pairwise(edges), strict=True))


def shifts_between(first: float, last: float, settings: Settings) -> list[tuple[float, float]]:
    """From the shift that holds the first time to the one that holds the last."""
    start, end = (date.fromtimestamp(each).toordinal() for each in (first, last))  # noqa: DTZ012
    days = (shifts_on(date.fromordinal(n), settings) for n in range(start - 1, end + 1))
    return [each for day in days for each in day.values() if each[1] > first and each[0] <= last]
