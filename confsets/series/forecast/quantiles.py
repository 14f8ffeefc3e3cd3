"""Quantile tracking with late feedback, on which the guarantee rests.

For one series, horizon h and level alpha, an interval reaches q scales from its centre, and h rows later q
moves by g (miss - alpha). Let B bound the first q, and every error that was missed over its scale. Above B
nothing misses, and below 0 everything counts as a miss; and at most h moves are on their way. So q stays in
[-h g alpha, B + h g (1 - alpha)]. The sum of (miss - alpha) over T rows is q's net change over g, so the
miss rate is within (B + h g) / (g T) of alpha, whatever the centres and the scales are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.series.forecast.delays import Places

# For each series, horizon and level, each field with its first value.
TALLY = {
    "quantile": np.nan,
    # The B of the bound.
    "largest": np.nan,
    # The intervals judged, their misses and their total length.
    "n": 0,
    "misses": 0,
    "length": 0.0,
    # Hits that the quantile did not count as hits, each of which can take the miss rate below its bound.
    "spared": 0,
}


class Scales(NamedTuple):
    """(rows, horizons): where each interval lies, but for its quantile."""

    centre: Floats
    below: Floats
    above: Floats
    # (rows, horizons, levels): the multiple of those scales that the pooled errors call for.
    pooled: Floats
    # No end goes beyond these.
    lowest: Floats
    highest: float


def first_quantiles(alphas: Floats, step: float) -> Floats:
    """Those of Laplace errors over their mean size, but at least a step, which the bound's proof needs."""
    return np.maximum(-np.log(alphas), step)


def step_sizes(horizons: Ints, step: float) -> Floats:
    """Misses come in runs of about h, and so move the quantile sqrt(h) times as far by chance."""
    return step / np.sqrt(horizons)


@kernel()
def track_quantiles(
    tallies: Any,
    moves: Floats,
    places: Places,
    values: Floats,
    scales: Scales,
    horizons: Ints,
    steps: Floats,
    alphas: Floats,
) -> Floats:
    """(2, levels, horizons, rows): the lower ends and the upper. `alphas` fall, so that intervals widen.

    `moves`, (series, longest horizon, horizons, levels), is the queue of moves that are on their way.
    """
    ends = np.full((2, len(alphas), len(horizons), len(values)), np.nan)
    for row, value in enumerate(values):
        series = places.series[row]
        slot = places.steps[row] % moves.shape[1]
        for at, horizon in enumerate(horizons):
            centre = scales.centre[row, at]
            lowest = scales.lowest[row, at]
            shown_lower = np.inf
            shown_upper = -np.inf
            for level, alpha in enumerate(alphas):
                tally = tallies[series, at, level]
                tally.quantile += moves[series, slot - horizon, at, level]
                moves[series, slot, at, level] = 0
                below = scales.below[row, at] * scales.pooled[row, at, level]
                above = scales.above[row, at] * scales.pooled[row, at, level]
                if math.isnan(centre + below):
                    continue
                reach = max(tally.quantile, 0.0)
                lower = min(max(centre - reach * below, lowest), scales.highest)
                upper = min(max(centre + reach * above, lowest), scales.highest)
                # What is shown holds every narrower level's interval too, and so only misses less.
                shown_lower = min(shown_lower, lower)
                shown_upper = max(shown_upper, upper)
                ends[0, level, at, row] = shown_lower
                ends[1, level, at, row] = shown_upper
                if math.isnan(value):
                    continue

                missed = tally.quantile < 0 or not lower <= value <= upper
                shown_missed = not shown_lower <= value <= shown_upper
                # Until a series first moves it has no scale, and a hit says nothing of the quantile.
                counts = missed or below > 0
                if counts:
                    moves[series, slot, at, level] = steps[at] * (missed - alpha)
                if missed:
                    scale = below if value < centre else above
                    scaled = abs(value - centre) / scale if scale > 0 else 0.0
                    # A first negative value, or a first move, is missed however large the quantile is.
                    tally.largest = max(tally.largest, scaled, tally.quantile)
                tally.n += 1
                tally.misses += shown_missed
                tally.length += shown_upper - shown_lower
                tally.spared += missed != shown_missed or not counts
    return ends
