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
    low, high = np.zeros(len(inside)), np.ones(len(inside))
    above, below = above.clip(max=1e300), below.clip(min=-1e300)
    stalled = np.zeros(len(inside), bool)
    active = np.arange(len(inside))
    for _ in range(150):
        if len(active) == 0:
            break
        a, b, rise, fall = low[active], high[active], above[active], below[active]
        at = a + (b - a) * np.where(stalled[active], 0.5, rise / (rise - fall))
        value = margin(inside[active] + at * (outside[active] - inside[active])).clip(-1e300, 1e300)
        kept = value >= 0
        low[active], above[active] = np.where(kept, at, a), np.where(kept, value, rise)
        high[active], below[active] = np.where(kept, b, at), np.where(kept, fall, value)
        gained = np.abs(value) < 0.25 * np.minimum(rise, -fall)
        stalled[active] = ~gained & ~stalled[active]
        close = gained & (np.abs(value) * (b - a) <= tolerance * (rise - fall))
        active = active[~close & (high[active] - low[active] > tolerance)]
    return inside + (low + (high - low) * above / (above - below)) * (outside - inside)


def dips(sizes: Any, widths: Any) -> Bools:
    """Whether three readings of one sign, `sizes` from zero and `widths` apart, dip steeply enough towards
    zero to get there in between."""
    (before, size, after), (left, right) = sizes, widths
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        steepest = np.maximum((before - size) / left, (after - size) / right)
        return (size <= before) & (size <= after) & (size < 2 * steepest * np.maximum(left, right))
