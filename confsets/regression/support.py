"""The values that one response takes: within bounds, and perhaps never negative or always whole.

A property that every row has can be used exactly. Scores are changed so that no set ends at a value without
it, and the ranked rows are scored in the same way. Cutting a set afterwards would not be valid.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved
from confsets.regression import frozen


@saved("response_support")
@dataclass(frozen=True, eq=False)
class Support:
    low: float = -np.inf
    high: float = np.inf
    whole: bool = False

    def holds(self, y: Floats) -> Bools:
        """Whether each value lies between the two ends."""
        return (self.low <= y) & (y <= self.high)

    def rounded_up(self, y: Floats) -> Floats:
        return np.ceil(y - frozen.NEARLY_WHOLE) + 0.0 if self.whole else y

    def rounded_down(self, y: Floats) -> Floats:
        return np.floor(y + frozen.NEARLY_WHOLE) if self.whole else y

    def scores(self, score: Callable[[Floats], Floats], y: Floats) -> Floats:
        """A fraction scores as the stranger of its whole neighbours. A value below `low` is strangest."""
        lower = self.rounded_down(y)
        upper = self.rounded_up(y)
        scores = score(lower)
        if self.whole and (lower != upper).any():
            scores = np.maximum(scores, score(upper))
        return np.where((y < self.low).reshape(len(scores), y[:1].size).any(axis=1), np.inf, scores)

    def nearest(self, y: Floats) -> Floats:
        return (np.rint(y) + 0.0 if self.whole else y).clip(self.low, self.high)


def support_of(y: Floats, units: Ints, pilot: Ints, bounds: Support, spared: int) -> Support:
    """The bounds, with each property that the whole pilot has and at most `spared` of the other units lack.

    The exact rule uses a property if at most one unit of the augmented sample lacks it. So the ranked rows
    are scored with `spared=1`, and a candidate, which may be a second such unit, with `spared=0`.
    """

    def is_kept(lacks: Bools) -> bool:
        return not lacks[pilot].any() and len(np.unique(units[lacks])) <= spared

    low = max(bounds.low, 0.0) if is_kept(y < 0) and bounds.high > 0 else bounds.low
    if bounds.whole or not is_kept(y != np.rint(y)):
        return Support(low=low, high=bounds.high, whole=bounds.whole)
    return Support(low=low, high=bounds.high, whole=True)
