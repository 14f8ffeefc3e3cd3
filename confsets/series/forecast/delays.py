"""The one way that information reaches a later row: at horizon h, it comes from h rows earlier."""

from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel


class Places(NamedTuple):
    """For each row: its series, and how many rows of that series came before it."""

    series: Ints
    steps: Ints


def at_origins(values: Floats, queue: Floats, places: Places, horizons: Ints, hold: bool = False) -> Floats:
    """(rows, horizons): for each row and horizon h, the value of its series h rows earlier.

    `values` has one number for each row, or one for each row and horizon. `queue` has each series' latest
    values, as many as the longest horizon, with step t at t modulo that; it is brought up to date. With
    `hold`, a missing value is replaced by the last one known.
    """
    if values.ndim == 1:
        values = values[:, None]
        queue = queue[:, :, None]
    return _at_origins(values, queue, places, horizons, hold)


@kernel()
def _at_origins(values: Floats, queue: Floats, places: Places, horizons: Ints, hold: bool) -> Floats:
    _, length, width = queue.shape
    earlier = np.empty((len(values), len(horizons)))
    for row in range(len(values)):
        series = places.series[row]
        slot = places.steps[row] % length
        # A negative slot counts from the end, which is where the queue wraps.
        for at in range(len(horizons)):
            earlier[row, at] = queue[series, slot - horizons[at], min(at, width - 1)]
        for at in range(width):
            is_held = hold and np.isnan(values[row, at])
            queue[series, slot, at] = queue[series, slot - 1, at] if is_held else values[row, at]
    return earlier
