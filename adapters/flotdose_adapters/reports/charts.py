"""Trends are drawn here for the dashboard and the reports, in per cent of a chart's size."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from flotdose.settings.signals import CLEAN_ASH, CLEAN_ASH_LAB, CLEAN_SOLIDS, FEED_ASH, TAILINGS_ASH
from flotdose_adapters.journal.trend import LOAD, Floats, Steps, Trend
from flotdose_adapters.times import local
from flotdose_adapters.translation import label, tr

MOST_DOTS = 800
"""A month of hourly results fits. More would be a smear, so each step's range is drawn."""
MOST_TIME_TICKS = 6
TICKS_MIN = (10, 15, 60, 120, 360, 720, 1440, 2880, 7200)
LEAST_RANGE = 0.05
"""A chart spans at least this share of its values, so that noise does not look like an upset."""

Tick = tuple[float, str]


class Series(NamedTuple):
    """One line of a chart. Its `style` is a class in the style sheet, and a NaN is a gap."""

    style: str
    name: str
    time: Floats
    values: Floats
    dots: bool = False


class Drawn(NamedTuple):
    """A series as an SVG path. A dot is a stroke of no length, with a round or square cap."""

    style: str
    name: str
    path: str
    dots: bool


class Chart(NamedTuple):
    """One panel of the trends."""

    title: str
    ticks: list[Tick]
    series: list[Drawn]
    band: str
    """The path of the area that is in spec."""


class Figure(NamedTuple):
    """All that charts.html needs."""

    steps: Steps
    charts: list[Chart]
    time_ticks: list[Tick]
    auto: str | None


def figure(steps: Steps, charts: Iterable[Chart], auto: str | None = None) -> Figure:
    return Figure(steps, [*charts], _time_ticks(steps), auto)


def of_journal(trend: Trend) -> Figure:
    return figure(trend, _charts(trend), _auto_path(trend))


def _charts(trend: Trend) -> Iterator[Chart]:
    settings, time, estimates = trend.settings, trend.time, trend.estimates()
    rows, advice = trend.rows(), trend.advice()
    if CLEAN_ASH in settings.signals:
        target = trend.decisions()["target"]
        series = [
            Series("target", tr("target"), time, target),
            Series("measured", tr("measured"), *trend.samples(CLEAN_ASH), dots=True),
            Series("soft", tr("soft sensor"), time, estimates["soft_ash"]),
            Series("estimate", tr("estimate"), time, estimates["predicted_ash"]),
            Series("lab", tr("lab"), *trend.samples(CLEAN_ASH_LAB), dots=True),
        ]
        tolerance = trend.tolerance()
        yield chart(
            trend, f"{label(CLEAN_ASH)}, %", series, (target - tolerance, target + tolerance)
        )
    for name, reagent in settings.reagents.items():
        series = [
            Series("line", tr("in use"), time, rows[name]),
            Series("soft", tr("advised"), time, advice[name]),
        ]
        yield chart(trend, f"{label(name)}, {reagent.unit}", series)
    if np.isfinite(estimates["yield_pct"]).any():
        title = f"{tr('Yield')}, %"
        if not (CLEAN_SOLIDS in settings.signals or len(trend.samples(FEED_ASH)[0])):
            title = tr("Yield, %: only its changes are known, as feed ash is not")
        yield chart(trend, title, [Series("line", "", time, estimates["yield_pct"])])
    tailings = Series("measured", "", *trend.samples(TAILINGS_ASH), dots=True)
    if TAILINGS_ASH in settings.signals or len(tailings.time):
        yield chart(trend, f"{label(TAILINGS_ASH)}, %", [tailings])
    if settings.solids().in_tph:
        yield chart(trend, f"{tr('Dry solids')}, t/h", [Series("line", "", time, rows[LOAD])])


def _auto_path(trend: Trend) -> str:
    """A strip that is filled where the service dosed."""
    top = np.where(trend.decisions()["auto"] >= 0.5, 0.0, np.nan)
    return _area(trend, top, top + 100)


