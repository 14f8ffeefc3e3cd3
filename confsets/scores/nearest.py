"""The nearest-neighbour score."""

from dataclasses import dataclass
from typing import ClassVar

from confsets.conformal.split import distance_pilot
from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_count
from confsets.core.record import saved
from confsets.scores.labels.knn.incremental import KnnLearner
from confsets.scores.labels.learner import Learner
from confsets.scores.points.neighbours import NeighbourFit


@saved("knn")
@dataclass(frozen=True)
class knn:
    """Mean Euclidean distance to the `k` nearest other rows; with labels, to those of the class.

    With fewer than `k` such rows the mean is over those there are, and with none it is infinite.
    A step of a stream costs one pass over the earlier rows. For points, each column is in its own
    standard deviations, with its two extremes pulled in to their neighbours: the augmented sample's up to
    300 rows, and a small pilot's above that. A few wild cells do not inflate them.

    Parameters
    ----------
    k : int, default 5
        The number of neighbours.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.scores.knn(k=3)
    knn(k=3)
    """

    k: int = 5

    needs_scaling: ClassVar[bool] = True
    row_limit: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", read_count(self.k, "k"))

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> Learner:
        return KnnLearner(X, y, classes, self.k)

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return distance_pilot(n, d, spare)

    def fit(self, pilot: Floats, n: int, seed: int) -> NeighbourFit:
        return NeighbourFit.of(pilot, self.k)
