"""Where a margin changes sign along many segments at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from confsets.core.arrays import Bools, Floats


def crossings(
    margin: Callable[[np.ndarray], Floats],
    inside: np.ndarray,
    outside: np.ndarray,
    above: Floats,
    below: Floats,
    tolerance: float,
) -> np.ndarray:
    """A boundary point between each pair, to about `tolerance` of their distance.

    Points are real or complex numbers, with margins `above` >= 0 > `below`. This is false position, with a
    bisection after any step that gained little, so that jumps in the margin are found too.
    """
    # Each bracket runs from `low` to `high`, as shares of the way from the inside point to the outside one.
    low = np.zeros(len(inside))
    high = np.ones(len(inside))
    above = above.clip(max=1e300)
    below = below.clip(min=-1e300)
    stalled = np.zeros(len(inside), bool)
    active = np.arange(len(inside))
    for _ in range(150):
        if len(active) == 0:
            break
        start = low[active]
        stop = high[active]
        at_start = above[active]
        at_stop = below[active]
        share = start + (stop - start) * np.where(stalled[active], 0.5, at_start / (at_start - at_stop))
        value = margin(inside[active] + share * (outside[active] - inside[active])).clip(-1e300, 1e300)
        is_inside = value >= 0
        low[active] = np.where(is_inside, share, start)
        above[active] = np.where(is_inside, value, at_start)
        high[active] = np.where(is_inside, stop, share)
        below[active] = np.where(is_inside, at_stop, value)
        gained = np.abs(value) < 0.25 * np.minimum(at_start, -at_stop)
        stalled[active] = ~gained & ~stalled[active]
        close = gained & (np.abs(value) * (stop - start) <= tolerance * (at_start - at_stop))
        active = active[~close & (high[active] - low[active] > tolerance)]
    shares = low + (high - low) * above / (above - below)
    return inside + shares * (outside - inside)


def dips(sizes: Any, widths: Any) -> Bools:
    """Whether three readings of one sign, `sizes` from zero and `widths` apart, dip steeply enough towards
    zero to get there in between."""
    (before, size, after) = sizes
    (left, right) = widths
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        steepest = np.maximum((before - size) / left, (after - size) / right)
        return (size <= before) & (size <= after) & (size < 2 * steepest * np.maximum(left, right))
