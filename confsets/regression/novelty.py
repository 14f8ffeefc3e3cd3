"""New rows that the data cannot speak for, and the rows that stand in for them.

A row is novel if it has a category that no row of the data has, if it lies well beyond a column's range, or
if it is far from the data by the rule of `classify`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import codes_of
from confsets.core.record import saved
from confsets.labels.novelty import Extent
from confsets.regression.model.user_models import numbers_of

# In widths of the middle 96%: a lognormal column of 1,000 rows seldom goes further.
_WILD = 5
# The most categories that stand in for an unseen one. The extremes of 20 take in about 90% of them.
_MOST_STAND_INS = 20
# A fit to one column is trusted for this share of its range beyond each end. Among 20 normal rows, about one
# new row in a hundred goes further. Opened results read it.
_TRUSTED_REACH = 0.5


@saved("seen_values")
@dataclass(frozen=True, eq=False)
class SeenValues:
    column: int
    seen: pd.Index
    # Some of them, from the lowest median response to the highest.
    stand_ins: pd.Index

    def are_unseen(self, frame: pd.DataFrame) -> Bools:
        cells = frame.iloc[:, self.column].array
        return (codes_of(cells, self.seen) < 0) & ~pd.isna(cells)


@saved("novelty")
@dataclass(frozen=True, eq=False)
class Novelty:
    # The positions of the numeric columns, where the rows lie in them, and their least and greatest values.
    columns: Ints
    extent: Extent
    edges: Floats
    categories: tuple[SeenValues, ...]
    # Whether a far row's set must also allow that the trend stops at the edge. A model that the caller chose
    # is trusted to go on; one that was chosen for the data's own range is not.
    doubts_trend: bool

    @classmethod
    def of(
        cls, frame: pd.DataFrame, y: Floats, sample: Ints, ignored: list[int], doubts_trend: bool
    ) -> "Novelty":
        """`sample` has some rows' positions, in the order of their keys. `ignored` columns do not count."""
        kinds = {at: dtype.kind for at, dtype in enumerate(frame.dtypes) if at not in ignored}
        numeric = np.array([at for at, kind in kinds.items() if kind in "biuf"], np.int64)
        numbers = numbers_of(frame.iloc[sample], numeric)
        categories = (_seen_categories(frame, at, y) for at, kind in kinds.items() if kind == "O")
        return cls(
            columns=numeric,
            extent=Extent.of(numbers),
            edges=range_without_outliers(numbers),
            categories=tuple(filter(None, categories)),
            doubts_trend=doubts_trend,
        )

    def far_rows(self, frame: pd.DataFrame) -> tuple[Bools, pd.DataFrame | None]:
        """Which rows are far; and those rows, each moved to the nearest edge of the data."""
        numbers = numbers_of(frame, self.columns)
        lowest, highest = self.edges
        # A constant column has no width to measure by, and says nothing of any other value.
        leaves_constant = (lowest == highest) & ((numbers < lowest) | (numbers > highest))
        far = self.extent.is_far(numbers) | leaves_constant.any(axis=1) | self._leaves_range(numbers)
        if not far.any():
            return far, None
        nearest = numbers[far].clip(*self.edges)
        edges = frame[far].copy()
        for place in np.flatnonzero((np.abs(numbers[far] / 2 - nearest / 2) > 0).any(axis=0)):
            column = int(self.columns[place])
            values = nearest[:, place]
            is_whole = edges.dtypes.iloc[column].kind in "iu" and (values == np.rint(values)).all()
            edges.isetitem(column, values.astype(np.int64) if is_whole else values)
        return far, edges

    def _leaves_range(self, numbers: Floats) -> Bools:
        """Whether a cell lies well beyond its column's range, where a fitted curve is a guess.

        The reach grows as the root of the number of columns, so that chance alone seldom marks a row.
        """
        if not self.extent.landmarks:  # too few rows to judge by
            return np.zeros(len(numbers), bool)
        lowest, highest = self.edges
        with np.errstate(over="ignore"):
            reach = _TRUSTED_REACH * np.sqrt(len(self.columns)) * (highest - lowest)
            return ((numbers < lowest - reach) | (numbers > highest + reach)).any(axis=1)

    def unseen_rows(self, frame: pd.DataFrame) -> tuple[Ints, pd.DataFrame | None]:
        """Copies of the rows with an unseen category, each with a seen one instead; and their positions."""
        unseen = [(known, known.are_unseen(frame)) for known in self.categories]
        unseen = [(known, rows) for known, rows in unseen if rows.any()]
        if not unseen:
            return np.empty(0, np.int64), None
        counts = np.max([len(known.stand_ins) * rows for known, rows in unseen], axis=0)
        owners = np.arange(len(frame)).repeat(counts)
        # From 0 to 1 over each row's copies, so that low categories go with low ones, and high with high.
        shares = (np.arange(len(owners)) - owners.searchsorted(owners)) / np.maximum(counts[owners] - 1, 1)
        copies = frame.iloc[owners].copy()
        for known, rows in unseen:
            replacements = known.stand_ins.take(np.rint(shares * (len(known.stand_ins) - 1)).astype(int))
            cells = copies.iloc[:, known.column].to_numpy(object)
            copies.isetitem(known.column, np.where(rows[owners], replacements.to_numpy(object), cells))
        return owners, copies


def range_without_outliers(numbers: Floats) -> Floats:
    """Each column's least and greatest value, less those such as -9999 that lie far beyond its middle 96%."""
    halves = np.sort(numbers / 2, axis=0)  # gaps come last
    last = np.maximum((~np.isnan(halves)).sum(axis=0) - 1, 0)
    trimmed = np.minimum(last // 50 + 1, last // 2)
    low, high = np.take_along_axis(halves, np.array([trimmed, last - trimmed]), axis=0)
    with np.errstate(over="ignore"):
        reach = np.where(high > low, _WILD * (high - low), np.inf)
        inliers = np.where((low - reach <= halves) & (halves <= high + reach), 2 * halves, np.nan)
    return np.array([np.fmin.reduce(inliers, axis=0), np.fmax.reduce(inliers, axis=0)])


def _seen_categories(frame: pd.DataFrame, column: int, y: Floats) -> SeenValues | None:
    """None for free text, or anything else in which a new value is no news."""
    cells: Any = frame.iloc[:, column].array
    try:
        codes, seen = cells.factorize()
    except TypeError:  # cells such as lists
        return None
    is_declared = isinstance(cells.dtype, pd.CategoricalDtype)
    if len(seen) == 0 or (not is_declared and len(seen) > len(cells) / 2):
        return None
    seen = pd.Index(seen.tolist(), dtype=object, tupleize_cols=False)
    medians = pd.Series(y[codes >= 0]).groupby(codes[codes >= 0]).median().to_numpy()
    order = np.lexsort((seen.astype(str), medians))
    count = min(len(seen), _MOST_STAND_INS)
    places = ((np.arange(count) + 0.5) / count * len(seen)).astype(int)
    return SeenValues(column=column, seen=seen[order], stand_ins=seen[order[places]])
