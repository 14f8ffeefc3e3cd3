"""New rows that the data cannot speak for, and the rows that stand in for them.

A row is novel if it has a category that no row of the data has, or if it is far from the data by the rule of
`classify`: over twice the distance within which 95% of pairs of rows lie, with each column in units of the
width of its middle 96%. The distance is taken column by column, to the stretches that the data fill, so no
row of the data is kept.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.classes import codes_of
from confsets.core.record import saved
from confsets.regression.model.user_models import numbers_of

# Enough rows to place the 2% and 98% points of a column.
SAMPLE_ROWS = 256
# As in `classify`.
_FAR = 2.0
# Fewer rows say too little about how far apart rows lie.
_FEWEST_ROWS = 5
# The most categories that stand in for an unseen one. The extremes of 20 take in about 90% of them.
_MOST_STAND_INS = 20


@saved("seen_categories")
@dataclass(frozen=True, eq=False)
class SeenCategories:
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
    # The numeric columns that vary; and for each its least value, its greatest, and half its width.
    columns: Ints
    lowest: Floats
    highest: Floats
    half_widths: Floats
    # The stretches of over a width with no value: a row for each, of its place in `columns` and its two ends.
    gaps: Floats
    # The squared distance, in widths, beyond which a row is far.
    limit: float
    categories: tuple[SeenCategories, ...]

    @classmethod
    def of(cls, frame: pd.DataFrame, y: Floats, sample: Ints, ignored: list[int]) -> "Novelty":
        """`sample` has the positions of some rows, in random order. The columns `ignored` do not count."""
        kinds = {at: dtype.kind for at, dtype in enumerate(frame.dtypes) if at not in ignored}
        numeric = np.array([at for at, kind in kinds.items() if kind in "biuf"], np.int64)
        numbers = numbers_of(frame, numeric)
        lowest = np.fmin.reduce(numbers, axis=0)
        highest = np.fmax.reduce(numbers, axis=0)
        varies = (lowest < highest) & (len(frame) >= _FEWEST_ROWS)
        halves = numbers[sample][:, varies] / 2  # so that no difference overflows
        half_ranges = highest[varies] / 2 - lowest[varies] / 2
        half_widths = _middle_widths(halves, half_ranges)
        gaps = [np.empty((0, 3))]
        # Only a column that is this long can have a gap in which a row is far.
        for place in np.flatnonzero(half_ranges / 3 > half_widths):
            values = np.sort(numbers[:, np.flatnonzero(varies)[place]])
            starts = np.flatnonzero(np.diff(values / 2) > half_widths[place])
            gaps.append(np.column_stack([np.full(len(starts), place), values[starts], values[starts + 1]]))
        categories = (_seen_categories(frame, at, y) for at, kind in kinds.items() if kind == "O")
        return cls(
            columns=numeric[varies],
            lowest=lowest[varies],
            highest=highest[varies],
            half_widths=half_widths,
            gaps=np.vstack(gaps),
            limit=_FAR**2 * _usual_square(halves, half_widths),
            categories=tuple(filter(None, categories)),
        )

    def far_rows(self, frame: pd.DataFrame) -> tuple[Bools, pd.DataFrame | None]:
        """Which rows are far; and those rows, each moved to the nearest edge of the data."""
        numbers = numbers_of(frame, self.columns)
        nearest = numbers.clip(self.lowest, self.highest)
        for place, start, stop in self.gaps.tolist():
            values = nearest[:, int(place)]
            inside = (start < values) & (values < stop)
            values[inside] = np.where(values[inside] < start / 2 + stop / 2, start, stop)
        with np.errstate(over="ignore"):
            far = np.nansum(((numbers / 2 - nearest / 2) / self.half_widths) ** 2, axis=1) > self.limit
        if not far.any():
            return far, None
        edges = frame[far].copy()
        for place in np.flatnonzero((np.abs(numbers[far] / 2 - nearest[far] / 2) > 0).any(axis=0)):
            column = int(self.columns[place])
            values = nearest[far, place]
            is_whole = edges.dtypes.iloc[column].kind in "iu" and (values == np.rint(values)).all()
            edges.isetitem(column, values.astype(np.int64) if is_whole else values)
        return far, edges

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


def _middle_widths(sample: Floats, ranges: Floats) -> Floats:
    """Each column's width over its middle 96%, or its range if that part is constant."""
    last = np.maximum(np.isfinite(sample).sum(axis=0) - 1, 0)
    trimmed = np.minimum(last // 50 + 1, last // 2)
    lower, upper = np.take_along_axis(np.sort(sample, axis=0), np.array([trimmed, last - trimmed]), axis=0)
    return np.where(upper > lower, upper - lower, ranges)


def _usual_square(sample: Floats, widths: Floats) -> float:
    """The squared distance in widths within which 95% of pairs of rows lie, and at least a half squared."""
    partners = np.arange(len(sample)) - max(len(sample) // 8, 1) * np.arange(1, 5)[:, None]
    with np.errstate(over="ignore"):
        squares = np.nansum(((sample - sample[partners % len(sample)]) / widths) ** 2, axis=2)
    return max(float(np.quantile(squares.clip(max=1e300), 0.95, method="higher")), 0.25)


def _seen_categories(frame: pd.DataFrame, column: int, y: Floats) -> SeenCategories | None:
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
    return SeenCategories(column=column, seen=seen[order], stand_ins=seen[order[places]])
