"""The price of ends that are never negative, or always whole, and the warning for when it is paid.

A negative candidate is rejected by ranking the one negative row of an augmented sample strangest. If that row
is in the data instead, it takes a miss. Where a level allows only one miss, none is left for the candidate.
"""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from confsets.conformal.rank import cutoff_rank, rows_needed
from confsets.core.arrays import Floats, Ints
from confsets.core.warnings import SmallSampleWarning, warn
from confsets.regression.unsplit import regimes


def warn_of_lone_rows(y: Floats, group_codes: Ints, levels: Iterable[Fraction], side: str) -> None:
    """Warn if the rows that a rule ranks strangest leave a level no miss for a candidate on this side."""
    augmented = np.append(y, np.sort(y)[len(y) // 2])
    imposed = regimes.regime_of(augmented, regimes.is_whole(augmented)).imposed[:-1]
    is_fraction = imposed == regimes.LACKS_WHOLENESS
    # A row that ranks lowest takes no miss from an upper limit. A lower limit stays finite in spite of it,
    # since a negative candidate is a second such row.
    is_lone = (imposed != 0) if side == "both" else is_fraction
    for level in levels:
        for row in np.flatnonzero(is_lone):
            in_group = group_codes == group_codes[row]
            n_lone = int((is_lone & in_group).sum())
            if 1 <= cutoff_rank(level, int(in_group.sum())) <= n_lone:
                _warn(y[row], is_fraction[row], level, n_lone, is_grouped=not in_group.all())
                break


def _warn(response: float, is_fraction: bool, level: Fraction, n_lone: int, is_grouped: bool) -> None:
    lack = "a whole number" if is_fraction else "positive"
    remedy = "round y" if is_fraction else "add a constant to y so that all are positive"
    place = " in its group" if is_grouped else ""
    warn(
        f"the response {response:g} is alone in not being {lack}, so it ranks strangest. At "
        f"alpha={float(level):g} that leaves no other miss, so the answers{place} are unbounded. "
        f"Give at least {rows_needed(level, rank=n_lone + 1)} rows{place}, or {remedy}",
        SmallSampleWarning,
    )
