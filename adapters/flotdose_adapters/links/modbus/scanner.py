"""Neighbouring places share a read, unless the device refuses an address between them."""

from collections import deque
from collections.abc import AsyncIterator, Iterable

from flotdose_adapters.links.modbus.connection import (
    BAD_VALUE,
    FAILED,
    NO_ADDRESS,
    NO_ANSWER,
    NO_PATH,
    READS,
    Connection,
    Refusal,
    Silence,
)
from flotdose_adapters.links.modbus.registers import Place


def merged(places: Iterable[Place], max_gap: int) -> list[list[Place]]:
    """The places of one unit, in as few blocks as one request each can read."""
    blocks: list[list[Place]] = []
    for place in sorted(set(places), key=lambda each: (each.table, each.address, each.end)):
        block = blocks[-1] if blocks else []
        if (
            block
            and block[0].table == place.table
            and place.address - max(each.end for each in block) <= max_gap
            and place.end - block[0].address <= READS[place.table].MAX_COUNT
        ):
            block.append(place)
        else:
            blocks.append([place])
    return blocks


class Scanner:
    """A block reader for one unit, which remembers the blocks that it had to split."""

    def __init__(self, connection: Connection, places: Iterable[Place], max_gap: int) -> None:
        self._connection, self._blocks = connection, merged(places, max_gap)
        self._answered: set[tuple[Place, ...]] = set()

    async def scan(self) -> AsyncIterator[tuple[Place, float | Refusal]]:
        """Raises `Silence`, or a gateway's `Refusal`, if the whole unit is out of reach."""
        waiting, blocks = deque(self._blocks), []
        while waiting:
            block = waiting.popleft()
            try:
                results: Iterable[float | Refusal] = await self._read(block)
                self._answered.add((*block,))
            except (Refusal, Silence) as refusal:
                # Not every device says so when a read crosses an address that it lacks.
                unclear = isinstance(refusal, Silence) or refusal.code in (FAILED, NO_ANSWER)
                parts = merged(block, 0)
                if unclear and len(parts) > 1 and (*block,) not in self._answered:
                    waiting.extendleft(reversed(parts))
                    continue
                if isinstance(refusal, Silence) or refusal.code in (NO_PATH, NO_ANSWER):
                    raise
                if refusal.code in (NO_ADDRESS, BAD_VALUE) and len(block) > 1:
                    waiting.extendleft(reversed(_halves(block)))
                    continue
                results = [refusal] * len(block)
            blocks.append(block)
            for each in zip(block, results, strict=True):
                yield each
        self._blocks = blocks

    async def _read(self, block: list[Place]) -> list[float]:
        unit, table, first, *_ = block[0]
        count = max(place.end for place in block) - first
        cells = await self._connection.read(unit, table, first, count)
        return [place.decode(cells[place.address - first : place.end - first]) for place in block]


def _halves(block: list[Place]) -> list[list[Place]]:
    """It is cut at its widest gap or, among equals, nearest its middle."""
    cut = max(
        range(1, len(block)),
        key=lambda i: (block[i].address - block[i - 1].end, -abs(2 * i - len(block))),
    )
    return [block[:cut], block[cut:]]
