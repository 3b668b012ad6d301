"""Forward folds, each reduced to small cross-product matrices in one pass over the rows.

    oldest |------------------------------|-0-|-1-|-2-|-3-|-4-|-HELD_OUT-| newest

A fold is tested on its own stretch, and trained on all rows that end a gap before it. The swarm
scores the numbered folds only. FINAL trains on every row and has no test.
"""

from dataclasses import dataclass

import numpy as np

from flotdose.errors import InputError
from flotdose.model.arrays import Array, usable_scale
from flotdose.model.kernel import RIDGE

SCORED = slice(0, 5)
HELD_OUT = slice(5, 6)
FINAL = slice(6, 7)
MIN_ROWS = 12

_TESTS = 6
_MAX_BLOCKS = 120  # rows are summed in blocks, and a block is forgotten as one


class Folds:
    """Which rows train and test each fold, for each speed of forgetting."""

    def __init__(self, rows: int, gap_rows: int, half_lives_rows: Array) -> None:
        if rows < (needed := MIN_ROWS + 4 * gap_rows):
            raise InputError(f"{rows} rows are too few to fit and test a model: give {needed}.")
        self.block_rows = -(-rows // _MAX_BLOCKS)
        self.blocks = -(-rows // self.block_rows)
        width = self.blocks // (2 * _TESTS)
        test_start = self.blocks - width * np.arange(_TESTS, -1, -1)[:, None]
        train_stop = test_start - -(-gap_rows // self.block_rows)
        train_stop[FINAL] = self.blocks
        block = np.arange(self.blocks)
        age_rows = (train_stop - 1 - block) * self.block_rows
        remembered = 0.5 ** (np.abs(age_rows) / half_lives_rows[:, None, None])
        self.train: Array = remembered * (age_rows >= 0)  # (half-life, fold, block)
        tested = (test_start <= block) & (block < test_start + width)
        self.test_rows = width * self.block_rows
        self.test: Array = tested / self.test_rows  # (fold, block)

    def reduce(self, x: Array, y: Array) -> "Moments":
        rows, columns = len(x), x.shape[1] + y.shape[1]
        # A row of ones makes the same product count and sum. Zeros fill up the oldest block.
        padded = np.zeros((1 + columns, self.blocks * self.block_rows))
        padded[0, -rows:] = 1
        values = np.concatenate([x.T, y.T], out=padded[1:, -rows:])
        origin = values.mean(axis=1)
        values -= origin[:, None]
        blocks = padded.reshape(1 + columns, self.blocks, -1).swapaxes(0, 1)
        products = blocks @ blocks.swapaxes(1, 2)
        scale = usable_scale(origin, np.sqrt(products.sum(axis=0).diagonal()[1:] / (rows - 1)))
        products /= np.outer(np.append(1, scale), np.append(1, scale))

        train = np.tensordot(self.train, products, 1)
        test = np.tensordot(self.test, products, 1)
        count = train[..., :1, :1]
        mean = train[..., 1:, :1] / count
        identity = np.broadcast_to(np.eye(columns), (*mean.shape[:-1], columns))
        centre = np.concatenate([-mean, identity], axis=-1)
        centred = np.stack([centre @ sums @ centre.mT for sums in (train / count, test)])
        centred[0] += RIDGE * identity
        xx, xy = np.split(centred[0, ..., : x.shape[1], :], [x.shape[1]], axis=-1)
        return Moments(
            products=np.ascontiguousarray(centred.transpose(1, 0, 3, 4, 2)),
            least_squares=np.linalg.solve(xx, xy).transpose(0, 2, 3, 1),
            mean=origin + scale * mean[:, -1, :, 0],
            scale=scale,
            rows=count[:, -1, 0, 0],
        )


@dataclass(frozen=True)
class Moments:
    """All that the search needs of [X Y], whatever the number of rows. Indexed by half-life."""

    products: Array  # (half-life, train or test, i, j, fold): a row's mean, about the train mean
    least_squares: Array  # (half-life, i, m, fold): what PLS with every component comes to
    mean: Array  # (half-life, i), of the final fit
    scale: Array  # (i,): the products are of columns divided by this
    rows: Array  # (half-life,): what the final fit remembers
