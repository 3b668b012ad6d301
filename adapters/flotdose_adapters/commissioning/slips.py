"""A device with numbered registers answers a wrong address or word order as readily as a right one.

So `check` reads each tag in the other ways too, and sees which gives values that make sense.
"""

import asyncio
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from flotdose.settings.tags import PLC_HEARTBEAT
from flotdose_adapters.links.base import BaseLink, NearMisses

Changes = tuple[str, ...]
AS_WIRED: Changes = ()
TINY = 1e-4
"""A float that is read the wrong way is about as often tiny as huge, and then passes for a stop."""
BEAT_S = 2.5


class Slip(NamedTuple):
    """What another way of reading would do for a tag or, without one, for a device."""

    tag: str | None
    text: str
    is_certain: bool = True
    """Whether something makes no sense as it is wired."""


async def find_slips(
    link: BaseLink[Any], plausible: Callable[[str, float], bool], *, beats: bool
) -> list[Slip]:
    """`beats` is whether the PLC's heartbeat, as it is wired, has been seen to move."""
    try:
        devices = await link.near_misses()
        for device, values in devices.items():
            if PLC_HEARTBEAT in values and not beats:
                await asyncio.sleep(BEAT_S)
                later, before = (await link.near_misses())[device], values[PLC_HEARTBEAT]
                moved = {c: v for c, v in later[PLC_HEARTBEAT].items() if v != before[c]}
                values[PLC_HEARTBEAT] = moved | {AS_WIRED: math.nan}
    except Exception as error:
        return [Slip(None, f"addresses and word order are unchecked: {link.explain(error)}")]
    numbers = [name for name, tag in link.reads.items() if tag.kind == "number"]
    return [slip for each in devices.items() for slip in _slips(*each, plausible, numbers)]


def _slips(
    device: str,
    values: NearMisses,
    plausible: Callable[[str, float], bool],
    numbers: Collection[str],
) -> Iterator[Slip]:
    sound = {
        name: {
            changes: value
            for changes, value in ways.items()
            if math.isfinite(value) and not 0 < abs(value) < TINY and plausible(name, value)
        }
        for name, ways in values.items()
    }
    best = _suiting_all(sound)
    best = [] if AS_WIRED in best else best
    for name, ways in sound.items():
        # A 0 may be a stop, or an empty register next to the right one.
        is_doubtful = AS_WIRED not in ways or (ways[AS_WIRED] == 0 and name in numbers)
        others = {c: v for c, v in ways.items() if (c in best if best else v)}
        if is_doubtful and others:
            tries = (f"{ways[c]:.6g} with {' and '.join(c)}" for c in _fewest(others))
            yield Slip(name, f"It would be {', or '.join(tries)}", AS_WIRED not in ways)
    if best:
        cures = _fewest({c: [ways[c] for ways in sound.values()] for c in best})
        yield Slip(
            None,
            f"all tags of {device} make sense with {', or '.join(map(' and '.join, cures))}. "
            "Compare them with its own display",
            is_certain=any(AS_WIRED not in ways for ways in sound.values()),
        )


def _suiting_all(sound: NearMisses) -> list[Changes]:
    """An unused register holds 0, which is plausible for most tags, so fewer zeros suit better."""
    filled = {
        changes: sum(bool(ways[changes]) for ways in sound.values())
        for changes in next(iter(sound.values()))
        if all(changes in ways for ways in sound.values())
    }
    return [changes for changes, count in filled.items() if count == max(filled.values()) > 0]


def _fewest(outcomes: Mapping[Changes, object]) -> Iterable[Changes]:
    """Without those of which a part does the same, as the word order of a 16-bit tag is nothing."""
    return [
        changes
        for changes, outcome in outcomes.items()
        if not any({*part} < {*changes} and its == outcome for part, its in outcomes.items())
    ]
