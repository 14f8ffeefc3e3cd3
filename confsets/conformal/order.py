"""The rank rule inside compiled loops. Values here are conformities: lower is stranger."""

from typing import NamedTuple

import numpy as np

from confsets.conformal.rank import TIE
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step


@kernel()
def slack(value: float, floor: float) -> float:
    """How far a tie with `value` reaches; it is relative down to values of size `floor`."""
    return TIE * max(abs(value), floor) if abs(value) < np.inf else 0.0


@kernel()
def standing(theirs: float, mine: float, floor: float) -> tuple[int, int]:
    """Whether a row is stranger than the candidate, and whether it ties."""
    reach = slack(mine, floor)
    stranger = theirs < mine - reach
    return int(stranger), int(not stranger and theirs <= mine + reach)


@kernel()
def count_below(ordered: Floats, value: float, inclusive: bool) -> int:
    low = 0
    size = len(ordered)
    while size > 0:
        half = size // 2
        probe = ordered[low + half]
        low += (size - half) * ((probe < value) | (inclusive & (probe == value)))
        size = half
    return low


@kernel()
def tally(ordered: Floats, mine: float, floor: float) -> tuple[int, int]:
    """How many of the ascending values are stranger than the candidate, and how many tie."""
    reach = slack(mine, floor)
    stranger = count_below(ordered, mine - reach, np.bool_(False))
    if stranger == len(ordered) or ordered[stranger] > mine + reach:
        return stranger, 0
    return stranger, count_below(ordered, mine + reach, np.bool_(True)) - stranger


@step
def admit(lowest: Floats, value: float) -> None:
    """Keep the ascending `lowest` up to date with one more value."""
    at = len(lowest) - 1
    if value < lowest[at]:
        while at > 0 and lowest[at - 1] > value:
            lowest[at] = lowest[at - 1]
            at -= 1
        lowest[at] = value


@kernel()
def select(values: Floats, copies: Ints, size: int, rank: int) -> float:
    """The rank-th smallest, from 1, of the first `size` values with their copies. Reorders both."""
    low = 0
    high = size
    while True:
        pivot = values[(low + high) // 2]
        smaller = low
        larger = high
        at = low
        below = tied = 0
        while at < larger:
            value = values[at]
            count = copies[at]
            if value < pivot:
                values[at] = values[smaller]
                copies[at] = copies[smaller]
                values[smaller] = value
                copies[smaller] = count
                below += count
                smaller += 1
                at += 1
            elif value > pivot:
                larger -= 1
                values[at] = values[larger]
                copies[at] = copies[larger]
                values[larger] = value
                copies[larger] = count
            else:
                tied += count
                at += 1
        if rank <= below:
            high = smaller
        elif rank <= below + tied or larger == high:
            return pivot
        else:
            rank -= below + tied
            low = larger


class Ordered(NamedTuple):
    """Ranked rows by ascending conformity. `run_end` is the next position that holds a different row, so
    that identical rows are judged once."""

    own: Floats
    rows: Floats
    run_end: Ints


def in_order(own: Floats, rows: Floats) -> Ordered:
    order = own.argsort()
    own = own[order]
    rows = rows.take(order, axis=0)
    tied = own[1:] == own[:-1]
    differs = ~tied
    if tied.any():
        differs |= (rows[1:] != rows[:-1]).any(axis=1)
        if (tied & differs).any():  # distinct points with equal sums, as in symmetric data, may interleave
            rows = rows[np.lexsort((*rows.T, own))]
            differs = ~tied | (rows[1:] != rows[:-1]).any(axis=1)
    ends = np.append(np.flatnonzero(differs) + 1, len(own))
    return Ordered(own, rows, np.repeat(ends, np.diff(ends, prepend=0)))
