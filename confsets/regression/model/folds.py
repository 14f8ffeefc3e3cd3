"""Folds of a pilot."""

from itertools import pairwise

import numpy as np

from confsets.core.arrays import Ints


def folds_of(units: Ints, count: int) -> list[slice]:
    """Runs of rows with equally many units in each. `units` ascends, and has each row's subject or number."""
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    parts = np.array_split(starts if len(starts) >= count else np.arange(len(units)), count)
    return [slice(*ends) for ends in pairwise([*(int(part[0]) for part in parts), len(units)])]
