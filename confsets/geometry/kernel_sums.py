"""Gaussian kernel sums over the rows in a tree, in logarithms so that nothing underflows.

A row's *level* is the log sum there over the other rows. `total` is the log sum at a candidate over all rows,
and `rest` is that without its nearest row. The kernel between a row and the candidate is in both their sums,
so the row is as strange as the candidate when its level is at most the candidate's log sum without it.
"""

import math

import numpy as np

from confsets.conformal import order
from confsets.core import lanes
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.threads import map_blocks
from confsets.geometry import tree

# Terms below exp(-NEGLIGIBLE) of a sum are far inside the tolerance for ties.
NEGLIGIBLE = 30.0
# Above this log sum, taking away one kernel value (at most 1) cannot cancel.
SAFE_TO_SUBTRACT = 0.1
# A plain sum below this may have lost terms to underflow.
SMALLEST = 1e-250
# The rows for which a leaf is fetched at once.
_BATCH = 32


@kernel()
def log_add(a: float, b: float) -> float:
    """log(exp(a) + exp(b))."""
    larger = max(a, b)
    return larger + math.log1p(math.exp(min(a, b) - larger)) if larger > -np.inf else larger


@kernel()
def log_sums(squares: Floats, size: int) -> tuple[float, float]:
    """(total, rest) from squared distances, padded with infinities to whole lanes."""
    first = second = lanes.full(np.inf)
    for at in range(0, size, lanes.WIDTH):
        values = lanes.load(squares, at)
        second = lanes.minimum(second, lanes.maximum(first, values))
        first = lanes.minimum(first, values)
    nearest = lanes.least(first)
    if nearest == np.inf:
        return -np.inf, -np.inf
    # Find the nearest row's lane, then the row; the second nearest leads another lane or follows it.
    lanes.store(squares, size, first)
    lane = -1
    runner_up = lanes.least(second)
    for at in range(lanes.WIDTH):
        if lane < 0 and squares[size + at] == nearest:
            lane = at
        else:
            runner_up = min(runner_up, squares[size + at])
    if runner_up == np.inf:
        return -nearest / 2, -np.inf
    while squares[lane] != nearest:
        lane += lanes.WIDTH
    squares[lane] = np.inf
    terms = lanes.full(0.0)
    for at in range(0, size, lanes.WIDTH):
        terms = terms + lanes.exp((runner_up - lanes.load(squares, at)) * 0.5)
    squares[lane] = nearest
    rest = math.log(lanes.total(terms)) - runner_up / 2
    return log_add(-nearest / 2, rest), rest


@kernel()
def without(total: float, rest: float, square: float) -> float:
    """The candidate's log sum without a row at this squared distance."""
    share = -square / 2 - total
    if not share > -NEGLIGIBLE:
        return total
    if total < SAFE_TO_SUBTRACT and share > -math.log(2) - order.slack(total, 1.0):
        return rest  # only the nearest row can hold half of the sum
    return total + math.log1p(-math.exp(share))


@kernel()
def radius(level: float, ceiling: float) -> float:
    """A distance in bandwidths that stands for a log sum: it changes by at most one for each one moved.

    `ceiling` is the log of the number of rows. No sum above `level` is further than this from every row.
    """
    return min(math.sqrt(2 * max(ceiling - level, 0.0)), 1e300)


@kernel()
def clearance(row_level: float, candidate_level: float, ceiling: float) -> float:
    """A signed distance in bandwidths: at least 0 when the row is as strange as the candidate."""
    return radius(row_level, ceiling) - radius(candidate_level + order.slack(candidate_level, 1.0), ceiling)


