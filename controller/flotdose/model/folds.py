"""Forward folds are each reduced to small cross-product matrices, in one pass over the rows.

    oldest |------------------------------|-0-|-1-|-2-|-3-|-4-|-HELD_OUT-| newest

A fold is tested on its own stretch, and trained on all rows that end a block before it. The swarm
scores the numbered folds only. FINAL trains on every row and has no test.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flotdose.model.data import Array, usable_scale
from flotdose.model.kernel import RIDGE

SCORED = slice(0, 5)
HELD_OUT = slice(5, 6)
FINAL = 6

_MAX_BLOCKS = 120  # rows are summed in blocks, and a block is forgotten as one


@dataclass(frozen=True)
class Moments:
    """All that the search needs of [X Y], whatever the number of rows."""

    products: Array  # (train or test, i, j, half-life, fold): a row's mean, about the train mean
    least_squares: Array  # (i, m, half-life, fold): what PLS with every component comes to
    mean: Array  # (half-life, i), of the final fit
    scale: Array  # (i,): the products are of columns divided by this
    rows: Array  # (half-life,): how many the final fit remembers

    def select(self, memories: NDArray[np.intp], folds: slice) -> tuple[Array, Array]:
        """Products and least squares as a batch: each of `folds` at each index of a half-life."""
        at = (memories[:, None] * (FINAL + 1) + np.arange(folds.start, folds.stop)).ravel()
        return _take(self.products, at), _take(self.least_squares, at)


class Folds:
    """The rows that train and test each fold, for each speed of forgetting."""

    def __init__(self, rows: int, half_lives_rows: Array) -> None:
        self.block_rows = -(-rows // _MAX_BLOCKS)
        self.blocks = -(-rows // self.block_rows)
        width = self.blocks // (2 * FINAL)
        test_start = self.blocks - width * np.arange(FINAL, -1, -1)[:, None]
        train_stop = test_start - 1  # Neighbouring rows are too alike to test a fit.
        train_stop[FINAL] = self.blocks
        block = np.arange(self.blocks)
        age_rows = (train_stop - 1 - block) * self.block_rows
        remembered = 0.5 ** (np.abs(age_rows) / half_lives_rows[:, None, None])
        self.train: Array = remembered * (age_rows >= 0)  # (half-life, fold, block)
        tested = (test_start <= block) & (block < test_start + width)
        self.test_rows = width * self.block_rows
        self.test: Array = tested / self.test_rows  # (fold, block)

    def reduce(self, x: Array, y: Array) -> Moments:
        products, origin, scale = self._block_products(x, y)
        train, test = np.tensordot(self.train, products, 1), np.tensordot(self.test, products, 1)
        count = train[..., :1, :1]
        mean = train[..., 1:, :1] / count
        identity = np.broadcast_to(np.eye(len(scale)), (*mean.shape[:-1], len(scale)))
        centre = np.concatenate([-mean, identity], axis=-1)  # takes [1 X Y] to [X Y] less the mean
        centred = np.stack([centre @ sums @ centre.mT for sums in (train / count, test)])
        centred[0] += RIDGE * identity
        xx, xy = np.split(centred[0, ..., : x.shape[1], :], [x.shape[1]], axis=-1)
        return Moments(
            products=np.ascontiguousarray(centred.transpose(0, 3, 4, 1, 2)),
            least_squares=np.ascontiguousarray(np.linalg.solve(xx, xy).transpose(2, 3, 0, 1)),
            mean=origin + scale * mean[:, FINAL, :, 0],
            scale=scale,
            rows=count[:, FINAL, 0, 0],
        )

    def _block_products(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """(block, i, j) of standardised [1 X Y], with the mean and scale that standardise it."""
        rows, columns = len(x), 1 + x.shape[1] + y.shape[1]
        padded = np.zeros((columns, self.blocks * self.block_rows))  # zeros fill the oldest block
        padded[0, -rows:] = 1  # so that the same product also counts and sums
        values = np.concatenate([x.T, y.T], out=padded[1:, -rows:])
        origin = values.mean(axis=1)
        values -= origin[:, None]
        blocks = padded.reshape(columns, self.blocks, -1).swapaxes(0, 1)
        products = blocks @ blocks.mT
        scale = usable_scale(origin, np.sqrt(products.sum(axis=0).diagonal()[1:] / (rows - 1)))
        products /= np.outer(np.append(1, scale), np.append(1, scale))
        return products, origin, scale


def _take(table: Array, at: NDArray[np.intp]) -> Array:
    """Along the last two axes as one: unlike indexing by both, it leaves the batch contiguous."""
    return table.reshape(*table.shape[:-2], -1).take(at, axis=-1)
