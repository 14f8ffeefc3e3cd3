"""The rows that bands and intervals learn from, and do not rank."""

from fractions import Fraction

import numpy as np

from confsets.conformal.rank import rows_needed
from confsets.core.arrays import Ints

# Fewer rows than this are no basis for a fit.
FEWEST_FITTED = 5


def most_needed(levels: tuple[Fraction, ...], n: int) -> int:
    """The ranked rows needed by the smallest level that n rows can meet at all."""
    return max((needed for needed in map(rows_needed, levels) if needed <= n), default=0)


def draw_pilot(n: int, wanted: int, levels: tuple[Fraction, ...], seed: int) -> Ints:
    """The rows to learn from, in random order; fewer than wanted, or none, if the levels need them."""
    size = min(max(wanted, FEWEST_FITTED), n - max(most_needed(levels, n), 1))
    chosen = np.random.default_rng(seed).choice(n, size * (size >= FEWEST_FITTED), replace=False)
    return chosen.astype(np.int64)
