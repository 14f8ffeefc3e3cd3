"""What is added to minus a log density to make a score."""

import math

from confsets.density.adaptive import frozen


def score_offset(d: int) -> float:
    """This keeps scores away from 0, where a relative tolerance for ties would mean nothing."""
    return frozen.SCORE_OFFSET * (1 + d)


def mismatch_cost(n: int, d: int) -> float:
    """The cost of another value in a column that was constant in n rows of d columns.

    Such a column has no unit to judge the value by. So it costs enough to outrank the ordinary rows, but not
    a gross anomaly in the other columns.
    """
    return 2 * math.log(1 + n) + d / 2
