"""A set of curves. In place of geometry it has each curve's standing, and groups of typical curves."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from confsets.conformal.calibrate import Ranking
from confsets.conformal.scales import Standard
from confsets.core.arrays import Bools, Floats
from confsets.core.record import saved
from confsets.geometry.field import GeometryError
from confsets.geometry.shape import Shape
from confsets.sets.cluster_tree import Level
from confsets.sets.point_set import PredictionSet

NO_VOLUME = "a set of curves has no volume; see plot, contains and curve_pvalues"
# The most typical curves that are joined into groups; any other goes with the nearest of them.
_ANCHORS = 1000


def set_class(ranking: Ranking) -> type[PredictionSet]:
    """One or two columns have a geometry under any score."""
    curves = getattr(ranking.score, "compares_curves", False) and len(ranking.data.columns) > 2
    return CurveSet if curves else PredictionSet


@saved("curve_set")
@dataclass(frozen=True, eq=False, repr=False)
class CurveSet(PredictionSet):
    """A `PredictionSet` whose rows are curves."""

    def plot(self, ax: Any = None, new: Any = None) -> Any:  # type: ignore[override]
        """Draw the typical and the outlying curves, and any `new` ones, and return the axes."""
        from confsets.plots.curves import plot_curves

        return plot_curves(self._curves(new), ax)

    def _curves(self, new: Any) -> Any:
        from confsets.plots.curves import Curves

        data = self._space
        levels = sorted(self.levels)
        asked = self._new_rows(new)
        typical = {float(level): self._typical(level) for level in levels}
        inside = self._members(asked, levels[0])
        return Curves(data.values, data.columns, self._own_counts, typical, asked, inside)

    def _typical(self, level: Fraction) -> Bools:
        return self._own_counts > self._rank(level)

    def _measures(self) -> pd.DataFrame:
        return super()._measures().assign(components=np.nan)

    def _describe(self, level: Fraction) -> str:
        return NO_VOLUME if self._rank(level) else "every curve, since there are too few rows"

    def _shape(self, level: Fraction) -> Shape:
        def sample(size: int, rng: np.random.Generator) -> NoReturn:
            raise GeometryError(NO_VOLUME)

        return Shape(np.nan, np.nan, 0, lambda points: self._groups(level).label(points), sample=sample)

    def _groups(self, level: Fraction) -> Shape:
        if (rank := self._rank(level)) not in self._shapes:
            typical = self._space.values[self._typical(level)]
            self._shapes[rank] = _joined(typical, lambda points: self._members(points, level))
        return self._shapes[rank]

    def _level(self, level: Fraction) -> Level:
        rows = self._space.values
        return Level(float(level), self._groups(level), rows[self._typical(level)], rows[:0])


def _joined(typical: Floats, contains: Callable[[Floats], Bools]) -> Shape:
    """Typical curves are joined when every blend of the two is in the set. The volume is left undefined."""
    from confsets.geometry.graph import Graph  # scipy.spatial is slow to import

    if len(typical) == 0:
        return Shape(np.nan, np.nan, 0)
    anchors = np.unique(typical[:: 1 + (len(typical) - 1) // _ANCHORS], axis=0)
    standard = Standard.of(anchors)
    origin = standard.origin
    unit = np.where(standard.unit > 0, standard.unit, 1)
    place = Standard(origin, unit).varied
    graph = Graph(lambda points: contains(origin + unit * points), place(anchors), len(anchors))
    return Shape(np.nan, np.nan, graph.components, lambda points: graph.label(place(points)))
