"""The link polls each unit in turn, so one that is away costs only its own tags."""

import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager

from flotdose.settings.tags import HEARTBEAT, Tag
from flotdose_adapters.links.base import BaseLink, Browsed, NearMisses
from flotdose_adapters.links.modbus import registers
from flotdose_adapters.links.modbus.browse import browse
from flotdose_adapters.links.modbus.config import ModbusConfig
from flotdose_adapters.links.modbus.connection import (
    BAD_VALUE,
    NO_ADDRESS,
    NO_FUNCTION,
    Connection,
    Refusal,
    Silence,
)
from flotdose_adapters.links.modbus.registers import Place
from flotdose_adapters.links.modbus.scanner import Scanner
from flotdose_adapters.links.values import from_plant
from flotdose_adapters.translation import Text, text_of

AWAY_S = 1.5
"""A unit that is away is left alone for this long, as asking it holds the others up."""
SHIFTS = {0: "", -1: "an address one lower", 1: "an address one higher"}


class ModbusLink(BaseLink[ModbusConfig]):
    """The Modbus link. Reading the tags that it writes proves their unit and address."""

    _connection: Connection

    def __init__(self, name: str, config: ModbusConfig, tags: Sequence[Tag]) -> None:
        super().__init__(name, config, tags, config.poll_s)
        self._places = {tag.name: config.wire(tag.name).place for tag in tags}
        self._units: dict[int, dict[Place, list[str]]] = defaultdict(dict)
        for tag, place in self._places.items():
            self._units[place.unit].setdefault(place, []).append(tag)
        self._scanners: dict[int, Scanner] = {}
        self._away: dict[int, tuple[Exception, float]] = {}
        """Why each such unit is, and when to ask it again."""

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[None]:
        self._connection = connection = Connection(self.config)
        self._scanners = {
            unit: Scanner(connection, places, self.config.max_gap)
            for unit, places in self._units.items()
        }
        self._away = {}
        async with connection.opened():
            yield

    async def _poll(self) -> None:
        for unit, places in self._units.items():
            if unit in self._away and time.monotonic() < self._away[unit][1]:
                continue
            try:
                async for place, result in self._scanners[unit].scan():
                    self._away.pop(unit, None)
                    for name in places[place]:
                        self._take(name, result)
            except (Silence, Refusal) as error:
                self._away[unit] = error, time.monotonic() + AWAY_S
                for names in places.values():
                    for name in names:
                        self._lose(name, text_of(error))
        errors = [error for error, _ in self._away.values()]
        all_away = bool(errors) and len(errors) == len(self._units)
        if all_away and all(isinstance(error, Silence) for error in errors):
            raise errors[0]
        self._cut_off(text_of(errors[0]) if all_away else None)

    def _take(self, name: str, result: float | Refusal) -> None:
        if name in self.writes:
            self.faults.pop(name, None)
            self.remarks.pop(name, None)
            if isinstance(result, Refusal):  # no fault, as some registers can only be written
                self.remarks[name] = Text("it cannot be read: {result}", result=result)
            elif name == HEARTBEAT:
                self._overhear(result)
        elif isinstance(result, Refusal):
            is_miswired = result.code in (NO_FUNCTION, NO_ADDRESS, BAD_VALUE)
            (self._fail if is_miswired else self._lose)(name, text_of(result))
        elif math.isnan(result) or (result == 0 and self.reads[name].kind == "time"):
            self._mark_bad(
                name,
                Text("holds {result:g}, so it has no value. Check the instrument", result=result),
            )
        else:
            self._deliver(name, result)

    def _encode(self, name: str, raw: float) -> Sequence[int]:
        place = self._places[name]
        if place.unit in self._away:
            raise ValueError(text_of(self._away[place.unit][0]))
        return place.encode(raw)

    async def _send(self, encoded: Mapping[str, Sequence[int]]) -> dict[str, str]:
        # The first may have to wait a whole time-out, behind a read of a unit that is away.
        allowed_s = 2 * (self.config.timeout_s + len(encoded) * self.config.request_pause_s)
        failures, deadline = {}, time.monotonic() + allowed_s
        for name, cells in encoded.items():
            try:
                await self._connection.write(self._places[name], cells, deadline)
            except Refusal as refusal:
                failures[name] = text_of(refusal)
        return failures

    def _abort(self) -> None:
        self._connection.abort()

    async def near_misses(self) -> dict[str, NearMisses]:
        units = (unit for unit in self._units if unit not in self._away)
        return {f"unit {unit}": await self._near_misses(unit) for unit in units}

    async def _near_misses(self, unit: int) -> NearMisses:
        found: NearMisses = defaultdict(dict)
        trials: dict[Place, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        for wired, names in self._units[unit].items():
            for changes, place in _near(wired):
                trials[place] += [(name, changes) for name in names]
        results = {p: r async for p, r in Scanner(self._connection, trials, 0).scan()}
        for place, readers in trials.items():
            for name, changes in readers:
                tag, wire = (self.reads | self.writes)[name], self.config.tags[name]
                try:
                    found[name][changes] = from_plant(results[place], tag, wire)
                except ValueError:
                    found[name][changes] = math.nan
        return found

    async def browse(self, under: str | None, listen_s: float) -> list[Browsed]:
        return await browse(self.config, under)


def _near(wired: Place) -> Iterable[tuple[tuple[str, ...], Place]]:
    for swap in ("", "the other word_order"):
        order = registers.OTHER_ORDER[wired.word_order] if swap else wired.word_order
        for shift, words in SHIFTS.items():
            place = wired._replace(address=wired.address + shift, word_order=order)
            if place.address >= 0 and place.end - 1 in registers.ADDRESSES:
                yield tuple(filter(None, (swap, words))), place
