"""What a set of curves has in place of geometry: each curve's standing, and groups of typical curves."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from confsets.conformal.rank import count_sorted
from confsets.conformal.scales import Standard
from confsets.core.arrays import Bools, Floats, Ints
from confsets.geometry.field import GeometryError
from confsets.geometry.shape import Shape
from confsets.scores.adapters import FixedRanks
from confsets.sets.ranking import Ranking

NO_VOLUME = "a set of curves has no volume; see plot, contains and curve_pvalues"
_ANCHORS = 1000


def unmeasured(label: Callable[[Floats], Ints]) -> Shape:
    def sample(size: int, rng: np.random.Generator) -> NoReturn:
        raise GeometryError(NO_VOLUME)

    return Shape(np.nan, np.nan, 0, label, sample=sample)


def own_counts(ranking: Ranking) -> Ints:
    """For each row of the data, the ranked rows at least as strange, with its own kernel left out."""
    fitted: Any = ranking.fitted
    n, n_pilot = len(ranking.data.values), len(ranking.pilot)
    if isinstance(fitted, FixedRanks):
        scores = np.concatenate([fitted.trained.own_scores(), fitted.ranked_scores()])
    else:
        scores = fitted.own_scores()
    counts = np.empty(n, np.int64)
    order = np.concatenate([ranking.pilot, np.delete(np.arange(n), ranking.pilot)])
    counts[order] = np.add(*count_sorted(np.sort(scores[n_pilot:]), scores))
    return counts


def curve_groups(typical: Floats, contains: Callable[[Floats], Bools]) -> Shape:
    """Typical curves are joined when every blend of the two is in the set. The volume is left undefined."""
    from confsets.geometry.graph import Graph  # scipy.spatial is slow to import

    if len(typical) == 0:
        return Shape(np.nan, np.nan, 0)
    anchors = np.unique(typical[:: 1 + (len(typical) - 1) // _ANCHORS], axis=0)
    standard = Standard.of(anchors)
    origin, unit = standard.origin, np.where(standard.unit > 0, standard.unit, 1)
    place = Standard(origin, unit).varied
    graph = Graph(lambda points: contains(origin + unit * points), place(anchors), len(anchors))
    return Shape(np.nan, np.nan, graph.components, lambda points: graph.label(place(points)))