def _time_ticks(trend: Steps) -> list[Tick]:
    """At round times of this computer's day."""
    span_min = round((trend.end - trend.start) / 60)
    whole_days = 1440 * math.ceil(span_min / 1440 / MOST_TIME_TICKS)
    step = next((step for step in TICKS_MIN if span_min / step <= MOST_TIME_TICKS), whole_days)
    midnight = datetime.fromisoformat(local(trend.end, "%Y-%m-%d"))
    steps = range(-MOST_TIME_TICKS - 1, 1440 // step + 1)
    times = np.array([(midnight + timedelta(minutes=n * step)).timestamp() for n in steps])
    form = "%H:%M" if step < 1440 else "%m-%d"
    ticks = zip(_across(trend, times), times, strict=True)
    return [(x, local(time, form)) for x, time in ticks if 0 <= x <= 100]


def chart(
    trend: Steps, title: str, series: Sequence[Series], band: tuple[Floats, ...] = ()
) -> Chart:
    series = [each for each in series if np.isfinite(each.values).any()]
    if not series:
        return Chart(title, [], [], "")
    ticks = _round_values(np.concatenate([*band, *(each.values for each in series)]))

    def down(values: Floats) -> Floats:
        heights: Floats = 100 * (ticks[-1] - values) / (ticks[-1] - ticks[0])
        return heights

    drawn = [_drawn(trend, each._replace(values=down(each.values))) for each in series]
    labels = [(y, f"{value:g}") for y, value in zip(down(ticks), ticks, strict=True)]
    return Chart(title, labels, drawn, _area(trend, *map(down, band)) if band else "")


def _round_values(values: Floats) -> Floats:
    """Three to six multiples of 1, 2 or 5 times a power of ten, which enclose the values."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    lacking = max(0, (LEAST_RANGE * max(abs(low), abs(high)) or 1) - (high - low))
    low, high = max(low - lacking / 2, min(low, 0)), high + lacking / 2
    power = 10 ** math.floor(math.log10((high - low) / 4))
    step = next(n * power for n in (1, 2, 5, 10) if (high - low) / 4 <= n * power)
    ticks: Floats = step * np.arange(math.floor(low / step), math.ceil(high / step) + 1.0)
    return ticks


def _across(trend: Steps, times: Floats) -> Floats:
    return 100 * (times - trend.start) / (trend.end - trend.start)


def _runs(values: Floats) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False))
    return (slice(*pair) for pair in edges.reshape(-1, 2))


def _points(x: Floats, y: Floats) -> list[str]:
    return [f"{a:.2f} {b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]


def _drawn(steps: Steps, series: Series) -> Drawn:
    style, name, time, y, dots = series
    if dots and len(y) > MOST_DOTS:
        places, starts = np.unique(time // steps.step_s, return_index=True)
        x = _across(steps, (places + 0.5) * steps.step_s)
        tops, ends = _points(x, np.minimum.reduceat(y, starts)), np.maximum.reduceat(y, starts)
        path = "".join(f"M{top}V{end:.1f}" for top, end in zip(tops, ends, strict=True))
        return Drawn(f"{style} range", name and tr("{results}: range", results=name), path, dots)
    points = _points(_across(steps, time), y)
    strokes = points if dots else (" ".join(points[run]) for run in _runs(y))
    style += " many" * (dots and len(y) > 100)
    return Drawn(style, name, "".join(f"M{stroke}h0" for stroke in strokes), dots)


def _area(trend: Steps, one: Floats, other: Floats) -> str:
    """Each step is covered from its start to its end."""
    x = _across(trend, (trend.time[:, None] + np.array([-0.5, 0.5]) * trend.step_s).ravel())
    one, other = one.repeat(2), other.repeat(2)
    # Only the corners of a level stretch need a point.
    corners = (np.diff(one, prepend=np.nan) != 0) | (np.diff(one, append=np.nan) != 0)
    x, one, other = x[corners], one[corners], other[corners]
    there, back = _points(x, one), _points(x, other)
    return "".join(f"M{' '.join(there[run] + back[run][::-1])}z" for run in _runs(one))
