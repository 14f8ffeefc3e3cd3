"""Randomness that is a function of the rows, so that it ignores their order."""

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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
