"""A column is held as text or, where its words repeat, as codes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp] | Mask | slice
PADDING = " \t\"'\xa0\u3000\u200b\ufeff"
MOST_WORDS = 100_000  # more than a day has seconds


class Cells:
    """A column's text, in the parts in which it was read. A blank is null."""

    def __init__(self) -> None:
        self._parts: list[pl.Series] = []
        self.filled = 0
        self.sample: list[str] = []  # from every part

    def append(self, part: pl.Series) -> None:
        self.filled += part.count()
        self.sample += sample(part, 10 if self.sample else 50)
        self._parts.append(part)

    def clear(self) -> None:
        self._parts.clear()

    def __iter__(self) -> Iterator[pl.Series]:
        return iter(self._parts)

    def at(self, row: int) -> str:
        for part in self:
            if row < len(part):
                break
            row -= len(part)
        return part[int(row)] or ""

    def matching(self, pattern: str) -> Mask:
        return np.concatenate([p.str.contains(pattern).fill_null(False).to_numpy() for p in self])

    @cached_property
    def coded(self) -> "Coded | None":
        """None where the words hardly repeat, as in free text."""
        parts, words = [], set[str]()
        for part in self:
            parts.append(Coded.of(part))
            words.update(parts[-1].words)
            if len(words) > MOST_WORDS:
                return None
        return Coded.joined(parts)


@dataclass(frozen=True)
class Coded:
    """It holds a column with few distinct words, as a code for each row. Code 0 is a blank."""

    words: list[str]
    codes: NDArray[np.unsignedinteger[Any]]

    @staticmethod
    def of(cells: pl.Series) -> "Coded":
        words = pl.concat([pl.Series([""]), cells.drop_nulls()]).unique(maintain_order=True)
        codes = cells.cast(pl.Enum(words)).to_physical().fill_null(0)
        return Coded(words.to_list(), codes.to_numpy())

    @staticmethod
    def blank(rows: int) -> "Coded":
        return Coded([""], np.zeros(rows, np.uint8))

    @staticmethod
    def joined(parts: Iterable["Coded"]) -> "Coded":
        """The parts follow one another, and equal words get one code."""
        known, codes = {"": 0}, []
        for part in parts:
            new = [known.setdefault(word, len(known)) for word in part.words]
            codes.append(np.array(new, np.min_scalar_type(len(known)))[part.codes])
        return Coded(list(known), np.concatenate(codes))

    def __getitem__(self, rows: Rows) -> "Coded":
        return Coded(self.words, self.codes[rows])

    def each(self, function: Callable[[str], Any]) -> NDArray[Any]:
        """The function's result for each row."""
        results: NDArray[Any] = np.array([function(word) for word in self.words])[self.codes]
        return results

    def renamed(self, function: Callable[[str], str]) -> "Coded":
        return Coded.joined([Coded(["", *map(function, self.words[1:])], self.codes)])

    def beside(self, other: "Coded") -> "Coded":
        """Each row's word, and then the other's."""
        if not self.codes.any():
            return other
        width = len(other.words)
        pairs, codes = np.unique(self.codes * np.int64(width) + other.codes, return_inverse=True)
        words = [f"{self.words[n // width]} {other.words[n % width]}".strip() for n in pairs]
        return Coded.joined([Coded(words, codes.astype(np.uint32))])

    def otherwise(self, other: "Coded") -> "Coded":
        """The other's words fill the blanks."""
        if not other.codes.any():
            return self
        both, rows = Coded.joined([self, other]), len(self.codes)
        return Coded(both.words, np.where(self.codes > 0, both.codes[:rows], both.codes[rows:]))

    def filled_down(self, starts: Iterable[int] = ()) -> "Coded":
        """A blank takes the word above it, as in a merged cell, but not from before a start."""
        if self.codes.all():
            return self
        rows = np.arange(len(self.codes), dtype=np.uint32) * (self.codes > 0)
        for start in starts:
            rows[start : start + 1] = start
        return Coded(self.words, self.codes[np.maximum.accumulate(rows)])

    def counts(self) -> dict[str, int]:
        """How often each word stands here, the commonest first and without the blank."""
        counts = np.bincount(self.codes[self.codes > 0])
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {self.words[code]: int(counts[code]) for code in order}


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().str.strip_chars(PADDING + "\n")
    return cells.select(text.replace("", None))


def sample(cells: pl.Series, size: int = 50) -> list[str]:
    filled = cells.drop_nulls()
    if len(filled) <= size:
        return filled.to_list()
    return filled.gather(Random(0).sample(range(len(filled)), size)).to_list()


def changes(*columns: NDArray[Any]) -> Mask:
    """The rows in which any column differs from the row above, and the first."""
    new = np.zeros(len(columns[0]), bool)
    new[:1] = True
    for column in columns:
        new[1:] |= column[1:] != column[:-1]
    return new
