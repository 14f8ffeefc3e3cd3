"""Column scales that keep the guarantee: those of the augmented sample, or of a pilot."""

from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.threads import map_blocks
from confsets.kernels import spread

# Up to this many rows, scores refit on each augmented sample and need no pilot.
REFIT_ROWS = 300
# Refitting takes time quadratic in the rows for every candidate, so it is never done on more than this.
REFIT_LIMIT = 5000
# A smaller pilot says too little about a scale.
SMALLEST_PILOT = 10


class Scales(NamedTuple):
    """For each column, with its two extremes pulled in to their neighbours."""

    deviation: Floats
    step: Floats
    median: Floats


def augmented_scales(rows: Floats, new: Floats) -> Scales:
    """The scales of the rows with each new point added in turn, a row for each."""
    ordered = np.sort(np.ascontiguousarray(rows.T))
    found = np.empty((len(new), 3, rows.shape[1]))
    map_blocks(lambda a, b: spread.augmented(ordered, new[a:b], found[a:b]), len(new), 20 * rows.size)
    return Scales(*found.transpose(1, 0, 2))


def sample_scales(rows: Floats) -> Scales:
    return Scales(*(scale[0] for scale in augmented_scales(rows[:-1], rows[-1:])))


def inverse_of(scale: Floats) -> Floats:
    """One over each scale; so large for a scale of 0 that the column must match exactly."""
    return 1 / np.maximum(scale, 1e-307)


def whole_ranks(n: int, pilot: float) -> int:
    """A pilot of about this size that leaves a count for which the usual levels are met with no excess."""
    period = 20 if n - pilot >= 30 else 10
    return n + 1 - period * max(int((n + 1 - pilot) / period + 0.5), 1)


def pilot_share(n: int, spare: int, cap: int) -> int:
    """About a quarter of the rows, or none if too few can be spared and refitting will do instead."""
    size = min(n // 4, cap)
    size = whole_ranks(n, size) if size >= 40 else size
    size = min(size, spare)
    return size if size >= SMALLEST_PILOT else SMALLEST_PILOT * (n > REFIT_LIMIT)


def half_pilot(n: int, spare: int) -> int:
    """The pilot of a score that is nothing without one; four rows are the fewest that show a spread."""
    return max(4, min(n // 2, spare))


def distance_pilot(n: int, d: int, spare: int) -> int:
    """The pilot of a score built on distances: only to weigh the columns, so none on the line."""
    return pilot_share(n, spare, 200) if d > 1 and n > REFIT_ROWS else 0


def distance_scales(rows: Floats) -> Scales:
    """On the line any unit gives the same ranks, so there is no need for a column to match exactly."""
    if rows.shape[1] > 1:
        return sample_scales(rows)
    probes = np.sort(rows[:: 1 + len(rows) // 1000], axis=0)
    unit = 2.0 ** np.floor(np.log2(np.ptp(rows) or np.abs(rows).max() or 1.0))
    return Scales(np.array([unit]), np.zeros(1), probes[len(probes) // 2])
