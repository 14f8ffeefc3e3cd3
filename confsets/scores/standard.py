"""Coordinates free of the columns' units and origin, learnt from unranked rows or symmetrically from all."""

from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats
from confsets.scores.scales import sample_scales

# Standardised values are held within this, so that their squares stay finite.
_FURTHEST = 1e100


@dataclass(frozen=True, eq=False)
class Standard:
    origin: Floats
    unit: Floats  # 0 for a constant column

    @classmethod
    def of(cls, rows: Floats) -> "Standard":
        """Each column's median, and its standard deviation with the two extremes pulled in if any is left."""
        deviation, _, median = sample_scales(rows)
        low, lower, upper, high = np.sort(rows, axis=0)[[0, len(rows) // 4, -1 - len(rows) // 4, -1]]
        unit = np.where(deviation > 0, deviation, (high - low) / np.sqrt(len(rows)))
        # Two wild values would otherwise silence their column.
        return cls(median, np.where((upper > lower) & (unit / 10 > upper - lower), upper - lower, unit))

    def varied(self, points: Floats) -> Floats:
        """The columns that are not constant, standardised."""
        kept = self.unit > 0
        placed = np.ascontiguousarray(points.T.compress(kept, axis=0))  # arithmetic then runs along rows
        with np.errstate(over="ignore"):
            placed -= self.origin[kept, None]
            placed /= self.unit[kept, None]
        return placed.clip(-_FURTHEST, _FURTHEST, out=placed).T

    def mismatches(self, points: Floats) -> Floats:
        """For the constant columns: -1 below their value, 0 at it and 1 above."""
        flat = self.unit == 0
        return (points[:, flat] > self.origin[flat]).astype(float) - (points[:, flat] < self.origin[flat])
