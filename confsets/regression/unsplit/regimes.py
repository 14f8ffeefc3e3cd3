"""The yes-or-no decisions that the augmented sample's responses make, before anything is fitted.

They say which responses are wild, which powers of the response may be tried, and whether one row is strangest
for lacking what all the others have. They do not depend on the covariates, and they change at only a few
candidates, so the line is cut once into stretches that each have one regime.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.regression.unsplit import frozen

# Fitted scores are cut off at this size, and the scores that a regime imposes lie beyond it.
LARGEST_FITTED_SCORE = 1e30
_LACKS_SIGN = -1e200
# For a row that is alone in that only among the rows that are not wild. A wild negative one scores below -2
# times the largest fitted score, and must rank lower still, or no lower limit could leave it out.
_LACKS_SIGN_AMONG_ORDINARY = -1.5 * LARGEST_FITTED_SCORE
# This one counts as strangest in either tail.
LACKS_WHOLENESS = 1e250
LARGEST_FLOAT = float(np.finfo(float).max)
# The powers are 1, 1/2 and 0 (the logarithm), and a regime tries the first so many.
IDENTITY_ONLY = 1
UP_TO_ROOT = 2
UP_TO_LOGARITHM = 3
# Which numbers a stretch holds.
ALL_NUMBERS, WHOLE_NUMBERS, FRACTIONS = range(3)
# The Jacobian reads the two smallest positive responses of the data, whichever row is the candidate.
_FEWEST_POSITIVE = 3


@dataclass(frozen=True, eq=False)
class Regime:
    """The decisions for one augmented sample. Arrays have the candidate last."""

    fitted: Bools  # the rows to which the models are fitted
    imposed: Floats  # a row's score if a rule imposes one, and 0 if the models give it
    n_powers: int

    @property
    def key(self) -> bytes:
        return self.fitted.tobytes() + self.imposed.tobytes() + bytes([self.n_powers])


@dataclass(frozen=True, eq=False)
class Stretch:
    """The candidates from `low` to `high`, both included, that are of the kind `numbers`."""

    low: float
    high: float
    numbers: int
    regime: Regime


def is_whole(values: Floats) -> Bools:
    return values == np.floor(values)


def wild_responses(y: Floats) -> Bools:
    """Those far beyond the bulk. If the bulk is one value, none is."""
    tail = int(frozen.TAIL_SHARE * len(y))
    ascending = np.sort(y)
    low = ascending[tail]
    high = ascending[-1 - tail]
    if low == high:
        return np.zeros(len(y), bool)
    with np.errstate(over="ignore"):
        reach = frozen.RESPONSE_FENCE * (high - low)
        return (y < low - reach) | (y > high + reach)


def regime_of(y: Floats, whole: Bools) -> Regime:
    """The regime of the augmented responses `y`, of which those marked `whole` count as whole numbers."""
    imposed = np.zeros(len(y))
    wild = wild_responses(y)
    lacking, score = _sole_row_without_sign(y, wild, zero_is_ordinary=int(np.count_nonzero(~whole)) <= 1)
    imposed[lacking] = score
    if np.count_nonzero(~whole) == 1:
        imposed[~whole] = LACKS_WHOLENESS
    fitted = ~wild & ~lacking
    if y[fitted].min() < 0 or np.count_nonzero(y[fitted]) < _FEWEST_POSITIVE:
        n_powers = IDENTITY_ONLY
    elif y[fitted].min() == 0:
        n_powers = UP_TO_ROOT
    else:
        n_powers = UP_TO_LOGARITHM
    return Regime(fitted=fitted, imposed=imposed, n_powers=n_powers)


def _sole_row_without_sign(y: Floats, wild: Bools, zero_is_ordinary: bool) -> tuple[Bools, float]:
    """The one row that is not positive, or else the one that is negative; and its score.

    If there is none, the same among the rows that are not wild. Among whole numbers, zero is ordinary.
    """
    tests = [y < 0] if zero_is_ordinary else [y <= 0, y < 0]
    for counted, score in [(np.ones(len(y), bool), _LACKS_SIGN), (~wild, _LACKS_SIGN_AMONG_ORDINARY)]:
        for test in tests:
            if np.count_nonzero(test & counted) == 1:
                return test & counted, score
    return np.zeros(len(y), bool), 0.0


def stretches_of(y: Floats, low: float, high: float) -> list[Stretch]:
    """The candidates from `low` to `high` that may be kept, in stretches of one regime."""
    low = max(low, -LARGEST_FLOAT)
    high = min(high, LARGEST_FLOAT)
    n_fractions = np.count_nonzero(~is_whole(y))
    if n_fractions == 0:  # a fraction would be the strangest row
        kinds = [WHOLE_NUMBERS]
    elif n_fractions == 1:
        kinds = [WHOLE_NUMBERS, FRACTIONS]
    else:
        kinds = [ALL_NUMBERS]
    return [stretch for numbers in kinds for stretch in _cut(y, numbers, low, high)]


def _cut(y: Floats, numbers: int, low: float, high: float) -> list[Stretch]:
    whole = np.append(is_whole(y), numbers == WHOLE_NUMBERS)
    stretches: list[Stretch] = []
    starts = _changes(y, low, high)
    stops = [*np.nextafter(starts[1:], -np.inf), high]
    for start, stop in zip(starts, stops, strict=True):
        if numbers == WHOLE_NUMBERS:
            start = np.ceil(start)
            stop = np.floor(stop)
        if start > stop or (numbers == FRACTIONS and start == stop == np.floor(start)):
            continue
        regime = regime_of(np.append(y, start), whole)
        if stretches and stretches[-1].regime.key == regime.key:
            start = stretches.pop().low
        stretches.append(Stretch(low=start, high=stop, numbers=numbers, regime=regime))
    return stretches


def _changes(y: Floats, low: float, high: float) -> list[float]:
    """`low`, and each later float at which the candidate's sign or the wild rows change.

    Between two knots the fences move one way or not at all, so bisection finds every change.
    """

    def signature(position: int) -> bytes:
        candidate = _float_at(position)
        return wild_responses(np.append(y, candidate)).tobytes() + bytes([candidate > 0, candidate < 0])

    def between(first: int, first_signature: bytes, last: int, last_signature: bytes) -> list[int]:
        if first_signature == last_signature:
            return []
        if last == first + 1:
            return [last]
        middle = (first + last) // 2
        middle_signature = signature(middle)
        before = between(first, first_signature, middle, middle_signature)
        return before + between(middle, middle_signature, last, last_signature)

    tail = int(frozen.TAIL_SHARE * (len(y) + 1))
    ascending = np.sort(y)
    edges = [0.0, *ascending[[tail - 1, tail, -1 - tail, -tail]]]
    first = _position_of(low)
    last = _position_of(high)
    around_edges = {_position_of(edge) + shift for edge in edges for shift in (-1, 0, 1)}
    knots = sorted({first, last} | {knot for knot in around_edges if first < knot < last})
    positions = [first]
    for left, right in pairwise((knot, signature(knot)) for knot in knots):
        positions += between(*left, *right)
    return [_float_at(position) for position in positions]


def _position_of(value: float) -> int:
    """A float's place among all floats, with zero at 0."""
    size = int(np.float64(abs(value)).view(np.int64))
    return size if value > 0 else -size


def _float_at(position: int) -> float:
    size = float(np.int64(abs(position)).view(np.float64))
    return size if position >= 0 else -size
