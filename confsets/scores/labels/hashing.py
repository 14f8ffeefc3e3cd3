"""Randomness that is a function of the rows, so that it ignores their order."""

import math

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_POISSON_CDF = (np.cumsum([1 / math.e / math.factorial(k) for k in range(12)]) * 2**32).astype(np.int64)


@kernel()
def draw(key: np.uint64, salt: int) -> np.uint64:
    """Draw number `salt` of the SplitMix64 generator that starts at `key`."""
    z = np.uint64(key) + np.uint64(salt + 1) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel()
def row_keys(X: Floats, seed: int) -> np.ndarray:
    """A hash of each row's features."""
    keys = np.empty(len(X), np.uint64)
    for i in range(len(X)):
        key = draw(np.uint64(seed), 0)
        for value in X[i]:
            key = draw(key ^ np.float64(value + 0.0).view(np.uint64), 0)  # adding 0 turns -0.0 into 0.0
        keys[i] = key
    return keys


@kernel()
def bootstrap(keys: np.ndarray, copies: Ints, drawn: np.ndarray, start: int, stop: int) -> None:
    """Fill `drawn[:, start:stop]` with each row's summed Poisson(1) weights, and its copies left out.

    The draws depend on the number of copies and not on the label. So they ignore how labels are named, and
    rows that differ only in label are still resampled independently, unless they are equally many.
    """
    for tree in range(start, stop):
        for i in range(len(keys)):
            key = draw(draw(keys[i], copies[i]), tree)
            weight = left_out = 0
            for copy in range(copies[i]):
                uniform = np.int64(draw(key, copy) >> np.uint64(32))
                left_out += uniform < _POISSON_CDF[0]
                for step in range(len(_POISSON_CDF)):
                    weight += uniform >= _POISSON_CDF[step]
            drawn[0, tree, i] = weight
            drawn[1, tree, i] = left_out


def distinct_rows(keys: np.ndarray, X: Floats, y: Ints) -> tuple[Ints, Ints, Ints]:
    """One position for each distinct labelled row, which of them each row is, and how many copies each has.

    They come in the order of `keys`, a hash of the features, whatever order the rows were in.
    """
    order = np.lexsort((y, keys))
    if np.any((np.diff(keys[order]) == 0) & _differs(X[order])):  # two rows share a hash
        order = np.lexsort((y, *X.T, keys))
    opens = np.ones(len(y), bool)
    opens[1:] = _differs(X[order]) | (np.diff(y[order]) != 0)
    which = np.empty(len(y), np.int64)
    which[order] = np.cumsum(opens) - 1
    return order[opens], which, np.bincount(which)


def _differs(rows: Floats) -> np.ndarray:
    return (rows[1:] != rows[:-1]).any(axis=1)
