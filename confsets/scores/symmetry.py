"""The check that a user's function ignores the order of its rows, on which every guarantee rests."""

from collections.abc import Callable
from typing import Any

import numpy as np

# Reordering a sum moves it by round-off, which is a share of its terms rather than of its result.
_ROUND_OFF = 1e-7


def check_symmetric(function: Callable[..., Any], *arrays: np.ndarray, name: str = "score") -> None:
    """Refuse `function` unless row i of its answer follows row i of `arrays` through a joint shuffle."""
    n = len(arrays[0])
    if n < 2:
        return
    # One cycle through all the rows, so that none stays in its place.
    cycle = np.random.default_rng(0).permutation(n)
    order = np.empty(n, dtype=np.int64)
    order[cycle] = np.roll(cycle, 1)
    expected = np.asarray(function(*(array.copy() for array in arrays)), dtype=float)[order]
    shuffled = np.asarray(function(*(array[order] for array in arrays)), dtype=float)
    sizes = np.abs(expected[np.isfinite(expected)])
    slack = _ROUND_OFF * np.median(sizes) if sizes.size else 0.0
    if not np.allclose(shuffled, expected, rtol=_ROUND_OFF, atol=slack, equal_nan=True):
        raise ValueError(
            f"{name}: the function gave different answers when the rows were shuffled. It must treat all "
            "rows alike and use no randomness, or the guarantee is lost."
        )
