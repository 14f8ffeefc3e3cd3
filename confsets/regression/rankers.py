"""The ways in which a regression set ranks a response."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Protocol

import numpy as np
import shapely

from confsets.conformal.rank import Calibration, GroupedCalibration, cutoff_rank
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved
from confsets.geometry.field import within
from confsets.regression import frozen
from confsets.regression.limits import Limits
from confsets.regression.pieces import Pieces, around
from confsets.regression.ranks import thresholds_of
from confsets.regression.residuals import DensityScore
from confsets.regression.rows import Rows
from confsets.regression.support import Support
from confsets.regression.unsplit.ranker import UnsplitRegression
from confsets.sets.point_set import PredictionSet


class SetRanker(Protocol):
    @property
    def stages(self) -> list[str]:
        """What follows X, beside the centre."""

    def centres(self, rows: Rows) -> Floats: ...

    def pvalues(self, rows: Rows, y: Floats) -> Floats: ...

    def contains(self, rows: Rows, y: Floats, level: Fraction) -> Bools: ...

    def pieces(self, rows: Rows, level: Fraction) -> Pieces:
        """For one response."""


class JointRanker(SetRanker, Protocol):
    """One that also takes several responses. Polygons and volumes are asked only of bounded sets."""

    def unbounded(self, rows: Rows, level: Fraction) -> Bools: ...

    def polygons(self, rows: Rows, level: Fraction) -> tuple[Ints, Any]:
        """For two responses: each piece's row, and the pieces."""

    def volumes(self, rows: Rows, level: Fraction, bounds: Floats) -> Floats: ...


@saved("regression_split")
@dataclass(frozen=True, eq=False)
class SplitSets:
    """Split conformal: a set is where the pilot's score is at most an order statistic of the ranked rows'."""

    score: DensityScore
    calibration: GroupedCalibration
    confidence: Fraction | None
    # Of the one response; with several it holds everything.
    support: Support

    @property
    def stages(self) -> list[str]:
        return self.score.stages

    def centres(self, rows: Rows) -> Floats:
        return rows.centre

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        return self.calibration.pvalues(self._scores(rows, y), rows.group, rows.weight)

    def contains(self, rows: Rows, y: Floats, level: Fraction) -> Bools:
        scores = self._scores(rows, y)
        if self.confidence is None:
            return self.calibration.accepts(scores, rows.group, rows.weight, level)

        def in_group(ranked: Calibration, members: Ints) -> Bools:
            greater, equal = ranked.counts(scores[members])
            return greater + equal > cutoff_rank(level, len(ranked.scores), self.confidence)

        return self.calibration.by_group(rows.group, in_group, unseen=True)

    def unbounded(self, rows: Rows, level: Fraction) -> Bools:
        return self._thresholds(rows, level) == np.inf

    def pieces(self, rows: Rows, level: Fraction) -> Pieces:
        thresholds = self._thresholds(rows, level)
        pieces = self.score.pieces(rows, thresholds)
        lower, upper = pieces.ends.T
        lower = np.where(thresholds[pieces.owners] < np.inf, np.maximum(lower, self.support.low), lower)
        ends = np.column_stack([self.support.rounded_up(lower), self.support.rounded_down(upper)])
        is_kept = ends[:, 0] <= ends[:, 1]
        pieces = Pieces(np.bincount(pieces.owners[is_kept], minlength=len(rows)), ends[is_kept])
        if not self.support.whole:
            return pieces
        # Pieces that hold consecutive whole numbers are one.
        step = np.array([0, 1])
        joined = Pieces(pieces.sizes, pieces.ends + step).united(np.arange(len(rows)), len(rows))
        return Pieces(joined.sizes, joined.ends - step)

    def polygons(self, rows: Rows, level: Fraction) -> tuple[Ints, Any]:
        return self.score.polygons(rows, self._thresholds(rows, level))

    def volumes(self, rows: Rows, level: Fraction, bounds: Floats) -> Floats:
        return self.score.volumes(rows, self._thresholds(rows, level), bounds)

    def _scores(self, rows: Rows, y: Floats) -> Floats:
        return self.support.scores(partial(self.score.scores, rows), y)

    def _thresholds(self, rows: Rows, level: Fraction) -> Floats:
        return thresholds_of(self.calibration, rows, level, self.confidence)


