"""What the two plots of a forecast show: its record at one horizon, and the fan of intervals to come."""

from fractions import Fraction

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats
from confsets.core.wording import percent
from confsets.plots.timeline import Band, Marks, Timeline, time_axis, view_of
from confsets.series.forecast.advance import Ahead

# A fan chart shows this many past values for each step ahead, and at least so many in all.
_PAST_PER_STEP = 5
_FEWEST_PAST = 30


def record(
    index: pd.Index, y: Floats, name: str, alphas: list[Fraction], ends: Floats, horizon: int
) -> Timeline:
    """`ends` is (2, levels, rows), from the narrowest level to the widest."""
    bands = _bands(alphas, ends)
    above = y > bands[0].upper
    below = y < bands[0].lower
    judged = int((~np.isnan(y + bands[0].lower)).sum())
    ahead = f", {horizon} steps ahead" * (horizon > 1)
    x, x_label = time_axis(index)
    return Timeline(
        x=x,
        x_label=x_label,
        y=y,
        y_label=name,
        title=f"{(above | below).sum():,} of {judged:,} outside the {bands[0].label}{ahead}",
        view=view_of(y, ends.ravel()),
        line="Series",
        marks=[Marks("Missed, above", "up", above), Marks("Missed, below", "down", below)],
        bands=bands,
    )


def fan(
    index: pd.Index, y: Floats, name: str, alphas: list[Fraction], ahead: Ahead, coming: Bools
) -> Timeline:
    """The latest of one series' values, and the rows of `ahead` that are `coming` after them."""
    steps = int(coming.sum())
    end = np.flatnonzero(~np.isnan(y)).max(initial=-1) + 1
    past = slice(max(end - max(_PAST_PER_STEP * steps, _FEWEST_PAST), 0), end)
    shown = y[past]
    future = ahead.index[coming]
    if future.dtype.kind == "i" or future.inferred_type != index.inferred_type:
        x = np.arange(1 - len(shown), steps + 1)
        x_label = "Steps after the last value"
    else:
        x, x_label = time_axis(index[past].append(future))

    # The fan opens from the last value.
    ends = np.full((2, len(alphas), len(x)), np.nan)
    ends[..., len(shown) :] = ahead.ends[..., coming]
    ends[..., len(shown) - 1 : len(shown)] = shown[-1:]
    low, high = view_of(shown, ends.ravel())
    margin = 0.05 * (high - low)
    return Timeline(
        x=x,
        x_label=x_label,
        y=np.append(shown, np.full(steps, np.nan)),
        y_label=name,
        title=f"The next {steps:,} steps",
        view=(min(low, np.nanmin(ends) - margin), max(high, np.nanmax(ends) + margin)),
        line="Series",
        bands=_bands(alphas, ends),
    )


def _bands(alphas: list[Fraction], ends: Floats) -> list[Band]:
    """The widest first."""
    bands = [Band(f"{percent(1 - alpha)} interval", *ends[:, at]) for at, alpha in enumerate(alphas)]
    return bands[::-1]