@kernel()
def tree_sums(
    points: Floats,
    leaves: Floats,
    boxes: Floats,
    inverse: Floats,
    slot_levels: Floats,
    sums: Floats,
    shifts: Ints,
) -> None:
    """Fill `sums` with (total, rest). Given each slot's level (infinite if unranked), also fill `shifts`
    with what leaving out the mutual term does to the counts (stranger, tied) against `total`."""
    n_leaves, d, leaf_size = leaves.shape
    # Rows whose squared distance is this much above the second nearest's add nothing, even all together.
    window = 2 * (NEGLIGIBLE + math.log(n_leaves * leaf_size))
    nodes, gaps = tree.new_stack()
    squares = np.empty(n_leaves * leaf_size + lanes.WIDTH)
    visited = np.empty(n_leaves, np.int64)
    for i in range(len(points)):
        first = second = lanes.full(np.inf)
        limit = np.inf
        nodes[0] = 1
        gaps[0] = 0.0
        depth = 1
        n_visited = 0
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            if not gaps[depth] < limit:
                continue
            if node < n_leaves:
                depth = tree.push_children(boxes, node, points, i, inverse, nodes, gaps, depth)
                continue
            for slot in range(0, leaf_size, lanes.WIDTH):
                values = tree.squares(
                    leaves, (node - n_leaves) * d * leaf_size + slot, leaf_size, points, i, inverse
                )
                lanes.store(squares, n_visited * leaf_size + slot, values)
                second = lanes.minimum(second, lanes.maximum(first, values))
                first = lanes.minimum(first, values)
            visited[n_visited] = node - n_leaves
            n_visited += 1
            limit = lanes.least(second) * (1 + 1e-9) + window
        total, rest = log_sums(squares, n_visited * leaf_size)
        sums[i, 0] = total
        sums[i, 1] = rest
        if len(slot_levels) == 0 or total == -np.inf:
            continue
        stranger = tied = 0
        reach = 2 * order.slack(total, 1.0)
        for at in range(0, n_visited * leaf_size, lanes.WIDTH):
            slot = visited[at // leaf_size] * leaf_size + at % leaf_size
            # A share s of the sum, up to a half, lowers its log by less than 2 s.
            share = lanes.exp(lanes.minimum(lanes.load(squares, at) * -0.5 - (total - reach), 0.0))
            drop = share * 2.0 + lanes.zero_unless_above(share, 0.4) * 1e308
            lead = total - lanes.maximum(lanes.load(slot_levels, slot), -1e307)
            if lanes.least(lanes.maximum(lead - drop, 0.0 - lead)) > reach:
                continue
            for lane in range(lanes.WIDTH):
                row_level = slot_levels[slot + lane]
                if row_level <= total + reach:
                    before = order.standing(row_level, total, 1.0)
                    after = order.standing(row_level, without(total, rest, squares[at + lane]), 1.0)
                    stranger += after[0] - before[0]
                    tied += after[1] - before[1]
        shifts[i, 0] = stranger
        shifts[i, 1] = tied


@kernel()
def leaf_sums(rows: Floats, start: int, leaves: Floats, boxes: Floats, inverse: Floats, sums: Floats) -> None:
    """Plain sums over the other rows, for consecutive slots from `start`, whose `rows` are given.

    In many dimensions little is pruned, so each leaf is fetched once for a batch of rows, not once a row.
    """
    n_leaves, d, leaf_size = leaves.shape
    all_but_one = np.ones(2 * leaf_size)
    all_but_one[leaf_size] = 0.0
    for first in range(0, len(rows), _BATCH):
        for turn in range(n_leaves):
            leaf = (
                (start + first) // leaf_size
            ) ^ turn  # nearby leaves first, so that far ones can be skipped
            for i in range(first, min(first + _BATCH, len(rows))):
                gap = tree.box_square(boxes, n_leaves + leaf, rows, i, inverse)
                if gap > 2 * NEGLIGIBLE and math.exp(NEGLIGIBLE - gap / 2) * n_leaves * leaf_size <= sums[i]:
                    continue
                slot_of_row = start + i - leaf * leaf_size
                total = lanes.full(0.0)
                for slot in range(0, leaf_size, lanes.WIDTH):
                    terms = lanes.exp(
                        tree.squares(leaves, leaf * d * leaf_size + slot, leaf_size, rows, i, inverse) * -0.5
                    )
                    if 0 <= slot_of_row < leaf_size:
                        terms = terms * lanes.load(all_but_one, leaf_size + slot - slot_of_row)
                    total = total + terms
                sums[i] += lanes.total(total)


def gaussian_sums(
    rows: tree.Tree, points: Floats, inverse: Floats, slot_levels: Floats | None = None
) -> tuple[Floats, Ints]:
    """The log sums and count shifts of `tree_sums`, on threads."""
    sums = np.empty((len(points), 2))
    shifts = np.zeros((len(points), 2), np.int64)
    parts = (rows.leaves, rows.boxes, inverse, np.empty(0) if slot_levels is None else slot_levels)
    cost = 300 + len(rows.row_of_slot) * (0.7 + len(inverse) / 8)
    map_blocks(lambda a, b: tree_sums(points[a:b], *parts, sums[a:b], shifts[a:b]), len(points), cost)
    return sums, shifts
