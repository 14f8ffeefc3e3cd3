"""A pseudo-density in the data's coordinates: fixed, or fully conformal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confsets.core.arrays import Floats, Ints
from confsets.geometry.field import Field
from confsets.scores.adapters import feature_scale
from confsets.scores.points import FittedScore, Trained


@dataclass(frozen=True, eq=False)
class _Placed:
    rows: Floats
    place: Callable[[Floats], Floats]
    bandwidth: Floats
    tuning: pd.DataFrame | None

    def _unplaced(self, field: Field) -> Field:
        return Field(
            lambda points: field.margin(self.place(points)),
            self.rows,
            feature_scale(self.rows),
            membership=lambda points: field.contains(self.place(points)),
            detail=400,
        )


@dataclass(frozen=True, eq=False)
class CurveDensity(_Placed):
    """The density of the rows at the positions `mass`."""

    density: Trained
    mass: Ints

    def scores(self, points: Floats) -> Floats:
        return self.density.scores(self.place(points))

    def own_scores(self) -> Floats:
        scores, others = np.empty(len(self.rows)), np.delete(np.arange(len(self.rows)), self.mass)
        scores[self.mass] = self.density.own_scores()
        if len(others):
            scores[others] = self.scores(self.rows[others])
        return scores

    def field(self, threshold: float) -> Field:
        return self._unplaced(self.density.field(threshold))


@dataclass(frozen=True, eq=False)
class CurveRanks(_Placed):
    ranks: FittedScore
    own_scores: Callable[[], Floats]

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        return self.ranks.counts(self.place(new))

    def field(self, rank: int) -> Field:
        return self._unplaced(self.ranks.field(rank))
