"""What learners share in holding a bag of labelled rows."""

from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.scores.labels import Change


class Offer(NamedTuple):
    """The proposal of a learner that keeps nothing from its trials but the row."""

    changes: list[Change]
    x: Floats


def distinct_rows(keys: np.ndarray, X: Floats, y: Ints) -> tuple[Ints, Ints, Ints]:
    """One position for each distinct labelled row, which of them each row is, and how many copies each has.

    They come in the order of `keys`, a hash of the features, whatever order the rows were in.
    """
    order = np.lexsort((y, keys))
    if np.any((np.diff(keys[order]) == 0) & _differs(X[order])):  # two rows share a hash
        order = np.lexsort((y, *X.T, keys))
    opens = np.ones(len(y), bool)
    opens[1:] = _differs(X[order]) | (np.diff(y[order]) != 0)
    which = np.empty(len(y), np.int64)
    which[order] = np.cumsum(opens) - 1
    return order[opens], which, np.bincount(which)


def _differs(rows: Floats) -> np.ndarray:
    return (rows[1:] != rows[:-1]).any(axis=1)
