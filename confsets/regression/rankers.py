"""A regression's two ways to rank: against a pilot's fit or, with no rows to spare, by full conformal."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import shapely

from confsets.conformal.groups import members_of
from confsets.conformal.rank import Calibration, accepted, tie_band
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.record import saved
from confsets.geometry.field import within
from confsets.regression.pieces import Pieces, around
from confsets.regression.residuals import Fit, Rows
from confsets.sets.point_set import PredictionSet


@saved("regression_split")
@dataclass(frozen=True, eq=False)
class Split:
    """Split conformal: a set is where the fit's score is at most an order statistic of the ranked rows'."""

    fit: Fit
    # One for each group.
    calibrations: list[Calibration]

    @property
    def stages(self) -> list[str]:
        return self.fit.stages

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        scores = self.fit.scores(rows, y)
        return self._by_group(rows, 1.0, lambda own, at: own.pvalues(scores[at], own=rows.weight[at]))

    def contains(self, rows: Rows, y: Floats, level: Fraction) -> Bools:
        scores = self.fit.scores(rows, y)
        return self._by_group(
            rows,
            True,
            lambda own, at: accepted(*own.weighed(*own.counts(scores[at]), rows.weight[at]), level),
        )

    def unbounded(self, rows: Rows, level: Fraction) -> Bools:
        return self._thresholds(rows, level) == np.inf

    def pieces(self, rows: Rows, level: Fraction) -> Pieces:
        return self.fit.pieces(rows, self._thresholds(rows, level))

    def polygons(self, rows: Rows, level: Fraction) -> tuple[Ints, Any]:
        return self.fit.polygons(rows, self._thresholds(rows, level))

    def volumes(self, rows: Rows, level: Fraction, bounds: Floats) -> Floats:
        return self.fit.volumes(rows, self._thresholds(rows, level), bounds)

    def _thresholds(self, rows: Rows, level: Fraction) -> Floats:
        return tie_band(self._by_group(rows, np.inf, lambda own, at: own.threshold(level, rows.weight[at])))[
            1
        ]

    def _by_group(self, rows: Rows, unseen: Any, answer: Callable[[Calibration, Ints], Any]) -> Any:
        found = np.full(len(rows.group), unseen)
        for own, at in zip(self.calibrations, members_of(rows.group, len(self.calibrations)), strict=True):
            if len(at):
                found[at] = answer(own, at)
        return found


@saved("regression_full")
@dataclass(frozen=True, eq=False)
class Full:
    """The full conformal set of the residuals' distance to their mean, moved to each row's centre."""

    residuals: PredictionSet

    @property
    def stages(self) -> list[str]:
        return []

    def pvalues(self, rows: Rows, y: Floats) -> Floats:
        return self.residuals.pvalues(y - rows.centre).to_numpy()

    def contains(self, rows: Rows, y: Floats, level: Fraction) -> Bools:
        return self.residuals.contains(y - rows.centre, float(level)).to_numpy()

    def unbounded(self, rows: Rows, level: Fraction) -> Bools:
        return np.full(len(rows.centre), bool(self.residuals._shape(level).unbounded))

    def pieces(self, rows: Rows, level: Fraction) -> Pieces:
        ends, n = np.asarray(self.residuals._shape(level).intervals), len(rows.centre)
        return Pieces(
            np.full(n, len(ends)), around(rows.centre[:, 0].repeat(len(ends)), np.tile(ends, (n, 1)))
        )

    def polygons(self, rows: Rows, level: Fraction) -> tuple[Ints, Any]:
        shapes = shapely.orient_polygons(np.array(self.residuals._shape(level).polygons, dtype=object))
        owners, copies = np.arange(len(rows.centre)).repeat(len(shapes)), np.tile(shapes, len(rows.centre))
        shifts = rows.centre[owners].repeat(shapely.get_num_coordinates(copies), axis=0)
        return owners, shapely.transform(copies, lambda vertices: vertices + shifts)

    def volumes(self, rows: Rows, level: Fraction, bounds: Floats) -> Floats:
        sample = self.residuals._shape(level).sample
        assert sample is not None
        points, log_weights = sample(8192, np.random.default_rng(0))
        weights = np.exp(log_weights)
        return np.array([weights @ within(points + centre, bounds) for centre in rows.centre])
