"""A score for data and a batch together, which the batch's rows cannot lower for one another."""

import math

import numpy as np

from confsets.conformal.scales import Standard
from confsets.core.arrays import Floats
from confsets.core.threads import fill_by_chunk
from confsets.scores.points.curves.metric import Metric

# Distances are to a sample of this many rows, so that time is linear.
_LANDMARKS = 1000
# A row stands apart if its nearest neighbour is this much further than any other row's. In 50 normal columns
# that takes a row about twice as far out as the typical one, and in fewer columns less.
_APART = 1.25
# A 0/1 column steps by two standard deviations, as a balanced one does, or any rare category would be remote.
_MARK = 2.0


def remoteness(rows: Floats, m: int, seed: int) -> Floats | None:
    """Each row's Mahalanobis distance to its m-th neighbour, which m anomalies are too few to shorten.

    The one row that stands apart from all others comes first. None if there is no such row.
    """
    from scipy.spatial.distance import cdist

    n = len(rows)
    placed, chosen = _placed(rows, m), np.random.default_rng(seed).permutation(n)[:_LANDMARKS]
    # The batch's share of the landmarks, with three standard errors to spare if they are a sample.
    share = len(chosen) / n
    k = min(math.ceil(m * share + 3 * math.sqrt(m * share * (1 - share))), len(chosen) - 1)

    def nearest_and_kth(chunk: slice) -> Floats:
        distances = cdist(placed[chunk], placed[chosen])
        distances[np.arange(chunk.start, chunk.stop)[:, None] == chosen] = np.inf
        return np.column_stack([distances.min(axis=1), np.partition(distances, k - 1)[:, k - 1]])

    cost = len(chosen) * (5 + placed.shape[1])
    nearest, scores = fill_by_chunk(np.empty((n, 2)), nearest_and_kth, 200, cost).T
    runner_up, loneliest = np.argsort(nearest)[-2:]
    if not nearest[loneliest] > _APART * nearest[runner_up]:
        return None
    scores[loneliest] = np.inf
    return scores


def _placed(rows: Floats, m: int) -> Floats:
    """Coordinates in which the measurements are whitened, beside the 0/1 columns."""
    is_mark = ((rows == 0) | (rows == 1)).all(axis=0)
    numbers, marks, kept = rows[:, ~is_mark], _MARK * rows[:, is_mark], len(rows) - m
    if is_mark.all():
        return marks
    # The covariance leaves out the m furthest rows, as they may all be anomalies.
    furthest_last = np.abs(Standard.of(numbers).varied(numbers)).max(axis=1, initial=0).argsort(kind="stable")
    metric = Metric.of(
        "mahalanobis" if numbers.shape[1] < kept else "seuclidean", numbers[furthest_last[:kept]]
    )
    return np.hstack([metric.place(numbers), marks])
