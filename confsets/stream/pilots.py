"""Which first rows are set aside to give the column scales, so that scaling never looks ahead."""

import numpy as np

from confsets.core.arrays import Ints

# How many of its first rows each group of rows gives up; all 0 for features that need no pilot.
Pilot = tuple[int, ...]
# In place of those numbers: scales come from the augmented sample, and every row is ranked.
AUGMENTED = -1
SMALLEST_PILOT = 32
_POWERS = np.array([0, *(2**power for power in range(62))])


def pilot_sizes(history: Ints, members: list[Ints], needed: list[int]) -> Ints:
    """(steps, groups): the pilot of each step, given how many earlier rows it has.

    The pilot is the first rows, a power of two within a quarter of them. A group of rows ranked together
    gives up fewer if it would be left without the number it needs, unless it lacks them anyway.
    """
    first = _power_of_two(history // 4)
    sizes = np.empty((len(history), len(members)), dtype=np.int64)
    for group, (rows, need) in enumerate(zip(members, needed, strict=True)):
        share, spare = rows.searchsorted(first), rows.searchsorted(history) - need
        sizes[:, group] = np.where((spare < 0) | (spare >= share), share, _power_of_two(spare))
    sizes[sizes.sum(axis=1) < SMALLEST_PILOT] = AUGMENTED
    return sizes


def _power_of_two(counts: Ints) -> Ints:
    """Rounded down, so that a pilot changes, and the score is refitted, only now and then."""
    return _POWERS[_POWERS[1:].searchsorted(counts, side="right")]
