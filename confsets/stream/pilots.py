"""Which first rows are set aside to give the column scales, so that scaling never looks ahead."""

from collections.abc import Sequence

import numpy as np

from confsets.core.arrays import Ints

# In place of a pilot size: scales come from the augmented sample, and every row is ranked.
AUGMENTED = -1
SMALLEST_PILOT = 32


def pilot_sizes(history: Ints, groups: Ints, needed: Sequence[int]) -> Ints:
    """The pilot for each step, given how many earlier rows it has.

    It is the largest power of two within a quarter of them that leaves each group of rows ranked together
    the number it needs. A group that has too few rows with or without a pilot has no say.
    """
    room = history // 4
    for group, need in enumerate(needed):
        members = np.flatnonzero(groups == group)
        if len(members) >= need:
            spare = np.searchsorted(members, history) - need
            room = np.where(spare >= 0, np.minimum(room, members[np.maximum(spare, 0)]), room)
    sizes = (1 << np.frexp(room)[1].astype(np.int64)) >> 1
    return np.where(sizes >= SMALLEST_PILOT, sizes, AUGMENTED)
