"""Many sets on the line, each a few disjoint intervals."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.memory import check_memory

WHOLE_LINE = np.array([[-np.inf, np.inf]])
NOTHING = np.empty((0, 2))


class Pieces(NamedTuple):
    """How many intervals each set has, and the (lower, upper) ends of them all, in order."""

    sizes: Ints
    ends: Floats

    @classmethod
    def of(cls, sets: list[Floats]) -> "Pieces":
        return cls(np.array([len(ends) for ends in sets]), np.vstack(sets))

    @property
    def owners(self) -> Ints:
        """The set that each interval belongs to."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @property
    def starts(self) -> Ints:
        """The position of each set's first interval."""
        return np.cumsum(self.sizes) - self.sizes

    def take(self, which: Ints) -> "Pieces":
        sizes = self.sizes[which]
        shifts = (self.starts[which] - np.cumsum(sizes) + sizes).repeat(sizes)
        return Pieces(sizes, self.ends.take(np.arange(len(shifts)) + shifts, axis=0))

    def hulls(self) -> Floats:
        """The lowest and the highest end of each set, of which none may be empty."""
        return np.column_stack([self.ends[self.starts, 0], self.ends[self.starts + self.sizes - 1, 1]])

    def united(self, unions: Ints, count: int) -> "Pieces":
        """So many sets, given for each of these the one that it is part of."""
        owners = unions[self.owners]
        order = np.lexsort((self.ends[:, 0], owners))
        owners = owners[order]
        lower = self.ends[order, 0]
        reach = pd.Series(self.ends[order, 1]).groupby(owners).cummax().to_numpy()
        is_first = np.diff(owners, prepend=-1) > 0
        is_first[1:] |= lower[1:] > reach[:-1]
        is_last = np.roll(is_first, -1)
        sizes = np.bincount(owners[is_first], minlength=count)
        return Pieces(sizes, np.column_stack([lower[is_first], reach[is_last]]))

    def within(self, low: float, high: float) -> "Pieces":
        kept = (self.ends[:, 0] <= high) & (self.ends[:, 1] >= low)
        return Pieces(
            np.bincount(self.owners[kept], minlength=len(self.sizes)), self.ends[kept].clip(low, high)
        )

    def with_points(
        self, owners: Ints, values: Floats, belongs: Callable[[Ints, Floats], Bools] | None = None
    ) -> "Pieces":
        """Add each value that its set lacks as a piece of no length, unless `belongs` turns it down."""
        if len(owners) == 0:
            return self
        # Complex numbers sort by set, and then along the line.
        places = np.unique(owners + 1j * values)
        known = self.owners.repeat(2) + 1j * self.ends.ravel().clip(-1e308, 1e308)
        after = known.searchsorted(places)
        owners = places.real.astype(np.int64)
        values = places.imag
        added = (after % 2 == 0) & (after == known.searchsorted(places, "right"))
        if belongs:
            added[added] = belongs(owners[added], values[added])
        sizes = self.sizes + np.bincount(owners[added], minlength=len(self.sizes))
        return Pieces(sizes, np.insert(self.ends, after[added] // 2, values[added, None], axis=0))


def around(fit: Floats, offsets: Floats) -> Floats:
    """Residuals' ends as responses, rounded outwards so that a response that ties with an end stays in."""
    with np.errstate(over="ignore"):
        lower = fit + offsets[..., 0]
        upper = fit + offsets[..., 1]
        slack = 1e-15 * np.abs(fit)
        lower -= slack + 1e-15 * np.abs(lower)
        upper += slack + 1e-15 * np.abs(upper)
    return np.stack([lower, upper]).T


def long_frame(
    pieces_at: Callable[[Fraction], Pieces], levels: tuple[Fraction, ...], index: pd.Index
) -> pd.DataFrame:
    """A row for each level, set and piece. An empty set has one, with component -1 and missing ends."""
    check_memory(10 * len(index) * len(levels), "the pieces for each level and new row")
    frames = []
    for level in levels:
        pieces = pieces_at(level)
        empty = pieces.sizes == 0
        pieces = Pieces(pieces.sizes + empty, np.insert(pieces.ends, pieces.starts[empty], np.nan, 0))
        row = pieces.owners
        lower, upper = pieces.ends.T
        component = np.arange(len(row)) - (pieces.starts + empty)[row]
        columns = {"row": row, "alpha": float(level), "component": component, "lower": lower, "upper": upper}
        frames.append(pd.DataFrame(columns, index.take(row), copy=False))
    return pd.concat(frames)
