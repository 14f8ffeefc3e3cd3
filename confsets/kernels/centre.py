"""The distance to the augmented mean."""

import numpy as np

from confsets.conformal import order
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel


@kernel()
def ranks(
    points: Floats, n: int, own: Floats, rows: Floats, run_end: Ints, rank: int, counts: Ints, margins: Floats
) -> None:
    """At fixed column scales, fill (stranger, tied) if `rank` is 0, and otherwise the margins.

    Rows are standardised offsets from the data's mean, in order of `own`, which is minus their length. A
    candidate moves the mean by 1 / (n + 1) of its offset, and no row's distance by more than that.
    """
    values, copies = np.empty(len(own) if rank else 0), np.empty(len(own) if rank else 0, np.int64)
    for i in range(len(points)):
        length = 0.0
        for column in range(points.shape[1]):
            length += points[i, column] ** 2
        shift = np.sqrt(length) / (n + 1)
        mine = -n * shift
        pivot = own[rank - 1] if rank else mine
        counts[i, 0], counts[i, 1] = order.tally(own, mine, 0.0)
        margins[i] = mine + order.slack(mine, 0.0) - pivot if pivot > -np.inf else 1.0
        if shift == np.inf or pivot == -np.inf or (rank > 0 and abs(margins[i]) > 1 + 4 * shift):
            continue
        at = first = order.tally(own, pivot - 2 * shift, 0.0)[0]
        end = sum(order.tally(own, pivot + 2 * shift, 0.0))
        counts[i, 0], counts[i, 1] = first, 0
        size = 0
        while at < end:
            square = 0.0
            for column in range(points.shape[1]):
                square += (rows[at, column] - points[i, column] / (n + 1)) ** 2
            if rank:
                values[size], copies[size] = -np.sqrt(square), run_end[at] - at
                size += 1
            else:
                stranger, tied = order.standing(-np.sqrt(square), mine, 0.0)
                counts[i, 0] += stranger * (run_end[at] - at)
                counts[i, 1] += tied * (run_end[at] - at)
            at = run_end[at]
        if rank:
            margins[i] = mine + order.slack(mine, 0.0) - order.select(values, copies, size, rank - first)


@kernel()
def augmented_scores(points: Floats, columns: Floats, scores: Floats) -> None:
    """Add to `scores` the squared distances to each augmented sample's mean, in mean absolute deviations."""
    d, n = columns.shape
    for column in range(d):
        values = columns[column]
        share = 0.0
        for row in range(n):
            share += values[row] / (n + 1)
        for i in range(len(points)):
            centre = share + points[i, column] / (n + 1)
            deviation = abs(points[i, column] - centre) / (n + 1)
            for row in range(n):
                deviation += abs(values[row] - centre) * (1 / (n + 1))
            inverse = 1 / max(deviation, 1e-307)
            scores[i, n] += ((points[i, column] - centre) * inverse) ** 2
            for row in range(n):
                scores[i, row] += ((values[row] - centre) * inverse) ** 2
