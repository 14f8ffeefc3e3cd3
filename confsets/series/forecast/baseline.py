"""What is followed of the values themselves, and the plain forecast, from which the default one starts."""

import math
from typing import Any, NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.series.forecast import errors
from confsets.series.forecast.constants import Constants

# For each series, each field with its first value: its rows so far; the last value seen, and the rows that
# have been missing since; and whether any value was negative.
PROGRESS = {"steps": 0, "last": np.nan, "gap": 0, "negative": False}
# For each series and rate of smoothing: its forecast of the next value, and its mean squared scaled error.
SMOOTHER = {"next": np.nan, "loss": 0.0}


class Past(NamedTuple):
    """For each row: the rows of its series before it, and what is known once its value is."""

    steps: Ints
    # The change for each step since the last value seen.
    changes: Floats
    gaps: Floats
    negative: Floats


@kernel()
def follow_values(progress: Any, series: Ints, values: Floats) -> Past:
    n = len(values)
    past = Past(steps=np.empty(n, np.int64), changes=np.empty(n), gaps=np.empty(n), negative=np.empty(n))
    for row in range(n):
        held = progress[series[row]]
        past.steps[row] = held.steps
        past.changes[row] = (values[row] - held.last) / (held.gap + 1)
        held.steps += 1
        if not math.isnan(values[row]):
            held.last = values[row]
            held.gap = 0
            held.negative = held.negative or values[row] < 0
        elif not math.isnan(held.last):
            held.gap += 1
        past.gaps[row] = held.gap
        past.negative[row] = held.negative
    return past


@kernel()
def smoothed_levels(
    smoothers: Any, series: Ints, values: Floats, changes: errors.ErrorLaw, constants: Constants
) -> Floats:
    """Each row's level, by the rate of exponential smoothing that has lately forecast one step best.

    A level moves by the drift, which is the centre of the series' changes, and then by its rate times its
    error. The forecast h steps on is the level plus h drifts.
    """
    levels = np.empty(len(values))
    for row in range(len(values)):
        drift = changes.centre[row, 0]
        unit = changes.size[row, 0]
        least_loss = np.inf
        for at, rate in enumerate(constants.smoothing_rates):
            smoother = smoothers[series[row], at]
            level = smoother.next if math.isnan(values[row]) else values[row]
            if unit > 0 and not math.isnan(values[row] - smoother.next):
                error = errors.clipped(values[row] - smoother.next, constants.clip * unit)
                smoother.loss += constants.loss_rate * ((error / unit) ** 2 - smoother.loss)
                # The last value is never clipped, so that one forecast follows a real jump at once.
                if rate < 1:
                    level = smoother.next + rate * error
            smoother.next = level + drift
            # Losses that differ only by rounding are tied, or the choice would depend on the units.
            if smoother.loss < least_loss * (1 - 1e-9):
                least_loss = smoother.loss
                levels[row] = level
    return levels
