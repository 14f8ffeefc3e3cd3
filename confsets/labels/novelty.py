"""Rows unlike the data: far from all of its rows, or of a category that it lacks.

A novel row's set is only ever widened, which costs no coverage. So these rules may read every row, ranked
or not.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from confsets.conformal.groups import members_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.features import Encoding, from_digits
from confsets.core.jit import kernel
from confsets.core.progress import showing
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.labels.frozen import COMPARED_ROWS, FAR, FEWEST_FOR_NOVELTY, WIDTH_ROWS

# Landmarks are rounded to this share of a column's width: coarse enough to hide a row, yet at most an
# eighth of the distance that counts as far.
_GRID = 0.25
# The place of the first row of a category that has none.
_NEVER = 2**62


@saved("yardstick")
@dataclass(frozen=True, eq=False)
class DistanceRule:
    """Row x is far from row z if the sum over the columns of ((x - z) / width)^2 exceeds `limit`.

    A width spans the middle 96% of a column, or all of it if that part is constant. A constant column has an
    infinite width, and so is ignored, as missing cells are. All values are halved, so that no difference
    overflows.
    """

    half_widths: Floats
    limit: float

    @classmethod
    def of(cls, rows: Floats) -> "DistanceRule":
        """Far is `FAR` times the distance within which 95% of pairs of rows lie, and at least one width."""
        halves = _halved_sample(rows)
        half_widths = _half_widths(halves)
        lags = len(halves) // 8 * np.arange(1, 5)
        partners = halves[np.arange(len(halves)) - lags[:, None]]
        with np.errstate(over="ignore"):
            squares = np.nansum(np.square((halves - partners) / half_widths), axis=2)
        usual = np.sort(squares, axis=None)[int(0.95 * squares.size)]
        return cls(half_widths=half_widths, limit=FAR**2 * max(float(usual), 0.25))

    def widened_for(self, rows: Floats) -> "DistanceRule":
        """The rule for one class, whose rows may lie much further apart than most rows do."""
        both = np.array([self.half_widths, _half_widths(_halved_sample(rows))])
        widest = np.where(np.isfinite(both), both, 0).max(axis=0)
        return replace(self, half_widths=np.where(widest > 0, widest, np.inf))

    def is_far(self, X: Floats, rows: Floats, history: Ints) -> Bools:
        """Whether each row i of X is far from all the latest of the first `history[i]` of the rows."""
        far = np.empty(len(X), dtype=bool)
        X = np.ascontiguousarray(X)
        rows = np.ascontiguousarray(rows)
        work = partial(_mark_far, rows, history, X, self.half_widths, self.limit, COMPARED_ROWS, far)
        with showing(False):  # the caller has a bar of its own
            map_blocks(work, len(X), 20.0 * X.shape[1])
        return far


def _halved_sample(rows: Floats) -> Floats:
    return rows[:: max(len(rows) // WIDTH_ROWS, 1)] / 2


def _column_ends(halves: Floats) -> Floats:
    """(4, columns): the least cell, the 2% and 98% points, and the greatest, of the known cells."""
    last = np.maximum(np.isfinite(halves).sum(axis=0) - 1, 0)  # missing cells are sorted to the end
    trimmed = np.minimum(last // 50 + 1, last // 2)
    places = np.array([np.zeros_like(last), trimmed, last - trimmed, last])
    return np.take_along_axis(np.sort(halves, axis=0), places, axis=0)


def _half_widths(halves: Floats) -> Floats:
    least, lower, upper, greatest = _column_ends(halves)
    whole_range = np.where(greatest > least, greatest - least, np.inf)
    return np.where(upper > lower, upper - lower, whole_range)


@kernel()
def _mark_far(
    rows: Floats,
    history: Ints,
    X: Floats,
    half_widths: Floats,
    limit: float,
    latest: int,
    far: Bools,
    start: int,
    stop: int,
) -> None:
    """An ordinary row meets a near one almost at once."""
    for row in range(start, stop):
        far[row] = True
        for other in range(history[row] - 1, max(history[row] - latest, 0) - 1, -1):
            square = 0.0
            for column in range(len(half_widths)):
                gap = (X[row, column] / 2 - rows[other, column] / 2) / half_widths[column]
                square += 0.0 if np.isnan(gap) else gap * gap
                if square > limit:
                    break
            if square <= limit:
                far[row] = False
                break


@saved("landmarks")
@dataclass(frozen=True, eq=False)
class Landmarks:
    """A few points of a coarse grid, such that each of some rows is at a usual distance from one of them."""

    yardstick: DistanceRule
    half_origin: Floats
    points: Floats  # in widths from the origin

    @classmethod
    def of(cls, rows: Floats, distance_rule: DistanceRule) -> "Landmarks":
        """The rows' median; then, again and again, the furthest row that no landmark is near yet."""
        rows = rows[:: 1 + (len(rows) - 1) // COMPARED_ROWS]
        _, lower, upper, _ = _column_ends(_halved_sample(rows))
        # Off the grid and between two cells, so that it is no cell's value and round-off decides nothing.
        half_origin = np.nan_to_num(0.4997 * lower + 0.5003 * upper)
        placed = _in_widths(rows, half_origin, distance_rule)
        rounded = np.rint(placed / _GRID) * _GRID

        usual = distance_rule.limit / FAR**2
        points = [np.median(np.nan_to_num(rounded), axis=0)]
        squares = np.nansum(np.square(rounded - points[0]), axis=1)
        furthest_first = np.argsort(-squares, kind="stable")[: np.count_nonzero(squares > usual)]
        remote = rounded[furthest_first]
        while len(remote):
            points.append(remote[0])
            remote = remote[np.nansum(np.square(remote - remote[0]), axis=1) > usual]
        # The search starts from the last point, and the median is near most rows.
        return cls(yardstick=distance_rule, half_origin=half_origin, points=np.array(points[::-1]))

    def is_far(self, X: Floats) -> Bools:
        placed = _in_widths(X, self.half_origin, self.yardstick)
        in_widths = replace(self.yardstick, half_widths=np.full(X.shape[1], 0.5))
        return in_widths.is_far(placed, self.points, np.full(len(X), len(self.points)))


def _in_widths(rows: Floats, half_origin: Floats, distance_rule: DistanceRule) -> Floats:
    with np.errstate(over="ignore"):
        placed = (rows / 2 - half_origin) / distance_rule.half_widths
    return placed.clip(-1e100, 1e100, out=placed)  # so that squares stay finite


@saved("extent")
@dataclass(frozen=True, eq=False)
class Extent:
    """Where a table's rows lie. It keeps none of them."""

    # For each class that has rows; none if the table is too small to judge by.
    landmarks: tuple[Landmarks, ...]

    @classmethod
    def of(cls, rows: Floats, labels: Ints | None = None) -> "Extent":
        """The rows may have gaps. Give them in an order that follows their content, as `shuffle`'s does."""
        if len(rows) < FEWEST_FOR_NOVELTY or rows.shape[1] == 0:
            return cls(landmarks=())
        pooled = DistanceRule.of(rows)
        labels = np.zeros(len(rows), np.int64) if labels is None else labels
        landmarks = []
        for members in members_of(labels, int(labels.max()) + 1):
            if len(members):
                of_class = rows[members[:: 1 + (len(members) - 1) // COMPARED_ROWS]]
                landmarks.append(Landmarks.of(of_class, pooled.widened_for(of_class)))
        return cls(landmarks=tuple(landmarks))

    def is_far(self, X: Floats) -> Bools:
        """Whether each row is far from every class."""
        far = np.full(len(X), bool(self.landmarks))
        for landmarks in self.landmarks:
            if far.any():
                far[far] = landmarks.is_far(X[far])
        return far


@saved("seen_categories")
@dataclass(frozen=True, eq=False)
class SeenCategories:
    """Which of the declared categories have rows."""

    encoding: Encoding
    n: int
    # For each categorical column: the position of each category's first row.
    first_rows: tuple[Ints, ...]

    @classmethod
    def of(cls, encoding: Encoding, rows: Floats) -> "SeenCategories":
        """The rows are as the encoding writes them."""
        never = (np.full(len(known), _NEVER) for known in encoding.categories if known is not None)
        return cls(encoding=encoding, n=0, first_rows=tuple(never)).extended(rows)

    def extended(self, rows: Floats) -> "SeenCategories":
        first_rows = tuple(first.copy() for first in self.first_rows)
        for first, codes in zip(first_rows, self._codes(rows), strict=True):
            np.minimum.at(first, codes, self.n + np.arange(len(rows)))
        return replace(self, n=self.n + len(rows), first_rows=first_rows)

    def has_unseen(self, X: Floats, history: Ints | None = None) -> Bools:
        """Whether each row i has a category that the rows lack, or that their first `history[i]` do."""
        unseen = np.zeros(len(X), dtype=bool)
        for first, codes in zip(self.first_rows, self._codes(X), strict=True):
            unseen |= first[codes] >= (self.n if history is None else history)
        return unseen

    @property
    def most_seen(self) -> int:
        """The most categories with rows that any column has."""
        return max((int((first < _NEVER).sum()) for first in self.first_rows), default=0)

    def with_stand_ins(self, X: Floats, rows: Floats, choice: int) -> Floats:
        """X with each unseen category replaced by the one that was seen `choice`-th in `rows`, from 0."""
        X = X.copy()
        for first, codes, columns in zip(
            self.first_rows, self._codes(X), self._columns.values(), strict=True
        ):
            earliest = np.sort(first[first < _NEVER])
            X[first[codes] == _NEVER, columns] = rows[earliest[choice % len(earliest)], columns]
        return X

    @cached_property
    def _columns(self) -> dict[int, slice]:
        """The position of each categorical column, with its encoded columns."""
        sources = np.array([source for source, _ in self.encoding.terms])
        return {
            at: slice(*sources.searchsorted([at, at + 1]))
            for at, known in enumerate(self.encoding.categories)
            if known is not None
        }

    def _codes(self, rows: Floats) -> list[Ints]:
        """For each categorical column, the rows' positions among its categories."""
        codes = []
        for at, columns in self._columns.items():
            if self.encoding.ordered[at]:
                codes.append(rows[:, columns.start].astype(np.int64))
            elif at in self.encoding.in_digits:
                codes.append(from_digits(rows[:, columns]))
            else:
                codes.append(rows[:, columns].argmax(axis=1))
        return codes
