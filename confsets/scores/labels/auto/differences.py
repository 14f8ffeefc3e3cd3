"""Extra columns for what two nearly collinear ones differ by, such as the time between two timestamps.

Distances and trees see each column on its own scale, in which that difference is too small to notice.
"""

from dataclasses import dataclass

import numpy as np

from confsets.conformal.units import in_units, units_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved
from confsets.scores.labels.frozen import (
    LEAST_DIFFERENCE,
    MOST_DIFFERENCES,
    MOST_PAIRED_COLUMNS,
    PAIRING_ROWS,
    WILD,
)


@saved("label_differences")
@dataclass(frozen=True, eq=False)
class Differences:
    """For some columns, the residual of a straight line on the earlier column that is most like it."""

    pairs: Ints  # (2, differences): the earlier columns, and the later ones
    units: Floats  # of the columns in `pairs.ravel()`
    slopes: Floats

    @classmethod
    def of(cls, rows: Floats, least_correlation: float) -> "Differences | None":
        """None if no two columns are that closely correlated."""
        fewest, most = PAIRING_ROWS
        if len(rows) < fewest:
            return None
        pairs = _collinear_pairs(rows[:most], least_correlation)
        if not pairs.size:
            return None
        paired = rows.take(pairs.ravel(), axis=1)
        units = units_of(paired, resistant=True)
        earlier, later = np.hsplit(in_units(paired, units), 2)

        is_ordinary = (np.abs(earlier) < WILD) & (np.abs(later) < WILD)
        earlier = _centred(earlier, is_ordinary)
        later = _centred(later, is_ordinary)
        squares = np.square(earlier).sum(axis=0)
        slopes = (earlier * later).sum(axis=0) / np.where(squares > 0, squares, np.inf)
        differs = (later - slopes * earlier).std(axis=0) > LEAST_DIFFERENCE
        if not differs.any():
            return None
        return cls(
            pairs=pairs[:, differs], units=units.compress(np.tile(differs, 2), axis=1), slopes=slopes[differs]
        )

    def appended_to(self, rows: Floats) -> Floats:
        earlier, later = np.hsplit(in_units(rows.take(self.pairs.ravel(), axis=1), self.units), 2)
        return np.hstack([rows, later - self.slopes * earlier])


def _collinear_pairs(rows: Floats, least_correlation: float) -> Ints:
    """(2, pairs). Columns of two values are left out: their differences are no smaller than they are."""
    has_between = ((rows > rows.min(axis=0)) & (rows < rows.max(axis=0))).any(axis=0)
    columns = np.flatnonzero(has_between)[:MOST_PAIRED_COLUMNS]
    if len(columns) < 2:
        return np.empty((2, 0), np.int64)
    measured = rows.take(columns, axis=1)
    standard = in_units(measured, units_of(measured, resistant=True))
    standard = _centred(standard, np.abs(standard) < WILD)
    lengths = np.linalg.norm(standard, axis=0)
    standard /= np.where(lengths > 0, lengths, np.inf)
    # Rounded, so that round-off does not choose among pairs that are equally close.
    with_earlier = np.tril(np.abs(standard.T @ standard), -1).round(12)
    closeness = with_earlier.max(axis=1)
    closest = np.sort(np.argsort(-closeness, kind="stable")[:MOST_DIFFERENCES])
    later = closest[closeness[closest] > least_correlation]
    earlier = with_earlier[later].argmax(axis=1)
    return columns[np.array([earlier, later])]


def _centred(values: Floats, counted: Bools) -> Floats:
    """Each column less the mean of its counted cells, with 0 in the others."""
    values = np.where(counted, values, 0)
    return np.where(counted, values - values.sum(axis=0) / np.maximum(counted.sum(axis=0), 1), 0)
