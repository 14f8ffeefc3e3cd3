"""Column scales that never look ahead, and the pilot rows they come from."""

from collections.abc import Sequence

import numpy as np

from confsets.core.arrays import Floats, Ints

# In place of a pilot size: scales come from the augmented sample, and every row is ranked.
AUGMENTED = -1
SMALLEST_PILOT = 32
# Sums of squares of values within this limit, and of their reciprocals, stay finite.
LIMIT = 1e150


def standardised(rows: Floats, reference: Floats) -> Floats:
    """`rows` in the reference's standard units. A column that is constant there becomes 0."""
    low, high = reference.min(axis=0), reference.max(axis=0)
    # First into [-1, 1], so that no square overflows or underflows.
    middle, radius = low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, np.inf)
    unit = (reference - middle) / radius
    centre = unit.mean(axis=0)
    spread = np.sqrt(np.square(unit - centre).mean(axis=0)) + (high == low)
    with np.errstate(over="ignore"):
        return np.clip(((rows / 2 - middle / 2) / radius * 2 - centre) / spread, -LIMIT, LIMIT)


def pilot_sizes(history: Ints, groups: Ints, needed: Sequence[int]) -> Ints:
    """The pilot for each step, given how many earlier rows it has.

    It is the largest power of two within a quarter of them that leaves each group of rows ranked together
    the number it needs. A group that has too few rows with or without a pilot has no say.
    """
    room = history // 4
    for group, need in enumerate(needed):
        members = np.flatnonzero(groups == group)
        spare = np.searchsorted(members, history) - need
        if len(members) >= need:
            room = np.where(spare >= 0, np.minimum(room, members[np.maximum(spare, 0)]), room)
    sizes = (1 << np.frexp(room)[1].astype(np.int64)) >> 1
    return np.where(sizes >= SMALLEST_PILOT, sizes, AUGMENTED)
