"""The banks' statuses become Prometheus metrics. A value that is not live has no sample."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from flotdose.alarms import Severity
from flotdose.control.modes import Mode
from flotdose.intake.feed import FeedState
from flotdose.settings.signals import CLEAN_ASH
from flotdose_adapters.dashboard.banks import Status

GAUGES = {
    "up": "1 while the bank's service answers and its cycle runs.",
    "mode": "1 for the mode that it is in.",
    "feed_state": "1 for the state that the feed is in.",
    "link_up": "1 while the link is connected.",
    "alarms": "How many alarms are raised.",
    "alarm": "1 for each raised alarm.",
    "clean_ash_percent": "The last result for clean ash, while it is current.",
    "ash_target_percent": "The clean ash to hold.",
    "ash_tolerance_percent": "Ash within this many points of the target is in spec.",
    "predicted_ash_percent": "The clean ash that is expected one dead time from now.",
    "soft_ash_percent": "The soft sensor's estimate of clean ash.",
    "soft_ash_sd_percent": "The standard deviation of that estimate's error.",
    "yield_percent": "The yield of clean coal.",
    "input": "Each input in its own unit, while it is current.",
    "input_age_seconds": "The age of each input's last good value.",
    "dose": "The dose in use, in its own unit.",
    "dose_setpoint": "The setpoint that is sent.",
    "dose_advised": "The dose that is advised.",
    "dose_flow": "The measured reagent flow.",
    "tank_left_seconds": "How long the reagent's tank will last, at the recent rate.",
    "dose_grams_per_tonne": "The dose in use, for a tonne of dry solids.",
    "dose_part": "The parts that add up to the setpoint or, in advise, to the advice.",
    "model_version": "It advances when a search replaces a model.",
    "cycle_late_seconds": "How late the last cycle began.",
}
_OF_STATUS = {
    "ash_target_percent": "target",
    "ash_tolerance_percent": "tolerance",
    "predicted_ash_percent": "predicted_ash",
    "soft_ash_percent": "soft_ash",
    "soft_ash_sd_percent": "soft_ash_sd",
    "yield_percent": "yield_pct",
    "model_version": "model_version",
    "cycle_late_seconds": "late_s",
}
_OF_DOSE = {
    "dose": "in_use",
    "dose_setpoint": "setpoint",
    "dose_advised": "advised",
    "dose_flow": "flow",
}

Sample = tuple[str, dict[str, str], float | None]


def exposition(statuses: Mapping[str, Status]) -> bytes:
    return generate_latest(_Banks(statuses))


class _Banks(Collector):
    def __init__(self, statuses: Mapping[str, Status]) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[GaugeMetricFamily]:
        samples = defaultdict(list)
        for bank, status in self._statuses.items():
            for name, labels, value in _samples(status):
                if value is not None:
                    samples[name].append(({"bank": bank, **labels}, value))
        for name in filter(samples.get, GAUGES):
            family = GaugeMetricFamily(f"flotdose_{name}", GAUGES[name])
            for labels, value in samples[name]:
                family.add_sample(family.name, labels, value)
            yield family


def _samples(status: Status) -> Iterator[Sample]:
    yield "up", {}, status["live"]
    if status["live"]:
        yield from ((name, {}, status[key]) for name, key in _OF_STATUS.items())
        yield from _states(status)
        yield from _inputs(status)
        yield from _doses(status)


def _states(status: Status) -> Iterator[Sample]:
    for mode in map(str, Mode):
        yield "mode", {"mode": mode}, mode == status["mode"]
    for state in map(str, FeedState):
        yield "feed_state", {"state": state}, state == status["feed"]
    for link, state in status["links"].items():
        yield "link_up", {"link": link}, state == "up"
    counts = Counter(alarm["severity"] for alarm in status["alarms"])
    for severity in (each.name.lower() for each in Severity):
        yield "alarms", {"severity": severity}, counts[severity]
    for alarm in status["alarms"]:
        yield "alarm", {key: alarm[key] for key in ("alarm", "severity", "subject")}, 1


def _inputs(status: Status) -> Iterator[Sample]:
    for name, each in status["inputs"].items():
        value = None if name in status["not_current"] else each["value"]
        yield "input", {"signal": name, "unit": each["unit"]}, value
        yield "input_age_seconds", {"signal": name}, each["age_s"]
        if name == CLEAN_ASH:
            yield "clean_ash_percent", {}, value


def _doses(status: Status) -> Iterator[Sample]:
    for reagent, dose in status["doses"].items():
        labels = {"reagent": reagent, "unit": dose["unit"]}
        yield from ((name, labels, dose[key]) for name, key in _OF_DOSE.items())
        yield (
            "tank_left_seconds",
            {"reagent": reagent},
            dose["tank_hours"] and 3600 * dose["tank_hours"],
        )
        yield "dose_grams_per_tonne", {"reagent": reagent}, dose["gpt"]
        for part, value in (dose["explanation"] or {}).get("parts", {}).items():
            yield "dose_part", {**labels, "part": part}, value
