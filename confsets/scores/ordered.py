"""Ranked rows in order of conformity, with identical rows grouped so that heavy ties cost nothing extra."""

from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints


class Ordered(NamedTuple):
    own: Floats
    rows: Floats
    run_end: Ints


def in_order(own: Floats, rows: Floats) -> Ordered:
    order = own.argsort()
    own, rows = own[order], rows.take(order, axis=0)
    tied = own[1:] == own[:-1]
    differs = ~tied
    if tied.any():
        differs |= (rows[1:] != rows[:-1]).any(axis=1)
        if (tied & differs).any():  # distinct points with equal sums, as in symmetric data, may interleave
            rows = rows[np.lexsort((*rows.T, own))]
            differs = ~tied | (rows[1:] != rows[:-1]).any(axis=1)
    ends = np.append(np.flatnonzero(differs) + 1, len(own))
    return Ordered(own, rows, np.repeat(ends, np.diff(ends, prepend=0)))
