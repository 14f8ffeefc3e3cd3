"""Conformal ranks for the mean distance to the k nearest other points.

A candidate lowers the score of just those rows to which it is nearer than their k-th neighbour.
"""

import numpy as np

from confsets.conformal import order
from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.kernels import tree


@kernel()
def nearest(points: Floats, leaves: Floats, boxes: Floats, inverse: Floats, found: Floats) -> None:
    """Fill each row of `found` with a point's distances to its nearest rows, ascending."""
    count, d, size = leaves.shape
    nodes, gaps = tree.new_stack()
    squares, best = np.empty(lanes.WIDTH), np.empty(found.shape[1])
    for i in range(len(points)):
        best[:] = np.inf
        nodes[0], gaps[0], depth = 1, 0.0, 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not gaps[depth] < best[-1]:
                continue
            if node < count:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
                continue
            for slot in range(0, size, lanes.WIDTH):
                values = tree.squares(leaves, (node - count) * d * size + slot, size, points, i, inverse)
                if lanes.least(values) < best[-1]:
                    lanes.store(squares, 0, values)
                    for lane in range(lanes.WIDTH):
                        order.admit(best, squares[lane])
        for at in range(len(best)):
            found[i, at] = np.sqrt(best[at])


@kernel()
def ranks(
    points: Floats,
    mine: Floats,
    leaves: Floats,
    boxes: Floats,
    inverse: Floats,
    node_reach: Floats,
    slot_reach: Floats,
    slot_kept: Floats,
    slot_place: Ints,
    own: Floats,
    rank: int,
    counts: Ints,
    margins: Floats,
) -> None:
    """Fill (stranger, tied) if `rank` is 0, and otherwise the margins.

    `mine` and the ascending `own` are minus summed distances. For each slot, `reach` is the squared
    distance to its k-th neighbour (0 if unranked), `kept` the sum over its nearer ones, and `place` its
    position in `own`. A node's reach is the largest below it.
    """
    count, d, size = leaves.shape
    nodes, gaps = tree.new_stack()
    squares = np.empty(lanes.WIDTH)
    room = len(own) if rank else 0
    moved, places, values, ones = (
        np.empty(room),
        np.empty(room, np.int64),
        np.empty(room),
        np.ones(room, np.int64),
    )
    for i in range(len(points)):
        stranger, tied = order.tally(own, mine[i], 0.0)
        nodes[0], gaps[0], depth, changed, first = 1, 0.0, 1, 0, rank - 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not gaps[depth] < node_reach[node]:
                continue
            if node < count:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
                continue
            for offset in range(0, size, lanes.WIDTH):
                slot = (node - count) * size + offset
                found = tree.squares(leaves, (node - count) * d * size + offset, size, points, i, inverse)
                if not lanes.least(lanes.minimum(found, 1e308) - lanes.load(slot_reach, slot)) < 0:
                    continue
                lanes.store(squares, 0, found)
                for lane in range(lanes.WIDTH):
                    if squares[lane] < slot_reach[slot + lane]:
                        theirs, place = (
                            -slot_kept[slot + lane] - np.sqrt(squares[lane]),
                            slot_place[slot + lane],
                        )
                        before, after = (
                            order.standing(own[place], mine[i], 0.0),
                            order.standing(theirs, mine[i], 0.0),
                        )
                        stranger += after[0] - before[0]
                        tied += after[1] - before[1]
                        if rank:
                            moved[changed], places[changed] = theirs, place
                            changed += 1
        counts[i, 0], counts[i, 1] = stranger, tied
        if rank == 0:
            continue
        # Each moved row shifts the order statistic by one place at most.
        window = min(changed + 1, len(own) - first)
        for at in range(window):
            values[at] = own[first + at]
        entries = window
        for at in range(changed):
            if places[at] < first:
                values[entries] = moved[at]
                entries += 1
            elif places[at] < first + window:
                values[places[at] - first] = moved[at]
        threshold = order.select(values, ones, entries, entries - window + 1)
        margins[i] = mine[i] + order.slack(mine[i], 0.0) - threshold if threshold > -np.inf else 1.0


@kernel()
def augmented_scores(points: Floats, columns: Floats, inverse: Floats, k: int, scores: Floats) -> None:
    """Summed distances in each augmented sample, at its own scales. `columns` is padded with infinities."""
    n, stride = scores.shape[1] - 1, columns.shape[1]
    columns, rows = columns.copy(), columns.T.copy()
    squares, best = np.empty(lanes.WIDTH), np.empty(k + 1)
    for i in range(len(points)):
        for column in range(len(columns)):
            rows[n, column] = columns[column, n] = points[i, column]
        scales = inverse[i]
        for row in range(n + 1):
            best[:] = np.inf
            # Starting at the row's own block finds near rows early when the rows are sorted.
            for step in range(0, n + 1, lanes.WIDTH):
                at = (row // lanes.WIDTH * lanes.WIDTH + step) % ((n // lanes.WIDTH + 1) * lanes.WIDTH)
                values = tree.squares(columns, at, stride, rows, row, scales)
                if lanes.least(values) < best[k]:
                    lanes.store(squares, 0, values)
                    for lane in range(lanes.WIDTH):
                        order.admit(best, squares[lane])
            scores[i, row] = 0.0
            for at in range(1, k + 1):
                scores[i, row] += np.sqrt(best[at])
