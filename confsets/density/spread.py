"""Standard deviations that a few wild cells, such as a code of -9999, cannot inflate.

With s a column's standard deviation and w the width of its middle 80%, the unit is s itself while s <= 2 w.
Beyond that it falls as 4 w^2 / s, down to the deviation of a normal column of that width. It is continuous
in the data, and ignores the order of the rows.

Saved rules apply this to each candidate, so the constants here are stored format, never to be tuned.
"""

import numpy as np

from confsets.conformal.scales import augmented_scales
from confsets.core.arrays import Floats

# s / w is 0.39 for a normal column and 0.65 for a standard log-normal one, so neither is touched.
_TRUSTED_RATIO = 2.0
# A normal law's middle 80% is this many standard deviations wide.
_NORMAL_WIDTH = 2.563


def resistant_deviations(rows: Floats, new: Floats, deviations: Floats) -> Floats:
    """The columns' units once each new point is added in turn, from their `deviations` then."""
    n = len(rows)
    if n < 3:
        return deviations
    ordered = np.sort(rows, axis=0)
    depth = max((n + 1) // 10, 1)
    # An order statistic of the augmented sample is the new value, held between two of the rows'.
    lower = new.clip(ordered[depth - 1], ordered[depth])
    upper = new.clip(ordered[-depth - 1], ordered[-depth])
    width = upper - lower
    inflated = (width > 0) & (deviations / _TRUSTED_RATIO > width)
    shrinkage = _TRUSTED_RATIO**2 * (width[inflated] / deviations[inflated])
    units = deviations.copy()
    units[inflated] = width[inflated] * np.maximum(shrinkage, 1 / _NORMAL_WIDTH)
    return units


def augmented_units(rows: Floats, new: Floats) -> Floats:
    """The columns' units in each augmented sample, a row for each new point."""
    return resistant_deviations(rows, new, augmented_scales(rows, new).deviation)
