"""Pieces with one name join into one series, unless the layout keeps them apart."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from flotdose.errors import InputError
from flotdose.settings import units
from flotdose_adapters.history.cells import Codes, changes
from flotdose_adapters.history.dates import undated
from flotdose_adapters.history.layout import Naming
from flotdose_adapters.history.names import TIME_NAME, plain, split_unit, tidy
from flotdose_adapters.history.series import SHORTEST_ROW_S, Series
from flotdose_adapters.history.tables import Block


@dataclass(frozen=True, eq=False)
class Piece:
    """A piece is one signal's good values from one table, in file order."""

    name: str
    series: Series
    blocks: list[Block]
    block_of: Codes  # The index of each value's block.
    sampling: bool = False  # Its values are sampling times.
    bare: bool = False  # Its name is only `Value`.

    def sources(self) -> set[Block]:
        return {self.blocks[index] for index in self.block_of[changes(self.block_of)]}


def _title(block: Block) -> str:
    lines = [undated(line) for line in block.title if not line.startswith("#")]
    return next((line for line in lines if line and not TIME_NAME.search(plain(line))), "")


NAMINGS: dict[Naming, Callable[[Block], str]] = {  # The most general comes first.
    "sheet": lambda block: undated(block.sheet.name),
    "file": lambda block: undated(block.sheet.path.stem),
    "folder": lambda block: block.sheet.path.absolute().parent.name,
    "title": _title,
    "file and sheet": lambda block: f"{undated(block.sheet.path.stem)} {undated(block.sheet.name)}",
}


def _source(block: Block) -> str:
    return block.sheet.name or block.sheet.path.stem


def by_name(pieces: list[Piece]) -> list[tuple[str, list[Piece]]]:
    return [*_by_name(_named_after_sheets(pieces))]


def joined(name: str, pieces: list[Piece], apart: Naming | None, timed: bool) -> dict[str, Series]:
    parts = _split(pieces, NAMINGS[apart]) if apart else {"": pieces}
    return {tidy(f"{part} {name}"): _merged(each, timed) for part, each in parts.items()}


def _named_after_sheets(pieces: list[Piece]) -> Iterator[Piece]:
    """With one file or sheet a tag, each has only a `Value`."""
    tables = {id(piece.blocks): piece.blocks for piece in pieces}.values()
    names = {_source(block) for blocks in tables for block in blocks}
    shared = Counter(map(undated, names))

    def naming(block: Block) -> str:
        name = _source(block)
        return name if shared[undated(name)] == 1 else undated(name)

    for piece in pieces:
        if piece.bare and len(names) > 1 and len(piece.block_of):
            for name, (part,) in _split([piece], naming).items():
                yield replace(part, name=tidy(name) or piece.name)
        else:
            yield piece


def _key(name: str) -> str:
    """Case, spaces and punctuation do not count, except between digits."""
    text = unicodedata.normalize("NFKC", split_unit(name)[0]).lower()
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", text)


def _by_name(pieces: Iterable[Piece]) -> Iterator[tuple[str, list[Piece]]]:
    """Names that are spelt alike are one, unless a table has both or their units cannot be."""
    alike = defaultdict(list)
    for piece in pieces:
        alike[_key(piece.name)].append(piece)
    for group in alike.values():
        spelt = defaultdict(list)
        for piece in group:
            spelt[unicodedata.normalize("NFKC", piece.name)].append(piece)
        blocks = [{b for piece in each for b in piece.sources()} for each in spelt.values()]
        known = [piece.series.unit for piece in group if piece.series.unit]
        together = sum(map(len, blocks)) > len(set().union(*blocks))
        apart = together or not all(units.factor(unit, known[0]) for unit in known)
        for same in spelt.values() if apart else [group]:
            lead = max(same, key=lambda piece: (bool(piece.series.unit), len(piece.block_of)))
            yield lead.name, [_in_unit(piece, lead) for piece in same]


def _in_unit(piece: Piece, lead: Piece) -> Piece:
    ours, theirs, values = piece.series.unit, lead.series.unit, piece.series.values
    if ours and theirs and ours != theirs:
        if not (factor := units.factor(ours, theirs)):
            raise InputError(
                f"{lead.name!r} comes in {theirs} and in {ours}. Export it in one unit."
            )
        values = values * factor
    return replace(piece, series=replace(piece.series, values=values, unit=theirs))


def _split(pieces: list[Piece], naming: Callable[[Block], str]) -> dict[str, list[Piece]]:
    """What a piece left out is counted with the first of its parts."""
    parts = defaultdict(list)
    for piece in pieces:
        names = np.array([naming(block) for block in piece.blocks])
        left_out, bad_times = piece.series.left_out, piece.series.bad_times
        for name in dict.fromkeys(names[np.unique(piece.block_of)].tolist()):
            rows = (names == name)[piece.block_of]
            times, values = piece.series.times[rows], piece.series.values[rows]
            series = replace(
                piece.series, times=times, values=values, left_out=left_out, bad_times=bad_times
            )
            parts[name].append(replace(piece, series=series, block_of=piece.block_of[rows]))
            left_out = Counter()
    return parts


def _merged(pieces: list[Piece], timed: bool) -> Series:
    """Different values at one stamp all stay: a spreadsheet drops the seconds when it saves."""
    first, *rest = parts = [piece.series for piece in pieces]
    for index, part in enumerate(rest if not timed else ()):  # The rows follow on.
        shift = (
            max(parts[index].times.max(initial=0), parts[index].bad_times.max(initial=0))
            + SHORTEST_ROW_S
        )
        parts[index + 1] = replace(part, times=part.times + shift, bad_times=part.bad_times + shift)
    times = np.concatenate([part.times for part in parts]) if rest else first.times
    values = np.concatenate([part.values for part in parts]) if rest else first.values
    left_out = sum((part.left_out for part in parts), Counter[str]())
    if np.any(times[1:] < times[:-1]):
        order = np.argsort(times, kind="stable")
        times, values = times[order], values[order]
    if not (new := changes(times)).all():
        shared = np.flatnonzero(~new | ~np.append(new[1:], True))
        kept = np.ones(len(times), bool)
        kept[shared] = False
        kept[shared[np.unique(times[shared] + 1j * values[shared], return_index=True)[1]]] = True
        left_out += Counter({"repeated": int(np.sum(~kept))})
        times, values = times[kept], values[kept]
    bad_times = np.sort(np.concatenate([part.bad_times for part in parts]))
    return replace(first, times=times, values=values, bad_times=bad_times, left_out=left_out)