@saved("unsplit_sets")
@dataclass(frozen=True, eq=False)
class UnsplitSets:
    """Full conformal, for a small table with one response."""

    regression: UnsplitRegression

    @property
    def stages(self) -> list[str]:
        return ["scale"]

    def centres(self, rows: Rows) -> Floats:
        return self.regression.predict(rows.features)[:, None]

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        return _closed_at_zero(partial(self.regression.pvalues, side="density"), rows, y[:, 0])

    def contains(self, rows: Rows, y: Floats, level: Fraction) -> Bools:
        return _closed_at_zero(partial(self.regression.contains, level=level, side="density"), rows, y[:, 0])

    def pieces(self, rows: Rows, level: Fraction) -> Pieces:
        pieces = self.regression.pieces(rows, level)
        if not (self.regression.y == 0).any():
            return pieces

        def are_kept(owners: Ints, zeros: Floats) -> Bools:
            return self.contains(rows.take(owners), zeros[:, None], level)

        # The search may pass over a sliver at 0, where responses pile up.
        return pieces.with_points(np.arange(len(rows)), np.zeros(len(rows)), are_kept)


def _closed_at_zero(answer: Callable[[Rows, Floats], Any], rows: Rows, y: Floats) -> Any:
    """A 0 is scored by other models than positive values are. A piece that runs down to it must hold it."""
    answers = answer(rows, y)
    zeros = np.flatnonzero(y == 0)
    if len(zeros):
        just_above = answer(rows.take(zeros), np.full(len(zeros), np.finfo(float).tiny))
        answers[zeros] = np.maximum(answers[zeros], just_above)
    return answers


@saved("interval_sets")
@dataclass(frozen=True, eq=False)
class IntervalSets:
    """Intervals, where there is no pilot to learn a shape from, or the user's model gives the ends."""

    limits: Limits

    @property
    def stages(self) -> list[str]:
        return []

    def centres(self, rows: Rows) -> Floats:
        return rows.centre

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        return self.limits.pvalues(rows, y[:, 0])

    def contains(self, rows: Rows, y: Floats, level: Fraction) -> Bools:
        lower, upper = self.pieces(rows, level).ends.T
        return (lower <= y[:, 0]) & (y[:, 0] <= upper)

    def pieces(self, rows: Rows, level: Fraction) -> Pieces:
        _, (ends,) = self.limits.fits_and_ends(rows, [level])
        return Pieces(np.ones(len(rows), np.int64), ends)


@saved("regression_full")
@dataclass(frozen=True, eq=False)
class MeanSets:
    """The full conformal set of the residuals' distance to their mean, moved to each row's centre."""

    residuals: PredictionSet

    @property
    def stages(self) -> list[str]:
        return []

    def centres(self, rows: Rows) -> Floats:
        return rows.centre

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        return self.residuals.pvalues(y - rows.centre).to_numpy()

    def contains(self, rows: Rows, y: Floats, level: Fraction) -> Bools:
        return self.residuals.contains(y - rows.centre, float(level)).to_numpy()

    def unbounded(self, rows: Rows, level: Fraction) -> Bools:
        return np.full(len(rows), bool(self.residuals._shape(level).unbounded))

    def pieces(self, rows: Rows, level: Fraction) -> Pieces:
        offsets = np.asarray(self.residuals._shape(level).intervals)
        ends = around(rows.centre[:, 0].repeat(len(offsets)), np.tile(offsets, (len(rows), 1)))
        return Pieces(np.full(len(rows), len(offsets)), ends)

    def polygons(self, rows: Rows, level: Fraction) -> tuple[Ints, Any]:
        shapes = shapely.orient_polygons(np.array(self.residuals._shape(level).polygons, dtype=object))
        owners = np.arange(len(rows)).repeat(len(shapes))
        copies = np.tile(shapes, len(rows))
        shifts = rows.centre[owners].repeat(shapely.get_num_coordinates(copies), axis=0)
        return owners, shapely.transform(copies, lambda vertices: vertices + shifts)

    def volumes(self, rows: Rows, level: Fraction, bounds: Floats) -> Floats:
        sample = self.residuals._shape(level).sample
        assert sample is not None
        points, log_weights = sample(frozen.MEAN_SET_POINTS, np.random.default_rng(frozen.MEAN_SET_SEED))
        weights = np.exp(log_weights)
        return np.array([weights @ within(points + centre, bounds) for centre in rows.centre])
