"""Values come only when they change, so we know them only while no message since the birth is lost.

Times here are seconds on a monotonic clock.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from flotdose_adapters.links.sparkplug import payloads
from flotdose_adapters.links.sparkplug.config import Source
from flotdose_adapters.translation import Text

SEQ_WRAP = 256
ASK_S, ASK_AT_MOST_S = 2.0, 30.0
"""The pause between rebirth requests doubles while they do not help, as each is work for all."""
UNHEARD = Text(
    "no birth has come. Check the names, that the node and its primary host are "
    "online, and that we may publish a rebirth request"
)


@dataclass
class Metric:
    """A birth declares a metric, and data messages change it."""

    datatype: int
    field: str
    alias: int | None
    read_only: bool
    is_member: bool
    value: object = None
    quality: object = None

    def update(self, message: Any) -> None:
        """Nodes leave the quality out when it is Good. Only a new value makes a Bad one Good."""
        quality = payloads.property_of(message, "Quality")
        if message.is_null or message.WhichOneof("value"):
            self.value, self.quality = payloads.value_of(message, self.datatype), quality
        elif quality not in (None, payloads.GOOD):
            self.quality = quality


class EdgeNode:
    """One edge node's session, with the metrics that are `wanted`, by device."""

    def __init__(
        self, wanted: Mapping[str, Collection[str]], reorder_s: float, max_age_s: float
    ) -> None:
        self._wanted, self._reorder_s, self._max_age_s = wanted, reorder_s, max_age_s
        self.devices: dict[str, dict[str, Metric]] = {}
        """Those of the wanted that are born. The node's own metrics are under the empty name."""
        self.trouble: str = UNHEARD
        """Why it has no session that we know. Empty while it has one."""
        self.is_dead = False
        """Whether its session has certainly ended."""
        self.nameless: set[str] = set()
        """The devices whose birth gave some metrics only an alias."""
        self._aliases: dict[str, dict[int, str]] = {}
        """By device. A metric that is not wanted has the empty name."""
        self._erred = False
        """Whether it broke the protocol in its last session, which a rebirth may not mend."""
        self._bd_seq: object = None
        self._next_seq = 0
        self._early: dict[int, tuple[Source, str, Any]] = {}
        self._gap_since = math.inf
        self._clock_lead_s = -math.inf
        """How far ahead of our clock its least delayed message was stamped."""
        self._asked_at, self._pause_s = -math.inf, ASK_S

    @property
    def in_step(self) -> bool:
        return not (self.trouble or self._early)

    def forget(self, why: str) -> None:
        """What we knew may be out of date, and only a birth can help."""
        self.trouble, self.devices, self._early, self._gap_since = why, {}, {}, math.inf

    def reset(self) -> None:
        """We have a new connection to the broker."""
        self.forget(UNHEARD)
        self._bd_seq, self._pause_s = None, ASK_S

    def needs_asking(self, now: float) -> bool:
        """Whether to request a rebirth now."""
        if now - self._gap_since >= self._reorder_s:
            self.forget(Text("a message was lost, and no rebirth has followed. Check the network"))
        if not self.trouble or now - self._asked_at < self._pause_s:
            return False
        is_repeat = now - self._asked_at < 2 * ASK_AT_MOST_S
        self._pause_s = min(2 * self._pause_s, ASK_AT_MOST_S) if is_repeat else ASK_S
        self._asked_at = now
        return True

    def receive(self, source: Source, verb: str, payload: Any, now: float) -> set[tuple[str, str]]:
        """Returns the device and name of each metric that has news."""
        if (source.device, verb) == ("", "DEATH"):
            # Another bdSeq is an earlier session's late will, or a node that numbers its will
            # wrongly. Only a rebirth can tell.
            self.is_dead = (
                None in (bd_seq := _bd_seq(payload), self._bd_seq) or bd_seq == self._bd_seq
            )
            self.forget(Text("it is offline: its death has come. Check the node and its network"))
            self._pause_s = ASK_S
            return set()
        if (source.device, verb) == ("", "BIRTH"):
            self._begin(payload)
        if self.trouble:
            return set()
        seq = payload.seq % SEQ_WRAP if payload.HasField("seq") else self._next_seq
        if (seq - self._next_seq) % SEQ_WRAP >= SEQ_WRAP // 2:
            self._err(Text("its seq has gone back. Check that no two nodes have this name"))
            return set()
        self._early[seq], news = (source, verb, payload), set()
        while message := self._early.pop(self._next_seq, None):
            self._next_seq, self._gap_since = (self._next_seq + 1) % SEQ_WRAP, math.inf
            news |= self._apply(*message, now)
        self._gap_since = min(self._gap_since, now) if self._early else math.inf
        return set() if self.trouble else news

    def named(self, device: str, payload: Any) -> Iterator[tuple[str, Any]]:
        """The live messages about a device's metrics, each with its name, even if it has none."""
        every = payloads.walk(payload, self._aliases.get(device, {}))
        return ((name, metric) for name, metric in every if not metric.is_historical)

    def _err(self, why: str) -> None:
        self.forget(why)
        self._erred = True

    def _begin(self, birth: Any) -> None:
        self.forget("")
        bd_seq = _bd_seq(birth)
        if bd_seq != self._bd_seq or not self._erred:
            self._pause_s = ASK_S
        self.is_dead = self._erred = False
        self._bd_seq, self._next_seq, self._clock_lead_s = bd_seq, birth.seq % SEQ_WRAP, -math.inf

    def _apply(self, source: Source, verb: str, payload: Any, now: float) -> set[tuple[str, str]]:
        device = source.device
        if verb == "DEATH":
            self.devices.pop(device, None)
        elif verb == "BIRTH" and device in self._wanted:
            self._declare(device, payload)
        if verb == "DEATH" or device not in self._wanted:
            return set()
        metrics = self.devices.get(device, {})
        if device not in self.devices and any(not each.is_historical for each in payload.metrics):
            self._err(Text("data came without a birth, and no rebirth has followed"))
        elif device in self.devices and any(self._is_unknown(device, m) for m in payload.metrics):
            self._err(Text("data came by an alias that its birth did not declare"))
        news = [each for each in self.named(device, payload) if each[0] in metrics]
        if news and payload.timestamp:
            lead_s = payload.timestamp / 1000 - now
            self._clock_lead_s = max(self._clock_lead_s, lead_s)
            if (late_s := self._clock_lead_s - lead_s) > self._max_age_s:
                self.forget(
                    Text(
                        "a message came {late_s:.0f} s late, or its clock was set back",
                        late_s=late_s,
                    )
                )
        for name, message in news:
            metrics[name].update(message)
        return {(device, name) for name, _ in news}

    def _is_unknown(self, device: str, metric: Any) -> bool:
        by_alias = metric.HasField("alias") and not (metric.name or metric.is_historical)
        return by_alias and metric.alias not in self._aliases[device]

    def _declare(self, device: str, birth: Any) -> None:
        """An alias holds for one birth."""
        wanted, outermost = self._wanted[device], {metric.name for metric in birth.metrics}
        metrics, aliases = {}, {each.alias: "" for each in birth.metrics if each.HasField("alias")}
        self.nameless = self.nameless - {device} | ({device} if "" in outermost else set())
        for name, message in payloads.walk(birth, {}):
            alias = message.alias if message.HasField("alias") else None
            if alias is not None:
                aliases[alias] = name * (name in wanted or message.HasField("template_value"))
            if name in wanted:
                metrics[name] = Metric(
                    message.datatype,
                    payloads.field_of(message),
                    alias,
                    read_only=payloads.property_of(message, "readOnly") is True,
                    is_member=name not in outermost,
                )
        self.devices[device], self._aliases[device] = metrics, aliases


def _bd_seq(payload: Any) -> object:
    found = (metric for metric in payload.metrics if metric.name == payloads.BD_SEQ)
    return next((payloads.value_of(metric, payloads.UINT32) for metric in found), None)
