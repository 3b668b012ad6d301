"""Each signal's screening and each pump's limits are proposed from how they behaved."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flotdose.intake.feed import no_coal
from flotdose.settings import units
from flotdose.settings.signals import (
    COLLECTOR,
    FEED_CONCENTRATION,
    FEED_FLOW,
    FROTHER,
    LAB_DELAY_S,
    LAB_PERIOD_S,
    LONGEST_SPAN_S,
    MAKEUP_WATER,
    Reagent,
    role_by_name,
)
from flotdose_adapters.history.series import Floats, Results, step_s

SPIKE_ROWS = 2
STOP_SHARE = 0.15  # of the usual flow or concentration
ROOM = 3  # doses may go to a third of the usual, or to three times it
COLLECTOR_ROOM = 5  # oxidised coal needs several times the collector
CHANGE_PER_MIN = 0.1  # of the usual dose


# For 18 to 150 t/h of solids: the pump gives the top of the band at the most feed.
WITHOUT_HISTORY = {
    FROTHER: {
        "unit": "mL/min",
        "max": 750,
        "max_change_per_min": 25,
        "min_gpt": 25,
        "max_gpt": 250,
        "recipe_gpt": 90,
    },
    COLLECTOR: {
        "unit": "mL/min",
        "max": 9000,
        "max_change_per_min": 200,
        "min_gpt": 200,
        "max_gpt": 3000,
        "recipe_gpt": 700,
    },
}


def rounded(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")


def usual_range(values: Floats) -> tuple[float, float, float]:
    """Low, middle and high. Wild values are dropped first, since they may fill a percentile."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    reach = max(5 * (high - low), abs(middle) / 2) or np.inf
    low, high = np.quantile(values[np.abs(values - middle) <= reach], [0.01, 0.99])
    return float(low), float(middle), float(high)


def stop_thresholds(rows: Mapping[str, Floats]) -> dict[str, float]:
    """Each feed meter's reading below which no coal comes."""
    thresholds: dict[str, float] = {}
    for name in (FEED_FLOW, FEED_CONCENTRATION):  # A stopped pipe reads any density.
        stopped = np.bool_(no_coal(rows, thresholds))
        if name in rows and len(fed := rows[name][(rows[name] > 0) & ~stopped]):
            high = np.quantile(fed, 0.9)  # A plant may stand for most of its history.
            thresholds[name] = STOP_SHARE * float(np.median(fed[fed > high / 4]))
    return thresholds


def gauge(name: str, values: Floats, row_s: float) -> dict[str, Any]:
    low, middle, high = usual_range(values[values > 0] if name == FEED_CONCENTRATION else values)
    span = max(high - low, abs(middle) / 2) or 1.0
    if name == FEED_CONCENTRATION:  # a thinner feed is a flush, or the meter has failed
        least, most = low / 5, 3 * high
    elif name in (FEED_FLOW, MAKEUP_WATER) and high > 0:  # a shut line reads a little below zero
        least, most = -0.1 * high, 3 * high
    else:
        least, most = low - 2.5 * span, high + 2.5 * span
        least = max(least, -0.1 * most) if low >= 0 else least
    still_s = np.diff(np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan))) * row_s
    floor = max(span, high) if name == MAKEUP_WATER else span
    return {
        **_screen(values, least, most, floor, smooth=row_s <= 600),
        "flat_s": max(1800, 3 * float(np.quantile(still_s, 0.95, method="lower"))),
    }


def ash(values: Floats) -> dict[str, Any]:
    """A slipped decimal point lands outside the range."""
    low, middle, high = usual_range(values)
    return _screen(values, max(low / 3, middle / 6), min(2.5 * high, 6 * middle, 100), 0.3 * middle)


def timing(found: Results, stamped_at_sampling: bool, span_s: float) -> dict[str, Any]:
    """An assay is stale once about three results in a row have failed to come.

    A delay that the stamps already include stays at 0, and the model finds it. Only a lab's
    results get a span.
    """
    delays = (found.stamps - found.sampled)[np.isfinite(found.sampled)]
    period_s = step_s(found.stamps) or 3600
    delay_s = LAB_DELAY_S if stamped_at_sampling and period_s > LAB_PERIOD_S else 0
    if len(delays):
        delay_s = max(0, round(np.median(delays) / 60) * 60)
    stale_s = 3 * max(period_s, step_s(found.stamps, 0.75)) + 1.5 * delay_s
    keys = {"assay": True, "delay_s": delay_s, "stale_s": max(1800, 300 * np.ceil(stale_s / 300))}
    return keys | ({"span_s": min(span_s, LONGEST_SPAN_S)} if period_s > LAB_PERIOD_S else {})


def _screen(
    values: Floats, least: float, most: float, floor: float, smooth: bool = True
) -> dict[str, Any]:
    """A spike is larger than the noise, and than any step that lasted."""
    values = values[(values >= least) & (values <= most)]
    window = 2 * SPIKE_ROWS + 1
    steps = [floor]
    if len(values) > window:
        lasting = np.median(sliding_window_view(values, window), axis=1) if smooth else values
        noise_sd = np.quantile(np.abs(np.diff(values)), 0.9) / 1.645
        steps += [5 * noise_sd, 1.5 * np.abs(np.diff(lasting)).max()]
    return {"min": rounded(least), "max": rounded(most), "max_step": rounded(max(steps))}


def reagent_limits(name: str, unit: str, doses: Floats, solids_tph: Floats) -> dict[str, Any]:
    """`doses` are those above zero while the feed ran. Unknown solids, NaN, give no g/t band."""
    _, usual, high = usual_range(doses)
    room = COLLECTOR_ROOM if role_by_name(name) == COLLECTOR else ROOM
    limits: dict[str, Any] = {
        "unit": unit,
        "min": 0,
        "max": rounded(max(room * usual, 1.5 * high)),
        "max_change_per_min": rounded(CHANGE_PER_MIN * usual),
    }
    fed = solids_tph > 0
    if (grams_per_hour := units.grams_per_hour(Reagent(**limits))) and np.any(fed):
        low, usual, high = usual_range(doses[fed] * grams_per_hour / solids_tph[fed])
        limits["min_gpt"] = rounded(min(usual / ROOM, low))
        limits["max_gpt"] = rounded(max(room * usual, high))
        limits["recipe_gpt"] = rounded(usual, 3)
    return limits
