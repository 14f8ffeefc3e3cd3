"""Which rows are the pilot, to be learnt from, and which are ranked."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from confsets.conformal.rank import rows_needed
from confsets.core.arrays import Floats, Ints

# Up to this many rows, a score can afford to be refitted for each candidate, and needs no pilot.
REFIT_ROWS = 300
# Refitting takes time quadratic in the rows for every candidate, so it is never done on more than this.
REFIT_LIMIT = 5000
# From fewer rows, a standard deviation is off by over a quarter on average.
SMALLEST_PILOT = 10


def pilot_size(wanted: int, spare: int, fewest: int, essential: bool = False) -> int:
    """The `wanted` rows, or as many as the levels can `spare`.

    With under `fewest` there is no pilot, unless one is `essential`: then it is the levels that go short.
    """
    size = min(wanted, spare)
    return size if size >= fewest else fewest * essential


def spare_rows(n: int, levels: Iterable[Fraction]) -> int:
    """The rows left over by the smallest level that n rows can meet at all."""
    return n - max((needed for needed in map(rows_needed, levels) if needed <= n), default=1)


def half_pilot(n: int, spare: int) -> int:
    """For a score that is nothing without a pilot; four rows are the fewest that show a spread."""
    return pilot_size(n // 2, spare, 4, essential=True)


def quarter_pilot(n: int, spare: int, cap: int) -> int:
    """For a score that only tunes on its pilot, and that can be refitted for each candidate instead."""
    wanted = min(n // 4, cap)
    wanted = whole_ranks(n, wanted) if wanted >= 40 else wanted
    return pilot_size(wanted, spare, SMALLEST_PILOT, essential=n > REFIT_LIMIT)


def distance_pilot(n: int, d: int, spare: int) -> int:
    """For a score built on distances, whose pilot only weighs the columns: so none on the line."""
    return quarter_pilot(n, spare, 200) if d > 1 and n > REFIT_ROWS else 0


def whole_ranks(n: int, pilot: float) -> int:
    """A pilot of about this size that makes alpha (ranked + 1) whole at 0.1 and 0.05, so none is wasted."""
    period = 20 if n - pilot >= 30 else 10
    return n + 1 - period * max(int((n + 1 - pilot) / period + 0.5), 1)


def draw_pilot(rows: Floats, size: int, seed: int) -> Ints:
    """The positions of `size` of the rows, in random order. Pass every numeric column, responses too."""
    if size == 0:
        return np.empty(0, np.int64)
    return _generator(rows, seed).choice(len(rows), min(size, len(rows)), replace=False).astype(np.int64)


def draw_units(rows: Floats, units: int, size: int, seed: int) -> tuple[Ints, Ints]:
    """`size` of the `units`, such as subjects, to which the rows belong; and a random order for the rows."""
    rng = _generator(rows, seed)
    return rng.choice(units, min(size, units), replace=False), rng.permutation(len(rows))


def shuffle(rows: Floats, seed: int) -> Ints:
    """A random order for the rows."""
    return _generator(rows, seed).permutation(len(rows)).astype(np.int64)


def _generator(rows: Floats, seed: int) -> np.random.Generator:
    """Draws that change from sample to sample, since in a sorted table fixed positions are fixed quantiles.

    Given the bag of rows, every order of exchangeable rows is equally likely, so positions that depend on
    the bag alone pick a simple random sample. Nothing but positions may be drawn from this generator: a
    fit that it seeded would depend on the ranked rows.
    """
    return np.random.default_rng([seed, *_digest(rows.reshape(len(rows), -1))])


def _digest(rows: Floats) -> list[int]:
    """Two moments that ignore the order of rows and of columns, and each column's origin, unit and sign.

    They are bounded, so that a wild cell cannot fix them, and rounded, so that round-off cannot move them.
    Constant columns, such as that of a category which only new rows have, do not count.
    """
    moments, varied = np.zeros(2), 0
    for column in rows.T:
        ordered = np.sort(column[np.isfinite(column)]) / 2  # halved, so that no difference overflows
        if len(ordered) and ordered[0] < ordered[-1]:
            gaps = np.abs(ordered - (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2)
            gaps = gaps[gaps > 0]
            angles = np.arctan2(gaps, np.partition(gaps, len(gaps) // 2)[len(gaps) // 2])
            moments += np.array([angles.sum(), np.square(angles).sum()]) / len(rows)
            varied += 1
    return [round(moment * 1e6) for moment in moments / math.sqrt(max(varied, 1))]
